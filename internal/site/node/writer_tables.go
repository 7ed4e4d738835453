package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// localTable is a sent table as it really is at the node, where it may have further columns.
type localTable struct {
	*schema.Table
	// sent is the table as the hub describes it.
	sent *schema.Table
	// fields has the ids of the columns that travel beside the key.
	fields []txfile.ColumnID
	// own has the indexes of the node's own columns.
	own []int
	// triggered is set if the node has triggers on the table.
	triggered bool
	// lastIDs and lastColumns are the argument and the result of the last insertColumns.
	lastIDs     []txfile.ColumnID
	lastColumns []int
}

// table returns the table with that id, or nil if the node has none. The first call suspends the table's capture.
func (w *writer) table(id txfile.TableID) (*localTable, error) {
	sent := w.node.schema.Table(id)
	if t := w.tables[id]; t != nil || sent == nil {
		return t, nil
	}
	local, own, err := w.db.LocalTable(sent)
	if err != nil {
		return nil, err
	}
	t := &localTable{Table: local, sent: sent, own: own, triggered: w.filter.Triggered(sent)}
	for i, c := range sent.Columns {
		if !c.Generated && !slices.Contains(sent.Key, i) {
			t.fields = append(t.fields, c.ID)
		}
	}
	if err := w.db.SuspendCapture(sent); err != nil {
		return nil, err
	}
	w.tables[id] = t
	return t, nil
}

// read returns a row's key as it is spelled, then the given columns, or nil.
func (w *writer) read(t *localTable, key []any, columns []int) (found []any, err error) {
	s := engine.Selection{Table: t.Table, Columns: slices.Concat(t.Key, columns), By: t.Key, Values: [][]any{key}}
	err = w.db.Select(s, func(row []any) error {
		found = row
		return nil
	})
	return found, err
}

// readValues returns some columns of a row, or nil if there is no such row.
func (w *writer) readValues(t *localTable, key []any, columns []int) ([]any, error) {
	row, err := w.read(t, key, columns)
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, nil
	}
	return row[len(t.Key):], nil
}

func (w *writer) exists(t *localTable, key []any) (bool, error) {
	row, err := w.read(t, key, nil)
	return row != nil, err
}

// readWhole returns a row as the Insert that would make it, if the row is there.
func (w *writer) readWhole(t *localTable, key []any) (insert txfile.Change, there bool, err error) {
	row, err := w.read(t, key, columnIndexes(t.Table, t.fields))
	if err != nil {
		return txfile.Change{}, false, err
	}
	if row == nil {
		return txfile.Change{}, false, nil
	}
	return t.insertOf(row), true, nil
}

// scanKeys gives the key of each row of a table.
func (w *writer) scanKeys(t *localTable, each engine.Each) error {
	return w.db.Select(engine.Selection{Table: t.Table, Columns: t.Key}, each)
}

// scanRows gives each row of a table: its key, and then its fields.
func (w *writer) scanRows(t *localTable, each engine.Each) error {
	columns := slices.Concat(t.Key, columnIndexes(t.Table, t.fields))
	return w.db.Select(engine.Selection{Table: t.Table, Columns: columns}, each)
}

// insertOf returns the Insert of a row that has the key, and then the fields.
func (t *localTable) insertOf(row []any) txfile.Change {
	key, fields := slices.Clip(row[:len(t.Key)]), row[len(t.Key):]
	return txfile.Change{Op: txfile.Insert, Table: t.ID, Key: key, Columns: t.fields, New: fields}
}

// insertColumns returns the indexes of the key's columns, and then those of an Insert's columns.
func (t *localTable) insertColumns(insert txfile.Change) []int {
	if t.lastColumns == nil || !slices.Equal(t.lastIDs, insert.Columns) {
		t.lastIDs = insert.Columns
		t.lastColumns = slices.Concat(t.Key, columnIndexes(t.Table, insert.Columns))
	}
	return t.lastColumns
}

// difference returns the Update that turns one whole row into another. It has no columns if they are alike.
func (t *localTable) difference(from, to txfile.Change) txfile.Change {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: from.Key}
	add := func(id txfile.ColumnID, was, is any) {
		bothZero := was == 0.0 && is == 0.0 // a REAL column does not keep the sign of a zero
		if !bothZero && !value.Same(was, is) {
			addToUpdate(&update, id, was, is)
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

// overlay returns a whole row with an update made to it.
func (t *localTable) overlay(row, update txfile.Change) txfile.Change {
	row.Key, _ = t.After(update, t.Key)
	row.New = slices.Clone(row.New)
	for i, id := range update.Columns {
		if at := slices.Index(row.Columns, id); at >= 0 {
			row.New[at] = update.New[i]
		}
	}
	return row
}
