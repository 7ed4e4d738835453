package office_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const hives = `
CREATE TABLE hive (id INTEGER PRIMARY KEY, keeper TEXT, site TEXT, queen TEXT, jars INTEGER NOT NULL DEFAULT 0);
CREATE TABLE visit (id INTEGER PRIMARY KEY, hive_id INTEGER REFERENCES hive (id), note TEXT);
INSERT INTO hive VALUES (1, 'a', 'orchard', 'red', 10), (2, 'a', 'meadow', 'blue', 20), (3, 'a', 'roof', 'green', 30);
INSERT INTO visit VALUES (1, 1, 'calm')`

const hiveRules = `
tables:
  hive: {send: {param: name, by: keeper}, merge: {jars: add}}
  visit: {send: {follow: hive}}
`

func newHives(t *testing.T, engine fleettest.Engine) (*fleettest.Fleet, *fleettest.DB) {
	f := fleettest.New(t, engine, hives, hiveRules)
	return f, f.Add("a")
}

// hivesConverged fails unless node a holds the hub's values.
func hivesConverged(f *fleettest.Fleet) {
	f.T.Helper()
	const hive, visit = "SELECT id, site, queen, jars FROM hive ", "SELECT id, hive_id, note FROM visit "
	f.Node("a").Expect(hive+"ORDER BY id", f.HQ.Lines(hive+"WHERE keeper = 'a' ORDER BY id")...)
	f.Node("a").Expect(visit+"ORDER BY id",
		f.HQ.Lines(visit+"WHERE hive_id IN (SELECT id FROM hive WHERE keeper = 'a') ORDER BY id")...)
}

// rebuildHives is an application's migration, which drops the table's triggers.
func rebuildHives(columns, values string) string {
	return fmt.Sprintf(`PRAGMA foreign_keys = OFF; BEGIN; CREATE TABLE next (id INTEGER PRIMARY KEY, keeper TEXT, %s);
		INSERT INTO next SELECT id, keeper, %s FROM hive;
		DROP TABLE hive; ALTER TABLE next RENAME TO hive; COMMIT`, columns, values)
}

var sameHives = rebuildHives("site TEXT, queen TEXT, jars INTEGER NOT NULL DEFAULT 0", "site, queen, jars")

// expectWritten fails unless a reject has exactly these changes, each as "OP TABLE KEY COLUMN=VALUE…".
func expectWritten(f *fleettest.Fleet, r rejects.Reject, want ...string) {
	f.T.Helper()
	detail, err := f.Hub.Rejects.Detail(f.T.Context(), r.ID, 0, r.Changes)
	f.Must(err)
	var got []string
	for _, change := range detail.Shown {
		line := fmt.Sprint(change.Op, " ", change.Table, " ", change.Key)
		for _, c := range change.Columns {
			if c.Wrote != nil && c.Name != "id" {
				line += fmt.Sprint(" ", c.Name, "=", c.Wrote.Value)
			}
		}
		got = append(got, line)
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		f.T.Fatalf("reject %d has %q, want %q", r.ID, got, want)
	}
}

// mustRetry applies one reject.
func mustRetry(f *fleettest.Fleet, r rejects.Reject, c rejects.Correction) {
	f.T.Helper()
	outcomes, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{IDs: []int64{r.ID}},
		office.Order{Correction: c})
	if err != nil || outcomes[0].Failed() {
		f.T.Fatalf("%v: %+v", err, outcomes)
	}
}

func TestAnUnloggedEditIsARejectWhateverTheHubDoes(t *testing.T) {
	write := func(sql string) func(*fleettest.Fleet) { return func(f *fleettest.Fleet) { f.HQ.Write(sql) } }
	for name, atHub := range map[string]func(*fleettest.Fleet){
		"changes the value": write("UPDATE hive SET queen = 'theirs' WHERE id = 2"),
		"deletes the row":   write("DELETE FROM hive WHERE id = 2"),
		"reroutes the row":  write("UPDATE hive SET keeper = 'b' WHERE id = 2"),
		"refreshes":         func(f *fleettest.Fleet) { f.Must(f.Hub.Nodes.Refresh(f.T.Context(), "a")) },
		"changes the table": func(f *fleettest.Fleet) {
			f.Migrate("ALTER TABLE hive ADD COLUMN frames INTEGER", hiveRules)
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f, a := newHives(t, engine)
				a.Script(sameHives)
				a.Write("UPDATE hive SET queen = 'unlogged' WHERE id = 2")
				// merely out of date at the node
				f.HQ.Write("UPDATE hive SET site = site || ', moved', jars = jars + 1")
				atHub(f)
				f.Cycle()
				f.Settle(1)
				expectWritten(f, f.Expect("a open conflict")[0], "update hive 2 queen=unlogged")
				hivesConverged(f)
				f.Settle(2)
				f.Expect("a open conflict")
			})
		})
	}
}

