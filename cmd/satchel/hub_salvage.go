package main

import "github.com/satchel/satchel/internal/headoffice/office"

func init() {
	register(command{
		name: "hub salvage", args: "DATABASE",
		summary: "Make rejects of what an old hub has, and this one lacks",
		about: `DATABASE is the hub that a promotion replaced, as a file or a postgres:// URL, or the file
that "hub restore" kept. It is only read. Each row of the rules' tables gets one reject.
Let the nodes sync first, since their own work comes back by itself.`,
		example: "satchel hub salvage /mnt/old/hq.db",
		flags:   hubFlags(jsonFlag()),
		run:     onHub(hubSalvage),
	})
}

func hubSalvage(c *invocation, h *office.Hub) error {
	made, err := h.Salvage(c.ctx, c.args[0])
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(map[string]int{"rejects": made})
	case made == 0:
		c.printf("The old hub has nothing that this one lacks, or that has no reject.")
		return nil
	}
	c.printf("Made %s.", count(made, "reject"))
	c.printNext("`%s` brings the rows back.", c.hubCommand("rejects retry --survivors"))
	return nil
}
