package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "hub verify", args: "[NODE…]",
		summary: "Have nodes compare their rows with the hub's",
		about: `With no NODE it asks all. The comparison runs over the next cycles and syncs, and
` + "`satchel hub status`" + ` shows the result.`,
		example: "satchel hub verify\nsatchel hub verify ana --repair",
		flags: hubFlags(
			&cli.BoolFlag{Name: "repair", Usage: "the hub's rows win, and what a node had becomes one conflict reject"},
			jsonFlag()),
		run: onHub(func(c *invocation, h *office.Hub) error {
			asked, err := h.Nodes.Verify(c.ctx, c.flags.Bool("repair"), c.args...)
			switch {
			case err != nil:
				return err
			case c.wantsJSON():
				return c.printJSON(asked)
			case len(asked) == 0:
				c.printf("There is no node to verify.")
			default:
				c.printf("Asked %s to compare rows with the hub.", joinFirst(asked, 8))
				c.printNext("after a few cycles and syncs, `%s` shows the result.", c.hubCommand("hub status"))
			}
			return nil
		}),
	})
}
