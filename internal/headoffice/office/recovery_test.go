package office_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// cloneNode writes a node's database over another file of the fleet.
func cloneNode(f *fleettest.Fleet, from, to string) {
	target := f.Node(to).Address
	f.Must(errors.Join(os.RemoveAll(target), os.RemoveAll(target+"-wal"), os.RemoveAll(target+"-shm")))
	f.Node(from).Script("VACUUM INTO '" + target + "'; ATTACH '" + target + "' AS copy; PRAGMA copy.journal_mode = WAL")
}

// hubBackup takes one, and returns the function that restores it.
func hubBackup(f *fleettest.Fleet) (restore func()) {
	path := filepath.Join(f.T.TempDir(), "backup.db")
	f.Must(f.Hub.Backup(f.T.Context(), path))
	return func() {
		content, err := os.ReadFile(path)
		f.Must(errors.Join(err, f.Hub.Close(), os.RemoveAll(f.HQ.Address+"-wal"), os.RemoveAll(f.HQ.Address+"-shm")))
		f.Must(os.WriteFile(f.HQ.Address, content, 0o600))
		f.Hub, err = office.Open(f.T.Context(), f.Config(), f.Options)
		f.Must(err)
	}
}

func owe(db *fleettest.DB) { db.Write("UPDATE shop SET owed = owed + 1 WHERE id = 11") }

func dropCapture(f *fleettest.Fleet, db *fleettest.DB, table string) {
	drops := `SELECT 'DROP TRIGGER "' || name || '"' FROM sqlite_master WHERE type = 'trigger' AND tbl_name = '$table'`
	if db == f.HQ && f.Engine == fleettest.Postgres {
		drops = `SELECT 'DROP TRIGGER "' || tgname || '" ON $table' FROM pg_trigger WHERE tgrelid = '$table'::regclass
			AND NOT tgisinternal`
	}
	db.Write(db.Lines(strings.ReplaceAll(drops, "$table", table))...)
}

func TestRestoredNodeDoublesNothing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		owe(f.Node("a"))
		cloneNode(f, "a", "backup")
		owe(f.Node("a"))
		f.Settle(1)
		cloneNode(f, "backup", "a")
		owe(f.Node("a")) // it looks just like the second
		f.Settle(3)
		f.Expect()
		f.Converged()
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "3")
	})
}

func TestRestoredNodeHasNotSeenItsLostEdits(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		cloneNode(f, "a", "backup")
		f.Node("a").Write("UPDATE visit SET note = 'later' WHERE id = 110")
		f.Settle(1)
		cloneNode(f, "backup", "a")
		f.Node("a").Write("DELETE FROM visit WHERE id = 110")
		f.Settle(3)
		f.Expect("a open conflict")
		f.HQ.Expect("SELECT note FROM visit WHERE id = 110", "later")
	})
}

func TestDeleteHasNotSeenARetriedReject(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("UPDATE shop SET town = 'here' WHERE id = 11")
		f.Node("a").Write("INSERT INTO line VALUES (7, 110, 1, 1)", "UPDATE shop SET town = 'there' WHERE id = 11")
		f.Settle(1)
		f.Node("a").Write("DELETE FROM visit WHERE id = 110")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{},
			office.Order{Correction: rejects.Correction{Prefer: rejects.PreferHub}})
		f.Must(err)
		f.Settle(1)
		f.Expect("a open conflict")
		f.HQ.Expect("SELECT visit_id FROM line WHERE id = 7", "110")
	})
}

func TestUnloggedRowsSurviveAReload(t *testing.T) {
	t.Parallel()
	for name, reload := range map[string]func(*fleettest.Fleet){
		"refresh": func(f *fleettest.Fleet) { f.Must(f.Hub.Nodes.Refresh(t.Context(), "a")) },
		"table":   func(f *fleettest.Fleet) { dropCapture(f, f.HQ, "visit") },
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
			dropCapture(f, f.Node("a"), "visit")
			f.Node("a").Write("INSERT INTO visit VALUES (7, 11, 'unlogged')")
			f.HQ.Write("INSERT INTO visit VALUES (8, 11, 'new')")
			reload(f)
			f.Cycle()
			f.Settle(3)
			f.Converged()
			f.Expect("a open conflict")
			_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{}, office.Order{})
			f.Must(err)
			f.HQ.Expect("SELECT note FROM visit WHERE id < 10 ORDER BY id", "unlogged", "new")
		})
	}
}

