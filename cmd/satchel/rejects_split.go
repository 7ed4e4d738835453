package main

import (
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// printSplits shows the parts of the rejects that an order has split, and counts those that are left open.
func (c *invocation) printSplits(outcomes []office.Outcome, dryRun bool) (open int) {
	var parts []rejects.Reject
	for _, o := range outcomes {
		r := o.Reject
		switch o.Action {
		case "part applied", "part held", "part discarded":
			parts = append(parts, r)
		case "part rejected":
			parts = append(parts, r)
			open++
		case "split":
			c.printf("Reject %d of %s: %s into %d parts.", r.ID, r.Origin, tense(dryRun, "split"), r.Parts)
			c.printParts(parts, r.Parts-len(parts)+1, dryRun)
			parts = nil
		case "failed":
			if c.flags.Bool("split") && r.Parts < 2 {
				c.printf("Reject %d of %s has no pause to split it at, so it was tried whole.", r.ID, r.Origin)
			}
		}
	}
	return open
}

// printParts prints parts, numbered from first. Applied parts that follow each other share a line.
func (c *invocation) printParts(parts []rejects.Reject, first int, dryRun bool) {
	t := newTable("PARTS", "CHANGES", "OUTCOME")
	t.indent = "  "
	for start := 0; start < len(parts); {
		end := start
		for parts[start].State == rejects.Applied && end+1 < len(parts) && parts[end+1].State == rejects.Applied {
			end++
		}
		changes := spellRange(parts[start].Part.First, parts[end].Part.Last)
		t.add(spellRange(first+start, first+end), changes, partOutcome(parts[start], dryRun))
		start = end + 1
	}
	c.printTable(t)
}

func partOutcome(r rejects.Reject, dryRun bool) string {
	switch {
	case r.State == rejects.Applied:
		return tense(dryRun, "applied")
	case !dryRun:
		return fmt.Sprintf("reject %d, %s: %s: %s", r.ID, r.State, r.Kind, r.Message)
	case r.State == rejects.Open:
		return fmt.Sprintf("would be rejected: %s: %s", r.Kind, r.Message)
	}
	return tense(dryRun, string(r.State))
}

func tense(dryRun bool, done string) string {
	if dryRun {
		return "would be " + done
	}
	return done
}

func spellRange(first, last int) string {
	if first == last {
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%d-%d", first, last)
}
