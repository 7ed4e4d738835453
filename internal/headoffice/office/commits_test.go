package office_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// application opens a connection that lasts, as a running program's does.
func application(f *fleettest.Fleet, db *fleettest.DB) *sqlite.Conn {
	conn, err := sqlite.Open(db.Address, nil)
	f.Must(err)
	f.T.Cleanup(func() { conn.Close() })
	f.Must(conn.Script("PRAGMA synchronous = OFF"))
	return conn
}

// expectOnlyReads runs work while an application holds the write lock, for which a writer would wait.
func expectOnlyReads(f *fleettest.Fleet, db *fleettest.DB, work func()) {
	f.T.Helper()
	app := application(f, db)
	f.Must(app.Script("BEGIN IMMEDIATE"))
	givenUp := time.AfterFunc(15*time.Second, app.Rollback)
	work()
	if !givenUp.Stop() {
		f.T.Fatal("it waited for the write lock")
	}
	app.Rollback()
}

func TestAnIdleSyncOnlyReads(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	a, n := f.Node("a"), f.Client("a")
	sync := func(via string) {
		_, err := n.Sync(t.Context(), client.SyncOptions{Via: via})
		f.Must(err)
	}
	expectOnlyReads(f, a, func() { sync(f.Mailbox()) })

	a.Write("UPDATE shop SET town = 'Ely' WHERE id = 11")
	var commits []string
	counting := fault.With(t.Context(), func(point string) error {
		commits = append(commits, point)
		return nil
	})
	_, err := n.Sync(counting, client.SyncOptions{Only: client.PreComms})
	if err != nil || len(commits) != 2 {
		t.Errorf("packing one transaction passed %v (%v); want one commit", commits, err)
	}
	f.Settle(3)
	f.Cycle()
	expectOnlyReads(f, f.HQ, func() { f.Cycle() })

	url, _ := f.Serve(office.ServeOptions{})
	before, err := n.Status(t.Context())
	f.Must(err)
	expectOnlyReads(f, a, func() {
		sync(url)
		sync(f.Mailbox())
		after, err := n.Status(t.Context())
		if err != nil || !after.LastSync.After(before.LastSync) {
			t.Errorf("the last sync was at %v, and now is at %v (%v)", before.LastSync, after.LastSync, err)
		}
	})
}

const tallies = "CREATE TABLE tally (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO tally VALUES (1, 0)"

func TestStatusMarksCommitsAndOnlyReads(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, tallies, "tables: {tally: {send: all}}")
	a := f.Add("a")
	app, n := application(f, a), f.Client("a")
	expect := func(want string) {
		t.Helper()
		pending, err := n.Pending(t.Context())
		f.Must(err)
		var sizes []int
		for _, tx := range pending {
			sizes = append(sizes, tx.Changes)
		}
		if fmt.Sprint(sizes) != want {
			t.Fatalf("the pending transactions have %v changes, want %s", sizes, want)
		}
	}
	f.Must(app.Script("INSERT OR REPLACE INTO tally VALUES (1, 1); UPDATE tally SET n = n"))
	expect("[1]")
	f.Must(app.Script("BEGIN; INSERT INTO tally VALUES (2, 0)"))
	expect("[1]")
	f.Must(app.Script("INSERT INTO tally VALUES (3, 0); COMMIT"))
	expect("[1 2]")
	_, err := n.Sync(t.Context(), client.SyncOptions{Only: client.PreComms})
	f.Must(err)
	// The same places in the log now hold other rows, and the old marks are still there.
	f.Must(app.Script("BEGIN; DELETE FROM tally; INSERT INTO tally VALUES (4, 0), (5, 0), (6, 0); COMMIT"))
	expect("[1 2 6]")
}

func TestACopyWithoutTheMarksRepeatsNothing(t *testing.T) {
	for _, order := range [][]string{{"a", "copy"}, {"copy", "a"}, {"a", "restored"}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, fleettest.SQLite, tallies, "tables: {tally: {send: all, merge: {n: add}}}")
			a := f.Add("a")
			n := f.Client("a")
			for range 3 {
				app := application(f, a)
				for range 3 {
					f.Must(app.Script("UPDATE tally SET n = n + 1"))
					_, err := n.Status(t.Context())
					f.Must(err)
				}
			}
			a.Script(fmt.Sprintf("VACUUM INTO '%s'", f.Node("copy").Address))
			a.Script(fmt.Sprintf("VACUUM INTO '%s'", f.Node("restored").Address))
			f.Must(os.Link(a.Address+"-marks", f.Node("restored").Address+"-marks"))
			f.Node(order[1]).Write("INSERT INTO tally VALUES (2, 0)")
			for _, name := range order {
				f.Names = []string{name}
				f.Settle(3)
			}
			f.HQ.Expect("SELECT n FROM tally ORDER BY id", "9", "0")
			doubted := map[string]int{"copy": 3, "a": 9, "restored": 0}[order[1]]
			if got := f.Rejects(); len(got) != doubted {
				t.Errorf("want %d rejects of the kind fork; got %+v", doubted, got)
			}
		})
	}
}
