package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "hub uninstall",
		summary: "Take Satchel out of the hub's database",
		about: `Your tables and rows stay, and the schema is left as it was found. The rejects and
the nodes' keys go, so no node can sync again. It says what would be lost, and asks.
A branch stays a node of the hub above.`,
		example: "satchel hub uninstall\nsatchel hub uninstall --yes",
		flags:   hubFlags(&cli.BoolFlag{Name: "yes", Usage: "do not ask"}),
		run:     onHub(hubUninstall),
	})
}

func hubUninstall(c *invocation, h *office.Hub) error {
	if !c.flags.Bool("yes") {
		status, err := h.Status(c.ctx)
		if err != nil {
			return err
		}
		warnOfLosses(c, status)
		if err := c.confirm("Uninstall?"); err != nil {
			return err
		}
	}
	if err := h.Uninstall(c.ctx); err != nil {
		return err
	}
	c.printf("The database is no longer a hub. Your tables and rows are as they were.")
	c.printNext("delete %s and the mailbox, if you will not set it up again.", c.config())
	return nil
}

func warnOfLosses(c *invocation, status office.Status) {
	var nodes []string
	backlog := 0
	for _, n := range status.Nodes {
		if n.State != "revoked" {
			nodes = append(nodes, n.Name)
			backlog += n.Backlog
		}
	}
	c.notef("Uninstalling keeps your tables and rows. It loses for good:")
	if len(nodes) > 0 {
		c.notef("  the keys of %s (%s), and so any work not yet sent from there",
			count(len(nodes), "node"), joinFirst(nodes, 5))
	}
	if backlog > 0 {
		c.notef("  %s in the mailbox, not yet applied", count(backlog, "file"))
	}
	if unsettled := status.Open + status.Held; unsettled > 0 {
		c.notef("  %s, open or held", count(unsettled, "reject"))
	}
	c.notef("  the record of closed rejects, conflicts and cycles")
}
