package office_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// library returns a fleet of lending's tables with 3,000 more readers, whose only node that syncs is a.
func library(t *testing.T, engine fleettest.Engine) *fleettest.Fleet {
	t.Helper()
	f := lending(t, engine, lendingWithSums)
	f.Names = []string{"a"}
	f.HQ.Write(`WITH RECURSIVE n(i) AS (SELECT 101 UNION ALL SELECT i + 1 FROM n WHERE i < 3100)
		INSERT INTO reader SELECT i, 'reader ' || (i * i * 97 % 99991), 'town ' || (i * i * 89 % 99989), 0 FROM n`)
	f.Settle(2)
	return f
}

// bytesDown runs rounds of a cycle and a sync, and returns the size of all that the cycles wrote.
func bytesDown(f *fleettest.Fleet, rounds int) (total int64) {
	for range rounds {
		total += f.Cycle().BytesDown
		f.Sync()
	}
	return total
}

// expectFarBelowARefresh fails the test unless a size is under a fifth of what all of a's rows take.
func expectFarBelowARefresh(f *fleettest.Fleet, size int64) {
	f.T.Helper()
	f.Must(f.Hub.Nodes.Refresh(f.T.Context(), "a"))
	if whole := bytesDown(f, 1); size > whole/5 {
		f.T.Errorf("the hub sent %d bytes, and a refresh of all rows takes %d", size, whole)
	}
}

const declinedWarning = "refresh leaves out"

func hasWarned(f *fleettest.Fleet, text string) bool {
	return slices.ContainsFunc(f.Warnings(), func(w string) bool { return strings.Contains(w, text) })
}

func TestARestoredHubSendsOnlyWhatDiffers(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := library(t, engine)
		backup := takeBackup(f)
		f.HQ.Write("UPDATE reader SET town = 'lost' WHERE id = 200", "DELETE FROM reader WHERE id = 300",
			"INSERT INTO reader VALUES (4000, 'Pia', 'York', 0)", "UPDATE reader SET fines = fines + 5 WHERE id = 400")
		f.Settle(1)
		restoreFrom(f, backup)
		f.HQ.Write("UPDATE reader SET fines = fines + 5 WHERE id = 400") // the row is as the node has it again
		f.Node("a").Write("UPDATE reader SET town = 'by a' WHERE id = 500")
		f.Sync()
		sent := bytesDown(f, 1)
		f.Node("a").Write("UPDATE reader SET town = 'pending' WHERE id = 600")
		sent += bytesDown(f, 1)
		f.Node("a").Expect("SELECT id, town FROM reader WHERE town NOT LIKE 'town %' ORDER BY id",
			"1|Leeds", "2|Hull", "500|by a", "600|pending")

		f.Settle(1)
		sameLending(f)
		expectRows(f, "delete reader 300", "insert reader 4000", "update reader 200", "update reader 400")
		bringAllBack(f)
		f.HQ.Expect("SELECT fines FROM reader WHERE id = 400", "10")
		if hasWarned(f, declinedWarning) {
			t.Error("the node declined its refresh")
		}
		expectFarBelowARefresh(f, sent)
	})
}

func TestARestoredNodeGetsOnlyWhatDiffers(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := library(t, engine)
		cloneNode(f, "a", "backup")
		f.HQ.Write("UPDATE reader SET town = 'later' WHERE id = 200", "DELETE FROM reader WHERE id = 300")
		f.Settle(3) // the hub learns that the node has them
		cloneNode(f, "backup", "a")
		f.Sync()
		sent := bytesDown(f, 2)
		if !hasWarned(f, "restored from a backup") {
			t.Fatal("the node did not notice its restore")
		}
		sameLending(f)
		f.Expect()
		expectFarBelowARefresh(f, sent)
	})
}

func TestANodeDeclinesARefreshThatLeavesOutRowsWhichDiffer(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := library(t, engine)
		backup := takeBackup(f)
		f.HQ.Write("UPDATE reader SET town = 'lost' WHERE id = 200", "UPDATE reader SET fines = 5 WHERE id = 400")
		f.Settle(1)
		restoreFrom(f, backup)
		f.HQ.Write("UPDATE reader SET fines = fines + 5 WHERE id = 400")
		f.Settle(1)
		f.Cycle()
		dropCapture(f, f.Node("a"), "reader") // after the node has outlined its rows
		f.Node("a").Write("UPDATE reader SET town = 'unlogged' WHERE id = 700")
		f.Sync()
		if !hasWarned(f, declinedWarning) {
			t.Fatal("the node did not decline its refresh")
		}
		f.Node("a").Expect("SELECT town FROM reader WHERE id = 200", "lost")

		f.Settle(3)
		sameLending(f)
		bringAllBack(f)
		f.HQ.Expect("SELECT town FROM reader WHERE id IN (200, 700) ORDER BY id", "lost", "unlogged")
		f.HQ.Expect("SELECT fines FROM reader WHERE id = 400", "10")
	})
}
