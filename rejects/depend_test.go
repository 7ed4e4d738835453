package rejects

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

const visit, line, extra = 1, 2, 3

// visits has lines under a visit, by its key or its code, and an extra that shares its key.
func visits() *Shape {
	all := tables{newTable(visit, "visit", 1, "id", "note", "total", "code"), newTable(line, "line", 1, "id", "extra_id", "code"), newTable(extra, "extra", 1, "visit_id", "v")}
	all[0].Columns[2].Merge = merge.Add
	all[1].References = []schema.Reference{{Columns: []int{1}, Table: "extra", To: []string{"visit_id"}}, {Columns: []int{2}, Table: "visit", To: []string{"code"}}}
	all[2].References = []schema.Reference{{Columns: []int{0}, Table: "visit", To: []string{"id"}}}
	return NewShape(all)
}

func TestWhatDependsOnAReject(t *testing.T) {
	const one, two = int64(1), int64(2)
	gone := txfile.Change{Op: txfile.Delete, Table: visit, Key: []any{one}}
	for name, c := range map[string]struct {
		rejected, later txfile.Change
		// open and final say whether it depends on a reject in each state.
		open, final bool
	}{
		"its row":          {insert(visit, one, 1, "a"), update(visit, one, 2, one), true, true},
		"another row":      {insert(visit, one, 1, "a"), update(visit, two, 1, "b"), false, false},
		"a child":          {insert(visit, one, 1, "a"), insert(extra, one, 1, "b"), true, true},
		"a child by code":  {insert(visit, one, 3, "X"), insert(line, two, 2, "X"), true, true},
		"another code":     {insert(visit, one, 3, "X"), insert(line, one, 2, "Y"), false, false},
		"its value":        {update(visit, one, 1, "a"), update(visit, one, 1, "b"), true, false},
		"another column":   {update(visit, one, 1, "a"), update(visit, one, 3, "b"), false, false},
		"a sum":            {update(visit, one, 2, one), update(visit, one, 2, two), false, false},
		"a changed parent": {update(visit, one, 1, "a"), insert(extra, one, 1, "b"), false, false},
		"a freed key":      {gone, insert(visit, one, 1, "b"), true, false},
		"a move":           {update(visit, one, 1, "a"), update(visit, one, 0, two), true, false},
		"a new key":        {update(visit, one, 0, two), insert(extra, two, 1, "b"), true, true},
	} {
		for final, want := range map[bool]bool{false: c.open, true: c.final} {
			x := NewIndex(visits())
			x.Add(&Blocker{Mark: Mark{Tx: 1}, Final: final}, c.rejected)
			if got := x.Find(Writer{Tx: 2}, c.later, nil) != nil; got != want {
				t.Errorf("%s, with final %t, depends: %t", name, final, got)
			}
		}
	}
}

func TestWhatAWriterSaw(t *testing.T) {
	mark := Mark{Incarnation: 1, Tx: 5, Until: 10}
	for name, c := range map[string]struct {
		writer Writer
		want   bool
	}{
		"before the verdict": {Writer{Incarnation: 1, Tx: 6, Base: 9}, true},
		"after the verdict":  {Writer{Incarnation: 1, Tx: 6, Base: 10}, false},
		"earlier":            {Writer{Incarnation: 1, Tx: 4}, false},
		"while it was out":   {Writer{Incarnation: 1, Tx: 6, Out: []uint64{5}}, false},
		"a copy made after":  {Writer{Incarnation: 2, Tx: 6, Parted: map[uint64]uint64{1: 6}}, true},
		"a copy made before": {Writer{Incarnation: 2, Tx: 6, Parted: map[uint64]uint64{1: 5}}, false},
		"a replacement":      {Writer{Incarnation: 1<<44 | 1, Tx: 6}, false},
	} {
		if got := c.writer.Saw(mark); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}

func TestRenumbering(t *testing.T) {
	const old = int64(1)
	r := NewRenumbering(visits())
	r.Add(NewKey{Mark{Tx: 2, Until: 10}, visit, old, int64(50)})
	r.Add(NewKey{Mark{Tx: 4, Until: 10}, visit, old, int64(60)}) // the key was used again
	expect := func(w Writer, want string) {
		t.Helper()
		c := insert(line, old, 1, old)
		if got := r.Apply(w, c); fmt.Sprint(got.Key, got.New) != want || c.New[0] != old {
			t.Errorf("%+v writes %v %v, want %s", w, got.Key, got.New, want)
		}
	}
	expect(Writer{Tx: 1}, "[1] [1]")
	expect(Writer{Tx: 3}, "[1] [50]")
	expect(Writer{Tx: 5}, "[1] [60]")
	expect(Writer{Tx: 5, Base: 10}, "[1] [1]")
	r.Truncate(1)
	expect(Writer{Tx: 5}, "[1] [50]")
}
