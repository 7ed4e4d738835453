package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// writer changes the sent tables during post-comms, uncaptured and with cascades off.
type writer struct {
	node   *Node
	tables map[txfile.TableID]*table
	// before and lift are those of the fence round the node's own triggers.
	before func()
	lift   func() error
	// own has the values of the node's own columns in rows that have been
	// deleted, in case they come back.
	own map[schema.Row]map[string]any
	// waiting has the rows that are out of their tables until the end of the
	// cycle, because another row still has one of their unique values.
	waiting map[schema.Row]txfile.Change
	order   []schema.Row
	// moved has the rows that came or went, if it is not nil.
	moved map[schema.Row]bool
	// missed is set if a row to be updated was not there.
	missed bool
	wrote  map[string]bool
}

// table is a sent table, as it really is at the node.
type table struct {
	*schema.Table
	// fields has the ids of the columns that travel beside the key.
	fields []txfile.ColumnID
	own    []int
	// ids and columns are the shape of the last insert.
	ids     []txfile.ColumnID
	columns []int
}

func newWriter(n *Node) (*writer, error) {
	w := &writer{node: n, own: map[schema.Row]map[string]any{}, waiting: map[schema.Row]txfile.Change{}, wrote: map[string]bool{}}
	return w, w.open()
}

// open starts on the node's present schema.
func (w *writer) open() (err error) {
	w.tables = map[txfile.TableID]*table{}
	w.before, w.lift, err = w.node.db.Fence(w.node.schema)
	return err
}

func (w *writer) unfence() error {
	lift := w.lift
	if w.lift = nil; lift == nil {
		return nil
	}
	return lift()
}

func (w *writer) close() { _ = w.unfence() } // after a failure, the rollback removes the fence

func (w *writer) written() (names []string) {
	for _, t := range w.node.schema.Tables {
		if w.wrote[t.Name] {
			names = append(names, t.Name)
		}
	}
	return names
}

// table returns the one with that id, or nil if the node has none.
func (w *writer) table(id txfile.TableID) (*table, error) {
	sent := w.node.schema.Table(id)
	if t := w.tables[id]; t != nil || sent == nil {
		return t, nil
	}
	real, own, err := w.node.db.Local(sent)
	if err != nil {
		return nil, err
	}
	t := &table{Table: real, own: own}
	for i, c := range sent.Columns {
		if !c.Generated && !slices.Contains(sent.Key, i) {
			t.fields = append(t.fields, c.ID)
		}
	}
	w.tables[id] = t
	return t, w.node.db.Lift(sent)
}

// places returns the indexes of the columns with these ids.
func places(t *schema.Table, ids []txfile.ColumnID) []int {
	columns := make([]int, len(ids))
	for i, id := range ids {
		columns[i] = t.ColumnByID(id)
	}
	return columns
}

func (w *writer) write(t *table, change engine.Write) error {
	if slices.Contains(change.Columns, -1) {
		return fmt.Errorf("%w: the hub has sent a column that %s lacks; ask for `satchel node refresh`", ErrSchema, t.Name)
	}
	if w.node.state.Lapsed && change.Op != txfile.Insert {
		if err := w.keepOverwritten(t, change); err != nil {
			return err
		}
	}
	change.Table, w.wrote[t.Name] = t.Table, true
	w.before()
	return w.node.conn.Write([]engine.Write{change})
}

// read returns a row's key as it is spelled, then the given columns, or nil.
func (w *writer) read(t *table, key []any, columns []int) (found []any, err error) {
	s := engine.Selection{Table: t.Table, Columns: slices.Concat(t.Key, columns), By: t.Key, Values: [][]any{key}}
	err = w.node.conn.Select(s, func(row []any) error { found = row; return nil })
	return found, err
}

// whole returns a row as the Insert that would make it, if it is there.
func (w *writer) whole(t *table, key []any) (txfile.Change, bool, error) {
	row, err := w.read(t, key, places(t.Table, t.fields))
	if row == nil {
		return txfile.Change{}, false, err
	}
	return t.insertOf(row), true, err
}

func (t *table) insertOf(row []any) txfile.Change {
	return txfile.Change{Op: txfile.Insert, Table: t.ID, Key: row[:len(t.Key):len(t.Key)], Columns: t.fields, New: row[len(t.Key):]}
}

// insert adds a row, with what the node's own columns had if it was there before.
func (w *writer) insert(t *table, c txfile.Change) error {
	if t.columns == nil || !slices.Equal(t.ids, c.Columns) {
		t.ids, t.columns = c.Columns, slices.Concat(t.Key, places(t.Table, c.Columns))
	}
	change := engine.Write{Op: txfile.Insert, Columns: t.columns, Values: slices.Concat(c.Key, c.New)}
	if len(t.own) > 0 {
		for _, column := range t.own {
			if v, kept := w.own[t.Row(c.Key)][t.Columns[column].Name]; kept {
				change.Columns, change.Values = append(slices.Clip(change.Columns), column), append(change.Values, v)
			}
		}
	}
	if slices.Contains(c.Key, nil) { // no index refuses a second NULL
		if row, err := w.read(t, c.Key, nil); err != nil {
			return err
		} else if row != nil {
			return &engine.Refusal{Cause: engine.Unique, Detail: "another row has that key"}
		}
	}
	if w.moved != nil {
		w.moved[t.Row(c.Key)] = true
	}
	return w.write(t, change)
}

