package office_test

import (
	"os"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

const aDay = 24 * time.Hour

const keptFiles = "SELECT count(*) FROM satchel_files"

// workFor has node a write once in every few days, for that long.
func workFor(f *fleettest.Fleet, d time.Duration) {
	for ; d > 0; d -= 5 * aDay {
		f.Idle(5 * aDay)
		owe(f.Node("a"))
		f.Sync("a")
		f.Cycle()
		f.Sync("a")
	}
}

func TestANodesClockDropsNoFile(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	f.Must(f.Hub.ForgetBackup(t.Context())) // as with a backup by other means
	for _, ahead := range []time.Duration{0, 0, 40 * aDay, -40 * aDay, 0} {
		syncAhead := func() {
			f.Pass(ahead)
			f.Sync("a")
			f.Pass(-ahead)
		}
		owe(f.Node("a"))
		syncAhead()
		f.Cycle()
		syncAhead()
	}
	restore()
	f.Settle(4)
	f.Expect()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "5")
}

func TestAJumpOfTheHubsClockDeniesNoWork(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		clashAtA(f, 12)
		f.Settle(2)
		discardAll(f)
		f.Settle(2)
		logVisit(f, "before the shop changed hands")
		f.HQ.Write("UPDATE shop SET region_id = 2 WHERE id = 11")
		f.Cycle()
		f.Idle(29 * aDay)
		for range 3 {
			f.Pass(400 * aDay)
			owe(f.HQ)
			f.Cycle()
			f.Cycle()
			f.Pass(-400 * aDay)
			f.Cycle()
		}
		f.Settle(2)
		f.Expect()
		f.Converged()
		f.HQ.Expect("SELECT shop_id FROM visit WHERE note LIKE 'before%'", "11")
		f.HQ.Expect("SELECT state FROM satchel_rejects", "discarded")
	})
}

func TestNodesKeepWhatTheLastBackupLacks(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	backup := takeBackup(f)
	workFor(f, 60*aDay)
	status, err := f.Hub.Status(t.Context())
	f.Must(err)
	if !status.Backup.Old {
		t.Errorf("the backup is %+v", status.Backup)
	}
	restoreFrom(f, backup)
	f.Settle(4)
	f.Expect()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "12")
}

func TestNodesDropWhatIsPastRetainAndInABackup(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	takeBackup(f)
	workFor(f, 45*aDay)
	f.Node("a").Expect(keptFiles, "9")
	takeBackup(f)
	workFor(f, 5*aDay)
	f.Node("a").Expect(keptFiles, "7") // those of the last 30 days, and today's
}

func TestARestoreUnderAWrongClockLosesNothing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		ahead := func(work func()) {
			f.Pass(40 * aDay)
			work()
			f.Pass(-40 * aDay)
		}
		backup := takeBackup(f)
		f.HQ.Write("INSERT INTO title (name) VALUES ('first')")
		lend(f.Add("forgotten"), "Ines", "forgotten")
		f.Names = []string{"a", "b"}
		lend(f.Node("a"), "Ines", "first")
		for range 2 {
			ahead(func() { f.Sync("a") })
			f.Cycle()
		}
		ahead(func() {
			restoreFrom(f, backup)
			f.Settle(1)
		})
		f.Settle(3)
		bringAllBack(f)

		// A key that is given after that restore is not taken for one from before it.
		cloneNode(f, "forgotten", "former")
		f.Must(os.Remove(f.Node("forgotten").Address))
		f.Add("forgotten")
		f.Sync("former")
		f.Cycle()
		if state := statusOf(f, "forgotten").State; state != "active" {
			t.Errorf("the new node is %s", state)
		}

		// The next epoch is the later, though the clock says otherwise.
		f.Names = []string{"a", "b"}
		lend(f.Node("b"), "Omar", "second")
		f.Settle(1)
		restoreFrom(f, backup)
		for range 4 {
			ahead(func() { f.Sync() })
			f.Cycle()
		}
		bringAllBack(f)
		f.Settle(1)
		f.HQ.Expect("SELECT name FROM title UNION ALL SELECT note FROM loan ORDER BY 1", "first", "first", "second")
		sameLending(f)
	})
}
