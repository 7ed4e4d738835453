package office_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

const lendingRules = "tables:\n  reader: {send: all}\n  title: {send: all, accept: none}\n  loan: {send: all}\n"

// lending returns a fleet with the nodes a and b, whose keys come from generators.
func lending(t *testing.T, engine fleettest.Engine, rules string) *fleettest.Fleet {
	t.Helper()
	f := fleettest.New(t, engine, withSerials(engine, `
		CREATE TABLE reader (id $serial, name TEXT, town TEXT, fines INTEGER DEFAULT 0);
		CREATE TABLE title (id $serial, name TEXT);
		CREATE TABLE loan (id $serial, reader_id INTEGER REFERENCES reader (id), note TEXT);
		INSERT INTO reader (name, town) VALUES ('Ines', 'Leeds'), ('Omar', 'Hull')`), rules)
	f.Add("a")
	f.Add("b")
	return f
}

func withSerials(engine fleettest.Engine, script string) string {
	if engine == fleettest.Postgres {
		return strings.ReplaceAll(script, "$serial", "SERIAL PRIMARY KEY")
	}
	return strings.ReplaceAll(script, "$serial", "INTEGER PRIMARY KEY AUTOINCREMENT")
}

func lend(db *fleettest.DB, reader, note string) {
	db.Write(fmt.Sprintf(`INSERT INTO loan SELECT id, (SELECT id FROM reader WHERE name = '%s'), '%s'
		FROM satchel_next_id WHERE name = 'loan'`, reader, note))
}

func takeBackup(f *fleettest.Fleet) string {
	path := filepath.Join(f.T.TempDir(), "backup")
	f.Must(f.Hub.Backup(f.T.Context(), path))
	return path
}

func reopen(f *fleettest.Fleet) {
	f.Must(f.Hub.Close())
	var err error
	f.Hub, err = office.Open(f.T.Context(), f.Config(), f.Options)
	f.Must(err)
}

func restoreFrom(f *fleettest.Fleet, backup string) office.Epoch {
	f.T.Helper()
	epoch, err := office.Restore(f.T.Context(), f.Config(), backup, office.RestoreOptions{Options: f.Options})
	f.Must(err)
	reopen(f)
	return epoch
}

// loseWitnesses does what the loss of the hub's machine does to them.
func loseWitnesses(f *fleettest.Fleet) {
	local, _ := filepath.Glob(filepath.Join(f.Dir, "*.witness"))
	for _, path := range append(local, filepath.Join(f.Mailbox(), "witness")) {
		f.Must(os.RemoveAll(path))
	}
}

// eachRestore runs a scenario for each way to restore a hub. backUp takes a backup, and returns
// the function that restores it.
func eachRestore(t *testing.T, scenario func(t *testing.T, engine fleettest.Engine,
	backUp func(*fleettest.Fleet) func())) {
	t.Parallel()
	byCommand := func(f *fleettest.Fleet) func() {
		backup := takeBackup(f)
		return func() { restoreFrom(f, backup) }
	}
	unwitnessed := func(f *fleettest.Fleet) func() {
		swap := hubBackup(f)
		return func() {
			swap()
			loseWitnesses(f)
		}
	}
	t.Run("sqlite", func(t *testing.T) { scenario(t, fleettest.SQLite, byCommand) })
	t.Run("sqlite by hand", func(t *testing.T) { scenario(t, fleettest.SQLite, hubBackup) })
	t.Run("sqlite on a new machine", func(t *testing.T) { scenario(t, fleettest.SQLite, unwitnessed) })
	t.Run("postgres", func(t *testing.T) { scenario(t, fleettest.Postgres, byCommand) })
}

func sameLending(f *fleettest.Fleet) {
	f.T.Helper()
	for _, name := range f.Names {
		for _, table := range []string{"reader", "title", "loan"} {
			f.Same(name, table, "SELECT * FROM "+table)
		}
	}
}

// standbyOf returns a fleet whose hub is a copy of f's, on another machine.
func standbyOf(f *fleettest.Fleet, rules string) *fleettest.Fleet {
	standby := fleettest.New(f.T, f.Engine, "SELECT 1", "")
	backup := takeBackup(f)
	if f.Engine == fleettest.Postgres {
		pgtest.Load(f.T, standby.HQ.Address, backup)
	} else {
		f.Must(os.Rename(backup, standby.HQ.Address))
	}
	standby.Load(rules)
	return standby
}

