package main

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func init() {
	register(command{
		name: "node revoke", args: "NAME…",
		summary: "End a node's key for good",
		about: `For a lost or stolen device. Work that it has delivered, and that no cycle has applied,
becomes rejects for you to judge; run a cycle first if you trust it. Its earlier rejects
stay. To stop a node for a while, pause it instead.`,
		example: "satchel node revoke ana",
		flags:   hubFlags(),
		run:     onHub(nodeRevoke),
	})
}

func nodeRevoke(c *invocation, h *office.Hub) error {
	if err := h.Nodes.Revoke(c.ctx, c.args...); err != nil {
		return err
	}
	c.printf("Revoked %s, for good.", joinFirst(c.args, 8))
	kept, err := h.Rejects.List(c.ctx, rejects.Filter{Cause: rejects.CauseRevoked})
	if err != nil {
		return err
	}
	kept = slices.DeleteFunc(kept, func(r rejects.Reject) bool { return !slices.Contains(c.args, r.Node) })
	if len(kept) > 0 {
		c.printf("What was delivered and not yet applied stands in %s; `%s` shows how to apply it.",
			count(len(kept), "reject"), c.hubCommand("rejects summary"))
	}
	c.printNext("`%s` gives the name a new database and key; for a lost branch, add --rebuild.",
		c.hubCommand("node add NAME"))
	return nil
}
