package distribute

import (
	"testing"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

func TestWhoNeedsARisingBlock(t *testing.T) {
	const table = 1
	type wants = map[txfile.TableID]sequence.Want
	holds := ledger.Incarnation{Rising: map[txfile.TableID]ledger.RisingBlock{table: {Next: 100, Stop: 200}}}
	refreshed := holds
	refreshed.NeedsRefresh = true
	for name, c := range map[string]struct {
		incarnation          ledger.Incarnation
		wants                wants
		highestSent          int64
		crowded              bool
		needed, onlyOutgrown bool
	}{
		"no block yet":         {needed: true},
		"keys within":          {incarnation: holds, highestSent: 199},
		"a key above":          {incarnation: holds, highestSent: 200, needed: true, onlyOutgrown: true},
		"a crowded table":      {incarnation: holds, crowded: true, needed: true},
		"a refresh":            {incarnation: refreshed, needed: true},
		"a want":               {incarnation: holds, wants: wants{table: {Stop: 200}}, needed: true},
		"an old want":          {incarnation: holds, wants: wants{table: {Stop: 50, Count: 100}}},
		"an old, larger want":  {incarnation: holds, wants: wants{table: {Stop: 50, Count: 101}}, needed: true},
		"another table's want": {incarnation: holds, wants: wants{2: {Stop: 200}}},
	} {
		request, needed := requestBlock(&c.incarnation, table, c.wants, c.highestSent, c.crowded)
		if needed != c.needed || needed && request.onlyOutgrown != c.onlyOutgrown {
			t.Errorf("%s: needed is %v, and onlyOutgrown %v", name, needed, request.onlyOutgrown)
		}
	}
}
