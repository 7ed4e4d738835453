package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/internal/rules"
)

func init() {
	register(command{
		name: "node add", args: "NAME…",
		summary: "Make a node's database, or a ticket to join with",
		about: `Writes NAME.db, filled with the node's rows and ready to use. The file holds the
node's key, so hand it over as you would a password.

With --ticket it prints a one-time ticket for each name instead, alone on a line.
The node's owner gives that to ` + "`satchel join`.",
		example: "satchel node add ana --param region=north --param region=west\nsatchel node add ben --ticket --expires 2d",
		flags: hubFlags(
			&cli.StringSliceFlag{Name: "param", Usage: "give the nodes the parameter `K=V`"},
			&cli.StringFlag{Name: "dir", Value: ".", Usage: "write the databases into `DIR`"},
			&cli.BoolFlag{Name: "ticket", Usage: "print tickets, and write no database"},
			&cli.StringFlag{Name: "expires", Value: "7d", Usage: "a ticket works for this `DURATION`"},
			jsonFlag()),
		run: onHub(nodeAdd),
	})
}

func nodeAdd(c *call, h *hub.Hub) error {
	given, err := params(c.StringSlice("param"))
	switch {
	case err != nil:
		return err
	case c.Bool("ticket") && c.IsSet("dir"):
		return usagef("--ticket writes no database, so leave out --dir")
	case c.Bool("ticket"):
		return issueTickets(c, h, given)
	case c.IsSet("expires"):
		return usagef("only a ticket expires; add --ticket, or leave out --expires")
	}
	paths, err := h.AddNodes(c.ctx, c.String("dir"), given, c.args...)
	if err != nil {
		return err
	} else if h.CheckParams(given, true); c.wantsJSON() {
		return c.printJSON(paths)
	}
	c.printf("Added %s: %s.", count(len(paths), "node"), some(paths, 5))
	c.next("write to %s with any SQLite program, then run `%s sync %s`.", paths[0], program(), shellWord(paths[0]))
	return nil
}

func issueTickets(c *call, h *hub.Hub, given hub.Params) error {
	valid, ok := rules.ParseDuration(c.String("expires"))
	if !ok {
		return usagef("--expires %q is not a duration such as 7d or 12h", c.String("expires"))
	}
	tickets, err := h.IssueTickets(c.ctx, valid, given, c.args...)
	if err != nil {
		return err
	} else if h.CheckParams(given, true); c.wantsJSON() {
		return c.printJSON(tickets)
	}
	for _, ticket := range tickets {
		c.printf("%s", ticket.Text)
	}
	c.notef("A ticket works once, until %s. Keep it as secret as a password.", clock(tickets[0].Expires))
	c.notef("Next: with `%s` running here, run `satchel join TICKET %s` at the node.", c.hubCommand("hub serve"), shellWord(tickets[0].Node+".db"))
	return nil
}