func TestUnloggedEditsSurviveTheHubsOwn(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	a := f.Node("a")
	a.Write("UPDATE shop SET phone = 'logged' WHERE id = 11")
	dropCapture(f, a, "shop")
	a.Write("UPDATE shop SET phone = 'over my own', town = 'overwritten' WHERE id = 11",
		"UPDATE shop SET town = 'removed' WHERE id = 12")
	f.HQ.Write("UPDATE shop SET town = 'theirs' WHERE id = 11", "DELETE FROM shop WHERE id = 12")
	f.Cycle()
	f.Settle(3)
	f.Converged()
	a.Expect("SELECT DISTINCT name, key, col, value FROM satchel_overwritten "+
		"WHERE value IN ('over my own', 'overwritten', 'removed') ORDER BY 2, 3",
		"shop|11|phone|over my own", "shop|11|town|overwritten", "shop|12|town|removed")

	f.Idle(35 * 24 * time.Hour)
	f.HQ.Write("UPDATE shop SET town = 'later' WHERE id = 11")
	f.Settle(2)
	a.Expect("SELECT count(*) FROM satchel_overwritten", "0")
}

func TestNoKeyIsGivenTwiceAfterALapse(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const insert = "INSERT INTO visit SELECT id, 11, 'new' FROM satchel_next_id WHERE name = 'visit'"
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		for _, site := range []struct {
			db   *fleettest.DB
			mend func()
		}{{f.Node("a"), func() { f.Sync("a") }}, {f.HQ, func() { f.Cycle() }}, {f.HQ, func() {
			f.Setup(fleettest.ShopRules)
		}}} {
			dropCapture(f, site.db, "visit")
			site.db.Write(insert)
			site.mend()
			site.db.Write(insert)
		}
		f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'new'", "4")
	})
}

func TestRestoredHubLacksTheSegmentsOfAFileOnItsWay(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	owe(f.Node("a"))
	f.Sync("a")
	f.HQ.Write("UPDATE shop SET phone = 'lost' WHERE id = 21")
	f.Must(f.Hub.Nodes.Refresh(t.Context(), "a"))
	f.Cycle()
	f.Must(os.RemoveAll(filepath.Join(f.Mailbox(), "segments")))
	f.Sync("a")
	restore()
	f.Settle(4)
	f.Converged()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")
}

func TestRestoredHubAwaitsNoFileThatARestoredNodeLacks(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	f.HQ.Write("UPDATE shop SET phone = 'lost' WHERE id = 11")
	f.Settle(1)
	cloneNode(f, "a", "backup")
	for range 3 {
		owe(f.Node("a"))
		f.Sync("a")
	}
	early, _ := filepath.Glob(filepath.Join(f.Mailbox(), "up", "a.*.000000000[12].*"))
	for _, path := range early {
		f.Must(os.Remove(path))
	}
	cloneNode(f, "backup", "a")
	restore()
	f.Settle(4)
	f.Converged()
}

