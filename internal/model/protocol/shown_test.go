package protocol

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

func TestChangesJSON(t *testing.T) {
	shop := &schema.Table{ID: 1, Name: "shop", Key: []int{0}}
	shop.Columns = []schema.Column{{ID: 1, Name: "id"}, {ID: 2, Name: "town"}}
	s := &schema.NodeSchema{Tables: []*schema.Table{shop}}
	insert := func(table txfile.TableID, column txfile.ColumnID, text string) txfile.Change {
		columns := []txfile.ColumnID{column}
		return txfile.Change{Op: txfile.Insert, Table: table, Key: []any{int64(7)}, Columns: columns, New: []any{text}}
	}
	const ely = `{"key":{"id":7},"new":{"town":"Ely"},"op":"insert","table":"shop"}`
	for _, c := range []struct {
		changes []txfile.Change
		want    string
	}{
		{nil, ""},
		{[]txfile.Change{insert(1, 2, "Ely")}, ely},
		{[]txfile.Change{insert(1, 3, "a")}, `{"key":{"id":7},"new":{"#3":"a"},"op":"insert","table":"shop"}`},
		{[]txfile.Change{insert(9, 2, "a")}, `{"key":{"#0":7},"new":{"#2":"a"},"op":"insert","table":"#9"}`},
		{
			[]txfile.Change{insert(1, 2, "Ely"), insert(1, 2, strings.Repeat("x", 1000)), insert(1, 2, "Ely")},
			ely + `,{"more":2}`,
		},
	} {
		blocks := func(yield func([]txfile.Change, error) bool) { yield(c.changes, nil) }
		changes := func(each func(txfile.Change) error) error { return txfile.Each(blocks, each) }
		got, err := ShowChanges(s, changes, 1000)
		if err != nil || got != "["+c.want+"]" {
			t.Errorf("got %s, %v; want [%s]", got, err, c.want)
		}
	}
}
