package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// longValue is the size from which the undo record has only the checksum of an inserted value.
const longValue = 64

// redoChange redoes one change, and records how to take it back. With errUnfit, it has written nothing.
func (r *redoer) redoChange(c txfile.Change) error {
	t, err := r.writer.table(c.Table)
	if err != nil {
		return err
	}
	if t == nil || len(c.Key) != len(t.Key) {
		return errUnfit
	}
	c, err = t.withoutGoneColumns(c)
	if err != nil {
		return err
	}
	switch c.Op {
	case txfile.Insert:
		return r.insert(t, c)
	case txfile.Update:
		return r.update(t, c)
	}
	return r.delete(t, c.Key)
}

// withoutGoneColumns returns a change without the columns that have gone since it was
// written. It returns errUnfit if the change had something to put in one.
func (t *localTable) withoutGoneColumns(c txfile.Change) (txfile.Change, error) {
	isGone := func(id txfile.ColumnID) bool { return t.ColumnByID(id) < 0 || t.Columns[t.ColumnByID(id)].Generated }
	if c.Op == txfile.Delete || !slices.ContainsFunc(c.Columns, isGone) {
		return c, nil
	}
	kept := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		if !isGone(id) {
			kept.Columns = append(kept.Columns, id)
			kept.New = append(kept.New, c.New[i])
		} else if c.Op == txfile.Update || c.New[i] != nil {
			return c, errUnfit
		}
	}
	return kept, nil
}

// insert makes a row, and records all its values, which a search for unlogged writes starts from.
func (r *redoer) insert(t *localTable, c txfile.Change) error {
	c, err := r.withFills(t, c)
	if err != nil {
		return err
	}
	if err := r.writer.insert(t, c); err != nil {
		return err
	}
	c, err = r.writer.withDefaults(t, c)
	if err != nil {
		return err
	}
	c.New = slices.Clone(c.New)
	for i, id := range c.Columns {
		if value.Size(c.New[i:i+1]) >= longValue {
			c.New[i] = protocol.UnknownValue(protocol.Checksum(&t.sent.Columns[t.sent.ColumnByID(id)], c.New[i]))
		}
	}
	return r.db.PushUndo(r.tx, r.number, c)
}

// withFills returns an insert with the values that the hub will give to the columns that it lacks.
func (r *redoer) withFills(t *localTable, c txfile.Change) (txfile.Change, error) {
	for _, fill := range r.node.schema.Fills {
		if fill.Table != t.ID || slices.Contains(c.Columns, fill.Column) || !slices.Contains(t.fields, fill.Column) {
			continue
		}
		filled, err := r.db.Evaluate(fill.SQL)
		if err != nil {
			return c, err
		}
		v := t.sent.Columns[t.sent.ColumnByID(fill.Column)].InForm(filled)
		c.Columns = append(slices.Clip(c.Columns), fill.Column)
		c.New = append(slices.Clip(c.New), v)
	}
	return c, nil
}

func (r *redoer) update(t *localTable, c txfile.Change) error {
	if len(c.Columns) == 0 {
		return nil
	}
	c, err := r.merged(t, c)
	if err != nil {
		return err
	}
	if err := r.writer.set(t, c); err != nil {
		return err
	}
	return r.db.PushUndo(r.tx, r.number, c)
}

// merged returns an update as it applies to the row now: a difference is added
// to the hub's value, and any other value goes on top.
func (r *redoer) merged(t *localTable, c txfile.Change) (txfile.Change, error) {
	row, err := r.writer.read(t, c.Key, columnIndexes(t.Table, c.Columns))
	if err != nil {
		return c, err
	}
	if row == nil {
		return c, errUnfit
	}
	key, current := row[:len(t.Key)], row[len(t.Key):]
	merged := txfile.Change{
		Op: c.Op, Table: c.Table, Key: key, Columns: c.Columns, Old: current, New: slices.Clone(c.New),
	}
	sent := r.node.schema.Table(t.ID)
	for i, id := range c.Columns {
		column := &sent.Columns[sent.ColumnByID(id)]
		values := merge.Values{Base: c.Old[i], Hub: current[i], Incoming: c.New[i]}
		if !merge.Commutes(column.Merge) || !values.Conflicts(column.Merge) || isUnknown(values.Base) {
			continue
		}
		kind := column.Kind()
		compare := kind.Compare
		if column.Decimal {
			compare = func(a, b any) int { return kind.Compare(value.Numeric.Convert(a), value.Numeric.Convert(b)) }
		}
		merged.New[i], err = values.Decide(column.Merge, compare)
		if err != nil {
			return c, errUnfit
		}
	}
	return merged, nil
}

// delete removes a row if it is there, and saves the values of the node's own columns for the next taking back.
func (r *redoer) delete(t *localTable, key []any) error {
	row, there, err := r.writer.readWhole(t, key)
	if err != nil {
		return err
	}
	if !there {
		return nil
	}
	own, err := r.writer.readOwnValues(t, key)
	if err != nil {
		return err
	}
	for i, name := range own.Names {
		if err := r.db.SaveDeletedValue(r.tx, t.Row(key), name, own.Values[i]); err != nil {
			return err
		}
	}
	if err := r.writer.remove(t, row.Key); err != nil {
		return err
	}
	deletion := txfile.Change{Op: txfile.Delete, Table: row.Table, Key: row.Key, Columns: row.Columns, Old: row.New}
	return r.db.PushUndo(r.tx, r.number, deletion)
}
