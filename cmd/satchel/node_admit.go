package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "node admit", args: "NAME",
		summary: "Let in a key that a restored hub does not know",
		about: `A node that was added after the backup waits until you admit it, since the hub cannot
tell whether it was revoked too. Its work waits with it. Give its parameters again.
If another key holds the name, revoke that one first.`,
		example: "satchel node admit ana --param region=north\nsatchel node admit ben --key 5f3a09c1 --refuse",
		flags: hubFlags(
			&cli.StringSliceFlag{Name: "param", Usage: "give the node the parameter `K=V`"},
			&cli.StringFlag{Name: "key", Usage: "of several keys that wait, the one with this `ID`"},
			&cli.BoolFlag{Name: "refuse", Usage: "end the key for good instead"}),
		run: onHub(nodeAdmit),
	})
}

func nodeAdmit(c *invocation, h *office.Hub) error {
	given, err := parseParams(c.flags.StringSlice("param"))
	if err != nil {
		return err
	}
	options := office.AdmitOptions{Key: c.flags.String("key"), Params: given, Refuse: c.flags.Bool("refuse")}
	if err := h.Nodes.Admit(c.ctx, c.args[0], options); err != nil {
		return err
	}
	if options.Refuse {
		c.printf("Ended the key that waited as %s, for good.", c.args[0])
		return nil
	}
	h.Nodes.CheckParams(given, true)
	c.printf("Admitted %s. The next cycles take its work, and refresh it.", c.args[0])
	return nil
}
