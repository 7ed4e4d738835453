package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
)

func init() {
	register(command{
		name: "uninstall", args: "DB",
		summary: "Take Satchel out of a node, and leave its tables and rows",
		about: "It refuses while work is pending. The database is an ordinary one afterwards,\n" +
			"or if it was a branch, an ordinary hub.",
		example: "satchel sync ana.db --wait\nsatchel uninstall ana.db",
		flags: []cli.Flag{
			&cli.BoolFlag{
				Name:  "force",
				Usage: "go ahead although work is pending, which may then never reach the hub",
			},
		},
		run: func(c *invocation) error {
			options := client.Options{Warn: c.warn}
			if err := client.Uninstall(c.ctx, c.args[0], c.flags.Bool("force"), options); err != nil {
				return err
			}
			c.printf("%s is no longer a node. Its tables and rows are as they were.", c.args[0])
			c.printNext("end its key at the hub, with `satchel node revoke`.")
			return nil
		},
	})
}
