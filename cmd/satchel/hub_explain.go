package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/internal/value"
)

func init() {
	register(command{
		name: "hub explain", args: "TABLE KEY…",
		summary: "Say who holds a row, and by which rule",
		about: `Give one KEY for each column of the table's key. The answer goes by the row as it
is now, and by the lists and parameters as the last cycle froze them.`,
		example: "satchel hub explain customer 42\nsatchel hub explain 'Order Details' 10248 11",
		flags:   hubFlags(jsonFlag()),
		run:     onHub(hubExplain),
	})
}

func hubExplain(c *call, h *hub.Hub) error {
	var key []any
	for _, word := range c.args[1:] {
		key = append(key, word)
	}
	e, err := h.Explain(c.ctx, c.args[0], key...)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(e)
	case len(e.Reasons) == 0:
		c.printf("%s %s goes to no node: the table is upload-only.", e.Table, e.Key)
	default:
		printExplanation(c, e, "")
	}
	return nil
}

func holders(nodes []string) string {
	if len(nodes) == 0 {
		return "no node"
	}
	return some(nodes, 8)
}

func printExplanation(c *call, e hub.Explanation, indent string) {
	if e.Everyone {
		c.printf("%s%s %s goes to all nodes", indent, e.Table, e.Key)
	} else {
		c.printf("%s%s %s goes to %s", indent, e.Table, e.Key, holders(e.Nodes))
	}
	for _, reason := range e.Reasons {
		var values []string
		for _, name := range slices.Sorted(maps.Keys(reason.Values)) {
			values = append(values, name+" = "+value.Show(reason.Values[name].Value))
		}
		outcome := "gives it to " + holders(reason.Nodes)
		if reason.Excluded {
			outcome = "leaves it out: it fails the `where`"
		} else if len(values) > 0 {
			outcome += ", as " + strings.Join(values, " and ")
		}
		c.printf("%s  the rule %s %s", indent, reason.Rule, outcome)
		for _, through := range reason.Through {
			printExplanation(c, through, indent+"    ")
		}
		if reason.More > 0 {
			c.printf("%s    and %s", indent, count(reason.More, "more row"))
		}
	}
}
