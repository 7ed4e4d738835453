package node

import (
	"testing"

	"github.com/satchel/satchel/internal/model/protocol"
)

func TestRowSet(t *testing.T) {
	const wholeTable = 9
	items := itemsTable()
	set := newRowSet()
	set.tables[wholeTable] = true
	for key := range int64(20) {
		set.rows[items.Row([]any{key})] = true
	}
	tests := []struct {
		name    string
		reloads []protocol.Reload
		want    bool
	}{
		{"its own scope", set.scope(), true},
		{"both tables", []protocol.Reload{{Table: items.ID}, {Table: wholeTable}}, true},
		{"only the rows", []protocol.Reload{{Table: items.ID}}, false},
		{"only the whole table", []protocol.Reload{{Table: wholeTable}}, false},
		{"half a table", []protocol.Reload{{Table: items.ID}, {Table: wholeTable, Of: 2, Buckets: []int{0}}}, false},
	}
	for _, test := range tests {
		if got := set.isCoveredBy(test.reloads); got != test.want {
			t.Errorf("covered by %s: got %v, want %v", test.name, got, test.want)
		}
	}
	if !set.isReloadedBy(protocol.Reload{Table: items.ID, Compare: protocol.Overwrite}) {
		t.Error("a reload that overwrites their table does not concern the rows")
	}
	if set.isReloadedBy(protocol.Reload{Table: items.ID, Compare: protocol.Repair}) {
		t.Error("a comparison concerns single rows")
	}
}