func TestCycleFinishesARetryThatWasCutOff(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		// A line before its visit gives the first retry a commit of its own.
		f.Node("a").Write("PRAGMA defer_foreign_keys = ON", "INSERT INTO line VALUES (6, 215, 1, 1)",
			"INSERT INTO visit VALUES (215, 11, 'late')", "INSERT INTO visit VALUES (210, 11, 'collides')")
		f.Node("a").Write("INSERT INTO satchel_begin VALUES ('next')", "INSERT INTO line VALUES (7, 210, 1, 1)")
		f.Settle(1)
		first := f.Expect("a open collision", "a held collision")[0]
		crash := errors.New("crash")
		ctx := fault.With(t.Context(), func(string) error {
			if f.HQ.Text("SELECT count(*) FROM visit WHERE note = 'collides'") == "1" {
				return crash
			}
			return nil
		})
		_, err := f.Hub.Rejects.Settle(ctx, rejects.Filter{IDs: []int64{first.ID}}, office.Order{
			Correction: rejects.Correction{Renumber: true},
		})
		if !errors.Is(err, crash) {
			t.Fatalf("the retry ended with %v", err)
		}
		f.Expect("a held collision")
		f.Cycle()
		f.Expect()
		f.HQ.Expect("SELECT note FROM line JOIN visit ON visit.id = visit_id WHERE line.id = 7", "collides")
	})
}

func TestNodeThatCallsLongAfterARestoreStillHasItsFiles(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	owe(f.Node("a"))
	f.Settle(1)
	owe(f.Node("a"))
	f.Sync("a")
	f.Cycle() // its file stays in the mailbox
	restore()
	f.Idle(40 * 24 * time.Hour)
	f.Settle(4)
	f.Converged()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "2")
}

func TestWhatTheLostHubRejectedDoesNotApplyItself(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	f.HQ.Write("UPDATE shop SET town = 'here' WHERE id = 11")
	f.Node("a").Write("INSERT INTO line VALUES (7, 110, 1, 1)", "UPDATE shop SET town = 'there' WHERE id = 11")
	f.Settle(1)
	f.Node("a").Write("DELETE FROM visit WHERE id = 110")
	restore()
	f.Settle(3)
	expectRows(f, "insert line 7", "update shop 11")
	f.HQ.Expect("SELECT id FROM line WHERE visit_id = 110")
}

func TestUnloggedRowsSurviveARefusal(t *testing.T) {
	t.Parallel()
	for _, refresh := range []bool{false, true} {
		f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
		dropCapture(f, f.Node("a"), "shop")
		f.Node("a").Write("UPDATE shop SET phone = 'unlogged' WHERE id = 12",
			"CREATE TRIGGER own BEFORE UPDATE OF town ON shop BEGIN SELECT RAISE(ABORT, 'no'); END")
		f.HQ.Write("UPDATE shop SET town = 'refused' WHERE id = 11")
		if refresh {
			f.Must(f.Hub.Nodes.Refresh(t.Context(), "a"))
		}
		f.Settle(3)
		f.Node("a").Write("DROP TRIGGER own")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Kind: rejects.Constraint}, office.Order{})
		f.Must(err)
		f.Settle(4)
		f.Converged()
		f.Node("a").
			Expect("SELECT count(*) > 0 FROM satchel_rejects WHERE state = 'open' AND changes LIKE '%unlogged%'", "1")
	}
}

func TestRetriedDeleteHasNotSeenLaterWork(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Node("a").Write("DELETE FROM visit WHERE id = 110", "INSERT INTO visit VALUES (210, 11, 'collides')")
		f.Settle(1)
		f.Node("a").Write("UPDATE visit SET note = 'later' WHERE id = 110")
		f.Settle(1)
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{},
			office.Order{Correction: rejects.Correction{Renumber: true}})
		f.Must(err)
		f.Expect("a open collision")
		f.HQ.Expect("SELECT note FROM visit WHERE id = 110", "later")
	})
}

func TestAForkedNodeStillServesARestoredHub(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	owe(f.Node("a"))
	f.Settle(2)
	cloneNode(f, "a", "spare")
	f.HQ.Write("UPDATE shop SET town = 'later' WHERE id = 11")
	f.Settle(2)
	cloneNode(f, "spare", "a")
	owe(f.Node("a"))
	f.Settle(4)
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "2")

	restore()
	f.Settle(4)
	f.Converged()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "2")
	expectRows(f, "update shop 11")
	bringAllBack(f)
	f.HQ.Expect("SELECT owed, town FROM shop WHERE id = 11", "2|later")
}

