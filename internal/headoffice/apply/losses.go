package apply

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// loss is a row, or some rows, that a change would destroy, although its node had not seen them.
type loss struct {
	table *table
	// parent is the table whose foreign key action reaches the row, or nil.
	parent *table
	// row is nil where the rows are not known one by one.
	row *row
	// count is then the number of rows, or 0 if that is not known either.
	count int
	// why is the change's failure, unless the loss is accepted.
	why *failure
}

// mayCascadeFrom reports whether the rule `cascade` of any of the other tables lets this table's rows be deleted with
// that table's. The other tables may be nil.
func (t *table) mayCascadeFrom(others ...*table) bool {
	return slices.ContainsFunc(others, func(other *table) bool {
		return other != nil && slices.Contains(other.Cascade, t.FullName())
	})
}

// failUnseen returns the failure of a change to the row with the given key, which reaches unseen rows of another
// table. does says how, as the start of a sentence. A node is not told the names of tables that it lacks.
func (t *table) failUnseen(key []any, does string, other *table) *failure {
	if !other.unlisted {
		return t.fail(rejects.Conflict, key, "%s rows of %s that this node had not seen", does, other.nodeName)
	}
	const advice = "they are rows of %s; if those may always just go, give %s `cascade: [%[1]s]` in the rules"
	f := t.fail(rejects.Conflict, key, "%s rows that only the hub has", does)
	f.cause = fmt.Sprintf("%s rows of %s, which only the hub has", does, other.Label)
	f.detail = fmt.Sprintf(advice, other.Label, t.Label)
	return f
}

// decideLosses fails a change to the row with the given key, unless the rule `cascade` or an operator accepts the
// losses, which it then logs. It reports whether the operator wants the change left out.
func (a *attempt) decideLosses(t *table, key []any, losses []loss) (leftOut bool, err error) {
	if len(losses) == 0 {
		return false, nil
	}
	var allowed, disputed []loss
	for _, l := range losses {
		isChangedRow := l.table == t && l.row != nil && t.Row(l.row.pick(t.Key)) == t.Row(key)
		if !isChangedRow && l.table.mayCascadeFrom(t, l.parent) {
			allowed = append(allowed, l)
		} else {
			disputed = append(disputed, l)
		}
	}
	switch prefer := a.tx.correction.Prefer; {
	case len(disputed) > 0 && prefer == rejects.PreferHub:
		a.tx.revise().overruled[a.number] = true
		return true, nil
	case len(disputed) > 0 && prefer == "":
		return false, disputed[0].why
	}
	a.logLossCounts(t, key, ruleCascade, allowed)
	return false, a.logLostRows(t, key, disputed)
}

// logLossCounts records, in the conflict log, how many rows of each table went with a change.
func (a *attempt) logLossCounts(t *table, key []any, rule string, losses []loss) {
	counts := map[string]int{}
	for _, l := range losses {
		counts[l.table.Label] += l.count
		if l.row != nil {
			counts[l.table.Label]++
		}
	}
	for _, label := range slices.Sorted(maps.Keys(counts)) {
		text := "rows of " + label
		if counts[label] > 0 {
			text = fmt.Sprintf("%s: %d", text, counts[label])
		}
		a.logConflict(t, key, allColumns, rule, merge.Values{Hub: text}, nil)
	}
}

// logLostRows keeps, in the conflict log, the rows that an operator lets a change destroy. Rows that it cannot
// name, it counts.
func (a *attempt) logLostRows(t *table, key []any, losses []loss) error {
	var unnamed []loss
	for _, l := range losses {
		if l.row == nil || len(l.table.Key) == 0 {
			unnamed = append(unnamed, l)
			continue
		}
		if err := a.logRow(l.table, l.row.pick(l.table.Key), rulePreferNode); err != nil {
			return err
		}
	}
	a.logLossCounts(t, key, rulePreferNode, unnamed)
	return nil
}

// logRow keeps the hub's row with the given key in the conflict log, as a JSON object.
func (a *attempt) logRow(t *table, key []any, rule string) error {
	var columns []int
	for i, c := range t.Columns {
		if c.Unusable == "" {
			columns = append(columns, i)
		}
	}
	if err := a.flush(); err != nil {
		return err
	}
	s := engine.Selection{Table: t.Table.Table, Columns: columns, By: t.Key, Values: [][]any{key}}
	return a.ledger.Tx.Select(s, func(values []any) error {
		object := map[string]any{}
		for i, name := range t.Names(columns) {
			object[name] = value.JSON(values[i])
		}
		text, err := json.Marshal(object)
		if err != nil {
			return err
		}
		a.logConflict(t, key, allColumns, rule, merge.Values{Hub: string(text)}, nil)
		return nil
	})
}
