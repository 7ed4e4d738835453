package main

import "github.com/satchel/satchel/hub"

func init() {
	register(command{
		name: "hub backup", args: "FILE",
		summary: "Write a consistent copy of the hub's database",
		about:   "The hub goes on working meanwhile. FILE must be new. The copy holds the nodes' keys.",
		example: "satchel hub backup monday.db",
		flags:   hubFlags(),
		run: onHub(func(c *call, h *hub.Hub) error {
			if err := h.Backup(c.ctx, c.args[0]); err != nil {
				return err
			}
			c.printf("Wrote %s. It holds the nodes' keys, so keep it as private as the hub.", c.args[0])
			return nil
		}),
	})
}
