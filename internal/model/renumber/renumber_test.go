package renumber

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

const visit, line, extra = 1, 2, 3

// visits has lines that refer to an extra, which shares the key of a visit.
func visits() *depend.Schema {
	table := func(id txfile.TableID, name string, references ...schema.Reference) *schema.Table {
		columns := []schema.Column{{ID: 0, Name: "id"}, {ID: 1, Name: "parent_id"}}
		return &schema.Table{ID: id, Name: name, Key: []int{0}, Columns: columns, References: references}
	}
	return depend.NewSchema([]*schema.Table{
		table(visit, "visit"),
		table(extra, "extra", schema.Reference{Columns: []int{0}, Table: "visit", To: []string{"id"}}),
		table(line, "line", schema.Reference{Columns: []int{1}, Table: "extra", To: []string{"id"}}),
	})
}

func TestRenumbering(t *testing.T) {
	const old = int64(1)
	r := NewMap(visits())
	r.Add(NewKey{depend.Mark{Tx: 2, Until: 10}, visit, old, int64(50)})
	r.Add(NewKey{depend.Mark{Tx: 4, Until: 10}, visit, old, int64(60)}) // the key was used again
	expect := func(w depend.Writer, want string) {
		t.Helper()
		c := txfile.Change{Op: txfile.Insert, Table: line, Key: []any{old}}
		c.Columns, c.New = []txfile.ColumnID{1}, []any{old}
		if got := r.Apply(w, c); fmt.Sprint(got.Key, got.New) != want || c.New[0] != old {
			t.Errorf("%+v writes %v %v, want %s", w, got.Key, got.New, want)
		}
	}
	expect(depend.Writer{Tx: 1}, "[1] [1]")
	expect(depend.Writer{Tx: 3}, "[1] [50]")
	expect(depend.Writer{Tx: 5}, "[1] [60]")
	expect(depend.Writer{Tx: 5, Base: 10}, "[1] [1]")
	r.Truncate(1)
	expect(depend.Writer{Tx: 5}, "[1] [50]")
}
