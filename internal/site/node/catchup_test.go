package node

import (
	"reflect"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

func TestTableOfClass(t *testing.T) {
	var tables []*schema.Table
	for _, name := range []string{"line_items", "categories", "people", "shop_orders", "orders", "staff"} {
		tables = append(tables, &schema.Table{Name: name})
	}
	tests := map[string]string{
		"LineItem":       "line_items",
		"Category":       "categories",
		"Person":         "people",
		"Staff":          "staff",
		"Order":          "orders",
		"Shop::Order":    "shop_orders",
		"Shop::LineItem": "line_items",
		"Invoice":        "",
	}
	for class, want := range tests {
		got := ""
		if table := tableOfClass(tables, class); table != nil {
			got = table.Name
		}
		if got != want {
			t.Errorf("%s has the table %q, want %q", class, got, want)
		}
	}
}

func TestFollowsMigration(t *testing.T) {
	const widened, altered, onlyRebuilt, notRebuilt = 1, 2, 3, 4
	const newColumn, oldColumn = 5, 6
	signs := rebuilds{
		rebuilt: map[txfile.TableID]bool{widened: true, altered: true, onlyRebuilt: true},
		widened: map[txfile.TableID]bool{widened: true, notRebuilt: true},
		altered: map[txfile.TableID][]txfile.ColumnID{altered: {newColumn}},
	}
	tests := []struct {
		name   string
		op     txfile.Op
		table  txfile.TableID
		column txfile.ColumnID
		want   bool
	}{
		{"rebuilt with a further column", txfile.Update, widened, oldColumn, true},
		{"rebuilt after the hub altered it", txfile.Update, altered, oldColumn, true},
		{"the hub's new column is filled again", txfile.Update, altered, newColumn, false},
		{"an insert has the hub's new column", txfile.Insert, altered, newColumn, true},
		{"rebuilt as it was", txfile.Update, onlyRebuilt, oldColumn, false},
		{"widened in place", txfile.Update, notRebuilt, oldColumn, false},
	}
	for _, test := range tests {
		c := txfile.Change{Op: test.op, Table: test.table, Columns: columnIDs{test.column}}
		if got := signs.followsMigration(c); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestFillRequiredMovesAValueIntoTheEarlierNull(t *testing.T) {
	items := itemsTable()
	items.Columns[1].NotNull = true
	fill := txfile.Change{
		Op: txfile.Update, Table: items.ID, Key: []any{"a"}, Columns: columnIDs{2}, Old: []any{nil}, New: []any{"nail"},
	}
	insert := &unpackedTx{changes: []txfile.Change{item("a", nil, nil), item("b", nil, nil)}}
	update := &unpackedTx{changes: []txfile.Change{fill}}
	c := &catchUp{node: &Node{schema: &schema.NodeSchema{Tables: []*schema.Table{items}}}}
	c.unpacked = []*unpackedTx{insert, update}
	c.fillRequired()
	if want := []txfile.Change{item("a", "nail", nil), item("b", nil, nil)}; !reflect.DeepEqual(insert.changes, want) {
		t.Errorf("the inserts are %+v, want %+v", insert.changes, want)
	}
	if len(update.changes) > 0 {
		t.Errorf("the update is left as %+v", update.changes)
	}
}

func TestTakeDuplicateValue(t *testing.T) {
	tests := []struct {
		name                   string
		journaled, refresh     bool
		theirs, mine           any
		duplicate, wantDoubted bool
	}{
		{"equal texts", false, false, "x", "x", true, false},
		{"other texts", true, false, "x", "y", false, true},
		{"equal numbers without a journal", false, false, int64(5), int64(5), false, false},
		{"equal numbers with a journal", true, false, int64(5), int64(5), true, false},
		{"equal numbers in a refresh", true, true, int64(5), int64(5), false, true},
	}
	at := cell{column: 2}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			m := &hubMigration{
				journaled:  test.journaled,
				hasRefresh: test.refresh,
				values:     map[cell]any{at: test.theirs},
				duplicated: map[tableColumn]bool{},
				doubtful:   map[cell]bool{},
			}
			if got := m.takeDuplicateValue(at, test.mine); got != test.duplicate {
				t.Errorf("duplicate: got %v, want %v", got, test.duplicate)
			}
			if m.doubtful[at] != test.wantDoubted {
				t.Errorf("doubtful: got %v, want %v", m.doubtful[at], test.wantDoubted)
			}
			if m.takeDuplicateValue(at, test.theirs) {
				t.Error("the hub's write has counted twice")
			}
		})
	}
}
