package main

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "node set", args: "NAME K=V…",
		summary: "Change a node's parameters",
		about: `The values given replace those that the parameter had; repeat its name to give it
several. K= with no value removes it. Other parameters stay.`,
		example: "satchel node set ana region=north region=west\nsatchel node set ana priority=",
		flags:   hubFlags(),
		run:     onHub(nodeSet),
	})
}

func nodeSet(c *invocation, h *office.Hub) error {
	given, err := parseParams(c.args[1:])
	if err != nil {
		return err
	}
	if err := h.Nodes.SetParams(c.ctx, c.args[0], given); err != nil {
		return err
	}
	h.Nodes.CheckParams(given, false)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if len(given[name]) == 0 {
			c.printf("%s now has no %s.", c.args[0], name)
		} else {
			c.printf("%s now has %s.", c.args[0], spellParams(office.Params{name: given[name]}))
		}
	}
	c.printNext("run `%s` to move the rows.", c.hubCommand("hub cycle"))
	return nil
}
