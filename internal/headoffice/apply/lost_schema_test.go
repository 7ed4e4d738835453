package apply

import (
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// divergedSchema returns a lost schema that shares only the first two columns of `visits` with the hub. Both have
// since added the column `mood` and the table `notes`, under different ids. Only the lost schema has the
// column `photo` and the table `routes`.
func divergedSchema() lostSchema {
	visits := &schema.Table{ID: 1, Name: "visits", Key: []int{0}, Columns: []schema.Column{
		{ID: 1, Name: "id"}, {ID: 2, Name: "renamed"}, {ID: 3, Name: "cost"}, {ID: 4, Name: "mood"},
	}}
	notes := &schema.Table{ID: 3, Name: "notes", Key: []int{0}, Columns: []schema.Column{
		{ID: 1, Name: "id"}, {ID: 5, Name: "text"},
	}}
	type columns = map[txfile.ColumnID]string
	key := []string{"id"}
	return lostSchema{
		plan: &plan.Plan{Node: &schema.NodeSchema{Tables: []*schema.Table{visits, notes}}},
		names: &protocol.Names{Shared: protocol.SharedIDs{1: 2}, Tables: []protocol.TableNames{
			{ID: 1, Name: "visits", Key: key, Columns: columns{1: "id", 2: "day", 3: "mood", 4: "photo"}},
			{ID: 2, Name: "notes", Key: key, Columns: columns{1: "id", 2: "text"}},
			{ID: 3, Name: "routes", Key: key, Columns: columns{1: "id", 2: "text"}},
		}},
	}
}

func TestALostSchemaGoesBySharedIDsAndThenByNames(t *testing.T) {
	lost := divergedSchema()
	routes := placeholderOf(lost.names.Tables[2])
	for _, row := range []struct {
		name               string
		table, wantTable   txfile.TableID
		column, wantColumn txfile.ColumnID
		value              any
		missing            string
	}{
		{"a shared column, since renamed", 1, 1, 2, 2, "x", ""},
		{"a column that both have added", 1, 1, 3, 4, "x", ""},
		{"a lost column", 1, 1, 4, 4 | columnPlaceholder, "x", "the column visits.photo"},
		{"a lost column with nothing to lose", 1, 1, 4, 4 | columnPlaceholder, nil, ""},
		{"a table that both have added", 2, 3, 2, 5, "x", ""},
		{"a lost table whose id the hub has reused", 3, routes, 2, 2 | columnPlaceholder, "x", "the table routes"},
	} {
		got := lost.translate(txfile.Change{
			Op: txfile.Insert, Table: row.table, Columns: []txfile.ColumnID{row.column}, New: []any{row.value},
		})
		if got.Table != row.wantTable || !slices.Equal(got.Columns, []txfile.ColumnID{row.wantColumn}) {
			t.Errorf("%s: got table %d and columns %v", row.name, got.Table, got.Columns)
		}
		needed, missing, err := lost.missingNames(singleChange(got))
		if err != nil || missing != row.missing || (needed != nil) != hasPlaceholder(got) {
			t.Errorf("%s: got the names %v, %q missing, and %v", row.name, needed, missing, err)
		}
	}
}

func TestAPlaceholderIsResolvedOnceTheHubHasItsName(t *testing.T) {
	lost := divergedSchema()
	stored := lost.translate(txfile.Change{Op: txfile.Insert, Table: 1, Columns: []txfile.ColumnID{4}, New: []any{"x"}})
	kept, _, err := lost.missingNames(singleChange(stored))
	if err != nil {
		t.Fatal(err)
	}
	visits := lost.plan.Node.Tables[0]
	visits.Columns = append(visits.Columns, schema.Column{ID: 9, Name: "photo"})
	got := lostSchema{lost.plan, kept}.resolve(stored)
	if !slices.Equal(got.Columns, []txfile.ColumnID{9}) {
		t.Errorf("got the columns %v, want the new id of photo", got.Columns)
	}
}