func TestRestoreLosesNoWorkOfNodes(t *testing.T) {
	eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
		f := lending(t, engine, lendingRules)
		for round := range 2 {
			restore := backUp(f)
			lend(f.Node("a"), "Ines", fmt.Sprint("a", round))
			f.Settle(1)
			lend(f.Node("b"), "Omar", fmt.Sprint("b", round))
			restore()
			f.Settle(4)
		}
		f.HQ.Expect("SELECT note FROM loan ORDER BY note", "a0", "a1", "b0", "b1")
		f.Expect()
		sameLending(f)
	})
}

func TestNoIdIsUsedInTwoEpochs(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules+lendingRequests)
		backup := takeBackup(f)
		used := map[string]bool{}
		for round := range 3 {
			f.HQ.Write("INSERT INTO reader (name) VALUES ('new')", "INSERT INTO title (name) VALUES ('new')")
			name := fmt.Sprint("late", round)
			lend(f.Add(name), "Ines", "new")
			f.Node(name).Write("INSERT INTO satchel_begin VALUES ('denied')", "INSERT INTO title VALUES (5, 'denied')")
			f.Sync(name)
			_, err := f.Hub.Nodes.Request(t.Context(), "a", "remind", map[string]any{"note": "new"})
			f.Must(err)
			f.Cycle()
			ids := f.HQ.Lines(
				`SELECT 'reader', id FROM reader WHERE name = 'new' UNION ALL SELECT 'title', id FROM title
				UNION ALL SELECT 'loan', id FROM loan UNION ALL SELECT 'reject', id FROM satchel_rejects
				UNION ALL SELECT 'request', id FROM satchel_requests`)
			for _, id := range ids {
				if used[id] || len(ids) != 5 {
					t.Fatalf("epoch %d gives %v, after %v", round, ids, used)
				}
				used[id] = true
			}
			f.Must(os.RemoveAll(filepath.Join(f.Mailbox(), "up")))
			if epoch := restoreFrom(f, backup); epoch.Number != round+1 {
				t.Fatalf("restore %d began %+v", round+1, epoch)
			}
		}
	})
}

func TestRestoreRefusesBadBackups(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		content, err := os.ReadFile(takeBackup(f))
		f.Must(err)
		f.HQ.Write("UPDATE reader SET town = 'later'")
		write := func(content []byte) string {
			path := filepath.Join(t.TempDir(), "bad")
			f.Must(os.WriteFile(path, content, 0o600))
			return path
		}
		for backup, want := range map[string]string{
			takeBackup(lending(t, engine, lendingRules)):   "another hub",
			write(content[:len(content)-len(content)/50]):  "damaged",
			write([]byte(strings.Repeat("a list ", 1000))): "damaged",
			filepath.Join(f.Dir, "absent"):                 "no such file",
			f.Node("a").Address:                            "backup",
		} {
			_, err := office.Restore(t.Context(), f.Config(), backup, office.RestoreOptions{Options: f.Options})
			if err == nil || !strings.Contains(err.Error(), want) ||
				!strings.Contains(err.Error(), "nothing has changed") {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		f.HQ.Expect("SELECT DISTINCT town FROM reader", "later")
		if left, _ := filepath.Glob(filepath.Join(f.Dir, "*re[ps][lt]*")); len(left) > 0 {
			t.Errorf("%v are left", left)
		}
	})
}

func TestRestoreKeepsWhatItReplaces(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		backup := takeBackup(f)
		f.HQ.Write("CREATE TABLE later (reader_id INTEGER REFERENCES reader (id))", "INSERT INTO later VALUES (1)")
		kept := restoreFrom(f, backup).Kept
		if f.HQ.Try("SELECT * FROM later") == nil {
			t.Error("a table that was made after the backup is still there")
		}
		restoreFrom(f, kept)
		f.HQ.Expect("SELECT * FROM later", "1")
	})
}

