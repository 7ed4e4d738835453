package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
)

func init() {
	register(command{
		name: "request", args: "DB NAME [K=V…]",
		summary: "Queue a request for the hub, at a node",
		about:   "It goes with the next sync. Its state and result show in the table satchel_requests.",
		example: "satchel request ana.db hand_over account=17 to=ben",
		flags:   []cli.Flag{jsonFlag()},
		run:     onNode(requestOfHub),
	})
}

func requestOfHub(c *invocation, n *client.Node) error {
	args, err := requestArgs(c.args[2:])
	if err != nil {
		return err
	}
	id, err := n.Request(c.ctx, c.args[1], args)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(map[string]int64{"id": id})
	}
	c.printf("Queued request %d.", id)
	c.printNext("run `satchel sync %s`; the result comes back into satchel_requests.", shellWord(c.args[0]))
	return nil
}
