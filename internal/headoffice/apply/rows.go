package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// readAheadSet is what some changes will need of one table.
type readAheadSet struct {
	columns []int
	keys    [][]any
	routed  []routing.Row
}

// readAhead reads, in sets, the rows that the transactions in memory or a block
// of changes will touch, and what their authority rests on. It only saves time:
// a row that it misses is read when its turn comes.
func (a *attempt) readAhead(txs []*Transaction, block []txfile.Change) error {
	if a.stepwise {
		return nil
	}
	if err := a.flushAndDropRows(); err != nil {
		return err
	}
	tables := map[*table]*readAheadSet{}
	coming := map[schema.Row]bool{}
	note := func(writer *Transaction, changes []txfile.Change) {
		for _, c := range changes {
			t := a.catalog.tables[c.Table]
			if t == nil || len(c.Key) != len(t.Key) || c.Op == txfile.Insert && len(c.New) != len(c.Columns) {
				continue
			}
			if tables[t] == nil {
				tables[t] = &readAheadSet{columns: slices.Clone(t.alwaysRead)}
			}
			a.addWanted(t, tables[t], a.work.renumbering.Apply(writer.writer, c), coming)
		}
	}
	for _, tx := range txs {
		note(tx, tx.Memory)
	}
	note(a.tx, block)
	// Rows are locked in the plan's order, so that appliers seldom deadlock.
	for _, planned := range a.session.Plan.Tables {
		t := a.catalog.tables[planned.ID]
		want := tables[t]
		if want == nil {
			continue
		}
		inserted := len(want.routed)
		err := a.readRows(t, want.columns, t.Key, want.keys, func(r *row) error {
			a.rows[t.Row(r.pick(t.Key))], want.routed = r, append(want.routed, t.routed(r))
			return nil
		})
		if err == nil {
			err = a.authority.Prefetch(planned, want.routed, coming)
		}
		if err == nil {
			err = a.authority.CacheRows(planned, want.routed[inserted:])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) addWanted(t *table, want *readAheadSet, c txfile.Change, coming map[schema.Row]bool) {
	if c.Op == txfile.Insert {
		if len(t.children) > 0 {
			coming[t.Row(c.Key)] = true
		}
		// Rows that go the same way often come together, and one stands for all.
		routed, _ := t.After(c, t.Routing)
		if last := len(want.routed) - 1; last < 0 || len(t.Routing) == len(t.Key) ||
			!slices.EqualFunc(routed[len(t.Key):], want.routed[last][len(t.Key):], value.Same) {
			want.routed = append(want.routed, routed)
		}
		return
	}
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return
	}
	for _, id := range c.Columns {
		want.columns = withColumns(want.columns, t.ColumnByID(id))
	}
	if _, listed := a.rows[t.Row(key)]; !listed {
		a.rows[t.Row(key)], want.keys = nil, append(want.keys, key)
	}
}

// readRows locks and gives the rows that have one of the tuples of values in the
// columns by.
func (a *attempt) readRows(t *table, columns, by []int, values [][]any, each func(*row) error) error {
	if len(values) == 0 {
		return nil
	}
	s := t.selection(columns)
	s.By, s.Values, s.KeepKeys = by, values, true
	return a.ledger.Tx.Select(s, func(selected []any) error { return each(t.rowFrom(columns, selected)) })
}

// getRow returns the hub's row with at least the columns of the given ids, or nil.
func (a *attempt) getRow(t *table, key []any, ids []txfile.ColumnID) (found *row, err error) {
	name := t.Row(key)
	if removed := a.removed[name]; removed != nil {
		return removed, nil
	}
	if a.stale[name] {
		if err := a.writePostponed(); err != nil {
			return nil, err
		}
	}
	found = a.rows[name]
	if found != nil && !slices.ContainsFunc(ids, func(id txfile.ColumnID) bool {
		column := t.ColumnByID(id)
		return column >= 0 && !slices.Contains(found.has, column)
	}) {
		return found, nil
	}
	if err := a.flush(); err != nil {
		return nil, err
	}
	columns := slices.Clone(t.alwaysRead)
	for _, id := range ids {
		columns = withColumns(columns, t.ColumnByID(id))
	}
	found = nil
	err = a.readRows(t, columns, t.Key, [][]any{key}, func(r *row) error {
		found = r
		return nil
	})
	if !a.stepwise {
		a.rows[name] = found
	}
	return found, err
}

// write makes a change: at once step by step, and else at the next flush.
func (a *attempt) write(t *table, key []any, w engine.Write) error {
	if err := a.reserveKey(t, key, w); err != nil {
		return err
	}
	w.Table, a.changed = t.Table.Table, true
	if a.watch != nil {
		a.watch.number, a.watch.table, a.watch.key, a.watch.unchecked = a.number, t, key, true
	}
	if a.stepwise {
		w.Expect = nil
		return a.writeOrPostpone(t, key, w)
	}
	a.writes = append(a.writes, w)
	return nil
}

func (a *attempt) flush() error {
	if len(a.writes) == 0 {
		return nil
	}
	err := a.ledger.Tx.Write(a.writes)
	clear(a.writes)
	a.writes = a.writes[:0]
	return refused(err, nil, nil)
}

// flushAndDropRows flushes, and drops the rows read ahead, before SQL that may change any.
func (a *attempt) flushAndDropRows() error {
	clear(a.rows)
	if err := a.writePostponed(); err != nil {
		return err
	}
	return a.flush()
}

// lockAgainstReferrers keeps new rows from referring to those whose referrers are about to be
// read, since a foreign key's action would take them unjudged. Other locks let such rows in.
// changed lists the columns of an update, and is nil for a delete.
func (a *attempt) lockAgainstReferrers(t *table, effects []effect, changed []int) error {
	_, locksRows := a.ledger.Tx.(engine.Yielder)
	reached := func(l action) bool { return changed == nil || overlaps(changed, l.targets) }
	if !locksRows || t.unlisted || !slices.ContainsFunc(t.actions, reached) {
		return nil
	}
	s := engine.Selection{Table: t.Table.Table, Columns: t.Key, By: t.Key, Lock: true}
	for _, e := range effects {
		s.Values = append(s.Values, e.before.pick(t.Key))
	}
	return a.ledger.Tx.Select(s, nil)
}
