package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "node list",
		summary: "List the nodes, with their releases and parameters",
		example: "satchel node list",
		flags:   hubFlags(jsonFlag()),
		run:     onHub(nodeList),
	})
}

func nodeList(c *invocation, h *office.Hub) error {
	status, err := h.Status(c.ctx)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(status.Nodes)
	case len(status.Nodes) == 0:
		c.printf("There are no nodes.")
		c.printNext("run `%s` to make one.", c.hubCommand("node add NAME"))
		return nil
	}
	t := newTable("NODE", "STATE", "ADDED", "CONTACT", "RELEASE", "PARAMETERS")
	for _, n := range status.Nodes {
		t.add(n.Name, spellState(n), clock(n.Added), ago(n.LastContact), spellRelease(n), spellParams(n.Params))
		for _, below := range n.Below() {
			t.add(below.Name, below.State, "-", spellContactBelow(below), spellReleaseBelow(below), "")
		}
	}
	c.printTable(t)
	return nil
}

// spellState names a node's state, and says if its ticket is of no more use.
func spellState(n office.NodeStatus) string {
	switch {
	case n.TicketExpired && n.State == "invited":
		return "ticket expired"
	case n.TicketExpired:
		return n.State + ", ticket expired"
	}
	return n.State
}

// spellRelease names a node's Satchel, as far as the hub knows it.
func spellRelease(n office.NodeStatus) string {
	release := n.Release
	switch {
	case n.Format == 0:
		return "-"
	case release == "":
		release = fmt.Sprint("format ", n.Format)
	}
	if n.Behind {
		return release + " (behind)"
	}
	return release
}

// spellParams writes parameters as `node set` takes them.
func spellParams(all office.Params) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, text := range all[name] {
			words = append(words, shellWord(name+"="+text))
		}
	}
	return strings.Join(words, " ")
}
