package main

import (
	"fmt"
	"math"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/rejects"
)

func init() {
	register(command{
		name: "rejects show", args: "ID",
		summary: "Show what the node saw, what it wrote and what the hub has, and how to settle it",
		about:   "Long values are cut; --json has them whole.",
		example: "satchel rejects show 7\nsatchel rejects show 7 --all --json",
		flags: hubFlags(
			&cli.BoolFlag{Name: "all", Usage: "show every change and every held reject, however many"},
			jsonFlag(),
		),
		run: onHub(showReject),
	})
}

// rejectDetail returns the reject that the argument names. It shows at most that many changes, unless --all is given.
func (c *invocation) rejectDetail(h *office.Hub, most int) (office.RejectDetail, error) {
	id, err := parsePositive("a reject's id", c.args[0])
	if err != nil {
		return office.RejectDetail{}, err
	}
	if c.flags.Bool("all") {
		most = math.MaxInt
	}
	return h.Rejects.Detail(c.ctx, id, 0, most)
}

// maxShown is how many changes, and how many held rejects, are shown unasked.
const maxShown = 20

func showReject(c *invocation, h *office.Hub) error {
	r, err := c.rejectDetail(h, maxShown)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(r)
	}
	c.printf("Reject %d of %s is %s: %s at the %s, %s",
		r.ID, r.Origin, stateOf(r.Reject), r.Kind, r.Site, clock(r.Created))
	if r.Label != "" {
		c.printf("Label:  %s", r.Label)
	}
	c.printf("Why:    %s", r.Message)
	if r.Site == rejects.AtHub {
		c.printDetail("Detail: ", r.Detail)
	}
	for _, change := range r.Shown {
		c.printChange(change, r.Site)
	}
	if more := r.Changes - len(r.Shown); more > 0 {
		c.printf("\n… and %s; --all shows them.", count(more, "other change"))
	}
	c.printHeld(r.Behind)
	c.printHistory(r.History)
	if len(r.Remedies) > 0 {
		c.printf("\nTo settle it (add --dry-run to try first):")
		c.printRemedies(r.Remedies, fmt.Sprint(r.ID))
	}
	return nil
}

// changeNote returns what follows the heading of a change.
func changeNote(change rejects.Change) (note string) {
	switch {
	case change.NewKey != "":
		note = "  (now " + shorten(change.NewKey, 200) + ")"
	case change.LeftOut:
		note = "  (left out)"
	case !change.AtHub && change.Op != "insert" && change.Op != "request":
		note = "  (the hub has no such row)"
	}
	if change.ByTrigger {
		note += "  (by a trigger)"
	}
	if change.Failed {
		note += "  <- failed here"
	}
	return note
}

func (c *invocation) printChange(change rejects.Change, site rejects.Site) {
	c.printf("\n@%d %s %s %s%s", change.Number, change.Op, change.Table, shorten(change.Key, 200), changeNote(change))
	if len(change.Columns) == 0 {
		return
	}
	t := newTable("COLUMN", "NODE SAW", "NODE WROTE", "HUB HAS", "")
	if site == rejects.AtNode {
		t = newTable("COLUMN", "", "HUB SENT", "HUB HAS", "")
	}
	t.indent = "  "
	for _, column := range change.Columns {
		cell := func(v *rejects.Literal) string {
			if v == nil {
				return ""
			}
			if column.Clash || c.flags.Bool("all") {
				return v.String()
			}
			return shorten(v.String(), 40)
		}
		mark := ""
		switch {
		case column.Clash:
			mark = "<- clash"
		case column.Gone:
			mark = "(no longer sent)"
		case column.Merge != "" && change.Op == "update":
			mark = "(merge: " + column.Merge + ")"
		}
		t.add(column.Name, cell(column.Saw), cell(column.Wrote), cell(column.Hub), mark)
	}
	c.printTable(t)
}

func (c *invocation) printHeld(behind []rejects.Reject) {
	if len(behind) == 0 {
		return
	}
	c.printf("\nHeld behind it:")
	t := newTable()
	t.indent = "  "
	for i, r := range behind {
		if i == maxShown && !c.flags.Bool("all") {
			t.add("…", comma(len(behind))+" in all")
			break
		}
		t.add(r.ID, stateOf(r), count(r.Changes, "change"), r.Table, shorten(r.Label, 60))
	}
	c.printTable(t)
}

func (c *invocation) printHistory(history []rejects.Event) {
	if len(history) > 0 {
		c.printf("\nHistory:")
	}
	for _, e := range history {
		line := fmt.Sprintf("%s  %s by %s", clock(e.At), e.Action, e.By)
		if e.Correction != nil {
			line += " with " + spelling.Shell(e.Correction.Flags()...)
		}
		if e.Note != "" {
			line += ": " + e.Note
		}
		c.printf("  %s", line)
	}
}
