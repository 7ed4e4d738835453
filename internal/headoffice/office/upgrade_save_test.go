package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestWorkOfFormat1DoesNotSayWhetherARowWasSaved(t *testing.T) {
	const (
		// The triggers of format 1 wrote no signals.
		old     = "a: UPDATE satchel_captured SET version = 1"
		save    = "a off: DELETE FROM member WHERE id = 2; INSERT INTO member (id, name) VALUES (2, 'Kim')"
		members = "SELECT name, debt FROM member WHERE id > 1"
	)
	tell(t, librarySchema, libraryRules, []story{
		{
			name: "the same row", steps: []string{old, save}, rejects: aConflict, query: members, rows: rows("Joe|7"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, approved, "1 applied")
				f.HQ.Expect(members, "Kim|7")
			},
		},
		{
			name: "a new row", steps: []string{old, save}, rejects: aConflict, query: members, rows: rows("Joe|7"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, withNewKeys, "1 applied")
				f.HQ.Expect(members, "Kim|0")
			},
		},
		{name: "by this release", steps: []string{save}, query: members, rows: rows("Kim|7")},
	})
}
