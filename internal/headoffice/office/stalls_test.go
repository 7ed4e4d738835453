package office_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// stalledAs returns the condition as another process sees it.
func stalledAs(f *fleettest.Fleet) monitor.Condition {
	f.T.Helper()
	other, err := office.Open(f.T.Context(), f.Config(), f.Options)
	f.Must(err)
	defer other.Close()
	report, err := monitor.Check(f.T.Context(), other, 0)
	f.Must(err)
	return report.Condition(monitor.Stalled)
}

// expectStalled fails the test unless just that subject is stalled, for that cause.
func expectStalled(f *fleettest.Fleet, subject, cause string) {
	f.T.Helper()
	c := stalledAs(f)
	if !slices.Equal(c.Subjects, []string{subject}) || !strings.Contains(c.String(), cause) || c.Advice == "" {
		f.T.Fatalf("stalled is %+v, want %s for %q", c, subject, cause)
	}
}

func expectNoStall(f *fleettest.Fleet) {
	f.T.Helper()
	if c := stalledAs(f); c.Kind != "" {
		f.T.Fatal(c)
	}
}

func TestAFilePastTheLimitsIsSetAside(t *testing.T) {
	many := func(count int) string { return "[" + strings.Repeat("{},", count) + "{}]" }
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		g := newForger(f)
		for round, forge := range []func(txfile.Header){
			func(h txfile.Header) { g.send(h, reportOf(`{"Differs":`+many(protocol.MaxReportValues)+`}`)) },
			func(h txfile.Header) {
				h.Control = []byte(`{"Wants":` + many(protocol.MaxUpValues) + `}`)
				g.send(h, nil)
			},
		} {
			forge(g.honest())
			path := uploadsOfA(f)[0]
			f.Node("b").Write(fmt.Sprint("UPDATE shop SET owed = ", round+1, " WHERE id = 21"))
			f.Sync("b")
			f.Cycle()
			f.HQ.Expect("SELECT owed FROM shop WHERE id = 21", fmt.Sprint(round+1))
			expectStalled(f, "a", filepath.Base(path)+" is set aside")

			// If it were read again, it would now be removed as damaged.
			info, err := os.Stat(path)
			f.Must(err)
			f.Must(os.WriteFile(path, make([]byte, info.Size()), 0o600))
			f.Must(os.Chtimes(path, info.ModTime(), info.ModTime()))
			f.Cycle()
			expectStalled(f, "a", "is set aside")

			f.Must(os.Remove(path))
			f.Cycle()
			expectNoStall(f)
		}
		f.Node("a").Write("UPDATE shop SET owed = 7 WHERE id = 11")
		f.Settle(1)
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "7")
	})
}

func TestFilesBehindAMissingOneWaitUnread(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		for i := range 5 {
			f.Node("a").Write(fmt.Sprintf("INSERT INTO visit VALUES (%d, 11, 'late')", i+1))
			f.Sync("a")
		}
		files := slices.DeleteFunc(uploadsOfA(f), func(path string) bool {
			return strings.Contains(path, ".0000000000.")
		})
		f.Must(os.Remove(files[0]))
		f.Must(os.WriteFile(files[2], []byte("damaged"), 0o600))
		f.Cycle()
		expectStalled(f, "a", "its file 1 has not arrived")
		if warnings := f.Warnings(); len(warnings) > 0 {
			t.Errorf("a file far from its turn was read: %q", warnings)
		}
		f.Settle(3)
		expectNoStall(f)
		f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'late'", "5")
	})
}

func TestWorkBehindAPausingRejectIsStalled(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite,
		"CREATE TABLE note (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO note VALUES (1, 0)",
		"tables: {note: {send: all, on_reject: pause}}")
	a := f.Add("a")
	f.HQ.Write("UPDATE note SET n = 1")
	a.Write("UPDATE note SET n = 2")
	f.Settle(1)
	expectNoStall(f)
	a.Write("INSERT INTO note VALUES (2, 0)")
	f.Settle(1)
	expectStalled(f, "a", "until reject 1 is closed")
	discardAll(f)
	f.Settle(1)
	expectNoStall(f)
	f.HQ.Expect("SELECT count(*) FROM note", "2")
}

func discardAll(f *fleettest.Fleet) {
	_, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{Node: "a"}, office.Order{Discard: true})
	f.Must(err)
}

// clashAtA has node a change a town that the hub has changed.
func clashAtA(f *fleettest.Fleet, shop int) {
	f.HQ.Write(fmt.Sprint("UPDATE shop SET town = town || 'h' WHERE id = ", shop))
	f.Node("a").Write(fmt.Sprint("UPDATE shop SET town = 'mine' WHERE id = ", shop))
}

func TestANodeWithTooManyRejectsWaits(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		clashAtA(f, 11)
		f.Settle(1)
		// As if there were room for just one more.
		f.HQ.Write("UPDATE satchel_counters SET n = 1073741823 WHERE name LIKE 'rejected % a'")
		clashAtA(f, 12)
		f.Sync("a")
		f.Node("a").Write("INSERT INTO visit VALUES (1, 11, 'waits')")
		f.Settle(2)
		f.Expect("a open conflict", "a open conflict")
		expectStalled(f, "a", "as many open and held rejects")
		f.HQ.Expect("SELECT count(*) FROM visit WHERE id = 1", "0")
		discardAll(f)
		f.Settle(1)
		expectNoStall(f)
		f.HQ.Expect("SELECT note FROM visit WHERE id = 1", "waits")
	})
}

