package apply

import (
	"testing"

	"github.com/satchel/satchel/txfile"
)

func TestWellFormedChanges(t *testing.T) {
	one, two := []any{1}, []any{1, 2}
	for _, c := range []struct {
		name     string
		op       txfile.Op
		columns  []txfile.ColumnID
		old, new []any
		want     bool
	}{
		{"an insert", txfile.Insert, []txfile.ColumnID{1, 2}, nil, two, true},
		{"an insert that lacks a value", txfile.Insert, []txfile.ColumnID{1, 2}, nil, one, false},
		{"an update", txfile.Update, []txfile.ColumnID{1, 2}, two, two, true},
		{"an update without old values", txfile.Update, []txfile.ColumnID{1, 2}, nil, two, false},
		{"a delete", txfile.Delete, []txfile.ColumnID{1}, one, nil, true},
		{"a delete with a value too many", txfile.Delete, []txfile.ColumnID{1}, two, nil, false},
		{"columns in any order", txfile.Insert, []txfile.ColumnID{2, 1}, nil, two, true},
		{"a column twice", txfile.Insert, []txfile.ColumnID{2, 2}, nil, two, false},
		{"a column twice, apart", txfile.Insert, []txfile.ColumnID{2, 1, 2}, nil, []any{1, 2, 3}, false},
		{"a request", txfile.Request, nil, nil, nil, false},
	} {
		if got := wellFormed(txfile.Change{Op: c.op, Columns: c.columns, Old: c.old, New: c.new}); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}
