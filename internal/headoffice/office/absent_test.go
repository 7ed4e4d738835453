package office_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// reprice runs a cycle for each price of an item that all nodes hold.
func reprice(f *fleettest.Fleet, from, to int) {
	for price := from; price <= to; price++ {
		f.HQ.Write(fmt.Sprintf("UPDATE item SET price = %d WHERE id = 1", price))
		f.Cycle()
	}
}

func expectFilesFor(f *fleettest.Fleet, name string, most int) {
	f.T.Helper()
	files, err := os.ReadDir(filepath.Join(f.Mailbox(), mailbox.DownFolder(name)))
	f.Must(err)
	if len(files) > most {
		f.T.Errorf("%d files wait for %s, want at most %d", len(files), name, most)
	}
}

// syncUnheard syncs a node, and loses what it sends.
func syncUnheard(f *fleettest.Fleet, name string) {
	f.Sync(name)
	f.Must(os.RemoveAll(filepath.Join(f.Mailbox(), mailbox.UpFolder)))
}

// expectNoRefresh fails if a refresh waits for node a.
func expectNoRefresh(f *fleettest.Fleet) {
	f.T.Helper()
	if _, refreshes := waiting(f); refreshes > 0 {
		f.T.Error("a refresh waits")
	}
}

func TestAnAbsentNodeGetsEachRowOnce(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Node("a").Write("UPDATE shop SET phone = 'mine' WHERE id = 11")
		for _, sql := range []string{
			"INSERT INTO visit VALUES (5, 11, 'PASSING')",
			"UPDATE region SET name = 'PASSING' WHERE id = 1; UPDATE shop SET town = 'York' WHERE id = 11",
			"UPDATE region SET name = 'north' WHERE id = 2; UPDATE shop SET region_id = 1 WHERE id = 21",
			"UPDATE region SET name = 'south' WHERE id = 1; UPDATE shop SET region_id = 2 WHERE id = 12",
			"DELETE FROM visit WHERE id = 5",
		} {
			f.HQ.Write(sql)
			f.Cycle()
		}
		reprice(f, 10, 16)
		expectFilesFor(f, "a", 2)
		if values, _ := waiting(f); strings.Contains(values, "PASSING") {
			t.Errorf("the files hold %q", values)
		}
		f.Sync()
		f.Converged("b", "c")
		f.Node("a").Expect("SELECT town, phone FROM shop WHERE id = 11", "York|mine")
		f.Settle(1)
		f.Expect()
		f.Converged()
	})
}

func TestANodeTakesOnlyTheRestOfAMergedFile(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		a := f.Node("a")
		a.Write("CREATE TABLE memo (visit_id INTEGER REFERENCES visit ON DELETE CASCADE)")
		f.HQ.Write("DELETE FROM visit WHERE id = 110")
		f.Cycle()
		f.HQ.Write("INSERT INTO visit VALUES (110, 11, 'another')")
		f.Cycle()
		syncUnheard(f, "a")
		a.Write("INSERT INTO memo VALUES (110)")
		reprice(f, 10, 15)
		expectFilesFor(f, "a", 2)

		// The hub hears of a position that it has merged away.
		f.Sync("a")
		f.Converged("a")
		a.Expect("SELECT * FROM memo", "110")
		f.Cycle()
		expectNoRefresh(f)
		f.Settle(2)
		f.HQ.Expect("SELECT count(*) FROM satchel_files", "0")
	})
}

func TestAMergedFileThatIsSetAsideHidesNoConflict(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	a := f.Node("a")
	a.Script("CREATE TRIGGER picky BEFORE UPDATE ON item BEGIN SELECT RAISE(ABORT, 'no'); END")
	f.HQ.Write("UPDATE shop SET town = 'York' WHERE id = 11")
	f.Cycle()
	reprice(f, 10, 12)
	expectFilesFor(f, "a", 1)
	f.Sync("a")
	a.Write("UPDATE shop SET town = 'town', phone = '1' WHERE id = 11", "DELETE FROM shop WHERE id = 11")
	f.Settle(1)
	f.HQ.Expect("SELECT town FROM shop WHERE id = 11", "York")
}