func TestClosedRejectsArePurged(t *testing.T) {
	const day = 24 * time.Hour
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		const kept = "SELECT id FROM satchel_rejects UNION ALL SELECT reject FROM satchel_reject_parts ORDER BY 1"
		clashAtA(f, 11)
		f.Settle(2)
		f.Idle(50 * day)
		discardAll(f)
		f.Settle(2)
		clashAtA(f, 12)
		f.Settle(2)
		f.Idle(89 * day)
		f.Settle(1)
		f.HQ.Expect(kept, "1", "1", "2", "2")
		f.Idle(2 * day)
		f.Settle(1)
		f.HQ.Expect(kept, "2", "2")

		// This one stays for as long as the node may have unsent work on top of it.
		f.Node("a").Write("INSERT INTO visit VALUES (1, 11, 'ordinary')")
		clashAtA(f, 11)
		f.Sync()
		f.Cycle()
		f.Expect("a open conflict", "a open conflict")
		discardAll(f)
		f.Idle(100 * day)
		f.Cycle()
		f.HQ.Expect(kept, "3", "3")
	})
}

func TestANodeCannotHaveItsRowsReadWithoutEnd(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	g := newForger(f)
	for range ledger.MaxResends + 1 {
		g.send(g.honest(), reportOf(`{"Lapsed":true}`))
		f.Cycle()
	}
	expectStalled(f, "a", "compared 100 times")
	if cycle := f.Cycle(); cycle.FilesDown != 0 {
		t.Errorf("it is still served: %+v", cycle)
	}
	f.Pass(ledger.ResendWindow)
	if cycle := f.Cycle(); cycle.FilesUp != 1 {
		t.Errorf("its file still waits: %+v", cycle)
	}
	expectNoStall(f)
}

func TestANodeHasOnlyItsShareOfACycle(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	f.Options.Validate = func(office.Change) error {
		f.Pass(2 * time.Minute)
		return nil
	}
	f.Load(fleettest.ShopRules)
	for i, name := range []string{"a", "a", "b"} {
		f.Node(name).Write(fmt.Sprint("UPDATE visit SET note = 'slow' || ", i))
		f.Sync(name)
	}
	for _, want := range []int{2, 1} {
		if cycle := f.Cycle(); cycle.FilesUp != want {
			t.Errorf("the cycle is %+v, want %d files", cycle, want)
		}
		expectNoStall(f)
	}
}

func TestAFileThatTheMailboxRefusesStopsNoOther(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Settle(1)
		// Only a's rows need a segment, and a plain file stands where those go.
		obstacle := filepath.Join(f.Mailbox(), "segments")
		f.Must(os.RemoveAll(obstacle))
		f.Must(os.WriteFile(obstacle, nil, 0o600))
		f.Must(f.Hub.Nodes.Refresh(t.Context(), "a"))
		f.HQ.Write("UPDATE shop SET town = 'new'")
		for range 2 {
			if _, err := f.Hub.Cycle(t.Context(), office.CycleOptions{}); err == nil {
				t.Fatal("the cycle did not fail")
			}
			f.Sync("b", "c")
			f.Converged("b", "c")
			expectStalled(f, "a", "does not take its file")
		}
		f.Must(os.Remove(obstacle))
		f.Cycle()
		f.Sync()
		f.Converged()
		expectNoStall(f)
	})
}

func TestACycleThatHangsIsSeenFromAnotherProcess(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		hangs, goesOn := make(chan struct{}), make(chan struct{})
		hang := sync.OnceFunc(func() {
			close(hangs)
			<-goesOn
		})
		release := sync.OnceFunc(func() { close(goesOn) })
		defer release()
		f.Options.Validate = func(office.Change) error {
			hang()
			return nil
		}
		f.Load(fleettest.ShopRules)
		f.Node("a").Write("UPDATE visit SET note = 'hangs'")
		f.Sync("a")
		ended := make(chan error, 1)
		go func() {
			_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
			ended <- err
		}()
		<-hangs
		expectNoStall(f)
		marks, _ := filepath.Glob(filepath.Join(f.Mailbox(), "running", "[0-9]*"))
		mark, err := os.ReadFile(marks[0])
		f.Must(err)
		f.Pass(6 * time.Minute)
		expectStalled(f, "the cycle", "")
		release()
		f.Must(<-ended)
		expectNoStall(f)

		// A process that is killed leaves its mark, until a later cycle has run.
		f.Must(os.WriteFile(marks[0], mark, 0o600))
		expectStalled(f, "the cycle", "frozen or killed")
		f.Cycle()
		expectNoStall(f)
	})
}

func TestServeComesBackToWorkThatMetALock(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.Postgres, "", "cycles: '@every 24h'"+fleettest.ShopRules)
	app, err := pgx.Connect(t.Context(), f.HQ.Address)
	f.Must(err)
	defer app.Close(t.Context())
	_, err = app.Exec(t.Context(), "BEGIN; SELECT FROM shop WHERE id = 11 FOR UPDATE")
	f.Must(err)
	f.Node("a").Write("UPDATE shop SET town = 'later' WHERE id = 11")
	f.Sync("a")
	f.Serve(office.ServeOptions{})
	f.Await("the stall", func() bool { return statusOf(f, "a").Stalls != nil })
	expectStalled(f, "a", "has locked a row")
	f.Must(app.Close(t.Context()))
	f.Await("its end", func() bool { return statusOf(f, "a").Stalls == nil })
	f.HQ.Expect("SELECT town FROM shop WHERE id = 11", "later")
}
