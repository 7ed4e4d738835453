package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "hub promote",
		summary: "Make a standby's copy the hub",
		about: `Run it at the standby, before its applications start. It takes a PostgreSQL server out
of recovery, and begins a new epoch. It refuses while the primary streams to this
server, or a hub answers at the rules' url. The old hub is fenced once a node reaches it.`,
		example: "satchel hub promote",
		flags: hubFlags(
			&cli.BoolFlag{Name: "force", Usage: "take over although another hub seems to be at work"},
			jsonFlag(),
		),
		run: onHub(hubPromote),
	})
}

func hubPromote(c *invocation, h *office.Hub) error {
	epoch, err := h.Promote(c.ctx, office.PromoteOptions{Force: c.flags.Bool("force")})
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(epoch)
	}
	c.printf("This is the hub now.")
	c.printEpoch(epoch)
	return nil
}
