package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// getRow returns the hub's row, locked, with at least the columns of the given ids. It returns nil for no row.
func (a *attempt) getRow(t *table, key []any, ids []txfile.ColumnID) (*row, error) {
	name := t.Row(key)
	if removed := a.reinserts.removed[name]; removed != nil {
		return removed, nil
	}
	if a.writes.postponedRows[name] {
		if err := a.writePostponed(); err != nil {
			return nil, err
		}
	}
	if cached := a.rows[name]; cached != nil && t.hasColumns(cached, ids) {
		return cached, nil
	}
	if locked := a.takeLocked(t, name, ids); locked != nil {
		if !a.stepwise {
			a.rows[name] = locked
		}
		return locked, nil
	}
	if err := a.flush(); err != nil {
		return nil, err
	}
	columns := slices.Clone(t.alwaysRead)
	for _, id := range ids {
		columns = withColumns(columns, t.ColumnByID(id))
	}
	var found *row
	err := a.readRows(t, columns, t.Key, [][]any{key}, func(r *row) error {
		found = r
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !a.stepwise {
		a.rows[name] = found
	}
	return found, nil
}

// hasColumns reports whether a row was read with all the columns of those ids that the table has.
func (t *table) hasColumns(r *row, ids []txfile.ColumnID) bool {
	for _, id := range ids {
		if column := t.ColumnByID(id); column >= 0 && !slices.Contains(r.known, column) {
			return false
		}
	}
	return true
}

// reread is getRow for a row that may differ from its cached copy.
func (a *attempt) reread(t *table, key []any) (*row, error) {
	delete(a.rows, t.Row(key))
	return a.getRow(t, key, nil)
}

// wholeRow returns every column of the hub's row that can be read. If there is no row, every column is NULL.
func (a *attempt) wholeRow(t *table, key []any) (*row, error) {
	r, err := a.getRow(t, key, t.columnIDs())
	if err != nil {
		return nil, err
	}
	if r == nil {
		return t.emptyRow(), nil
	}
	return r, nil
}

// readRows locks and visits the rows whose columns by have one of the tuples of values. It does not use the cache.
func (a *attempt) readRows(t *table, columns, by []int, values [][]any, each func(*row) error) error {
	if len(values) == 0 {
		return nil
	}
	s := t.selection(columns)
	s.By, s.Values = by, values
	s.KeepKeys = true
	return a.ledger.Tx.Select(s, func(selected []any) error {
		r := t.rowFrom(columns, selected)
		clear(selected[:len(columns)]) // or the row's tests would keep a replaced value in memory
		a.dropLocked(t, r)
		return each(r)
	})
}

// readAheadSet is what some changes will need of one table.
type readAheadSet struct {
	// keys are those of the rows that are updated or deleted, and columns are what must be read of them.
	columns []int
	keys    [][]any
	// routed has what routing reads of the rows that are inserted, and then of the rows that were read.
	routed []routing.Row
}

// readAhead fills the cache, in sets, with the rows that the transactions in memory or a block of the
// current transaction will touch, and with what the node's authority over them depends on. It only saves
// time: a row that it misses is read when its turn comes.
func (a *attempt) readAhead(txs []*Transaction, block []txfile.Change) error {
	if a.stepwise {
		return nil
	}
	if err := a.flushAndDropRows(); err != nil {
		return err
	}
	sets := map[*table]*readAheadSet{}
	newParents := map[schema.Row]bool{}
	addChanges := func(tx *Transaction, changes []txfile.Change) {
		for _, c := range changes {
			t := a.catalog.tables[c.Table]
			if t == nil || len(c.Key) != len(t.Key) || c.Op == txfile.Insert && len(c.New) != len(c.Columns) {
				continue
			}
			set := sets[t]
			if set == nil {
				set = &readAheadSet{columns: slices.Clone(t.alwaysRead)}
				sets[t] = set
			}
			a.addToReadAhead(t, set, a.work.renumbering.Apply(tx.writer, c), newParents)
		}
	}
	for _, tx := range txs {
		addChanges(tx, tx.Memory)
	}
	addChanges(a.tx, block)
	// Rows are locked in the plan's order, so that appliers seldom deadlock.
	for _, planned := range a.session.Plan.Tables {
		t := a.catalog.tables[planned.ID]
		if sets[t] == nil {
			continue
		}
		if err := a.readSet(t, sets[t], newParents); err != nil {
			return err
		}
	}
	return nil
}

// addToReadAhead adds what a change needs to its table's set. It adds an inserted row to newParents
// if other rows can refer to it.
func (a *attempt) addToReadAhead(t *table, set *readAheadSet, c txfile.Change, newParents map[schema.Row]bool) {
	if c.Op == txfile.Insert {
		if len(t.children) > 0 {
			newParents[t.Row(c.Key)] = true
		}
		// Rows that go to the same nodes often come together, and the first stands for all.
		routed, _ := t.After(c, t.Routing)
		if last := len(set.routed) - 1; last < 0 || !t.routedAlike(routed, set.routed[last]) {
			set.routed = append(set.routed, routed)
		}
		return
	}
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return // the change fails in its turn
	}
	if a.work.locked.rows[t.Row(key)] != nil {
		return
	}
	for _, id := range c.Columns {
		set.columns = withColumns(set.columns, t.ColumnByID(id))
	}
	if _, listed := a.rows[t.Row(key)]; !listed {
		a.rows[t.Row(key)] = nil
		set.keys = append(set.keys, key)
	}
}

// routedAlike reports whether columns other than the key route the table, and two rows agree in those.
func (t *table) routedAlike(a, b routing.Row) bool {
	keyLength := len(t.Key)
	return len(t.Routing) != keyLength && slices.EqualFunc(a[keyLength:], b[keyLength:], value.Same)
}

// readSet reads one table's rows into the cache, and has the authority load what it needs to judge them.
func (a *attempt) readSet(t *table, set *readAheadSet, newParents map[schema.Row]bool) error {
	inserted := len(set.routed)
	err := a.readRows(t, set.columns, t.Key, set.keys, func(r *row) error {
		a.rows[t.nameOf(r)] = r
		set.routed = append(set.routed, t.routed(r))
		return nil
	})
	if err != nil {
		return err
	}
	if err := a.authority.Prefetch(t.Table, set.routed, newParents); err != nil {
		return err
	}
	return a.authority.CacheRows(t.Table, set.routed[inserted:])
}
