package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "hub backup", args: "[FILE]",
		summary: "Write a consistent copy of the hub's database",
		about: `The hub goes on working meanwhile. FILE must be new. The copy holds the nodes' keys.
Until the next backup, nodes keep all the work that this one lacks.`,
		example: "satchel hub backup monday.db\nsatchel hub backup --forget",
		flags: hubFlags(&cli.BoolFlag{
			Name: "forget", Usage: "write none, and stop nodes keeping work for the last: other means back the hub up",
		}),
		run: onHub(hubBackup),
	})
}

func hubBackup(c *invocation, h *office.Hub) error {
	switch {
	case c.flags.Bool("forget") && len(c.args) > 0:
		return usagef("--forget writes no backup, so leave out FILE")
	case c.flags.Bool("forget"):
		if err := h.ForgetBackup(c.ctx); err != nil {
			return err
		}
		c.printf("Nodes now keep their work for `retain`. Back the hub up more often than that.")
		return nil
	case len(c.args) == 0:
		return usagef("name the FILE to write")
	}
	if err := h.Backup(c.ctx, c.args[0]); err != nil {
		return err
	}
	c.printf("Wrote %s. It holds the nodes' keys, so keep it as private as the hub.", c.args[0])
	return nil
}
