package schema

import (
	"math/rand/v2"
	"testing"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// newTable returns a table whose key is its first column. The columns' ids are not their indexes.
func newTable(name string, columns ...string) *Table {
	t := &Table{Name: name, Key: []int{0}}
	for i, column := range columns {
		t.Columns = append(t.Columns, Column{ID: txfile.ColumnID(10 + i), Name: column})
	}
	return t
}

func TestColumnsByName(t *testing.T) {
	table := newTable("t", "ID", "id", "Note", "É")
	for name, want := range map[string]int{"ID": 0, "id": 1, "Id": 0, "NOTE": 2, "é": -1, "": -1} {
		if got := table.Column(name); got != want {
			t.Errorf("%q is column %d, want %d", name, got, want)
		}
	}
}

func TestColumnsByIDInAnyOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		const kept = 5
		ids := rng.Perm(8)
		var table Table
		for _, id := range ids[:kept] {
			table.Columns = append(table.Columns, Column{ID: txfile.ColumnID(id)})
		}
		for want, id := range ids {
			if want >= kept {
				want = -1
			}
			if got := table.ColumnByID(txfile.ColumnID(id)); got != want {
				t.Fatalf("among %v, id %d is at %d, want %d", ids[:kept], id, got, want)
			}
		}
	}
}

func TestTablesByName(t *testing.T) {
	public := &Table{Namespace: "public", Name: "shop"}
	archived := &Table{Namespace: "archive", Name: "shop", Qualified: true}
	database := Database{Tables: []*Table{archived, public}}
	for name, want := range map[string]*Table{
		"shop": public, "SHOP": public, "public.shop": public, "archive.shop": archived, "other.shop": nil,
	} {
		if got := database.Table(name); got != want {
			t.Errorf("%s is %+v, want %+v", name, got, want)
		}
	}
}

func TestKeysNameOneRowJustIfTheDatabaseHoldsThemEqual(t *testing.T) {
	table := &Table{Key: []int{0, 1}, Columns: []Column{
		{Affinity: value.Integer}, {Affinity: value.Text, Collation: "NOCASE"},
	}}
	// The values in each inner list are equal in their column.
	numbers := [][]any{{int64(1), 1.0, "1"}, {int64(11), "11"}, {1.5, "1.5"}, {"a"}, {"A"}}
	texts := [][]any{{"1", int64(1)}, {"11"}, {"a", "A"}, {"a "}, {[]byte("a")}, {""}}
	rng := rand.New(rand.NewPCG(2, 2))
	draw := func() (key []any, groups [2]int) {
		for i, column := range [][][]any{numbers, texts} {
			groups[i] = rng.IntN(len(column))
			equals := column[groups[i]]
			key = append(key, equals[rng.IntN(len(equals))])
		}
		return key, groups
	}
	for range 5000 {
		a, groupsOfA := draw()
		b, groupsOfB := draw()
		if same := table.Row(a) == table.Row(b); same != (groupsOfA == groupsOfB) {
			t.Fatalf("%#v and %#v: same row is %t", a, b, same)
		}
	}
}

func TestIsJournal(t *testing.T) {
	for name, want := range map[string]bool{
		"django_migrations": true, "schema_migrations": true, "_prisma_migrations": true, "migrations": true,
		"alembic_version": true, "__EFMigrationsHistory": true,
		"immigrations": false, "migrations_of_birds": false, "version": false,
	} {
		if got := IsJournal(name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
