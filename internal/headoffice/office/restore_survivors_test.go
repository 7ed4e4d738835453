package office_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// afterInsert returns the script of a trigger, in an engine's dialect.
func afterInsert(engine fleettest.Engine, table, body string) string {
	if engine == fleettest.SQLite {
		return "CREATE TRIGGER after_" + table + " AFTER INSERT ON " + table + " BEGIN " + body + "; END;"
	}
	return "CREATE FUNCTION after_" + table + "() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body +
		"; RETURN NULL; END $$;" +
		"CREATE TRIGGER after AFTER INSERT ON " + table + " FOR EACH ROW EXECUTE FUNCTION after_" + table + "();"
}

func TestRowsThatTriggersInsertComeBackOnce(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		now, plainKey := "strftime('%Y-%m-%d %H:%M:%f')", "INTEGER PRIMARY KEY"
		if engine == fleettest.Postgres {
			now, plainKey = "clock_timestamp()::text", "$serial"
		}
		f := fleettest.New(t, engine, withSerials(engine, `
			CREATE TABLE loan (id $serial, note TEXT);
			CREATE TABLE audit (id $serial, what TEXT, at TEXT);
			CREATE TABLE slip (id `+plainKey+`, loan_id INTEGER UNIQUE REFERENCES loan (id));
			CREATE TABLE review (loan_id INTEGER PRIMARY KEY REFERENCES loan (id), verdict TEXT);
			CREATE TABLE private (id $serial, what TEXT);`)+afterInsert(engine, "loan", `
			INSERT INTO audit (what, at) VALUES (new.note, `+now+`);
			INSERT INTO slip (loan_id) VALUES (new.id);
			INSERT INTO review VALUES (new.id, 'due');
			INSERT INTO private (what) VALUES (new.note)`),
			"tables: {loan: {send: all}, audit: {send: all, accept: none}, slip: {send: all, accept: none}, review: "+
				"{send: all}}")
		f.Add("a")
		contents := func() (all []string) {
			for _, table := range []string{"loan", "audit", "slip", "review"} {
				all = append(all, f.HQ.Lines("SELECT * FROM "+table+" ORDER BY 1")...)
			}
			return append(all, f.HQ.Lines("SELECT what FROM private ORDER BY 1")...)
		}
		for _, oneByOne := range []bool{false, true} {
			backup := takeBackup(f)
			f.HQ.Write("INSERT INTO loan (note) VALUES ('alike'), ('alike'), ('other')",
				"UPDATE review SET verdict = 'seen'")
			f.Settle(1)
			before := contents()
			restoreFrom(f, backup)
			f.Settle(4)
			for _, r := range f.Rejects() {
				if oneByOne && r.Table == "loan" {
					_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{r.ID}}, office.Order{})
					f.Must(err)
					f.Settle(1)
				}
			}
			bringAllBack(f)
			if after := contents(); strings.Join(after, "\n") != strings.Join(before, "\n") {
				t.Fatalf("the hub has %q, and had %q", after, before)
			}
			f.Settle(1)
		}
	})
}