func TestRestoreReplacesAllOfAPostgreSQLDatabase(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `
		CREATE EXTENSION citext; CREATE SCHEMA annex; CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN code AS citext;
		CREATE TYPE pair AS (a int, b int); CREATE TYPE span AS RANGE (subtype = float8);
		CREATE TABLE annex.shelf (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, mood mood, code code);
		CREATE TABLE event (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE early PARTITION OF event DEFAULT;
		CREATE VIEW shelves AS SELECT * FROM annex.shelf;
		CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM shelves;
		CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1';
		CREATE AGGREGATE total (int) (sfunc = int4pl, stype = int);
		INSERT INTO annex.shelf (mood, code) VALUES ('calm', 'A')`,
		"tables: {annex.shelf: {send: all}, event: {send: all}}")
	f.Add("a")
	backup := takeBackup(f)
	f.HQ.Write("ALTER TYPE mood ADD VALUE 'wild'", "CREATE TABLE later (mood mood, n int DEFAULT one())",
		"DELETE FROM shelves")
	f.Serve(office.ServeOptions{})
	restoreFrom(f, backup)
	f.HQ.Expect("SELECT enum_range(NULL::mood)::text, to_regclass('later')::text, count(*) FROM shelves "+
		"WHERE code = 'a'", "{calm}|NULL|1")
	f.Node("a").Write("INSERT INTO event VALUES (4)")
	f.Await("the server that ran throughout", func() bool {
		f.Sync()
		return f.HQ.Text("SELECT id FROM event") == "4"
	})
}

func TestPostgreSQLRestoredByHand(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.Postgres, lendingRules)
	backup := takeBackup(f)
	for round := range 2 {
		lend(f.Node("a"), "Ines", fmt.Sprint(round))
		f.Settle(1)
		f.HQ.Write("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
		pgtest.Load(t, f.HQ.Address, backup)
		reopen(f)
		f.Settle(3)
	}
	f.HQ.Expect("SELECT note FROM loan ORDER BY note", "0", "1")
	f.Expect()
}

func TestRestoreReplacesALostFile(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(string) error{
		"removed": os.Remove,
		"overwritten": func(path string) error {
			return os.WriteFile(path, []byte(strings.Repeat("noise", 2000)), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := lending(t, fleettest.SQLite, lendingRules)
			backup, foreign := takeBackup(f), takeBackup(lending(t, fleettest.SQLite, lendingRules))
			lend(f.Node("a"), "Ines", "kept")
			f.Settle(1)
			f.Must(errors.Join(f.Hub.Close(), lose(f.HQ.Address)))
			if _, err := office.Restore(t.Context(), f.Config(), foreign, office.RestoreOptions{
				Options: f.Options,
			}); err == nil {
				t.Fatal("another hub's backup was taken")
			}
			restoreFrom(f, backup)
			f.Settle(3)
			f.HQ.Expect("SELECT note FROM loan", "kept")
		})
	}
}

func TestTheFirstNodeFencesTheOldHub(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		old := lending(t, engine, lendingRules)
		url, stop := old.Serve(office.ServeOptions{})
		standby := standbyOf(old, "url: "+url+"\n"+lendingRules)
		if _, err := standby.Hub.Promote(t.Context(), office.PromoteOptions{}); err == nil ||
			!strings.Contains(err.Error(), "alive") {
			t.Fatalf("beside a live primary, got %v", err)
		}
		stop()
		_, err := standby.Hub.Promote(t.Context(), office.PromoteOptions{})
		old.Must(err)
		standby.Cycle()
		old.Must(old.SyncVia("a", standby.Mailbox()))

		lend(old.Node("a"), "Ines", "after")
		old.Sync("a")
		for range 2 {
			if _, err := old.Hub.Cycle(t.Context(), office.CycleOptions{}); !errors.Is(err, office.ErrFenced) {
				t.Fatalf("the old hub's cycle gave %v", err)
			}
		}
		old.HQ.Expect("SELECT note FROM loan")
		if _, err := old.Hub.Promote(t.Context(), office.PromoteOptions{}); !errors.Is(err, office.ErrFenced) {
			t.Errorf("its promotion gave %v", err)
		}
		url, _ = old.Serve(office.ServeOptions{})
		response, err := http.Get(url + "/readyz")
		old.Must(err)
		response.Body.Close()
		if response.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("it is %s", response.Status)
		}
		old.Must(old.SyncVia("a", standby.Mailbox()))
		standby.Cycle()
		standby.HQ.Expect("SELECT note FROM loan", "after")
	})
}

