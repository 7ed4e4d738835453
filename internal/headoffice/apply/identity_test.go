package apply

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/rejects"
)

// The cases are those of "A key that names another row" in docs/conflicts.md.
func TestWhetherAKeyStillNamesTheNodesRow(t *testing.T) {
	const same, another, unknown = "the same row", "another row", "not known"
	edits := func(w engine.Writer, kinds ...history.Kind) (all []history.Edit) {
		for _, kind := range kinds {
			all = append(all, history.Edit{Kind: kind, Writer: w})
		}
		return all
	}
	for _, c := range []struct {
		name  string
		edits []history.Edit
		want  string
	}{
		{"no edits", nil, same},
		{"updated", []history.Edit{updatedBy(byOffice, 2)}, same},
		{"reloaded", edits(byOffice, history.Reloaded), same},
		{"deleted, and the key used again", edits(byOffice, history.Deleted, history.Inserted), another},
		{"given another key, and the old key used", edits(byBo, history.Moved, history.Inserted), another},
		{"replaced by the node itself", edits(byAna, history.Deleted, history.Inserted), same},
		{
			"deleted by the node, and the key used by the office",
			append(edits(byAna, history.Deleted), edits(byOffice, history.Inserted)...), another,
		},
		{
			"deleted by the office, and inserted by the node",
			append(edits(byOffice, history.Deleted), edits(byAna, history.Inserted)...), same,
		},
		{"an edit from format 1", edits(byOffice, history.Unclear), unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := newTestAttempt(plannedTable(1, "sale", "id", "qty"))
			sale := a.catalog.tables[1]
			got := same
			if f := asFailure(a.tx.checkSameRow(sale, []any{int64(1)}, newsAfter(a, sale, c.edits...))); f != nil {
				got = unknown
				if strings.Contains(f.cause, rejects.CauseKeyReused) {
					got = another
				}
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestApprovingAReusedKeyCoversOneRow(t *testing.T) {
	a := newTestAttempt(plannedTable(1, "sale", "id", "qty"))
	sale, first, second := a.catalog.tables[1], []any{int64(1)}, []any{int64(2)}
	reused := news{ended: true}
	shown := asFailure(a.tx.checkSameRow(sale, first, reused))

	a.tx.correction.Prefer = rejects.PreferNode
	if a.tx.checkSameRow(sale, first, reused) == nil {
		t.Error("--prefer node applies work to another row")
	}
	a.tx.approved = []string{shown.approval}
	if err := a.tx.checkSameRow(sale, first, reused); err != nil {
		t.Errorf("the approved row fails: %v", err)
	}
	if a.tx.checkSameRow(sale, second, reused) == nil {
		t.Error("the approval covers a second row")
	}
}