func TestSurvivorsThatSwappedUniqueValuesComeBackTogether(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `
			CREATE TABLE desk (id INTEGER PRIMARY KEY, place INTEGER NOT NULL UNIQUE CHECK (place > 0),
				email VARCHAR(16) NOT NULL CHECK (email LIKE '%@%'), badge TEXT UNIQUE);
			CREATE UNIQUE INDEX desk_email ON desk (lower(email));
			INSERT INTO desk VALUES (1, 1, 'ines@example.com', NULL), (2, 2, 'omar@example.com', NULL),
				(3, 3, 'c@c', NULL),
				(4, 4, 'd@d', 'red'), (5, 5, 'e@e', 'blue'), (6, 6, 'f@f', NULL), (7, 7, 'g@g', NULL)`,
			"tables: {desk: {send: all}}")
		f.Add("a")
		backup := takeBackup(f)
		f.HQ.Write("UPDATE desk SET place = place + 100, email = id || '@' WHERE id <= 3",
			"UPDATE desk SET place = id % 3 + 1, email = CASE id WHEN 1 THEN 'Omar@example.com' "+
				"WHEN 2 THEN 'ines@example.com' ELSE 'c@c' END WHERE id <= 3",
			"UPDATE desk SET badge = NULL", "UPDATE desk SET badge = CASE id WHEN 4 THEN 'blue' WHEN 5 THEN 'red' END",
			"UPDATE desk SET place = 8 WHERE id = 7", "UPDATE desk SET place = 7 WHERE id = 6")
		f.Settle(1)
		before := f.HQ.Lines("SELECT * FROM desk WHERE id <= 5 ORDER BY id")
		restoreFrom(f, backup)
		f.Settle(4)
		f.HQ.Write("INSERT INTO desk VALUES (8, 8, 'new@desk', NULL)") // it keeps out 7, and so 6

		for _, dryRun := range []bool{true, false} {
			f.HQ.Expect("SELECT place FROM desk WHERE id = 1", "1")
			outcomes, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Survivors: true}, office.Order{
				DryRun: dryRun,
			})
			f.Must(err)
			var actions []string
			for _, o := range outcomes {
				actions = append(actions, o.Action)
			}
			slices.Sort(actions)
			if got := strings.Join(actions, " "); got != "applied applied applied applied applied failed failed" {
				t.Fatalf("the outcomes are %+v", outcomes)
			}
		}
		f.HQ.Expect("SELECT * FROM desk WHERE id <= 5 ORDER BY id", before...)
		f.HQ.Expect("SELECT place FROM desk WHERE id > 5 ORDER BY id", "6", "7", "8")
		f.Settle(1)
		expectRows(f, "update desk 6", "update desk 7")
		f.Same("a", "desk", "SELECT * FROM desk")
	})
}

func TestUndoingARestoreMakesNoFalseSurvivor(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for _, rounds := range []int{0, 2} {
			f := lending(t, engine, lendingRules)
			backup := takeBackup(f)
			f.HQ.Write("INSERT INTO title VALUES (1, 'kept')", "UPDATE reader SET town = 'kept' WHERE id = 1",
				"DELETE FROM reader WHERE id = 2")
			lend(f.Node("a"), "Ines", "first")
			f.Settle(rounds)
			kept := restoreFrom(f, backup).Kept
			f.HQ.Write("INSERT INTO title VALUES (2, 'between')")
			f.Settle(4)
			lend(f.Node("a"), "Ines", "second")
			f.Settle(1)

			restoreFrom(f, kept)
			f.Settle(4)
			expectRows(f, "insert title 2")
			f.HQ.Expect("SELECT note FROM loan ORDER BY note", "first", "second")
			sameLending(f)
		}
	})
}

func TestRequestsThatWereQueuedAfterTheBackupComeBack(t *testing.T) {
	eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
		const requests = "SELECT id, node, name, args, state, result FROM satchel_requests ORDER BY id"
		f := lending(t, engine, lendingRules+lendingRequests)
		queue := func(note string) {
			f.HQ.Write(`INSERT INTO satchel_requests (node, name, args) VALUES ('a', 'remind', '{"note": "` +
				note + `"}')`)
		}
		queue("withdrawn")
		f.Cycle()
		f.HQ.Write("UPDATE satchel_requests SET state = 'rejected'")
		restore := backUp(f)
		queue("answered")
		f.Settle(3)
		before := f.HQ.Lines(requests)
		restore()
		f.Settle(4)
		f.Expect()
		f.HQ.Expect(requests, before...)

		f.HQ.Write("DELETE FROM satchel_requests")
		queue("later")
		f.HQ.Expect("SELECT count(*) FROM satchel_requests WHERE id > 1000000", "1")
		f.HQ.Expect("SELECT count(*) FROM loan WHERE note = 'answered'", "1")
	})
}

