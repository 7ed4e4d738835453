package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// fullRowReader reads rows with all that nodes are sent, and makes changes of them.
type fullRowReader struct {
	table     *routedTable
	selection engine.Selection
	// places has where each of the table's Fields is in a row.
	places []int
	ids    []txfile.ColumnID
	// inOrder is set if the fields follow the key in their order, so that a whole row needs no copy.
	inOrder bool
	// updateFields has the fields of an update, by the columns that changed.
	updateFields map[engine.Mask]fieldSet
}

type fieldSet struct {
	ids    []txfile.ColumnID
	places []int
}

func newFullRowReader(t *routedTable) *fullRowReader {
	w := &fullRowReader{table: t, selection: t.routingSelection(), updateFields: map[engine.Mask]fieldSet{}, inOrder: true}
	s := &w.selection
	s.Columns = slices.Clone(s.Columns)
	for _, f := range t.plan.Fields {
		if f.Column >= 0 && !slices.Contains(s.Columns, f.Column) {
			s.Columns = append(s.Columns, f.Column)
		}
	}
	for _, f := range t.plan.Fields {
		place := slices.Index(s.Columns, f.Column)
		if f.Column < 0 {
			place = len(s.Columns) + len(s.Expressions)
			s.Expressions = append(s.Expressions, f.Compute)
		}
		w.inOrder = w.inOrder && place == len(t.plan.Key)+len(w.places)
		w.places = append(w.places, place)
		w.ids = append(w.ids, f.ID)
	}
	return w
}

// routingRow returns the Row in a full row. The result keeps no hold on the other values.
func (w *fullRowReader) routingRow(row []any) Row {
	narrow := make(Row, 0, len(w.table.plan.Routing)+len(w.table.plan.Tests))
	narrow = append(narrow, row[:len(w.table.plan.Routing)]...)
	return append(narrow, row[len(row)-len(w.table.plan.Tests):]...)
}

// passes reports whether a full row passes the rule's `where`.
func (w *fullRowReader) passes(r *rule, row []any) bool {
	return r.Test < 0 || row[len(row)-len(w.table.plan.Tests)+r.Test] == int64(1)
}

// whole returns the change that gives a node the row.
func (w *fullRowReader) whole(op txfile.Op, row []any) txfile.Change {
	if !w.inOrder {
		return w.change(op, row, fieldSet{w.ids, w.places})
	}
	keys, end := len(w.table.plan.Key), len(w.table.plan.Key)+len(w.places)
	return txfile.Change{Op: op, Table: w.table.plan.ID, Key: row[:keys:keys], Columns: w.ids, New: row[keys:end:end]}
}

// update returns the change that sends the fields that may have changed, if any.
func (w *fullRowReader) update(row []any, changed engine.Mask) (txfile.Change, bool) {
	s, ok := w.updateFields[changed]
	if !ok {
		for i, f := range w.table.plan.Fields {
			if f.Mask&changed != 0 || slices.Contains(w.table.plan.Resend, f.ID) {
				s.ids = append(s.ids, f.ID)
				s.places = append(s.places, w.places[i])
			}
		}
		w.updateFields[changed] = s
	}
	if len(s.ids) == 0 {
		return txfile.Change{}, false
	}
	return w.change(txfile.Update, row, s), true
}

func (w *fullRowReader) change(op txfile.Op, row []any, s fieldSet) txfile.Change {
	keys := len(w.table.plan.Key)
	values := make([]any, keys+len(s.places))
	copy(values, row[:keys])
	for i, place := range s.places {
		values[keys+i] = row[place]
	}
	return txfile.Change{Op: op, Table: w.table.plan.ID, Key: values[:keys:keys], Columns: s.ids, New: values[keys:]}
}
