package node_test

import (
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestAComparisonReadsOnlyUnsettledRowsUnderTheLock(t *testing.T) {
	f := newStock(t)
	a := f.Node("a")
	_, err := f.Hub.Nodes.Verify(t.Context(), false, "a")
	f.Must(err)
	f.HQ.Write("UPDATE item SET name = 'new' WHERE id = 7", "DELETE FROM item WHERE id = 8",
		"INSERT INTO bin VALUES ('d', 1, 1)")
	f.Cycle()
	fetch(f)
	a.Write("UPDATE item SET name = 'mine' WHERE id = 900", "DELETE FROM bin WHERE shelf = 901",
		"INSERT INTO bin VALUES ('c', 1, 1)")
	rows := postComms(f, func(read int) {
		if read == 1 {
			a.Write("DELETE FROM item WHERE id IN (1, 1400)", "INSERT INTO item VALUES (5000, 'late')")
		}
	})
	if rows > 80 {
		t.Errorf("post-comms dealt with %d rows under the lock", rows)
	}
	// Had any bucket differed, the comparison would need another round.
	f.Sync("a")
	f.Cycle()
	expectVerified(f, 0)
	f.Settle(1)
	expectSameStock(f)
}

func TestASurveyedComparisonFindsARowThatDiffers(t *testing.T) {
	f := newStock(t)
	writeUnlogged(f.Node("a"), "item", "UPDATE item SET name = 'odd' WHERE id = 70; DELETE FROM item WHERE id = 71")
	_, err := f.Hub.Nodes.Verify(t.Context(), false, "a")
	f.Must(err)
	f.Cycle()
	fetch(f)
	postComms(f, func(int) {})
	f.Settle(3)
	expectVerified(f, 2)
}

func expectVerified(f *fleettest.Fleet, differences int) {
	f.T.Helper()
	status, err := f.Hub.Status(f.T.Context())
	f.Must(err)
	if found := status.Nodes[0].Verify; found.Finished.IsZero() || found.Differences != differences {
		f.T.Errorf("the comparison is %+v, want one that has ended with %d differences", found, differences)
	}
}

func TestARefreshAfterAHubRestoreReadsOnlyUnsettledRowsUnderTheLock(t *testing.T) {
	f := newStock(t)
	backup := filepath.Join(t.TempDir(), "backup")
	f.Must(f.Hub.Backup(t.Context(), backup))
	f.HQ.Write("UPDATE item SET name = 'lost' WHERE id = 7", "INSERT INTO item VALUES (5000, 'lost')",
		"DELETE FROM item WHERE id = 8")
	f.Settle(2)
	_, err := office.Restore(t.Context(), f.Config(), backup, office.RestoreOptions{})
	f.Must(err)
	f.Load(stockRules)
	for range 2 {
		f.Sync("a")
		f.Cycle()
	}
	fetch(f)
	if rows := postComms(f, func(int) {}); rows > 200 {
		t.Errorf("post-comms dealt with %d rows under the lock", rows)
	}
	f.Settle(2)
	f.HQ.Expect("SELECT count(*) FROM satchel_survivors", "3")
	expectSameStock(f)
}