func TestARevocationOutlivesARestore(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for _, lost := range []string{"*.witness", "mailbox/witness"} {
			f := lending(t, engine, lendingRules)
			backup := takeBackup(f)
			f.Add("late")
			f.Must(f.Hub.Nodes.Revoke(t.Context(), "a", "late"))
			paths, _ := filepath.Glob(filepath.Join(f.Dir, lost))
			f.Must(os.RemoveAll(paths[0]))
			if engine == fleettest.SQLite {
				f.Must(errors.Join(f.Hub.Close(), os.Remove(f.HQ.Address)))
			}
			if epoch := restoreFrom(f, backup); fmt.Sprint(epoch.Revoked) != "[a late]" {
				t.Errorf("without %s, the restore gave %+v", lost, epoch)
			}
			f.HQ.Write("UPDATE reader SET town = 'secret'")
			for range 3 {
				for _, name := range f.Names {
					_ = f.SyncVia(name, f.Mailbox()) // a revoked node may be told so
				}
				f.Cycle()
			}
			for name, want := range map[string]string{"a": "Leeds", "late": "Leeds", "b": "secret"} {
				f.Node(name).Expect("SELECT town FROM reader WHERE id = 1", want)
			}
		}
	})
}

func TestARestoreEndsTickets(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingRules)
	ticket := f.Ticket("c")
	restoreFrom(f, takeBackup(f))
	url, _ := f.Serve(office.ServeOptions{})
	_, err := client.Join(t.Context(), ticket, f.Node("c").Address, client.JoinOptions{
		SyncOptions: client.SyncOptions{Via: url},
	})
	if err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("a ticket that may have been used gave %v", err)
	}
}

func TestAnUnknownKeyWaitsToBeAdmitted(t *testing.T) {
	eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
		f := lending(t, engine, lendingRules)
		restore := backUp(f)
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "b"))
		f.Must(os.Remove(f.Node("b").Address))
		f.Names = []string{"a"}
		lend(f.Add("b"), "Ines", "replacement")
		lend(f.Add("late"), "Omar", "late")
		f.Settle(1)
		restore()
		f.Settle(3)
		f.HQ.Expect("SELECT note FROM loan")
		if late := statusOf(f, "late"); late.State != "waiting" || len(late.Stalls) != 1 {
			t.Errorf("the late node is %+v", late)
		}
		f.Must(f.Hub.Nodes.Admit(t.Context(), "b", office.AdmitOptions{}))
		f.Must(f.Hub.Nodes.Admit(t.Context(), "late", office.AdmitOptions{}))
		f.Settle(4)
		f.HQ.Expect("SELECT note FROM loan ORDER BY note", "late", "replacement")
		f.Expect()
		sameLending(f)
	})
}

func TestAnUnknownKeyDisplacesNoLiveOne(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE note (id TEXT PRIMARY KEY)", "tables: {note: {send: all}}")
	restore := hubBackup(f)
	f.Add("a").Write("INSERT INTO note VALUES ('forgotten')")
	cloneNode(f, "a", "forgotten")
	restore()
	f.Must(os.Remove(f.Node("a").Address))
	f.Add("a").Write("INSERT INTO note VALUES ('live')")
	f.Names = []string{"forgotten", "a"}
	f.Settle(2)
	if err := f.Hub.Nodes.Admit(t.Context(), "a", office.AdmitOptions{}); err == nil {
		t.Fatal("a key has displaced a live one")
	}
	f.Must(f.Hub.Nodes.Admit(t.Context(), "a", office.AdmitOptions{Refuse: true}))
	f.Cycle()
	f.HQ.Expect("SELECT id FROM note", "live")
	f.Expect("a open denied")
	if a := statusOf(f, "a"); a.State != "active" || len(a.Stalls) > 0 {
		t.Errorf("the live node is %+v", a)
	}
}
