package schema

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/txfile"
)

func TestWhatAChangeShowsOfSomeColumns(t *testing.T) {
	table := newTable("t", "id", "a", "b")
	change := func(op txfile.Op, column txfile.ColumnID, before, after []any) txfile.Change {
		return txfile.Change{Op: op, Key: []any{"key"}, Columns: []txfile.ColumnID{column}, Old: before, New: after}
	}
	x, y := []any{"x"}, []any{"y"}
	for name, c := range map[string]struct {
		change        txfile.Change
		before, after string
		writes        bool
	}{
		"an insert":            {change(txfile.Insert, 11, nil, y), "[key <nil>] false", "[key y] true", true},
		"an update":            {change(txfile.Update, 11, x, y), "[key x] true", "[key y] true", true},
		"an update of another": {change(txfile.Update, 12, x, y), "[key <nil>] false", "[key <nil>] false", false},
		"an update of the key": {change(txfile.Update, 10, x, y), "[x <nil>] false", "[y <nil>] false", true},
		"a delete":             {change(txfile.Delete, 11, x, nil), "[key x] true", "[key <nil>] false", false},
	} {
		columns := []int{0, 1}
		if got := fmt.Sprint(table.Before(c.change, columns)); got != c.before {
			t.Errorf("before %s: got %s, want %s", name, got, c.before)
		}
		if got := fmt.Sprint(table.After(c.change, columns)); got != c.after {
			t.Errorf("after %s: got %s, want %s", name, got, c.after)
		}
		if got := table.Writes(c.change, columns); got != c.writes {
			t.Errorf("%s: writes is %t", name, got)
		}
	}
}

func TestRespellChangesOnlyColumnsWithFormsAndOnlyInACopy(t *testing.T) {
	table := newTable("t", "id", "done", "note")
	table.Columns[0].Form = form.Form{Family: form.Boolean, Name: form.Letter}
	table.Columns[1].Form = table.Columns[0].Form
	update := func(key, done any) txfile.Change {
		return txfile.Change{
			Op: txfile.Update, Key: []any{key}, Columns: []txfile.ColumnID{11, 12},
			Old: []any{nil, int64(1)}, New: []any{done, int64(0)},
		}
	}
	given := update(int64(1), int64(0))
	if got := table.Respell(given, (*Column).InForm); !reflect.DeepEqual(got, update("t", "f")) {
		t.Errorf("got %+v", got)
	}
	if !reflect.DeepEqual(given, update(int64(1), int64(0))) {
		t.Errorf("the given change became %+v", given)
	}
}
