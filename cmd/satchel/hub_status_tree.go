package main

import (
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// This file shows branches: the nodes below one, and at a branch, its line to the hub above.

// spellContactBelow says when a node below a branch last called, as far as the hub knows.
func spellContactBelow(n office.NodeBelow) string {
	if !n.Late {
		return "as usual"
	}
	return ago(n.LastContact)
}

func spellReleaseBelow(n office.NodeBelow) string {
	if n.Release == "" {
		return "-"
	}
	return n.Release + " (behind)"
}

// branchNotes returns the lines about what needs attention below a node, if that is a branch.
func branchNotes(n office.NodeStatus) (notes []string) {
	if n.Branch == nil {
		return nil
	}
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if n.Branch.LowKeys {
		add("%s is running out of keys.", n.Name)
	}
	for _, below := range n.Branch.Nodes {
		if below.Open > 0 {
			add("%s has %s, to be settled at %s.", below.Name, count(below.Open, "open reject"), below.Hub())
		}
		if below.Stall != "" {
			add("%s has work that waits at %s: %s.", below.Name, below.Hub(), below.Stall)
		}
		if below.LowKeys {
			add("%s is running out of keys.", below.Name)
		}
	}
	if n.Branch.Omitted > 0 {
		add("%s has %s, which `satchel hub status` shows there.", n.Name, count(n.Branch.Omitted, "more node"))
	}
	return notes
}

// printUpstream prints the state of a branch's line to the hub above. up is nil at any other hub.
func printUpstream(c *invocation, up *office.Upstream) {
	if up == nil {
		return
	}
	line := fmt.Sprintf("This is the branch %s. Last sync upward: %s; %s pending", up.Node, ago(up.LastSync),
		count(up.Pending, "transaction"))
	if up.Open > 0 {
		line += "; " + count(up.Open, "open reject") + " above"
	}
	c.printf("%s.", line)
	for _, stall := range up.Stalls {
		c.printf("The line upward stands still: %s.\n  %s", stall.Cause, stall.Advice)
	}
	if len(up.LowKeys) > 0 {
		c.printf("It is running out of keys for %s; a sync upward brings more.", joinFirst(up.LowKeys, 8))
	}
}