func TestMergedFilesExpireWithTheirFirstCycle(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", "retain: 16d\n"+fleettest.ShopRules)
	reprice(f, 10, 14)
	for day := range 19 {
		f.Idle(24 * time.Hour)
		reprice(f, 20+day, 20+day)
	}
	f.HQ.Expect("SELECT count(*) FROM satchel_files", "0")
	f.Settle(1)
	f.Converged()
}

// crowd returns a fleet whose nodes are all absent, and whose cycles serve one of them.
func crowd(t *testing.T, engine fleettest.Engine) *fleettest.Fleet {
	f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
	f.Options.Absence = distribute.Absence{Files: 1, PerCycle: 1, Pace: time.Hour}
	f.Load(fleettest.ShopRules)
	reprice(f, 4, 4)
	return f
}

// passOverA runs a cycle for each of a, b and c. The last has some changes for all nodes.
func passOverA(f *fleettest.Fleet, sql string) {
	reprice(f, 5, 6)
	f.HQ.Write(sql)
	if cycle := f.Cycle(); cycle.FilesDown > 2 {
		f.T.Errorf("the cycle wrote %d files for one node", cycle.FilesDown)
	}
}

func TestCyclesServeAbsentNodesInTurn(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := crowd(t, engine)
		passOverA(f, "UPDATE item SET name = 'rye' WHERE id = 1")
		syncUnheard(f, "a")
		f.Node("a").Expect("SELECT name, price FROM item WHERE id = 1", "bread|5")

		f.Cycle()
		f.Cycle()
		if cycle := f.Cycle(); cycle.Number != 0 {
			t.Errorf("cycle %d ran with nothing to do", cycle.Number)
		}
		f.HQ.Expect("SELECT count(*) FROM satchel_deferred", "0")
		f.Sync()
		f.Converged()
		f.Settle(2)
		f.HQ.Expect("SELECT count(*) FROM satchel_segments", "0")
	})
}

func TestANodeThatWasPassedOverIsCurrentAfterItCalls(t *testing.T) {
	for name, call := range map[string]func(*fleettest.Fleet){
		"over HTTP, with no cycle": func(f *fleettest.Fleet) {
			server := httptest.NewServer(f.Hub.Handler())
			defer server.Close()
			_, err := f.Client("a").Sync(f.T.Context(), client.SyncOptions{Via: server.URL})
			f.Must(err)
		},
		"by a carried folder": func(f *fleettest.Fleet) {
			stick := f.T.TempDir()
			_, err := f.Hub.Cycle(f.T.Context(), office.CycleOptions{Via: stick, For: []string{"a", "b"}})
			f.Must(err)
			f.Must(f.SyncVia("b", stick))
			f.Converged("b")
			f.Must(f.SyncVia("a", stick))
		},
		"with work, across a migration": func(f *fleettest.Fleet) {
			f.Node("a").Write("UPDATE shop SET phone = 'mine' WHERE id = 11")
			f.Sync("a")
			f.Migrate("ALTER TABLE shop ADD COLUMN floor INTEGER DEFAULT 2", fleettest.ShopRules)
			f.Cycle()
			f.Sync("a")
			f.Expect()
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := crowd(t, engine)
				passOverA(f, "DELETE FROM item WHERE id = 3")
				call(f)
				f.Converged("a")
			})
		})
	}
}

func TestWhatIsWithdrawnLeavesTheDeferredPieces(t *testing.T) {
	f := crowd(t, fleettest.SQLite)
	passOverA(f, "UPDATE item SET name = 'PRIVATE' WHERE id = 1")
	f.Setup(strings.Replace(fleettest.ShopRules, "item: {send: all", "item: {send: {where: id > 1}", 1))
	for range 3 { // until only the files of a are left
		f.Cycle()
		f.Sync("b", "c")
	}
	if values, refreshes := waiting(f); strings.Contains(values, "PRIVATE") || refreshes != 1 {
		t.Errorf("the files hold %q, in %d refreshes", values, refreshes)
	}
	f.Sync("a")
	f.Node("a").Expect("SELECT id FROM item ORDER BY 1", "2", "3")
}
