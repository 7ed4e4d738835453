package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// trace follows a row of pending work whose table has both columns and triggers of the
// node's own. A trigger that sets such a column, as to "new" or "dirty", fires again when
// the work is taken back and repeated. In the end the column must be as if the row had
// only had the net change of the post-comms, which is mostly none.
type trace struct {
	key []any
	// was has the row as the application left it.
	was *store.OwnData
	// changed has the own columns that the writes to the row itself have changed. Any others
	// change only for the sake of other rows, as a total of the row's children does.
	changed map[string]bool
}

// overlay returns a row's own values, with the changed columns as they were.
func (tr *trace) overlay(t *localTable, values []any) []any {
	values = slices.Clone(values)
	columns, were := t.ownColumns(tr.was)
	for i, column := range columns {
		if tr.changed[t.Columns[column].Name] {
			values[slices.Index(t.own, column)] = were[i]
		}
	}
	return values
}

// startTrace begins the trace of a row that is about to have an update taken back.
func (w *writer) startTrace(t *localTable, key []any) error {
	if !t.triggered || len(t.own) == 0 || w.traces[t.Row(key)] != nil {
		return nil
	}
	row, there, err := w.readWhole(t, key)
	if err != nil {
		return err
	}
	if !there {
		return nil
	}
	own, err := w.readOwnValues(t, key)
	if err != nil {
		return err
	}
	own.Row = &row
	w.traces[t.Row(key)] = &trace{key: key, was: own, changed: map[string]bool{}}
	return nil
}

// traceInsert begins the trace of a row that has just been inserted with those own values.
func (w *writer) traceInsert(t *localTable, key []any, own *store.OwnData) error {
	if !t.triggered || len(t.own) == 0 {
		return nil
	}
	tr := &trace{key: key, was: own, changed: map[string]bool{}}
	w.traces[t.Row(key)] = tr
	return w.noteChanged(t, tr, own)
}

// traceUpdate makes an update, and notes what it does to the own columns of a traced row.
func (w *writer) traceUpdate(t *localTable, c txfile.Change, update func() error) error {
	if len(w.traces) == 0 || w.traces[t.Row(c.Key)] == nil {
		return update()
	}
	before, err := w.readOwnColumns(t, c.Key)
	if err != nil {
		return err
	}
	if err := update(); err != nil {
		return err
	}
	if before == nil {
		return nil
	}
	tr := w.traces[t.Row(c.Key)]
	delete(w.traces, t.Row(c.Key))
	tr.key, _ = t.After(c, t.Key)
	w.traces[t.Row(tr.key)] = tr
	return w.noteChanged(t, tr, &store.OwnData{Names: t.Names(t.own), Values: before})
}

// noteChanged records which own columns of a traced row are no longer as before has them.
func (w *writer) noteChanged(t *localTable, tr *trace, before *store.OwnData) error {
	columns, were := t.ownColumns(before)
	current, err := w.readValues(t, tr.key, columns)
	if err != nil {
		return err
	}
	for i, v := range current {
		if !value.Same(v, were[i]) {
			tr.changed[t.Columns[columns[i]].Name] = true
		}
	}
	return nil
}

// endTraces puts the changed columns of all traced rows right, as far as the node's schema allows.
func (w *writer) endTraces() error {
	for row, tr := range w.traces {
		t, err := w.table(row.Table)
		if err != nil {
			return err
		}
		if t == nil || len(tr.changed) == 0 {
			continue
		}
		if err := engine.IgnoreRefusal(w.endTrace(t, tr)); err != nil {
			return err
		}
	}
	return nil
}

// endTrace gives a row's changed columns the values that its net change alone would have left.
func (w *writer) endTrace(t *localTable, tr *trace) error {
	row, there, err := w.readWhole(t, tr.key)
	if err != nil {
		return err
	}
	if !there {
		return nil
	}
	own, err := w.readOwnValues(t, tr.key)
	if err != nil {
		return err
	}
	if own.Row != nil {
		was := txfile.Change{Key: row.Key, Columns: own.Row.Columns, New: own.Row.New}
		values, err := w.simulateUpdate(t, t.difference(was, row), own)
		if engine.IgnoreRefusal(err) != nil {
			return err
		}
		for i, v := range values {
			if tr.changed[own.Names[i]] {
				own.Values[i] = v
			}
		}
	}
	return w.setOwn(t, tr.key, own)
}

// simulateUpdate returns the own values that triggers would give a row, if it had own and the
// old values of an update, and then had that update. It changes nothing, and returns
// nil if the update is empty.
func (w *writer) simulateUpdate(t *localTable, update txfile.Change, own *store.OwnData) (values []any, err error) {
	if update.Columns == nil {
		return nil, nil
	}
	if err := w.db.Savepoint(); err != nil {
		return nil, err
	}
	defer func() {
		if w.db.InTransaction() {
			err = errors.Join(err, w.db.RollbackSavepoint())
		}
	}()
	columns := columnIndexes(t.Table, update.Columns)
	back := engine.Write{
		Op: txfile.Update, Key: update.Key,
		Columns: slices.Concat(columns, t.own), Values: slices.Concat(update.Old, own.Values),
	}
	if err := w.executeReplay(t, back, true); err != nil {
		return nil, err
	}
	forth := engine.Write{Op: txfile.Update, Key: update.Key, Columns: columns, Values: update.New}
	if err := w.executeReplay(t, forth, false); err != nil {
		return nil, err
	}
	return w.readOwnColumns(t, update.Key)
}
