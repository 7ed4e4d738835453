package main

import (
	"context"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "node refresh", args: "NAME…",
		summary: "Send a node all its rows anew, keeping its pending work",
		example: "satchel node refresh ana",
		flags:   hubFlags(),
		run: onNodes((*office.Nodes).Refresh,
			"The next cycle sends all rows anew to %s. Pending work is kept.", "hub cycle", "does that now"),
	})
	register(command{
		name: "node pause", args: "NAME…",
		summary: "Stop a node's exchange, losing nothing",
		about:   "The node can go on working. Its files, and the changes meant for it, wait.",
		example: "satchel node pause ana",
		flags:   hubFlags(),
		run: onNodes((*office.Nodes).Pause,
			"Paused %s. Nothing is lost.", "node resume NAME", "restarts the exchange"),
	})
	register(command{
		name: "node resume", args: "NAME…",
		summary: "Restart a paused node's exchange",
		example: "satchel node resume ana",
		flags:   hubFlags(),
		run:     onNodes((*office.Nodes).Resume, "Resumed %s.", "hub cycle", "catches up"),
	})
}

// nodesChange is a method of office.Nodes that takes the names of nodes.
type nodesChange func(*office.Nodes, context.Context, ...string) error

// onNodes returns a command's run function, which calls change on the nodes that the arguments name. It then
// prints the format done with those names, and suggests the command next, which has the given effect.
func onNodes(change nodesChange, done, next, effect string) func(*invocation) error {
	return onHub(func(c *invocation, h *office.Hub) error {
		if err := change(h.Nodes, c.ctx, c.args...); err != nil {
			return err
		}
		c.printf(done, joinFirst(c.args, 8))
		c.printNext("`%s` %s.", c.hubCommand(next), effect)
		return nil
	})
}
