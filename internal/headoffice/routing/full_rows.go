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

// fieldSet is some of a table's fields, and where each is in a full row.
type fieldSet struct {
	ids    []txfile.ColumnID
	places []int
}

func newFullRowReader(t *routedTable) *fullRowReader {
	f := &fullRowReader{
		table:        t,
		selection:    t.routingSelection(),
		inOrder:      true,
		updateFields: map[engine.Mask]fieldSet{},
	}
	s := &f.selection
	s.Columns = slices.Clone(s.Columns)
	for _, field := range t.plan.Fields {
		if field.Column >= 0 && !slices.Contains(s.Columns, field.Column) {
			s.Columns = append(s.Columns, field.Column)
		}
	}
	for _, field := range t.plan.Fields {
		place := slices.Index(s.Columns, field.Column)
		if field.Column < 0 {
			place = len(s.Columns) + len(s.Expressions)
			s.Expressions = append(s.Expressions, field.Compute)
		}
		f.inOrder = f.inOrder && place == len(t.plan.Key)+len(f.places)
		f.places = append(f.places, place)
		f.ids = append(f.ids, field.ID)
	}
	return f
}

// routingRow returns the Row in a full row. The result keeps no hold on the other values.
func (f *fullRowReader) routingRow(row []any) Row {
	narrow := make(Row, 0, len(f.table.plan.Routing)+len(f.table.plan.Tests))
	narrow = append(narrow, row[:len(f.table.plan.Routing)]...)
	return append(narrow, row[len(row)-len(f.table.plan.Tests):]...)
}

// passes reports whether a full row passes the rule's `where`.
func (f *fullRowReader) passes(r *rule, row []any) bool {
	return r.Test < 0 || row[len(row)-len(f.table.plan.Tests)+r.Test] == int64(1)
}

// wholeChange returns the change that gives a node the row.
func (f *fullRowReader) wholeChange(op txfile.Op, row []any) txfile.Change {
	if !f.inOrder {
		return f.change(op, row, fieldSet{f.ids, f.places})
	}
	keys := len(f.table.plan.Key)
	end := keys + len(f.places)
	return txfile.Change{Op: op, Table: f.table.plan.ID, Key: row[:keys:keys], Columns: f.ids, New: row[keys:end:end]}
}

// updateChange returns the change that sends the fields that may have changed, if any.
func (f *fullRowReader) updateChange(row []any, changed engine.Mask) (txfile.Change, bool) {
	s, ok := f.updateFields[changed]
	if !ok {
		for i, field := range f.table.plan.Fields {
			if field.Mask&changed != 0 || slices.Contains(f.table.plan.Resend, field.ID) {
				s.ids = append(s.ids, field.ID)
				s.places = append(s.places, f.places[i])
			}
		}
		f.updateFields[changed] = s
	}
	if len(s.ids) == 0 {
		return txfile.Change{}, false
	}
	return f.change(txfile.Update, row, s), true
}

func (f *fullRowReader) change(op txfile.Op, row []any, s fieldSet) txfile.Change {
	keys := len(f.table.plan.Key)
	values := make([]any, keys+len(s.places))
	copy(values, row[:keys])
	for i, place := range s.places {
		values[keys+i] = row[place]
	}
	return txfile.Change{Op: op, Table: f.table.plan.ID, Key: values[:keys:keys], Columns: s.ids, New: values[keys:]}
}
