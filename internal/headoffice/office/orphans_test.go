package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

const orphanLogged = `a * cascade NULL ['{"crop":"rye","field":"n","id":"n1","keeper":"a"}']`

func TestRowsThatANodesDeleteLeftAreNotLost(t *testing.T) {
	const (
		drop = "a off: DELETE FROM field WHERE code = 'n'"
		move = "a off: UPDATE plot SET field = 's' WHERE field = 'n'"
	)
	moved := rows("n1|s", "s1|s")
	finish := func(f *fleettest.Fleet) {
		retried(f, 1, asItIs, "1 applied")
		f.HQ.Expect("SELECT code FROM field", "s")
		f.HQ.Expect(plots, moved...)
	}
	tell(t, estateSchema, estateRules, []story{
		{
			name: "moved in the same file", steps: []string{drop, move},
			rejects: aConflict, why: "moves later", query: plots, rows: moved, then: finish,
		},
		{
			name:    "moved in a later file",
			steps:   []string{drop, "sync a", "a: UPDATE gate SET id = 'g'", "sync a", move},
			rejects: aConflict, why: "moves later", query: plots, rows: moved, then: finish,
		},
		{
			name: "moved too late", steps: []string{drop, "sync a", "cycle", move},
			rejects: aConflict, why: "deleted", query: plots, rows: rows("s1|s"),
			then: func(f *fleettest.Fleet) { expectLog(f, orphanLogged) },
		},
		{
			name: "moved earlier", query: plots, rows: rows("s1|s"),
			steps: []string{move, "a: UPDATE plot SET field = 'n' WHERE id = 'n1'", drop},
		},
	})
}
