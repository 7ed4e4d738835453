package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/rejects"
)

// vacated is the values of a row that a foreign key may refer to, and that a change has taken away.
type vacated struct {
	engine.Referrer
	// parent names the row's table. values is nil if they are not known.
	parent string
	values []any
}

// noteVacated has a probe check, at its end, that nothing refers to a row of t as it was before the node's
// change to the row of root with that key. changed lists the columns of an update, and is nil for a delete.
func (a *attempt) noteVacated(root *table, key []any, t *table, before *row, changed []int) error {
	referrers, err := a.referrersOf(t.Name)
	if err != nil {
		return err
	}
	w := rowCheck{table: root, key: key, number: a.number, deleted: true}
	for _, r := range referrers {
		targets := make([]int, len(r.To))
		for i, name := range r.To {
			targets[i] = t.Column(name)
		}
		unread := slices.ContainsFunc(targets, func(column int) bool { return !slices.Contains(before.has, column) })
		if !unread && len(targets) == len(r.Columns) && (changed == nil || overlaps(changed, targets)) {
			w.vacated = append(w.vacated, vacated{r, t.Name, before.pick(targets)})
		}
	}
	if len(w.vacated) > 0 {
		a.rowChecks = append(a.rowChecks, w)
	}
	return nil
}

// noteAllVacated is noteVacated for the rows that a foreign key or a trigger takes or changes.
func (w *actionWalk) noteAllVacated(t *table, effects []effect, changed []int) error {
	for _, e := range effects {
		if err := w.attempt.noteVacated(w.root, w.key, t, e.before, changed); err != nil {
			return err
		}
	}
	return nil
}

// noteUnreadVacated is noteVacated for the rows that a trigger has deleted from an unlisted table. Those
// are only counted, so any row that lacks its parent there is taken for theirs.
func (a *attempt) noteUnreadVacated(root *table, key []any, parent string) error {
	referrers, err := a.referrersOf(parent)
	w := rowCheck{table: root, key: key, number: a.number, deleted: true}
	for _, r := range referrers {
		if len(r.To) == len(r.Columns) {
			w.vacated = append(w.vacated, vacated{Referrer: r, parent: parent})
		}
	}
	if len(w.vacated) > 0 {
		a.rowChecks = append(a.rowChecks, w)
	}
	return err
}

// referrersOf returns the foreign keys to a table that the attempt must check itself.
func (a *attempt) referrersOf(table string) ([]engine.Referrer, error) {
	lister, needed := a.ledger.Tx.(engine.ReferrerLister)
	if !a.tx.probe || !needed {
		return nil, nil
	}
	if referrers, known := a.tracer.referrers[table]; known {
		return referrers, nil
	}
	referrers, err := lister.Referrers(table)
	if err != nil {
		return nil, err
	}
	if a.tracer.referrers == nil {
		a.tracer.referrers = map[string][]engine.Referrer{}
	}
	a.tracer.referrers[table] = referrers
	return referrers, nil
}

// checkVacated fails if a row refers to values that no row has any more.
func (a *attempt) checkVacated(w rowCheck, v vacated) error {
	args := map[string]any{}
	var refers, same []string
	for i, name := range v.Columns {
		test := "IS NOT NULL"
		if v.values != nil {
			test = fmt.Sprint("= :value", i)
			args[fmt.Sprint("value", i)] = v.values[i]
		}
		refers = append(refers, fmt.Sprintf("child.%s %s", sqlite.Quote(name), test))
		same = append(same, fmt.Sprintf("parent.%s = child.%s", sqlite.Quote(v.To[i]), sqlite.Quote(name)))
	}
	sql := fmt.Sprintf("SELECT 1 FROM %s child WHERE %s AND NOT EXISTS (SELECT 1 FROM %s parent WHERE %s)",
		sqlite.Quote(v.Table), strings.Join(refers, " AND "), sqlite.Quote(v.parent), strings.Join(same, " AND "))
	f := w.table.fail(rejects.Constraint, w.key, "%s", refusals[engine.ForeignKey])
	f.detail = fmt.Sprintf("rows of %s still refer to it", v.Table)
	if v.parent != w.table.Name {
		f.detail = fmt.Sprintf("rows of %s still refer to rows of %s that go with it", v.Table, v.parent)
	}
	_, err := a.ledger.Tx.Run(sql, args, func([]any) error { return f })
	return refused(err, w.table, w.key)
}
