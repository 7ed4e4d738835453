package apply

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// The expected values are those of docs/conflicts.md.

// The ids of the columns of table quote, beside its key.
const (
	amountID txfile.ColumnID = iota + 2
	currencyID
	noteID
)

// mergeCase is a node's update of one row of table quote, and what has happened to that row at the hub.
type mergeCase struct {
	rules    map[txfile.ColumnID]string
	together bool
	// update has the values of the columns that the node wrote.
	update map[txfile.ColumnID]merge.Values
	edits  []history.Edit
	purged engine.Mask
	// prepare, if it is set, changes the attempt first.
	prepare func(*attempt)
}

// mergeResult is what became of a mergeCase.
type mergeResult struct {
	// values has the merged row by column id, unless the update failed.
	values  map[txfile.ColumnID]any
	failure *failure
	attempt *attempt
}

func (c mergeCase) run(t *testing.T) mergeResult {
	t.Helper()
	planned := plannedTable(1, "quote", "id", "amount", "currency", "note")
	for i, f := range planned.Fields {
		planned.Fields[i].Merge.Rule = cmp.Or(c.rules[f.ID], merge.Reject)
	}
	if c.together {
		planned.Together = [][]txfile.ColumnID{{amountID, currencyID}}
	}
	a := newTestAttempt(planned)
	a.session.priorities = map[engine.NodeID]string{}
	if c.prepare != nil {
		c.prepare(a)
	}
	quote, key := a.catalog.tables[1], []any{int64(7)}
	r := quote.rowFrom([]int{0, 1, 2, 3}, []any{key[0], nil, nil, nil})
	a.rows[quote.Row(key)] = r
	change := txfile.Change{Op: txfile.Update, Table: 1, Key: key, Columns: slices.Sorted(maps.Keys(c.update))}
	for _, id := range change.Columns {
		change.Old = append(change.Old, c.update[id].Base)
		change.New = append(change.New, c.update[id].Incoming)
		r.values[quote.ColumnByID(id)] = c.update[id].Hub
	}
	cells, err := a.appendCells(nil, quote, key, change, r)
	if err != nil {
		t.Fatal(err)
	}
	n := newsAfter(a, quote, c.edits...)
	n.purged = c.purged
	_, err = a.mergeRow(quote, key, cells, n, r)
	if f := asFailure(err); f != nil {
		return mergeResult{failure: f, attempt: a}
	}
	if err != nil {
		t.Fatal(err)
	}
	values := map[txfile.ColumnID]any{amountID: r.values[1], currencyID: r.values[2], noteID: r.values[3]}
	return mergeResult{values: values, attempt: a}
}

// describe sums up the result for one column: its value and the rules that were logged, or the reject.
func (r mergeResult) describe(column txfile.ColumnID) string {
	if r.failure != nil {
		return fmt.Sprintf("%s: %s", r.failure.kind, r.failure.cause)
	}
	text := fmt.Sprint(r.values[column])
	for _, entry := range r.attempt.conflicts {
		text += " by " + entry.Rule
	}
	if r.attempt.progress.agreement != nil {
		text += ", if nothing else changes"
	}
	return text
}

// updateOfAmount returns the case in which only column amount is written. An int stands for an int64.
func updateOfAmount(rule string, base, hub, incoming any, writers ...engine.Writer) mergeCase {
	stored := func(v any) any {
		if n, isInt := v.(int); isInt {
			return int64(n)
		}
		return v
	}
	values := merge.Values{Base: stored(base), Hub: stored(hub), Incoming: stored(incoming)}
	c := mergeCase{
		rules:  map[txfile.ColumnID]string{amountID: rule},
		update: map[txfile.ColumnID]merge.Values{amountID: values},
	}
	for _, w := range writers {
		c.edits = append(c.edits, updatedBy(w, amountID))
	}
	return c
}

func (c mergeCase) with(prepare func(*attempt)) mergeCase {
	c.prepare = prepare
	return c
}

// olderThanHistory returns the case where purged history may have changed column amount.
func (c mergeCase) olderThanHistory() mergeCase {
	c.purged = engine.Bit(amountID)
	return c
}

func preferring(side rejects.Side) func(*attempt) {
	return func(a *attempt) { a.tx.correction.Prefer = side }
}

func withPriorities(ana, bo string) func(*attempt) {
	return func(a *attempt) { a.session.priorities = map[engine.NodeID]string{anaID: ana, boID: bo} }
}

func resolvingTo(v any, decided bool) func(*attempt) {
	return func(a *attempt) { a.session.resolver = func(Clash) (any, bool) { return v, decided } }
}

