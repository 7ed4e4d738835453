package main

import (
	"cmp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func init() {
	register(command{
		name:    "hub conflicts",
		summary: "Show what merge rules and operators decided, and the values that lost",
		about:   "Long values are cut; --json has them whole. Conflicts that nothing decided are rejects.",
		example: "satchel hub conflicts --since 2d\nsatchel hub conflicts --node ana --table account --json",
		flags: hubFlags(sinceFlag(),
			&cli.StringFlag{Name: "node", Usage: "only those over a change by `NODE`"},
			&cli.StringFlag{Name: "table", Usage: "only those in `TABLE`"}, jsonFlag()),
		run: onHub(listConflicts),
	})
}

func listConflicts(c *invocation, h *office.Hub) error {
	since, err := c.since()
	if err != nil {
		return err
	}
	conflicts, err := h.Rejects.ConflictsOf(c.ctx, since, c.flags.String("node"), c.flags.String("table"))
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(conflicts)
	case len(conflicts) == 0:
		c.printf("No conflicts were decided.")
		return nil
	}
	cell := func(values ...rejects.Literal) string {
		texts := make([]string, len(values))
		for i, v := range values {
			texts[i] = shorten(v.String(), 40)
		}
		return cmp.Or(strings.Join(texts, ", "), "-")
	}
	t := newTable("WHEN", "NODE", "ROW", "COLUMN", "RULE", "NODE SAW", "NODE WROTE", "HUB HAD", "RESULT", "LOST")
	for _, e := range conflicts {
		row := e.Table + " " + cell(e.Key...)
		switch {
		case e.Column == "*":
			t.add(clock(e.At), e.Node, row, e.Column, e.Rule, "-", "-", "-", "-", cell(e.Lost...))
		case e.Untouched:
			t.add(clock(e.At), e.Node, row, e.Column, e.Rule, "-", "-", cell(e.Hub), cell(e.Result), cell(e.Lost...))
		default:
			t.add(clock(e.At), e.Node, row, e.Column, e.Rule,
				cell(e.Base), cell(e.Incoming), cell(e.Hub), cell(e.Result), cell(e.Lost...))
		}
	}
	c.printTable(t)
	return nil
}
