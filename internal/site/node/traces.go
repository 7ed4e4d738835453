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
	// disturbed has the own columns that the writes to the row itself have changed. Any others
	// change only for the sake of other rows, as a total of its children does.
	disturbed map[string]bool
}

// overlay returns a row's own values with the disturbed ones as they were.
func (tr *trace) overlay(t *table, values []any) []any {
	values = slices.Clone(values)
	columns, were := t.ownColumns(tr.was)
	for i, column := range columns {
		if tr.disturbed[t.Columns[column].Name] {
			values[slices.Index(t.own, column)] = were[i]
		}
	}
	return values
}

// startTrace begins that of a row which is about to have an update taken back.
func (w *writer) startTrace(t *table, key []any) error {
	if !t.triggered || len(t.own) == 0 || w.traces[t.Row(key)] != nil {
		return nil
	}
	row, there, err := w.whole(t, key)
	if !there {
		return err
	}
	own, err := w.ownValues(t, key)
	if err != nil {
		return err
	}
	own.Row = &row
	w.traces[t.Row(key)] = &trace{key: key, was: own, disturbed: map[string]bool{}}
	return nil
}

// traceInsert begins that of a row which has just been inserted with those own values.
func (w *writer) traceInsert(t *table, key []any, own *store.OwnData) error {
	if !t.triggered || len(t.own) == 0 {
		return nil
	}
	tr := &trace{key: key, was: own, disturbed: map[string]bool{}}
	w.traces[t.Row(key)] = tr
	return w.noteDisturbed(t, tr, own)
}

// traceUpdate makes an update, and notes what it does to the own columns of a traced row.
func (w *writer) traceUpdate(t *table, c txfile.Change, update func() error) error {
	if len(w.traces) == 0 || w.traces[t.Row(c.Key)] == nil {
		return update()
	}
	before, err := w.readOwn(t, c.Key)
	if err != nil {
		return err
	}
	if err := update(); err != nil || before == nil {
		return err
	}
	tr := w.traces[t.Row(c.Key)]
	delete(w.traces, t.Row(c.Key))
	tr.key, _ = t.After(c, t.Key)
	w.traces[t.Row(tr.key)] = tr
	return w.noteDisturbed(t, tr, &store.OwnData{Names: t.Names(t.own), Values: before})
}

func (w *writer) noteDisturbed(t *table, tr *trace, before *store.OwnData) error {
	columns, were := t.ownColumns(before)
	row, err := w.read(t, tr.key, columns)
	if row == nil {
		return err
	}
	for i, v := range row[len(t.Key):] {
		if !value.Same(v, were[i]) {
			tr.disturbed[t.Columns[columns[i]].Name] = true
		}
	}
	return nil
}

// endTraces puts the disturbed columns right.
func (w *writer) endTraces() error {
	for row, tr := range w.traces {
		t, err := w.table(row.Table)
		if err != nil {
			return err
		}
		if t == nil || len(tr.disturbed) == 0 {
			continue
		}
		if err := engine.Trouble(w.endTrace(t, tr)); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) endTrace(t *table, tr *trace) error {
	row, there, err := w.whole(t, tr.key)
	if !there {
		return err
	}
	own, err := w.ownValues(t, tr.key)
	if err != nil {
		return err
	}
	if own.Row != nil {
		was := txfile.Change{Key: row.Key, Columns: own.Row.Columns, New: own.Row.New}
		values, err := w.rehearse(t, t.difference(was, row), own)
		if engine.Trouble(err) != nil {
			return err
		}
		for i, v := range values {
			if tr.disturbed[own.Names[i]] {
				own.Values[i] = v
			}
		}
	}
	return w.setOwn(t, tr.key, own)
}

// rehearse returns the own values that triggers would give a row, if it had own and the
// old values of an update, and then had that update. It changes nothing, and returns
// nil if the update is empty.
func (w *writer) rehearse(t *table, update txfile.Change, own *store.OwnData) (values []any, err error) {
	if update.Columns == nil {
		return nil, nil
	}
	if err := w.node.db.Savepoint(); err != nil {
		return nil, err
	}
	defer func() {
		if w.node.db.InTransaction() {
			err = errors.Join(err, w.node.db.RollbackSavepoint())
		}
	}()
	columns := places(t.Table, update.Columns)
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
	return w.readOwn(t, update.Key)
}
