package node

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

type columnIDs = []txfile.ColumnID

// itemsTable returns a table with a key, whose id is 1, and the columns 2 and 3.
func itemsTable() *schema.Table {
	columns := []schema.Column{{ID: 1, Name: "id"}, {ID: 2, Name: "name"}, {ID: 3, Name: "price"}}
	return &schema.Table{ID: 1, Name: "items", Columns: columns, Key: []int{0}}
}

// item returns the Insert of a row of itemsTable.
func item(key, name, price any) txfile.Change {
	values := []any{name, price}
	return txfile.Change{Op: txfile.Insert, Table: 1, Key: []any{key}, Columns: columnIDs{2, 3}, New: values}
}

func TestDifference(t *testing.T) {
	items := &localTable{Table: itemsTable()}
	from := item("a", "nail", 0.0)
	tests := []struct {
		name string
		to   txfile.Change
		want columnIDs
	}{
		{"the same row", item("a", "nail", 0.0), nil},
		{"a negative zero", item("a", "nail", math.Copysign(0, -1)), nil},
		{"one value", item("a", "nail", 1.5), columnIDs{3}},
		{"a NULL", item("a", nil, 0.0), columnIDs{2}},
		{"the key and a value", item("A", "screw", 0.0), columnIDs{1, 2}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			update := items.difference(from, test.to)
			if !reflect.DeepEqual(update.Columns, test.want) {
				t.Errorf("the columns %v differ, want %v", update.Columns, test.want)
			}
			if got := items.overlay(from, update); !reflect.DeepEqual(got, test.to) {
				t.Errorf("the update gives %+v, want %+v", got, test.to)
			}
		})
	}
}

func TestWithoutGoneColumns(t *testing.T) {
	const gone = 7
	items := &localTable{Table: itemsTable()}
	tests := []struct {
		name    string
		op      txfile.Op
		value   any
		wantErr error
	}{
		{"an insert of NULL", txfile.Insert, nil, nil},
		{"an insert of a value", txfile.Insert, "x", errUnfit},
		{"an update to NULL", txfile.Update, nil, errUnfit},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := txfile.Change{Op: test.op, Columns: columnIDs{gone, 2}, New: []any{test.value, "nail"}}
			got, err := items.withoutGoneColumns(c)
			if !errors.Is(err, test.wantErr) {
				t.Fatalf("got the error %v, want %v", err, test.wantErr)
			}
			want := txfile.Change{Op: test.op, Columns: columnIDs{2}, New: []any{"nail"}}
			if err == nil && !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
