package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/ops/roster"
)

func init() {
	register(command{
		name: "node add", args: "[NAME…]",
		summary: "Make a node's database, or a ticket to join with",
		about: `Writes NAME.db, filled with the node's rows and ready to use. The file holds the
node's key, so hand it over as you would a password.

With --ticket it prints a one-time ticket for each name instead, alone on a line.
The node's owner gives that to ` + "`satchel join`." + `

With --from it adds the nodes of a CSV file, as spreadsheets save it: a column headed
name, and one for each parameter. Repeat a column for several values. If anything in the
file is wrong, no node is added.

With --rebuild the node takes the place of a revoked branch whose database is lost, and can
serve that branch's nodes. Leave it out if the database may be in the wrong hands.`,
		example: "satchel node add ana --param region=north --param region=west\n" +
			"satchel node add ben --ticket --expires 2d\n" +
			"satchel node add --from shops.csv --dir nodes",
		flags: hubFlags(
			&cli.StringSliceFlag{Name: "param", Usage: "give the nodes the parameter `K=V`"},
			&cli.StringFlag{Name: "from", Usage: "add the nodes in the CSV `FILE`; - is standard input"},
			&cli.StringFlag{Name: "encoding", Usage: "the file is in the encoding `NAME`, such as windows-1251"},
			&cli.StringFlag{Name: "dir", Value: ".", Usage: "write the databases into `DIR`"},
			&cli.BoolFlag{Name: "ticket", Usage: "print tickets, and write no database"},
			&cli.StringFlag{Name: "expires", Value: "7d", Usage: "a ticket works for this `DURATION`"},
			&cli.BoolFlag{Name: "rebuild", Usage: "take over the nodes of the lost branch that had the name"},
			jsonFlag()),
		run: func(c *invocation) error {
			if len(c.args) == 0 && !c.flags.IsSet("from") {
				return usagef("NAME is missing; name the nodes, or a file of them with --from")
			}
			return onHub(nodeAdd)(c)
		},
	})
}

func nodeAdd(c *invocation, h *office.Hub) error {
	nodes, err := c.newNodes(h)
	switch {
	case err != nil:
		return err
	case c.flags.Bool("ticket") && c.flags.IsSet("dir"):
		return usagef("--ticket writes no database, so leave out --dir")
	case c.flags.Bool("ticket"):
		return issueTickets(c, h, nodes)
	case c.flags.IsSet("expires"):
		return usagef("only a ticket expires; add --ticket, or leave out --expires")
	}
	paths, err := h.Nodes.AddEach(c.ctx, c.flags.String("dir"), nodes)
	if err != nil {
		return err
	}
	c.reportAdded(h, nodes)
	if c.wantsJSON() {
		return c.printJSON(paths)
	}
	c.printf("Added %s: %s.", count(len(paths), "node"), joinFirst(paths, 5))
	c.printNext("write to %s with any SQLite program, then run `%s sync %s`.", paths[0], program(), shellWord(paths[0]))
	return nil
}

func issueTickets(c *invocation, h *office.Hub, nodes []office.NewNode) error {
	valid, ok := rules.ParseDuration(c.flags.String("expires"))
	if !ok {
		return usagef("--expires %q is not a duration such as 7d or 12h", c.flags.String("expires"))
	}
	tickets, err := h.Nodes.IssueTicketsEach(c.ctx, valid, nodes)
	if err != nil {
		return err
	}
	c.reportAdded(h, nodes)
	if c.wantsJSON() {
		return c.printJSON(tickets)
	}
	for _, ticket := range tickets {
		c.printf("%s", ticket.Text)
	}
	c.notef("A ticket works once, until %s. Keep it as secret as a password.", clock(tickets[0].Expires))
	c.notef("Next: with `%s` running here, run `satchel join TICKET %s` at the node.",
		c.hubCommand("hub serve"), shellWord(tickets[0].Node+".db"))
	return nil
}

// reportAdded warns of the new nodes' parameters. If the nodes came from a file, it names them for the audit log.
func (c *invocation) reportAdded(h *office.Hub, nodes []office.NewNode) {
	c.warnAll(h.Nodes.ParamWarnings(nodes, true))
	if c.flags.IsSet("from") {
		list := roster.Roster{Nodes: nodes}
		c.actedOn = list.String()
	}
}

// newNodes returns the nodes of the --from file, and then the nodes that the arguments name.
func (c *invocation) newNodes(h *office.Hub) ([]office.NewNode, error) {
	given, err := parseParams(c.flags.StringSlice("param"))
	if err != nil {
		return nil, err
	}
	var list roster.Roster
	if c.flags.IsSet("from") {
		options := roster.Options{Encoding: c.flags.String("encoding"), Params: h.Nodes.ParamNames()}
		list, err = readRoster(c.flags.String("from"), options)
		if err != nil {
			return nil, err
		}
	} else if c.flags.IsSet("encoding") {
		return nil, usagef("--encoding is that of a file; name one with --from")
	}
	c.warnAll(list.Warnings)
	list.Add(c.args...)
	if err := list.GiveAll(given); err != nil {
		return nil, err
	}
	for at := range list.Nodes {
		list.Nodes[at].Rebuild = c.flags.Bool("rebuild")
	}
	return list.Nodes, nil
}

func readRoster(path string, options roster.Options) (list roster.Roster, err error) {
	file := os.Stdin
	if path != "-" {
		file, err = os.Open(path)
		if err != nil {
			return list, err
		}
		defer file.Close()
	}
	list, err = roster.Read(file, options)
	if err != nil {
		return list, fmt.Errorf("%s: %w; no node was added", file.Name(), err)
	}
	return list, nil
}

func (c *invocation) warnAll(warnings []error) {
	for _, warning := range warnings {
		c.warn(warning)
	}
}