func TestSalvageTakesOverRequestsAndRevocations(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		rules := lendingRules + lendingRequests
		old := lending(t, engine, rules)
		standby := standbyOf(old, rules)
		_, err := old.Hub.Nodes.Request(t.Context(), "a", "remind", map[string]any{"note": "never sent"})
		old.Must(err)
		old.Must(old.Hub.Nodes.Revoke(t.Context(), "b"))
		promote(standby)
		for range 2 {
			_, err = standby.Hub.Salvage(t.Context(), old.HQ.Address)
			old.Must(err)
		}
		if state := statusOf(standby, "b").State; state != "revoked" {
			t.Errorf("b is %s", state)
		}
		for range 5 {
			standby.Cycle()
			old.Must(old.SyncVia("a", standby.Mailbox()))
		}
		standby.HQ.Expect("SELECT id, state FROM satchel_requests", "1|done")
		standby.HQ.Expect("SELECT note FROM loan", "never sent")
	})
}

func TestARequestThatASurvivorMayHoldNeedsApproval(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for _, survivorsFirst := range []bool{true, false} {
			f := lending(t, engine, lendingRules+`requests:
  fine: {allow: "SELECT 1 FROM title", sql: "UPDATE reader SET fines = fines + 100 WHERE id = 1"}`)
			backup := takeBackup(f)
			f.HQ.Write("INSERT INTO title VALUES (1, 'allows it')")
			f.Node("a").Write("INSERT INTO satchel_requests (name) VALUES ('fine')")
			f.Settle(1)
			restoreFrom(f, backup)
			f.Settle(4)
			retry := func(filter rejects.Filter) {
				_, err := f.Hub.Rejects.Settle(t.Context(), filter, office.Order{})
				f.Must(err)
				f.Settle(1)
			}
			request := rejects.Filter{IDs: []int64{f.Rejects()[0].ID}}
			if survivorsFirst {
				retry(rejects.Filter{Survivors: true})
				retry(request)
				if left := f.Rejects(); len(left) != 1 || !strings.Contains(left[0].Message, "its request ran before") {
					t.Errorf("the rejects are %+v", left)
				}
			} else {
				f.HQ.Write("INSERT INTO title VALUES (2, 'allows it too')")
				retry(request)
				expectRows(f, "insert title 1")
			}
			f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "100")
		}
	})
}

func TestSurvivorsOfAnEarlierRestoreUndoNoLaterWork(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		first := takeBackup(f)
		f.HQ.Write("INSERT INTO title VALUES (1, 'lost')")
		f.Settle(1)
		restoreFrom(f, first)
		f.HQ.Write("UPDATE reader SET town = 'newer'")
		f.Cycle()
		second := takeBackup(f)
		f.Settle(4)
		expectRows(f, "insert title 1")
		restoreFrom(f, second)
		f.Settle(4)
		expectRows(f, "insert title 1")
	})
}

// settleWithoutB lets only the node a sync.
func settleWithoutB(f *fleettest.Fleet) {
	f.Names = []string{"a"}
	f.Settle(4)
	f.Names = []string{"a", "b"}
}

func TestANodeThatLostAnothersWorkInOneRestoreUndoesNoneInTheNext(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for _, newBackup := range []bool{false, true} {
			f := lending(t, engine, lendingWithSums)
			backup := takeBackup(f)
			lend(f.Node("b"), "Ines", "by b")
			fine(f.Node("b"), 5)
			f.Node("b").Write("DELETE FROM reader WHERE id = 2")
			f.Settle(2)
			restoreFrom(f, backup)
			settleWithoutB(f)
			if newBackup {
				backup = takeBackup(f)
			}
			f.HQ.Write("INSERT INTO title VALUES (1, 'between')")
			settleWithoutB(f)

			f.Must(os.RemoveAll(f.Mailbox())) // so that b never hears of the epoch in between
			restoreFrom(f, backup)
			f.Settle(5)
			expectRows(f, "insert title 1")
			bringAllBack(f)
			f.Settle(1)
			f.HQ.Expect("SELECT id, fines FROM reader", "1|5")
			f.HQ.Expect("SELECT note FROM loan", "by b")
			sameLending(f)
		}
	})
}

