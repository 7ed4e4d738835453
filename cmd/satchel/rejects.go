package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// This file has what the `rejects` commands share.

var filterNames = []string{"node", "kind", "table", "cause", "since"}

// filterFlags adds those that select rejects to a command's own.
func filterFlags(own ...cli.Flag) []cli.Flag {
	return hubFlags(append(own,
		&cli.StringFlag{Name: "node", Usage: "only those of `NODE`"},
		&cli.StringFlag{Name: "kind", Usage: "only those of `KIND`: " + kindNames()},
		&cli.StringFlag{Name: "table", Usage: "only those that failed in `TABLE`"},
		&cli.StringFlag{Name: "cause", Usage: "only those of one cause, by its `CODE` in the summary"},
		&cli.BoolFlag{Name: "survivors", Usage: "only those for rows that a restore took from the hub"},
		sinceFlag(), jsonFlag())...)
}

func kindNames() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(rejects.Kinds), "[]"), " ", ", ")
}

// filter reads the filters, and the arguments as ids.
func (c *call) filter() (f rejects.Filter, err error) {
	for _, name := range filterNames {
		// An unset shell variable must not select everything.
		if c.IsSet(name) && c.String(name) == "" {
			return f, usagef("--%s is empty", name)
		}
	}
	f = rejects.Filter{Node: c.String("node"), Kind: rejects.Kind(c.String("kind")), Table: c.String("table"), Cause: c.String("cause")}
	f.Survivors = c.Bool("survivors")
	if f.Kind != "" && !slices.Contains(rejects.Kinds, f.Kind) {
		return f, usagef("there is no kind %q; the kinds are %s", f.Kind, kindNames())
	}
	for _, word := range c.args {
		id, err := number("a reject's id", word)
		f.IDs = append(f.IDs, id)
		if err != nil {
			return f, err
		}
	}
	f.Since, err = c.since()
	return f, err
}

// orderFlags adds those of every order to a command's own.
func orderFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.BoolFlag{Name: "dry-run", Usage: "say what would happen, and change nothing"},
		&cli.StringFlag{Name: "note", Usage: "keep `TEXT` in the history, to say why"},
		&cli.StringFlag{Name: "by", Usage: "the operator's `NAME` in the history (default: your login)"})
}

func (c *call) order() office.Order {
	login := os.Getenv("USER")
	if account, err := user.Current(); err == nil {
		login = account.Username
	}
	return office.Order{By: cmp.Or(c.String("by"), login, "unknown"), Note: c.String("note"), DryRun: c.Bool("dry-run"), WithHeld: c.Bool("with-held")}
}

// settleSelected carries out an order on the rejects that the command line selects.
func (c *call) settleSelected(order office.Order) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	if len(filter.IDs) == 0 && !filter.Survivors && !slices.ContainsFunc(filterNames, c.IsSet) {
		return usagef("name the rejects: by ID, or by --cause, --node, --kind, --table or --since")
	}
	return onHub(func(c *call, h *office.Hub) error { return c.settle(h, filter, order) })(c)
}

func (c *call) settle(h *office.Hub, filter rejects.Filter, order office.Order) error {
	outcomes, err := h.Rejects.Settle(c.ctx, filter, order)
	c.did = spellOutcomes(outcomes)
	switch {
	case err != nil && len(outcomes) == 0:
	case c.wantsJSON():
		err = cmp.Or(err, c.printJSON(outcomes))
	default:
		c.printOutcomes(outcomes, order.DryRun)
	}
	notDone := func(o office.Outcome) bool { return o.Failed() || o.Action == "closed" }
	if err == nil && slices.ContainsFunc(outcomes, notDone) {
		return errFound
	}
	return err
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

// mostOutcomes is how many of one action are listed; the rest are counted.
const mostOutcomes = 20

func (c *call) printOutcomes(outcomes []office.Outcome, dryRun bool) {
	if len(outcomes) == 0 {
		c.printf("No open reject matches; nothing was done.")
		return
	}
	totals, openParts := map[string]int{}, c.printSplits(outcomes, dryRun)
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
			if totals[o.Action] > mostOutcomes {
				continue
			}
			c.printOutcome(o, said, dryRun)
		}
		if n := totals[words.action]; n > mostOutcomes {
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
		c.next("run `%s` for ways to settle it.", c.hubCommand(fmt.Sprint("rejects show ", outcomes[at].Reject.ID)))
	case left > 1:
		c.next("run `%s` to see what is left.", c.hubCommand("rejects summary"))
	default:
		c.next("run `%s` to tell the nodes, unless `hub serve` is running.", c.hubCommand("hub cycle"))
	}
}

func (c *call) printOutcome(o office.Outcome, said string, dryRun bool) {
	r := o.Reject
	if o.Uncovered && !dryRun {
		said = "rejected again, and now open for a further cause"
	}
	switch {
	case o.Action == "closed":
		c.printf("Reject %d of %s: %s: %s.", r.ID, r.Node, said, r.Closure())
	case o.Failed() || o.Action == "opened":
		c.printf("Reject %d of %s: %s: %s: %s", r.ID, r.Node, said, r.Kind, r.Message)
		c.printDetail("  ", r.Detail)
	default:
		c.printf("Reject %d of %s: %s.", r.ID, r.Node, said)
	}
	for _, fault := range o.Faults {
		c.printf("  Also @%d, %s: %s", fault.Change, fault.Kind, fault.Message)
		c.printDetail("    ", fault.Detail)
	}
	c.printEffects(o.Effects)
}

// printEffects prints the first few, and any later ones that are not as the node wrote them.
func (c *call) printEffects(effects []rejects.Effect) {
	shown := rejects.Notable(effects, mostShown)
	for _, e := range shown {
		c.printf("  @%d %s", e.Change, shorten(e.String(), 600))
	}
	if len(shown) < len(effects) {
		c.printf("  … and more, as the node wrote them.")
	}
}

func (c *call) printDetail(prefix, detail string) {
	if detail != "" {
		c.printf("%s%s", prefix, strings.ReplaceAll(detail, "\n", "; "))
	}
}

// printRemedies prints commands to paste, each with its purpose as a comment.
func (c *call) printRemedies(remedies []rejects.Remedy, selection ...string) {
	t := newTable()
	t.indent = "  "
	for _, remedy := range remedies {
		t.add(c.hubCommand(strings.TrimPrefix(remedy.Command(selection...), "satchel ")), "# "+remedy.Purpose)
	}
	c.printTable(t)
}
