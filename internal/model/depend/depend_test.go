package depend

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

const visit, line, extra = 1, 2, 3

// visits has lines under a visit, by its key or its code, and an extra that shares its key.
func visits() *Schema {
	all := []*schema.Table{
		newTable(visit, "visit", 1, "id", "note", "total", "code"),
		newTable(line, "line", 1, "id", "extra_id", "code"),
		newTable(extra, "extra", 1, "visit_id", "v"),
	}
	all[0].Columns[2].Merge = merge.Add
	all[1].References = []schema.Reference{
		{Columns: []int{1}, Table: "extra", To: []string{"visit_id"}},
		{Columns: []int{2}, Table: "visit", To: []string{"code"}},
	}
	all[2].References = []schema.Reference{{Columns: []int{0}, Table: "visit", To: []string{"id"}}}
	return NewSchema(all)
}

func TestWhatDependsOnAReject(t *testing.T) {
	const one, two = int64(1), int64(2)
	gone := txfile.Change{Op: txfile.Delete, Table: visit, Key: []any{one}}
	for name, c := range map[string]struct {
		rejected, later txfile.Change
		// open and final say whether it depends on a reject in each state.
		open, final bool
	}{
		"its row":          {insert(visit, one, 1, "a"), updateVisit(one, 2, one), true, true},
		"another row":      {insert(visit, one, 1, "a"), updateVisit(two, 1, "b"), false, false},
		"a child":          {insert(visit, one, 1, "a"), insert(extra, one, 1, "b"), true, true},
		"a child by code":  {insert(visit, one, 3, "X"), insert(line, two, 2, "X"), true, true},
		"another code":     {insert(visit, one, 3, "X"), insert(line, one, 2, "Y"), false, false},
		"its value":        {updateVisit(one, 1, "a"), updateVisit(one, 1, "b"), true, false},
		"another column":   {updateVisit(one, 1, "a"), updateVisit(one, 3, "b"), false, false},
		"a sum":            {updateVisit(one, 2, one), updateVisit(one, 2, two), false, false},
		"a changed parent": {updateVisit(one, 1, "a"), insert(extra, one, 1, "b"), false, false},
		"a freed key":      {gone, insert(visit, one, 1, "b"), true, false},
		"a move":           {updateVisit(one, 1, "a"), updateVisit(one, 0, two), true, false},
		"a new key":        {updateVisit(one, 0, two), insert(extra, two, 1, "b"), true, true},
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
		"while it was out":   {Writer{Incarnation: 1, Tx: 6, Out: []txfile.TxNumber{5}}, false},
		"a copy made after":  {Writer{Incarnation: 2, Tx: 6, Parted: map[uint64]txfile.TxNumber{1: 6}}, true},
		"a copy made before": {Writer{Incarnation: 2, Tx: 6, Parted: map[uint64]txfile.TxNumber{1: 5}}, false},
		"a replacement":      {Writer{Incarnation: 1<<44 | 1, Tx: 6}, false},
	} {
		if got := c.writer.Saw(mark); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}

// newTable numbers columns from 0. The first keys of them are the key, and those
// whose names end in id hold integers.
func newTable(id txfile.TableID, name string, keys int, columns ...string) *schema.Table {
	t := &schema.Table{ID: id, Name: name, Key: []int{0, 1}[:keys]}
	for i, name := range columns {
		c := schema.Column{ID: txfile.ColumnID(i), Name: name}
		c.Affinity = value.Text
		if strings.HasSuffix(name, "id") {
			c.Affinity = value.Integer
		}
		t.Columns = append(t.Columns, c)
	}
	return t
}

func insert(table txfile.TableID, key any, column txfile.ColumnID, v any) txfile.Change {
	columns := []txfile.ColumnID{column}
	return txfile.Change{Op: txfile.Insert, Table: table, Key: []any{key}, Columns: columns, New: []any{v}}
}

func updateVisit(key any, column txfile.ColumnID, v any) txfile.Change {
	c := insert(visit, key, column, v)
	c.Op, c.Old = txfile.Update, []any{nil}
	return c
}

func TestWhichBlockerMattersMore(t *testing.T) {
	// Each matters more than those before it.
	ranked := []*Blocker{
		nil,
		{Mark: Mark{Tx: 9}, Final: true, Values: true},
		{Mark: Mark{Tx: 8}, Final: true},
		{Mark: Mark{Tx: 1}},
		{Mark: Mark{Tx: 2}},
		{Mark: Mark{Tx: 2}, Part: 4},
	}
	for i, more := range ranked {
		for _, less := range ranked[:i] {
			if Prefer(less, more) != more || Prefer(more, less) != more {
				t.Errorf("%+v is not preferred to %+v", more, less)
			}
		}
	}
}
