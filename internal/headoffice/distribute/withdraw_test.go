package distribute

import (
	"maps"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

func TestAShortenedListNarrowsItsTablesAndTheirChildren(t *testing.T) {
	p := &plan.Plan{Tables: []*plan.Table{
		{Table: &schema.Table{ID: 1}, Was: []plan.Rule{{List: "regions"}}},
		{Table: &schema.Table{ID: 2}, Was: []plan.Rule{{Via: 1}}},
		{Table: &schema.Table{ID: 3}, Was: []plan.Rule{{List: "brands"}}},
	}}
	n := newNarrowing(p, map[string][]access.Pairing{
		"regions": {{Before: only(1, 2), Now: only(2, 3)}},
		"brands":  {{Before: only(4)}, {Now: only(1)}},
	}, nil)
	for node, want := range map[engine.NodeID][]txfile.TableID{1: {1, 2}, 2: nil, 3: nil, 4: {3}} {
		if got := slices.Sorted(maps.Keys(n.narrowedTables(node))); !slices.Equal(got, want) {
			t.Errorf("node %d may lose rows of %v, want %v", node, got, want)
		}
	}
}

func TestWhichFilesReplaceABacklogsRows(t *testing.T) {
	b := newBacklog(1, map[txfile.TableID]bool{1: true, 2: true})
	if b.isReplacedBy(protocol.Down{Refresh: true}) {
		t.Error("a refresh replaces rows before any were read")
	}
	b.rows[1].Add(value.Key{}.Bytes(), nil)
	for name, c := range map[string]struct {
		control protocol.Down
		want    bool
	}{
		"an ordinary file":          {protocol.Down{}, false},
		"a refresh":                 {protocol.Down{Refresh: true}, true},
		"a reload of their table":   {protocol.Down{Reloads: []protocol.Reload{{Table: 1}}}, true},
		"a reload of another table": {protocol.Down{Reloads: []protocol.Reload{{Table: 2}}}, false},
	} {
		if got := b.isReplacedBy(c.control); got != c.want {
			t.Errorf("%s: replaced is %v, want %v", name, got, c.want)
		}
	}
}
