package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func (c *invocation) reportOutcomes(outcomes []office.Outcome, dryRun bool) error {
	if c.wantsJSON() {
		return c.printJSON(outcomes)
	}
	c.printOutcomes(outcomes, dryRun)
	return nil
}

// spellOutcomes lists the rejects by what became of them, as in "applied 4 5; failed 6".
func spellOutcomes(outcomes []office.Outcome) string {
	ids := map[string][]string{}
	for _, o := range outcomes {
		ids[o.Action] = append(ids[o.Action], fmt.Sprint(o.Reject.ID))
	}
	var groups []string
	for _, action := range slices.Sorted(maps.Keys(ids)) {
		groups = append(groups, action+" "+strings.Join(ids[action], " "))
	}
	return strings.Join(groups, "; ")
}

// outcomeWords lists the actions, with what is said of each when it is done and in a dry run.
var outcomeWords = []struct{ action, done, trial string }{
	{"applied", "applied", "would be applied"},
	{"released", "released and applied", "would be released and applied"},
	{"discarded", "discarded", "would be discarded"},
	{"sent again", "queued for the node again", "would be queued for the node again"},
	{"opened", "no longer held, and now open", "would no longer be held, and be open"},
	{"closed", "closed already", "closed already"},
	{"failed", "rejected again, and left unchanged", "would be rejected again"},
}

// maxOutcomes is how many outcomes of one action are listed. The rest are counted.
const maxOutcomes = 20

func (c *invocation) printOutcomes(outcomes []office.Outcome, dryRun bool) {
	if len(outcomes) == 0 {
		c.printf("No open reject matches; nothing was done.")
		return
	}
	openParts := c.printSplits(outcomes, dryRun)
	totals := map[string]int{}
	for _, words := range outcomeWords {
		said := words.done
		if dryRun {
			said = words.trial
		}
		for _, o := range outcomes {
			if o.Action != words.action {
				continue
			}
			totals[o.Action]++
			if totals[o.Action] > maxOutcomes {
				continue
			}
			c.printOutcome(o, said, dryRun)
		}
		if n := totals[words.action]; n > maxOutcomes {
			c.printf("… %s in all: %s.", count(n, "reject"), said)
		}
	}
	switch left := totals["failed"] + totals["opened"] + openParts; {
	case dryRun:
		c.printf("This was a dry run; nothing has changed.")
	case left == 1:
		at := slices.IndexFunc(outcomes, func(o office.Outcome) bool {
			return o.Failed() || o.Action == "opened" || o.Action == "part rejected"
		})
		c.printNext("run `%s` for ways to settle it.",
			c.hubCommand(fmt.Sprint("rejects show ", outcomes[at].Reject.ID)))
	case left > 1:
		c.printNext("run `%s` to see what is left.", c.hubCommand("rejects summary"))
	default:
		c.printNext("run `%s` to tell the nodes, unless `hub serve` is running.", c.hubCommand("hub cycle"))
	}
}

func (c *invocation) printOutcome(o office.Outcome, said string, dryRun bool) {
	r := o.Reject
	if o.Uncovered && !dryRun {
		said = "rejected again, and now open for a further cause"
	}
	switch {
	case o.Action == "closed":
		c.printf("Reject %d of %s: %s: %s.", r.ID, r.Origin, said, r.Closure())
	case o.Failed() || o.Action == "opened":
		c.printf("Reject %d of %s: %s: %s: %s", r.ID, r.Origin, said, r.Kind, r.Message)
		c.printDetail("  ", r.Detail)
	default:
		c.printf("Reject %d of %s: %s.", r.ID, r.Origin, said)
	}
	for _, fault := range o.Faults {
		c.printf("  Also @%d, %s: %s", fault.Change, fault.Kind, fault.Message)
		c.printDetail("    ", fault.Detail)
	}
	c.printEffects(o.Effects)
}

// printEffects prints the first few effects, and any later effects that are not as the node wrote them.
func (c *invocation) printEffects(effects []rejects.Effect) {
	shown := rejects.Notable(effects, maxShown)
	for _, e := range shown {
		c.printf("  @%d %s", e.Change, shorten(e.String(), 600))
	}
	if len(shown) < len(effects) {
		c.printf("  … and more, as the node wrote them.")
	}
}
