package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/hub"
)

func init() {
	register(command{
		name:    "node list",
		summary: "List the nodes and their parameters",
		example: "satchel node list",
		flags:   hubFlags(jsonFlag()),
		run:     onHub(nodeList),
	})
}

func nodeList(c *call, h *hub.Hub) error {
	status, err := h.Status(c.ctx)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(status.Nodes)
	case len(status.Nodes) == 0:
		c.printf("There are no nodes.")
		c.next("run `%s` to make one.", c.hubCommand("node add NAME"))
		return nil
	}
	t := newTable("NODE", "STATE", "ADDED", "CONTACT", "PARAMETERS")
	for _, n := range status.Nodes {
		t.add(n.Name, n.State, clock(n.Added), ago(n.LastContact), spellParams(n.Params))
	}
	c.printTable(t)
	return nil
}

// spellParams writes parameters as `node set` takes them.
func spellParams(all hub.Params) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, text := range all[name] {
			words = append(words, shellWord(name+"="+text))
		}
	}
	return strings.Join(words, " ")
}