// remove deletes a row, if it is there.
func (w *writer) remove(t *table, key []any) error {
	if len(w.waiting) > 0 {
		delete(w.waiting, t.Row(key))
	}
	if len(t.own) > 0 {
		row, err := w.read(t, key, t.own)
		if row == nil {
			return err
		}
		values := map[string]any{}
		for i, name := range t.Names(t.own) {
			values[name] = row[len(t.Key)+i]
		}
		w.own[t.Row(key)] = values
	}
	if w.moved != nil {
		w.moved[t.Row(key)] = true
	}
	err := w.write(t, engine.Write{Op: txfile.Delete, Key: key})
	if errors.Is(err, engine.ErrMissed) {
		return w.unlessThere(t, key)
	}
	return err
}

// removeAsSpelled is remove for the hub's removals. Under an application's
// collation, a key that is spelled anew comes as an insert and a removal, in
// either order, and both find the same row.
func (w *writer) removeAsSpelled(t *table, key []any) error {
	if slices.ContainsFunc(t.Key, func(c int) bool { return t.Columns[c].Kind().Foreign() }) {
		if found, err := w.read(t, key, nil); err != nil || found != nil && t.Row(found) != t.Row(key) {
			return err
		}
	}
	return w.remove(t, key)
}

// unlessThere returns a refusal if the row exists, although a write missed it.
func (w *writer) unlessThere(t *table, key []any) error {
	row, err := w.read(t, key, nil)
	if row != nil {
		return &engine.Refusal{Detail: "a trigger of the node's own skipped the change"}
	}
	return err
}

func clashes(err error) bool {
	var refusal *engine.Refusal
	return errors.As(err, &refusal) && refusal.Cause == engine.Unique
}

// put makes the row of an Insert, whether or not there is one with its key.
func (w *writer) put(t *table, c txfile.Change) error {
	if len(w.waiting) > 0 {
		delete(w.waiting, t.Row(c.Key))
	}
	err := w.insert(t, c)
	if errors.Is(err, engine.ErrMissed) {
		return &engine.Refusal{Detail: "a trigger of the node's own skipped the change"}
	} else if !clashes(err) {
		return err
	}
	has, there, err := w.whole(t, c.Key)
	if err != nil {
		return err
	} else if !there {
		w.wait(t, c)
		return nil
	}
	return w.update(t, t.difference(has, c))
}

// difference returns the Update that turns one whole row into another.
func (t *table) difference(from, to txfile.Change) txfile.Change {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: from.Key}
	add := func(id txfile.ColumnID, was, is any) {
		if !value.Same(was, is) && (was != 0.0 || is != 0.0) { // a REAL column does not keep the sign of a zero
			update.Columns, update.Old, update.New = append(update.Columns, id), append(update.Old, was), append(update.New, is)
		}
	}
	for i, column := range t.Key {
		add(t.Columns[column].ID, from.Key[i], to.Key[i])
	}
	for i, id := range to.Columns {
		if at := slices.Index(from.Columns, id); at >= 0 {
			add(id, from.New[at], to.New[i])
		}
	}
	return update
}

// update sets some columns of a row. Net changes can swap unique values, so a
// row that clashes leaves its table until settle.
func (w *writer) update(t *table, c txfile.Change) error {
	if len(c.Columns) == 0 {
		return nil
	}
	err := w.write(t, engine.Write{Op: txfile.Update, Key: c.Key, Columns: places(t.Table, c.Columns), Values: c.New})
	if errors.Is(err, engine.ErrMissed) {
		if row, waits := w.waiting[t.Row(c.Key)]; waits {
			delete(w.waiting, t.Row(c.Key))
			w.wait(t, t.overlay(row, c))
			return nil
		}
		w.missed = true
		return w.unlessThere(t, c.Key)
	} else if !clashes(err) {
		return err
	}
	row, _, err := w.whole(t, c.Key)
	if err == nil {
		err = w.remove(t, c.Key)
	}
	w.wait(t, t.overlay(row, c))
	return err
}

// overlay returns a whole row with an update made to it.
func (t *table) overlay(row, update txfile.Change) txfile.Change {
	row.Key, _ = t.After(update, t.Key)
	for i, id := range update.Columns {
		if at := slices.Index(row.Columns, id); at >= 0 {
			row.New[at] = update.New[i]
		}
	}
	return row
}

func (w *writer) wait(t *table, row txfile.Change) {
	w.waiting[t.Row(row.Key)], w.order = row, append(w.order, t.Row(row.Key))
}

// settle puts the waiting rows in, and returns the one that still does not fit.
func (w *writer) settle() (txfile.Change, error) {
	order := w.order
	w.order = nil
	for _, name := range order {
		if row, waits := w.waiting[name]; waits {
			delete(w.waiting, name)
			if err := w.insert(w.tables[row.Table], row); err != nil {
				return row, err
			}
		}
	}
	return txfile.Change{}, nil
}
