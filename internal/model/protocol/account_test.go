package protocol

import (
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

func TestFindRejected(t *testing.T) {
	rejected := []PastReject{{First: 2, Last: 4}, {First: 5, Last: 5}, {First: 8, Last: 9}}
	first, second, third := &rejected[0], &rejected[1], &rejected[2]
	for tx, want := range []*PastReject{nil, nil, first, first, first, second, nil, nil, third, third, nil} {
		if got := FindRejected(rejected, txfile.TxNumber(tx)); got != want {
			t.Errorf("transaction %d is in %v, want %v", tx, got, want)
		}
	}
}

func TestNamesFitOnlyATableWithTheSameKey(t *testing.T) {
	columns := []schema.Column{{ID: 0, Name: "a"}, {ID: 1, Name: "b"}}
	moved := []schema.Column{{ID: 5, Name: "B"}, {ID: 6, Name: "A"}}
	names := TableNamesOf(&schema.Table{Name: "t", Columns: columns, Key: []int{0, 1}})
	for name, c := range map[string]struct {
		table *schema.Table
		want  bool
	}{
		"the same":             {&schema.Table{Columns: columns, Key: []int{0, 1}}, true},
		"other ids and places": {&schema.Table{Columns: moved, Key: []int{1, 0}}, true},
		"a key in other order": {&schema.Table{Columns: columns, Key: []int{1, 0}}, false},
		"a shorter key":        {&schema.Table{Columns: columns, Key: []int{0}}, false},
		"no table":             {nil, false},
	} {
		if got := names.Fits(c.table); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestASharedColumnIsNotMatchedByName(t *testing.T) {
	shared := SharedIDs{3: 1}
	columns := []schema.Column{{ID: 1, Name: "old"}, {ID: 2, Name: "new"}}
	for _, c := range []struct {
		table  txfile.TableID
		column string
		want   int
	}{{3, "old", -1}, {3, "new", 1}, {3, "missing", -1}, {4, "old", 0}} {
		if got := shared.UnsharedColumn(&schema.Table{ID: c.table, Columns: columns}, c.column); got != c.want {
			t.Errorf("%s of table %d: got %d, want %d", c.column, c.table, got, c.want)
		}
	}
}