func TestAForkRepeatsNoWorkThatTheHubHasForgotten(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	owe(f.Node("a"))
	f.Settle(2)
	cloneNode(f, "a", "spare")
	for range 2 {
		f.HQ.Write("UPDATE shop SET town = town || '.' WHERE id = 11")
		f.Settle(2)
		f.Idle(40 * 24 * time.Hour)
	}
	cloneNode(f, "spare", "a")
	f.Settle(4)
	f.Expect()
	f.Converged()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")
}

func TestACopysDeleteSparesWorkAppliedAsTheHubsCyclesJump(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	for range 3 {
		f.HQ.Write("UPDATE shop SET town = town || '.' WHERE id = 21")
		f.Cycle()
	}
	f.Sync("b")
	restore()
	cloneNode(f, "a", "twin")
	f.Node("a").Write("UPDATE visit SET note = 'unseen' WHERE id = 110")
	f.Node("twin").Write("DELETE FROM visit WHERE id = 110")
	f.Sync("a", "b")
	f.Cycle()
	f.Sync("twin")
	f.Cycle()
	f.Expect("a open conflict")
	f.HQ.Expect("SELECT note FROM visit WHERE id = 110", "unseen")
}

func TestARestoredHubAsksAgainForAMissingFile(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	owe(f.Node("a"))
	f.Settle(1)
	restore()
	owe(f.Node("a"))
	f.Sync("a")
	f.Cycle()
	f.Must(os.RemoveAll(filepath.Join(f.Mailbox(), "down")))
	f.Settle(4)
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "2")
}

func TestARestoredHubHearsACopyWhoseOnlyFileMustWait(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	restore := hubBackup(f)
	owe(f.Node("a"))
	f.Settle(2)
	cloneNode(f, "a", "twin")
	f.HQ.Write("UPDATE shop SET town = 'forgotten' WHERE id = 11")
	f.Settle(2)
	f.Cycle() // so that no note is left in the mailbox
	restore()
	// The twin's second file is the first to show the hub a gap, and the twin never calls again.
	f.Node("twin").Write("UPDATE visit SET note = 'twin' WHERE id = 110")
	f.Sync("twin")
	f.Cycle()
	owe(f.Node("a"))
	f.Settle(6)
	f.Converged()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "2")
}

func TestALateCopyAttachesNothingByAForgottenKey(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "",
		strings.Replace(fleettest.ShopRules, "visit: {", "visit: {ids: {renumber: true}, ", 1))
	f.HQ.Write("INSERT INTO visit VALUES (1, 11, 'the hub''s')")
	f.Node("a").Write("INSERT INTO visit VALUES (1, 11, 'the node''s')")
	f.Sync("a")
	cloneNode(f, "a", "twin")
	f.Node("twin").Write("INSERT INTO line VALUES (1, 1, 1, 1)")
	for range 3 {
		owe(f.HQ)
		f.Settle(2)
		f.Idle(20 * 24 * time.Hour)
	}
	f.Names = append(f.Names, "twin")
	f.Settle(4)
	f.Expect("a open fork", "a open fork") // the visit may be a repeat, and the line may mean its old key
	f.HQ.Expect("SELECT * FROM line WHERE visit_id = 1")
}

func TestRowsThatMoveBringNoPieceOfWhatIsSetAside(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	f.Node("a").Script(
		"CREATE TRIGGER cheap BEFORE UPDATE ON item WHEN new.price > 50 BEGIN SELECT RAISE(ABORT, 'too dear'); END")
	f.HQ.Write("UPDATE item SET price = 99 WHERE id = 1", "UPDATE shop SET town = 'with the price' WHERE id = 21")
	f.Cycle()
	f.HQ.Write("UPDATE shop SET region_id = 1 WHERE id = 21")
	f.Cycle()
	f.Sync("a")
	f.Node("a").Expect("SELECT price, (SELECT town FROM shop WHERE id = 21) FROM item WHERE id = 1", "3|NULL")
}
