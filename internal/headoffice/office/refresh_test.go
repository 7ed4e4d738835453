package office_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// writeUnnoticed changes a shop's phone past capture, and leaves no sign of that in the schema.
func writeUnnoticed(db *fleettest.DB) {
	const triggers = " FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'shop' ORDER BY rowid"
	version := db.Text("PRAGMA schema_version")
	drops, creates := db.Lines(`SELECT 'DROP TRIGGER "' || name || '"'`+triggers), db.Lines("SELECT sql"+triggers)
	db.Write(slices.Concat(drops, []string{"UPDATE shop SET phone = 'the only copy' WHERE id = 11"}, creates)...)
	db.Script("PRAGMA schema_version = " + version)
}

func verificationOfA(f *fleettest.Fleet) office.Verification {
	status, err := f.Hub.Status(f.T.Context())
	f.Must(err)
	return *status.Nodes[0].Verify
}

// expectOnlyCopyKept checks that one reject has what writeUnnoticed wrote, and nothing else.
func expectOnlyCopyKept(f *fleettest.Fleet) {
	f.T.Helper()
	f.Converged()
	if kept := f.Expect("a open conflict"); kept[0].Changes != 1 {
		f.T.Errorf("the reject has %d changes", kept[0].Changes)
	}
	_, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{Node: "a"}, office.Order{})
	f.Must(err)
	f.HQ.Expect("SELECT phone FROM shop WHERE id = 11", "the only copy")
}

func TestARefreshKeepsWhatARepairWouldHave(t *testing.T) {
	t.Parallel()
	cycle, sync := func(f *fleettest.Fleet) { f.Cycle() }, func(f *fleettest.Fleet) { f.Sync("a") }
	steps := []func(*fleettest.Fleet){cycle, sync, cycle, sync}
	for done := range len(steps) + 1 {
		t.Run(fmt.Sprint("after ", done, " steps"), func(t *testing.T) {
			f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
			writeUnnoticed(f.Node("a"))
			_, err := f.Hub.Nodes.Verify(t.Context(), true, "a")
			f.Must(err)
			for _, step := range steps[:done] {
				step(f)
			}
			f.HQ.Write("UPDATE shop SET town = 'newer' WHERE id = 12", "DELETE FROM visit WHERE id = 120",
				"INSERT INTO visit VALUES (1, 11, 'newer')")
			f.Must(f.Hub.Nodes.Refresh(t.Context(), "a"))
			f.Cycle()
			f.Settle(4)
			if v := verificationOfA(f); v.Finished.IsZero() || v.Overtaken || v.Differences != 1 {
				t.Errorf("the repair is recorded as %+v", v)
			}
			expectOnlyCopyKept(f)
		})
	}
}

func TestAComparisonThatARefreshOvertakesHasNoResult(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		repair  bool
		refresh func(*fleettest.Fleet)
	}{
		"a count": {false, func(f *fleettest.Fleet) { f.Must(f.Hub.Nodes.Refresh(f.T.Context(), "a")) }},
		"a repair, after a long silence": {true, func(f *fleettest.Fleet) {
			f.HQ.Write("UPDATE shop SET town = 'newer' WHERE id = 12")
			f.Idle(35 * aDay)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
			writeUnnoticed(f.Node("a"))
			_, err := f.Hub.Nodes.Verify(t.Context(), c.repair, "a")
			f.Must(err)
			c.refresh(f)
			f.Settle(4)
			if v := verificationOfA(f); !v.Overtaken {
				t.Errorf("the comparison is recorded as %+v", v)
			}
			expectOnlyCopyKept(f)
		})
	}
}
