package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "hub grant", args: "ROLE",
		summary: "Let a read-only role of PostgreSQL see the hub's status",
		about: `With that role in its database URL, a monitor can run ` + "`hub status` and `node list`" + `,
and nothing else. It reads none of your tables, and no key or password. The grant
lasts through ` + "`hub setup`.",
		example: "satchel hub grant monitor\nsatchel hub grant monitor --revoke",
		flags:   hubFlags(&cli.BoolFlag{Name: "revoke", Usage: "take the grant back"}),
		run:     onHub(hubGrant),
	})
}

func hubGrant(c *invocation, h *office.Hub) error {
	if err := h.GrantStatus(c.ctx, c.args[0], !c.flags.Bool("revoke")); err != nil {
		return err
	}
	if c.flags.Bool("revoke") {
		c.printf("The role %s can no longer read the hub's status.", c.args[0])
		return nil
	}
	c.printf("The role %s can read the hub's status.", c.args[0])
	c.printNext("run `satchel hub status --check` with a copy of %s whose `database` has that role.", c.config())
	return nil
}
