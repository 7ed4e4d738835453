package main

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func init() {
	register(command{
		name:    "rejects summary",
		summary: "Count the rejects by cause, with the commands that settle each cause",
		example: "satchel rejects summary\nsatchel rejects summary --since 1d",
		flags:   filterFlags(),
		run:     onHub(summarizeRejects),
	})
}

func summarizeRejects(c *invocation, h *office.Hub) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	groups, err := h.Rejects.Summary(c.ctx, filter)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(groups)
	case len(groups) == 0:
		c.printf("No open rejects.")
		return nil
	}
	// The commands act on no more than was counted.
	var narrowed []string
	for _, name := range []string{"node", "since"} {
		if c.flags.IsSet(name) {
			narrowed = append(narrowed, "--"+name, c.flags.String(name))
		}
	}
	open, held := 0, 0
	for _, g := range groups {
		open += g.Open
		held += g.Held
	}
	c.printf("%s open and %s held, of %s.", comma(open), comma(held), count(len(groups), "cause"))
	for _, g := range groups {
		where := ""
		if g.Table != "" {
			where = " in " + g.Table
		}
		c.printf("\n%s%s: %s", g.Kind, where, g.Cause)
		c.printf("  %s open and %s held, from %s, since %s",
			comma(g.Open), comma(g.Held), count(g.Nodes, "node"), clock(g.Since))
		remedies := append([]rejects.Remedy{{Purpose: "look at the oldest", Verb: "show", Of: g.First}}, g.Remedies...)
		c.printRemedies(remedies, append([]string{"--cause", g.Code}, narrowed...)...)
	}
	if slices.ContainsFunc(groups, func(g rejects.Group) bool { return g.Cause == rejects.CauseSurvived }) {
		c.printNext("once the nodes have synced, `%s` brings back the rows of all tables.",
			c.hubCommand("rejects retry --survivors"))
	}
	return nil
}