const (
	amountClashes = "conflict: amount was changed at the hub too"
	amountUnknown = "conflict: the hub's history cannot tell what has happened to amount since this node saw it"
)

func TestMergingOneColumn(t *testing.T) {
	adopted := func(a *attempt) { a.tx.adopted = true }
	clashUnder := func(rule string) mergeCase { return updateOfAmount(rule, "a", "c", "b", byBo) }
	for _, c := range []struct {
		name   string
		update mergeCase
		want   string
	}{
		{"not changed", updateOfAmount("", "a", "a", "b"), "b"},
		{"changed by the office", updateOfAmount("", "a", "c", "b", byOffice), amountClashes},
		{"changed by another node", updateOfAmount("", "a", "c", "b", byBo), amountClashes},
		{"changed and changed back", updateOfAmount("", "a", "a", "b", byOffice, byOffice), amountClashes},
		{"changed by the node's own trigger", updateOfAmount("", "a", "A", "b", byAna), "b"},
		{"a number changed by its own trigger", updateOfAmount("", 1, 2, 5, byAna), "5 by own"},
		{"changed by its own request", updateOfAmount("", "a", "c", "b", byAnasRequest), amountClashes},
		{"its own request wrote what it saw", updateOfAmount("", "a", "a", "b", byAnasRequest), "b"},
		{"the same text", updateOfAmount("", "Yrok", "York", "York", byBo), "York, if nothing else changes"},
		{"the same number", updateOfAmount("", 10, 9, 9, byBo), amountClashes},

		{"hub", updateOfAmount("hub", "a", "c", "b", byBo), "c by hub"},
		{"hub without a clash", updateOfAmount("hub", "a", "a", "b"), "b"},
		{"node", updateOfAmount("node", "a", "c", "b", byBo), "b by node"},
		{"max", updateOfAmount("max", 1, 9, 5, byBo), "9 by max"},
		{"min", updateOfAmount("min", 1, 9, 5, byBo), "5 by min"},
		{"NULL loses under max", updateOfAmount("max", 1, nil, -5, byBo), "-5 by max"},
		{"NULL loses under min", updateOfAmount("min", 1, 9, nil, byBo), "9 by min"},
		{"two sales", updateOfAmount("add", 10, 9, 9, byBo), "8 by add"},
		{"both write 7 over 0", updateOfAmount("add", 0, 7, 7, byBo), "14 by add"},
		{"sums are decimal", updateOfAmount("add", 0.0, 0.2, 0.1, byBo), "0.3 by add"},
		{"adopted values are not added", updateOfAmount("add", 0, 7, 7, byBo).with(adopted), amountClashes},
		{
			"NULL cannot be added to", updateOfAmount("add", 1, nil, 2, byBo),
			amountClashes + ", and a difference cannot be added to or from a value that is not a number",
		},

		{"a higher priority", clashUnder("priority").with(withPriorities("10", "9")), "b by priority"},
		{"no priority is 0", clashUnder("priority").with(withPriorities("", "1")), "c by priority"},
		{"equal priorities", clashUnder("priority").with(withPriorities("2", "2.0")), amountClashes},
		{"a forgotten writer", updateOfAmount("priority", "a", "c", "b").olderThanHistory(), "c by priority"},

		{"a handler", clashUnder("").with(resolvingTo("d", true)), "d by handler"},
		{"a handler that declines", clashUnder("").with(resolvingTo(nil, false)), amountClashes},
		{"a rule before a handler", clashUnder("hub").with(resolvingTo("d", true)), "c by hub"},
		{"prefer node", clashUnder("").with(preferring(rejects.PreferNode)), "b by prefer node"},
		{"prefer hub", clashUnder("").with(preferring(rejects.PreferHub)), "c by prefer hub"},

		{"older than history", updateOfAmount("", "a", "a", "b").olderThanHistory(), amountUnknown},
		{"older than history, node", updateOfAmount("node", "a", "a", "b").olderThanHistory(), "b"},
		{"older than history, add", updateOfAmount("add", 1, 1, 2).olderThanHistory(), "2"},
		{"older than history, max", updateOfAmount("max", 1, 1, 2).olderThanHistory(), "2"},
		{
			"older than history, prefer node",
			updateOfAmount("", "a", "a", "b").olderThanHistory().with(preferring(rejects.PreferNode)),
			"b by prefer node",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := c.update.run(t).describe(amountID); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestMergingColumnsThatGoTogether(t *testing.T) {
	const rejected = "conflict: amount goes together with what was changed at the hub"
	for _, c := range []struct {
		name                     string
		amountRule, currencyRule string
		// changedAtHub is the column that the office changed. The node changed amount, from 1 to 2.
		changedAtHub  txfile.ColumnID
		nodeWroteBoth bool
		want          string
	}{
		{"a column outside the group", "", "", noteID, false, "2"},
		{"no rules", "", "", currencyID, false, rejected},
		{"the node's columns have hub", "hub", "", currencyID, false, "1 by hub"},
		{"node, but it wrote only one", "node", "node", currencyID, false, rejected},
		{"node, and it wrote both", "node", "node", currencyID, true, "2 by node by node"},
		{"node and hub", "node", "hub", currencyID, true, rejected},
		{"both commute", "add", "max", currencyID, false, "2"},
		{"only one commutes", "add", "", currencyID, false, rejected},
	} {
		t.Run(c.name, func(t *testing.T) {
			update := updateOfAmount(c.amountRule, 1, 1, 2)
			update.together = true
			update.rules[currencyID] = c.currencyRule
			update.edits = []history.Edit{updatedBy(byOffice, c.changedAtHub)}
			if c.nodeWroteBoth {
				update.update[currencyID] = merge.Values{Base: "GBP", Hub: "EUR", Incoming: "USD"}
			}
			if got := update.run(t).describe(amountID); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// Without merge rules, an update is rejected exactly if someone else has changed one of its columns, or a
// column in a group with one. Otherwise the row gets the node's values.
func TestNoChangeOfAnotherWriterIsOverwritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	columns := []txfile.ColumnID{amountID, currencyID, noteID}
	writers := []engine.Writer{byOffice, byBo, byAna}
	for round := range 2000 {
		c := mergeCase{together: random.IntN(2) == 0, update: map[txfile.ColumnID]merge.Values{}}
		atHub := map[txfile.ColumnID]any{amountID: "old", currencyID: "old", noteID: "old"}
		offLimits := map[txfile.ColumnID]bool{}
		for range random.IntN(4) {
			writer, column := writers[random.IntN(3)], columns[random.IntN(3)]
			c.edits = append(c.edits, updatedBy(writer, column))
			atHub[column] = []any{"old", "edited"}[random.IntN(2)]
			offLimits[column] = offLimits[column] || writer != byAna
		}
		if c.together && (offLimits[amountID] || offLimits[currencyID]) {
			offLimits[amountID], offLimits[currencyID] = true, true
		}
		wantReject := false
		for _, i := range random.Perm(3)[:1+random.IntN(3)] {
			c.update[columns[i]] = merge.Values{Base: "old", Hub: atHub[columns[i]], Incoming: "new"}
			wantReject = wantReject || offLimits[columns[i]]
		}
		result := c.run(t)
		if rejected := result.failure != nil; rejected != wantReject {
			t.Fatalf("round %d: rejected is %t for %+v", round, rejected, c)
		}
		for column := range c.update {
			if !wantReject && result.values[column] != "new" {
				t.Fatalf("round %d: column %d is %v after %+v", round, column, result.values[column], c)
			}
		}
	}
}

// Nodes that all start from one value reach the same result, in whichever order the hub takes their updates.
func TestCommutingRulesGiveOneResultInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	const base = int64(100)
	for round := range 300 {
		var raised, lowered []int64
		sum := base
		for range 1 + random.IntN(5) {
			difference := 1 + random.Int64N(4)
			raised = append(raised, base+difference)
			lowered = append(lowered, base-difference)
			sum += difference
		}
		for _, c := range []struct {
			rule    string
			written []int64
			want    int64
		}{
			{merge.Add, raised, sum},
			{merge.Max, raised, slices.Max(raised)},
			{merge.Min, lowered, slices.Min(lowered)},
		} {
			var atHub any = base
			var earlier []engine.Writer
			for _, i := range random.Perm(len(c.written)) {
				atHub = updateOfAmount(c.rule, base, atHub, c.written[i], earlier...).run(t).values[amountID]
				earlier = append(earlier, byBo)
			}
			if atHub != c.want {
				t.Fatalf("round %d: %s of %v gave %v, want %d", round, c.rule, c.written, atHub, c.want)
			}
		}
	}
}

func TestTheConflictLogKeepsWhatWasLost(t *testing.T) {
	for rule, want := range map[string][]any{merge.Hub: {int64(5)}, merge.Node: {int64(9)}, merge.Add: {}} {
		entries := updateOfAmount(rule, 1, 9, 5, byBo).run(t).attempt.conflicts
		if len(entries) != 1 || !slices.Equal(valuesOf(entries[0].Lost), want) {
			t.Errorf("%s: the log has %+v, want one entry that lost %v", rule, entries, want)
		}
	}
}