func TestWorkThatALostEpochMayHaveHadIsNotUndoneUnasked(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingWithSums)
	backup := takeBackup(f)
	lend(f.Node("b"), "Ines", "by b")
	fine(f.Node("b"), 5)
	f.Settle(2)
	restoreFrom(f, backup)
	settleWithoutB(f)
	f.Sync("b") // b hears of this epoch, and sends its work again

	restoreFrom(f, backup)
	f.Settle(5)
	_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Survivors: true}, office.Order{})
	f.Must(err)
	f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "5")
	f.HQ.Expect("SELECT note FROM loan", "by b")
}

func TestRejectedWorkIsNotTakenOffASumThatNeverHadIt(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingWithSums)
	backup := takeBackup(f)
	f.HQ.Write("INSERT INTO reader VALUES (9, 'Pia', 'York', 0)")
	f.Settle(1)
	f.Node("b").Write("UPDATE reader SET fines = fines + 5 WHERE id IN (1, 9)")
	f.Settle(2)
	restoreFrom(f, backup)
	settleWithoutB(f)
	fine(f.HQ, 30)
	settleWithoutB(f)

	f.Must(os.RemoveAll(f.Mailbox()))
	restoreFrom(f, backup)
	f.Settle(5)
	_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Survivors: true}, office.Order{})
	f.Must(err)
	f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "30")
}

func TestASurvivorThatMayNeverHaveHadAnothersWorkNeedsApproval(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingRules)
	earlier := takeBackup(f)
	lend(f.Node("b"), "Ines", "by b")
	f.Settle(2)
	restoreFrom(f, takeBackup(f))
	f.HQ.Write("DELETE FROM loan")
	settleWithoutB(f)

	f.Must(os.RemoveAll(f.Mailbox()))
	restoreFrom(f, earlier)
	f.Settle(5)
	if r := f.Expect("a open conflict")[0]; !strings.Contains(r.Message, "restored more than once") {
		t.Errorf("the reject says %q", r.Message)
	}
	for _, approve := range []bool{false, true} {
		f.HQ.Expect("SELECT note FROM loan", "by b")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Survivors: true},
			office.Order{Correction: rejects.Correction{Approve: approve}})
		f.Must(err)
	}
	f.HQ.Expect("SELECT note FROM loan")
}

func TestResentWorkThatMovesRowsHidesNoLostDelete(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `
			CREATE TABLE shop (id INTEGER PRIMARY KEY, rep TEXT);
			CREATE TABLE visit (id INTEGER PRIMARY KEY, shop_id INTEGER REFERENCES shop (id));
			INSERT INTO shop VALUES (1, 'a'), (2, 'a');
			INSERT INTO visit VALUES (1, 1), (2, 1), (3, 2)`, `
tables:
  shop: {send: {param: name, by: rep}}
  visit: {send: {follow: shop}}
requests:
  hand_over: {allow: all, sql: "UPDATE shop SET rep = 'b' WHERE id = 1"}`)
		f.Add("a")
		f.Add("b")
		backup := takeBackup(f)
		f.HQ.Write("DELETE FROM visit WHERE id = 1")
		f.Node("a").Write("INSERT INTO satchel_requests (name) VALUES ('hand_over')")
		f.Settle(1)
		restoreFrom(f, backup)
		f.HQ.Write("UPDATE shop SET rep = 'b' WHERE id = 2") // b lacks its visit too, and rightly
		f.Settle(4)
		expectRows(f, "delete visit 1")
	})
}

func TestALostChangeOfKeyDeletesNothingUnasked(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE item (code TEXT PRIMARY KEY, name TEXT, cost INTEGER);
			INSERT INTO item VALUES ('old', 'Kettle', 7), ('gone', 'Pan', 3)`,
			"tables: {item: {send: all, omit: [cost]}}")
		f.Add("a")
		backup := takeBackup(f)
		f.HQ.Write("UPDATE item SET code = 'new' WHERE code = 'old'", "DELETE FROM item WHERE code = 'gone'")
		f.Settle(1)
		restoreFrom(f, backup)
		f.Settle(4)
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Survivors: true}, office.Order{})
		f.Must(err)
		expectRows(f, "delete item old")
		f.HQ.Expect("SELECT code, coalesce(cost, 0) FROM item ORDER BY code", "new|0", "old|7")
	})
}
