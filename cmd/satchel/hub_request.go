package main

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "hub request", args: "NODE NAME [K=V…]",
		summary: "Queue a request for a node",
		about:   "NAME is one of the `requests` in satchel.yaml that has `at: node`. The node runs it once.",
		example: "satchel hub request ana count_stock product=7",
		flags:   hubFlags(jsonFlag()),
		run:     onHub(hubRequest),
	})
	register(command{
		name: "hub requests", args: "[NODE…]",
		summary: "List the requests queued for nodes, with their results",
		example: "satchel hub requests\nsatchel hub requests ana --json",
		flags:   hubFlags(jsonFlag()),
		run:     onHub(hubRequests),
	})
}

func hubRequest(c *invocation, h *office.Hub) error {
	args, err := requestArgs(c.args[2:])
	if err != nil {
		return err
	}
	id, err := h.Nodes.Request(c.ctx, c.args[0], c.args[1], args)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(map[string]int64{"id": id})
	}
	c.printf("Queued request %d for %s. It leaves with the next cycle.", id, c.args[0])
	c.printNext("once the node has answered, `%s` shows the result.", c.hubCommand("hub requests"))
	return nil
}

func hubRequests(c *invocation, h *office.Hub) error {
	requests, err := h.Nodes.Requests(c.ctx)
	if err != nil {
		return err
	}
	if len(c.args) > 0 {
		requests = slices.DeleteFunc(requests, func(r office.Request) bool { return !slices.Contains(c.args, r.Node) })
	}
	switch {
	case c.wantsJSON():
		return c.printJSON(requests)
	case len(requests) == 0:
		c.printf("No request has been queued for %s.", cmp.Or(joinFirst(c.args, 8), "any node"))
		return nil
	}
	t := newTable("ID>", "NODE", "NAME", "ARGS", "STATE", "RESULT")
	for _, r := range requests {
		t.add(r.ID, r.Node, r.Name, clip(r.Args, 40), r.State, clip(r.Result, 80))
	}
	c.printTable(t)
	return nil
}
