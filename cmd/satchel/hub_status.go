package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
)

func init() {
	register(command{
		name:    "hub status",
		summary: "Show where each node stands",
		about: `CONTACT is when the hub last heard from the node, and CYCLE the last cycle that it
is known to have applied: it tells the hub one sync later. LAG counts the files sent
to it since; BACKLOG, its files that wait for a cycle. KEYS is the fewest that it has
in hand for any table. RELEASE is the Satchel that it runs.`,
		example: "satchel hub status\nsatchel hub status --json\nsatchel hub status --check --overdue 2d",
		flags:   hubFlags(checkFlag(), overdueFlag(), jsonFlag()),
		run:     onHub(hubStatus),
	})
}

func hubStatus(c *invocation, h *office.Hub) error {
	if c.flags.Bool("check") {
		return checkHub(c, h)
	}
	status, err := h.Status(c.ctx)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(status)
	}
	health, err := h.Health(c.ctx)
	if err != nil {
		return err
	}
	printFleet(c, status, health.Tables)
	return nil
}

func printFleet(c *invocation, status office.Status, tables []office.TableHealth) {
	last := "no cycle yet"
	if status.Cycle > 0 {
		last = fmt.Sprintf("last cycle %d", status.Cycle)
	}
	if !status.CycleAt.IsZero() {
		last += ", " + ago(status.CycleAt)
	}
	c.printf("%s; %s; schema version %d.", count(len(status.Nodes), "node"), last, status.Schema)
	printUpstream(c, status.Upstream)
	if len(status.Nodes) > 0 {
		c.printf("")
		c.printTable(nodeTable(status.Nodes))
	}
	notes := slices.Concat(fleetNotes(status, tables), hubNotes(c, status))
	if len(notes) > 0 {
		c.printf("")
	}
	for _, note := range notes {
		c.printf("%s", note)
	}
	switch {
	case status.Drift != "" || status.RulesChanged:
		// The notes have given the next step.
	case len(status.Nodes) == 0:
		c.printNext("run `%s` to make a node's database.", c.hubCommand("node add NAME"))
	case status.Open > 0:
		c.printNext("run `%s` to see the %s.", c.hubCommand("rejects list"), count(status.Open, "open reject"))
	case slices.ContainsFunc(status.Nodes, waitsForCycle):
		c.printNext("run `%s` to apply the backlog.", c.hubCommand("hub cycle"))
	}
}

// waitsForCycle reports whether a node has files that the next cycle would apply.
func waitsForCycle(n office.NodeStatus) bool {
	return n.State == "active" && len(n.Stalls) == 0 && n.Backlog > 0
}

func nodeTable(nodes []office.NodeStatus) *table {
	t := newTable("NODE", "STATE", "CONTACT", "CYCLE>", "LAG>", "BACKLOG>", "SCHEMA>", "KEYS>", "REJECTS", "RELEASE")
	for _, n := range nodes {
		keys := "-"
		if n.Keys != nil {
			keys = comma(*n.Keys)
		}
		t.add(n.Name, spellState(n), ago(n.LastContact), orDash(n.Cycle), orDash(n.Lag), orDash(n.Backlog),
			orDash(n.Schema), keys, openAndHeld(n.Open, n.Held), spellRelease(n))
		for _, below := range n.Below() {
			t.add(below.Name, below.State, spellContactBelow(below), "-", "-", "-", "-", "-",
				openAndHeld(below.Open, below.Held), spellReleaseBelow(below))
		}
	}
	return t
}

// fleetNotes returns the lines about nodes and tables that need attention.
func fleetNotes(status office.Status, tables []office.TableHealth) (notes []string) {
	var behind []string
	for _, n := range status.Nodes {
		notes = append(notes, nodeNotes(n)...)
		notes = append(notes, branchNotes(n)...)
		if n.Behind {
			behind = append(behind, n.Name)
		}
	}
	if len(behind) > 0 {
		note := fmt.Sprintf("The hub runs Satchel %s; upgrade it at %s.", status.Release, joinFirst(behind, 8))
		notes = append(notes, note)
	}
	for _, table := range tables {
		if left := status.KeysLeft[table.Name]; monitor.LowOnKeys(table, left) {
			const format = "%s has %s left to lease; `ids: {bits: 64}` gives it more."
			notes = append(notes, fmt.Sprintf(format, table.Name, count(left, "key")))
		}
	}
	return notes
}

// hubNotes returns the lines about what needs attention at the hub itself.
func hubNotes(c *invocation, status office.Status) (notes []string) {
	if status.Drift != "" {
		notes = append(notes, strings.Split("Cycles are stopped: "+status.Drift, "\n")...)
	}
	for _, broken := range status.BrokenRules {
		notes = append(notes, "After a change above, "+broken)
	}
	if stall := status.Stalled; stall != nil {
		note := fmt.Sprintf("A cycle that began %s hangs: %s.", ago(stall.Since), stall.Cause)
		if stall.Reason == "fenced" {
			note = "This hub is fenced: " + stall.Cause + "."
		}
		notes = append(notes, note, "  "+stall.Advice)
	}
	if backup := status.Backup; backup != nil && backup.Old {
		notes = append(notes,
			fmt.Sprintf("The last backup was %s, and nodes keep all their work since.", ago(backup.At)),
			"  Take another with `hub backup FILE`; or, if other means back the hub up, run `hub backup --forget`.")
	}
	if status.RulesChanged {
		notes = append(notes, c.rulesChangedText()+".")
	}
	return notes
}

func orDash[N integer](n N) string {
	if n == 0 {
		return "-"
	}
	return comma(n)
}

func openAndHeld(open, held int) string {
	switch {
	case held > 0:
		return comma(open) + " open, " + comma(held) + " held"
	case open > 0:
		return comma(open) + " open"
	}
	return "-"
}

// nodeNotes returns the facts about a node that are too rare, or too long, for a column.
func nodeNotes(n office.NodeStatus) (notes []string) {
	add := func(format string, args ...any) { notes = append(notes, n.Name+fmt.Sprintf(format, args...)) }
	if n.PausedBy != 0 && n.Backlog == 0 { // else it is among the stalls
		add(" is paused until reject %d is closed.", n.PausedBy)
	}
	for _, stall := range n.Stalls {
		add(" has work that waits: %s.", stall.Cause)
		notes = append(notes, "  "+stall.Advice)
	}
	if n.Refresh && n.State != "invited" {
		add(" waits for all its rows anew.")
	}
	if !n.Forked.IsZero() {
		add(" was found to be restored or copied, %s.", ago(n.Forked))
	}
	switch v := n.Verify; {
	case v == nil:
	case v.Finished.IsZero() && v.Repair:
		add(" is being repaired; that started %s, and takes a few syncs and cycles.", ago(v.Started))
	case v.Finished.IsZero():
		add(" is being verified; that started %s, and takes a few syncs and cycles.", ago(v.Started))
	case v.Overtaken:
		add(" was not verified: a refresh came first, %s. What it had written past capture becomes a reject.",
			ago(v.Finished))
	case v.Differences == 0:
		add(" was verified %s: its rows match the hub's.", ago(v.Finished))
	case v.Repair:
		add(" was repaired %s: %s differed (%s).", ago(v.Finished), count(v.Differences, "row"), joinFirst(v.Sample, 5))
	default:
		add(" was verified %s: %s differed (%s); `satchel hub verify %s --repair` gives it the hub's.",
			ago(v.Finished), count(v.Differences, "row"), joinFirst(v.Sample, 5), n.Name)
	}
	return notes
}
