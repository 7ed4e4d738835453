package apply

import (
	"reflect"
	"slices"
	"testing"

	"github.com/satchel/satchel/txfile"
)

// The cases are those of "Saving a row by DELETE and INSERT" in docs/conflicts.md.
func TestWhichDeletesAndInsertsSaveARow(t *testing.T) {
	deleteSale, insertSale := deleteOf(saleTable, 1, 5), insertOf(saleTable, 1, 6)
	withInvoice := func(insert txfile.Change) []txfile.Change {
		return []txfile.Change{deleteOf(invoiceTable, 1, 0), deleteSale, insert, insertOf(invoiceTable, 1, 0)}
	}
	chosenBySQLite, ofFormat1 := insertSale, insertSale
	chosenBySQLite.KeyNamed, chosenBySQLite.KeyChosen = false, true
	ofFormat1.KeyNamed = false
	for _, c := range []struct {
		name     string
		changes  []txfile.Change
		renumber bool
		want     []int
	}{
		{"the same key", []txfile.Change{deleteSale, insertSale}, false, []int{1, 2}},
		{"another key", []txfile.Change{deleteSale, insertOf(saleTable, 2, 6)}, false, nil},
		{"the insert comes first", []txfile.Change{insertSale, deleteSale}, false, nil},
		{"an update takes the key", []txfile.Change{deleteSale, updateOf(saleTable, 2, 1, 2, 1)}, false, nil},
		{"SQLite chose the key", []txfile.Change{deleteSale, chosenBySQLite}, false, nil},
		{"format 1", []txfile.Change{deleteSale, ofFormat1}, false, []int{1, 2}},
		{"format 1 with --renumber", []txfile.Change{deleteSale, ofFormat1}, true, nil},
		{"with a child", withInvoice(insertSale), false, []int{1, 2, 3, 4}},
		{"the child of a new row", withInvoice(chosenBySQLite), false, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := shopAttempt(c.changes...)
			a.tx.correction.Renumber = c.renumber
			if err := a.findReinserts(); err != nil {
				t.Fatal(err)
			}
			if got := numbersIn(a.reinserts.numbers); !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestAReinsertUpdatesOnlyTheColumnsThatDiffer(t *testing.T) {
	a := newTestAttempt(plannedTable(1, "contact", "id", "name", "city"))
	key, columns := []any{int64(1)}, []txfile.ColumnID{2, 3}
	deleted := txfile.Change{Op: txfile.Delete, Table: 1, Key: key, Columns: columns, Old: []any{"Ann", "Yrok"}}
	inserted := txfile.Change{Op: txfile.Insert, Table: 1, Key: key, Columns: columns, New: []any{"Ann", "York"}}
	got, err := a.reinsertAsUpdate(a.catalog.tables[1], deleted, inserted)
	want := txfile.Change{
		Op: txfile.Update, Table: 1, Key: key,
		Columns: []txfile.ColumnID{3}, Old: []any{"Yrok"}, New: []any{"York"},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
