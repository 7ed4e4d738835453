package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/rules"
)

func init() {
	register(command{
		name: "node rekey", args: "NAME",
		summary: "Replace a node's key, keeping its database and its work",
		about: `For a key that has leaked, as in a stray copy of the database. The old key stops
working at once. This prints a one-time ticket, which the node's owner gives to
` + "`satchel join`" + ` with the same database, while the hub is served over HTTP. The node keeps
its parameters, rejects and pending work. If the database itself is lost, revoke the node.`,
		example: "satchel node rekey ana\nsatchel node rekey ana --expires 2h",
		flags: hubFlags(
			&cli.StringFlag{Name: "expires", Value: "7d", Usage: "the ticket works for this `DURATION`"},
			jsonFlag()),
		run: onHub(nodeRekey),
	})
}

func nodeRekey(c *invocation, h *office.Hub) error {
	valid, ok := rules.ParseDuration(c.flags.String("expires"))
	if !ok {
		return usagef("--expires %q is not a duration such as 7d or 12h", c.flags.String("expires"))
	}
	ticket, err := h.Nodes.Rekey(c.ctx, valid, c.args[0])
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(ticket)
	}
	c.printf("%s", ticket.Text)
	c.notef("The old key of %s has ended. The ticket works once, until %s. Keep it as secret as a password.",
		ticket.Node, clock(ticket.Expires))
	c.notef("Next: with `%s` running here, run `satchel join TICKET %s` at the node, on its present database.",
		c.hubCommand("hub serve"), shellWord(ticket.Node+".db"))
	return nil
}