func TestEveryKindOfLapseKeepsEveryKindOfWrite(t *testing.T) {
	const work = `INSERT INTO hive VALUES (7, 'a', 'lane', 'new', 1); UPDATE hive SET jars = jars + 5 WHERE id = 1;
		DELETE FROM hive WHERE id = 3`
	for name, lapse := range map[string]func(*fleettest.DB){
		"rebuilt": func(a *fleettest.DB) {
			a.Script(sameHives)
			a.Write(work)
		},
		"log wiped": func(a *fleettest.DB) { a.Write(work, "DELETE FROM satchel_log") },
		"triggers put back": func(a *fleettest.DB) {
			triggers := a.Lines(
				"SELECT sql FROM sqlite_master WHERE tbl_name = 'hive' AND name LIKE 'satchel%' ORDER BY rowid")
			a.Script(sameHives)
			a.Write(append([]string{work}, triggers...)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f, a := newHives(t, engine)
				lapse(a)
				f.Settle(1)
				r := f.Expect("a open conflict")[0]
				expectWritten(f, r, "update hive 1 jars=15", "insert hive 7 keeper=a site=lane queen=new jars=1",
					"delete hive 3")
				hivesConverged(f)
				f.HQ.Write("UPDATE hive SET jars = jars + 100 WHERE id = 1")
				mustRetry(f, r, asItIs)
				f.Settle(1)
				a.Expect("SELECT id, jars FROM hive", "1|115", "2|20", "7|1")
				verified(f)
			})
		})
	}
}

func TestALapseWithoutWritesCostsNothing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		f.HQ.Write("UPDATE hive SET queen = 'theirs' WHERE id = 3", "DELETE FROM visit")
		f.Cycle()
		a.Write("INSERT INTO hive VALUES (7, 'a', '"+strings.Repeat("long ", 40)+"', NULL, 1)",
			"UPDATE hive SET id = 8 WHERE id = 2")
		f.Sync() // redone
		a.Write("UPDATE hive SET jars = 11 WHERE id = 1")
		a.Script(sameHives)
		f.HQ.Write("UPDATE hive SET site = 'moved' WHERE id = 1")
		f.Settle(2)
		f.Expect()
		hivesConverged(f)
		if warnings := f.Warnings(); len(warnings) > 0 {
			t.Errorf("warnings: %q", warnings)
		}
	})
}

func TestUnloggedEditsOnTopOfPendingWork(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		a.Write("INSERT INTO hive VALUES (7, 'a', 'lane', 'logged', 1)",
			"UPDATE hive SET queen = 'logged' WHERE id = 1")
		f.Sync()
		a.Script(sameHives)
		a.Write("UPDATE hive SET queen = 'first' WHERE id IN (1, 7)")
		f.Sync()
		a.Script(sameHives) // a second lapse, before any verdict
		a.Write("UPDATE hive SET site = 'second' WHERE id = 2")
		f.Settle(1)
		found := f.Expect("a open conflict", "a open conflict")
		expectWritten(f, found[0], "update hive 1 queen=first", "update hive 7 queen=first")
		expectWritten(f, found[1], "update hive 2 site=second")
		a.Expect("SELECT id FROM hive WHERE queen = 'logged'", "1", "7")
		mustRetry(f, found[0], asItIs)
		mustRetry(f, found[1], asItIs)
		f.Settle(1)
		a.Expect("SELECT id FROM hive WHERE queen = 'first' OR site = 'second'", "1", "2", "7")
	})
}

