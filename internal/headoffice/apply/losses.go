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

// loss is something that a change would destroy, although its node had not seen it.
type loss struct {
	table *table
	// parent is the table whose foreign key's action reaches it, if one does.
	parent *table
	// row is the one concerned. It is nil where that is not known, and count then says
	// how many there are, if that is.
	row   *row
	count int
	why   *failure
}

// goesWith reports whether the rules let the table's rows just go with those of any of the others, which may be nil.
func (t *table) goesWith(others ...*table) bool {
	return slices.ContainsFunc(others, func(other *table) bool {
		return other != nil && slices.Contains(other.Cascade, t.FullName())
	})
}

// failUnseen is the failure of a change to the row with that key, which does something
// to rows of another table. A node is not told the names of tables that it lacks.
func (t *table) failUnseen(key []any, does string, of *table) *failure {
	if !of.unlisted {
		return t.fail(rejects.Conflict, key, "%s rows of %s that this node had not seen", does, of.nodeName)
	}
	f := t.fail(rejects.Conflict, key, "%s rows that only the hub has", does)
	f.cause = fmt.Sprintf("%s rows of %s, which only the hub has", does, of.Label)
	f.detail = fmt.Sprintf("they are rows of %s; if those may always just go, give %s `cascade: [%[1]s]` in the rules", of.Label, t.Label)
	return f
}

// decideLosses fails a change to the row with that key, unless the table's `cascade` or an
// operator accepts the losses, which are then logged. It reports whether the operator
// wants the change left out.
func (a *attempt) decideLosses(t *table, key []any, losses []loss) (kept bool, err error) {
	if len(losses) == 0 {
		return false, nil
	}
	var ruled, open []loss
	for _, l := range losses {
		itself := l.table == t && l.row != nil && t.Row(l.row.pick(t.Key)) == t.Row(key)
		if !itself && l.table.goesWith(t, l.parent) {
			ruled = append(ruled, l)
		} else {
			open = append(open, l)
		}
	}
	switch prefer := a.tx.correction.Prefer; {
	case len(open) > 0 && prefer == rejects.PreferHub:
		a.tx.revise().overruled[a.number] = true
		return true, nil
	case len(open) > 0 && prefer == "":
		return false, open[0].why
	}
	a.logCounts(t, key, "cascade", ruled)
	return false, a.logRows(t, key, open)
}

// logCounts says, in the conflict log, how many rows of each table went with a change.
func (a *attempt) logCounts(t *table, key []any, rule string, losses []loss) {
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
		a.logConflict(t, key, "*", rule, merge.Values{Hub: text}, nil)
	}
}

// logRows keeps, in the conflict log, the rows that an operator lets a change take.
func (a *attempt) logRows(t *table, key []any, losses []loss) error {
	var counted []loss
	for _, l := range losses {
		if l.row == nil || len(l.table.Key) == 0 {
			counted = append(counted, l)
		} else if err := a.logRow(l.table, l.row.pick(l.table.Key), "prefer node"); err != nil {
			return err
		}
	}
	a.logCounts(t, key, "prefer node", counted)
	return nil
}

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
		a.logConflict(t, key, "*", rule, merge.Values{Hub: string(text)}, nil)
		return err
	})
}
