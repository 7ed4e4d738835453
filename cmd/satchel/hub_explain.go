package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

func init() {
	register(command{
		name: "hub explain", args: "TABLE KEY…",
		summary: "Say who holds a row, and by which rule",
		about: `Give one KEY for each column of the table's key, or one as a reject prints it. The rules
go by the row as it is now, and by the lists and parameters as the last cycle froze
them. A node holds the row once it has confirmed that, one sync after it got it.

With --cycle it says who held the row as of that cycle, even if the row is gone.`,
		example: "satchel hub explain customer 42\nsatchel hub explain 'Order Details' 10248 11\n" +
			"satchel hub explain customer 42 --cycle 310",
		flags: hubFlags(&cli.Int64Flag{Name: "cycle", Usage: "as of the cycle with this `NUMBER`"}, jsonFlag()),
		run:   onHub(hubExplain),
	})
}

func hubExplain(c *invocation, h *office.Hub) error {
	var key []any
	for _, word := range c.args[1:] {
		key = append(key, word)
	}
	if c.flags.IsSet("cycle") && c.flags.Int64("cycle") <= 0 {
		return usagef("--cycle must be a positive whole number")
	}
	holding, err := h.Routing.Holders(c.ctx, txfile.Cycle(c.flags.Int64("cycle")), c.args[0], key...)
	if err != nil {
		return err
	}
	if holding.Cycle != 0 {
		return printPastHolding(c, holding)
	}
	e, err := h.Routing.Explain(c.ctx, c.args[0], key...)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(struct {
			office.Explanation
			Holders []string `json:"holders"`
			Awaited []string `json:"awaited"`
			Leaving []string `json:"leaving"`
		}{e, holding.Holders, holding.Awaited, holding.Leaving})
	case len(e.Reasons) == 0:
		c.printf("%s %s goes to no node: the table is upload-only.", e.Table, e.Key)
	default:
		printExplanation(c, e, "")
		printUnconfirmed(c, holding)
	}
	return nil
}

func printPastHolding(c *invocation, holding office.Holding) error {
	if c.wantsJSON() {
		return c.printJSON(holding)
	}
	c.printf("As of cycle %d, %s %s was held by %s.",
		holding.Cycle, holding.Table, holding.Key, spellNodes(holding.Holders))
	printUnconfirmed(c, holding)
	return nil
}

func printUnconfirmed(c *invocation, holding office.Holding) {
	if len(holding.Awaited) > 0 {
		c.printf("It is due to, and not yet confirmed by, %s.", spellNodes(holding.Awaited))
	}
	if len(holding.Leaving) > 0 {
		c.printf("Its removal is not yet confirmed by %s.", spellNodes(holding.Leaving))
	}
}

func spellNodes(nodes []string) string {
	if len(nodes) == 0 {
		return "no node"
	}
	return joinFirst(nodes, 8)
}

func printExplanation(c *invocation, e office.Explanation, indent string) {
	if e.Everyone {
		c.printf("%s%s %s goes to all nodes", indent, e.Table, e.Key)
	} else {
		c.printf("%s%s %s goes to %s", indent, e.Table, e.Key, spellNodes(e.Nodes))
	}
	for _, reason := range e.Reasons {
		var values []string
		for _, name := range slices.Sorted(maps.Keys(reason.Values)) {
			values = append(values, name+" = "+value.Show(reason.Values[name].Value))
		}
		outcome := "gives it to " + spellNodes(reason.Nodes)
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