func TestNoPartOfATransactionIsAppliedWithoutItsUnloggedRest(t *testing.T) {
	const (
		begin   = "INSERT INTO satchel_begin VALUES ('')"
		note    = "UPDATE visit SET note = 'before' WHERE id = 1"
		logged  = "INSERT INTO visit VALUES (70, 1, 'took five jars')"
		missed  = "UPDATE hive SET jars = jars - 5 WHERE id = 1"
		outcome = "SELECT jars, note FROM hive JOIN visit ON hive.id = hive_id ORDER BY visit.id"
	)
	for name, story := range map[string]func(*fleettest.Fleet, *fleettest.DB){
		"after a sync": func(f *fleettest.Fleet, a *fleettest.DB) {
			a.Write(note)
			f.Sync()
			a.Script(sameHives)
			a.Write(logged, missed)
		},
		"after marked work": func(_ *fleettest.Fleet, a *fleettest.DB) {
			a.Write(begin, note)
			a.Write(begin, "UPDATE visit SET hive_id = 1")
			a.Script(sameHives)
			a.Write(begin, logged, missed)
			a.Write(begin)
		},
		"within the migration": func(_ *fleettest.Fleet, a *fleettest.DB) {
			a.Write(note)
			a.Script(strings.NewReplacer("BEGIN;", "BEGIN; UPDATE hive SET site = 'lane' WHERE id = 2;"+logged+";",
				"COMMIT", missed+"; COMMIT").Replace(sameHives))
		},
		"with triggers put back, and cut by status": func(f *fleettest.Fleet, a *fleettest.DB) {
			a.Write(note)
			f.Sync()
			triggers := a.Lines(
				"SELECT sql FROM sqlite_master WHERE tbl_name = 'hive' AND name LIKE 'satchel%' ORDER BY rowid")
			a.Script(sameHives)
			a.Write(append([]string{logged, missed}, triggers...)...)
			_, err := f.Client("a").Status(f.T.Context())
			f.Must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f, a := newHives(t, engine)
				story(f, a)
				f.Settle(1)
				f.HQ.Expect(outcome, "10|before")
				hivesConverged(f)
				mustRetry(f, f.Expect("a open conflict")[0], asItIs)
				f.Settle(1)
				a.Expect(outcome, "5|before", "5|took five jars")
			})
		})
	}
}

func TestLoggedWorkFollowsTheUnloggedRowThatItUses(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		a.Script(sameHives)
		a.Write("INSERT INTO hive VALUES (7, 'a', 'lane', 'mine', 1)", "INSERT INTO visit VALUES (70, 7, 'logged')")
		f.HQ.Write("INSERT INTO hive VALUES (7, 'a', 'yard', 'a stranger', 0)")
		f.Cycle()
		f.Sync()
		a.Expect("SELECT count(*) FROM visit WHERE hive_id = 7", "0")
		f.Settle(1)
		mustRetry(f, f.Expect("a open conflict")[0], withNewKeys)
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT queen, note FROM visit JOIN hive ON hive.id = hive_id ORDER BY 1", "mine|logged", "red|calm")
	})
}

func TestLoggedWorkAfterAWipedLog(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		a.Write("INSERT INTO hive VALUES (7, 'a', 'lane', 'wiped', 1)", "UPDATE hive SET jars = jars + 1 WHERE id = 1",
			"INSERT INTO satchel_requests (name, args) VALUES ('order_jars', '{}')", "DELETE FROM satchel_log")
		a.Write("UPDATE hive SET jars = jars + 2 WHERE id IN (1, 7)")
		f.Settle(1)
		r := f.Expect("a open conflict")[0]
		if r.Changes != 5 {
			t.Fatalf("the reject is %+v", r)
		}
		mustRetry(f, r, rejects.Correction{Skip: []rejects.Target{{Change: 5}}}) // the rules have no such request
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT id, jars FROM hive WHERE id IN (1, 7)", "1|13", "7|3")
	})
}

func TestARestoredNodeDoesNotRepeatWhatWentWithUnloggedWork(t *testing.T) {
	t.Parallel()
	f, a := newHives(t, fleettest.SQLite)
	a.Write("UPDATE hive SET jars = jars + 1 WHERE id IN (1, 2)")
	a.Write("UPDATE hive SET jars = jars + 1 WHERE id IN (1, 2)")
	backup, err := os.ReadFile(a.Address)
	f.Must(err)
	a.Script("DROP TRIGGER satchel_log_1_update; UPDATE hive SET queen = 'unlogged' WHERE id = 3")
	f.Settle(1)
	mustRetry(f, f.Expect("a open conflict")[0], asItIs)
	f.Must(os.WriteFile(a.Address, backup, 0o600))
	f.Settle(4)
	f.Expect()
	a.Expect("SELECT jars FROM hive", "12", "22", "30")
}

func TestAnUnloggedEditShowsNoRowOfAnothers(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		a.Script(sameHives)
		a.Write("UPDATE hive SET queen = 'unlogged' WHERE id = 2")
		f.HQ.Write("UPDATE hive SET keeper = 'b' WHERE id = 2")
		f.Cycle()
		f.HQ.Write("UPDATE hive SET queen = 'SECRET' WHERE id = 2")
		f.Settle(1)
		a.Expect("SELECT changes LIKE '%unlogged%', changes LIKE '%SECRET%' FROM satchel_rejects", "1|0")
	})
}
