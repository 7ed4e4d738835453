package main

import (
	"math"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
)

func init() {
	register(command{
		name: "hold", args: "DB [VERSION]",
		summary: "Keep a node at a schema version until its application is upgraded",
		about: `Without VERSION it is the one that the node has now. The node's work still goes
up. What the hub sends from a later version on waits until the hold is lifted.`,
		example: "satchel hold ana.db\nsatchel hold ana.db 4\nsatchel hold ana.db --off",
		flags:   []cli.Flag{&cli.BoolFlag{Name: "off", Usage: "lift the hold"}},
		run:     onNode(holdSchema),
	})
}

func holdSchema(c *invocation, n *client.Node) error {
	status, err := n.Status(c.ctx)
	if err != nil {
		return err
	}
	version := int64(status.Schema)
	switch {
	case c.flags.Bool("off") && len(c.args) > 1:
		return usagef("--off lifts the hold, so leave out the version")
	case c.flags.Bool("off"):
		version = 0
	case len(c.args) > 1:
		version, err = parsePositive("VERSION", c.args[1])
		if err != nil {
			return err
		}
		if version > math.MaxUint32 {
			return usagef("there is no schema version %d; the node has %d", version, status.Schema)
		}
	}
	if err := n.Hold(c.ctx, uint32(version)); err != nil {
		return err
	}
	if version == 0 {
		c.printf("Node %s follows the hub's schema.", status.Node)
	} else {
		c.printf("Node %s is held at schema version %d.", status.Node, version)
	}
	return nil
}
