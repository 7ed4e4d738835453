package office_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const tills = `
CREATE TABLE code (id INTEGER PRIMARY KEY);
CREATE TABLE till (id INTEGER PRIMARY KEY, taken INTEGER NOT NULL, note TEXT);
CREATE TABLE sale (id INTEGER PRIMARY KEY, code INTEGER REFERENCES code (id) DEFERRABLE INITIALLY DEFERRED, note TEXT);
CREATE TABLE line (id INTEGER PRIMARY KEY, sale INTEGER NOT NULL REFERENCES sale (id));
INSERT INTO code VALUES (1);
INSERT INTO till VALUES (1, 0, NULL)`

func tillRules(onReject string) string {
	return fmt.Sprintf("tables: {till: {send: all, merge: {taken: add}}, sale: {send: all%s}, line: {send: all}}",
		onReject)
}

// sell is one commit. The hub refuses a code other than 1.
func sell(id, code int) string {
	return fmt.Sprintf("INSERT INTO sale (id, code) VALUES (%d, %d); UPDATE till SET taken = taken + %[1]d", id, code)
}

// tillDay has sales 1 to 5, of which the hub refuses 3, and a line each for sales 3 and 4.
var tillDay = []string{
	sell(1, 1), sell(2, 1), sell(3, 9), "INSERT INTO line VALUES (3, 3)", sell(4, 1),
	"INSERT INTO line VALUES (4, 4)", sell(5, 1),
}

// commitApart makes commits on one connection, and dates them a minute apart in the log.
func commitApart(f *fleettest.Fleet, db *fleettest.DB, commits ...string) {
	app := application(f, db)
	for i, sql := range commits {
		last, err := app.Int("SELECT max(id) FROM satchel_log")
		f.Must(errors.Join(err, app.Script("BEGIN;"+sql+";COMMIT")))
		_, err = app.Exec("UPDATE satchel_log SET tag = ? << 32 | (tag & 0xffffffff) WHERE id > ?", 60_000*i, last)
		f.Must(err)
	}
}

func expectActions(f *fleettest.Fleet, id int64, order office.Order, want string) {
	f.T.Helper()
	outcomes, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{IDs: []int64{id}}, order)
	f.Must(err)
	var got []string
	for _, o := range outcomes {
		if part := o.Reject.Part; strings.HasPrefix(o.Action, "part ") {
			o.Action = fmt.Sprintf("%d-%d %s", part.First, part.Last, o.Action[len("part "):])
		}
		got = append(got, o.Action)
	}
	if strings.Join(got, ", ") != want {
		f.T.Fatalf("the outcomes are %q, want %q\n%+v", strings.Join(got, ", "), want, outcomes)
	}
}

func expectSales(f *fleettest.Fleet, taken string, sales ...string) {
	f.T.Helper()
	for _, db := range []*fleettest.DB{f.HQ, f.Node("a")} {
		db.Expect("SELECT id FROM sale ORDER BY id", sales...)
		db.Expect("SELECT taken FROM till", taken)
	}
}

func TestAnOperatorSplitsADay(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, tills, tillRules(""))
		a := f.Add("a")
		a.Script("ALTER TABLE sale ADD photo")
		f.Settle(1)
		commitApart(f, a, tillDay...)
		a.Write("UPDATE sale SET photo = 'photo ' || id", "INSERT INTO line VALUES (5, 5)")
		a.Write("UPDATE sale SET note = 'late' WHERE id = 3")
		f.Settle(1)
		whole := f.Expect("a open constraint", "a held constraint", "a held constraint")[0]
		expectSales(f, "0")

		const parts = "1-2 applied, 3-4 applied, 5-6 rejected, 7-7 held, 8-9 applied, 10-10 applied, 11-12 applied, " +
			"split, released"
		expectActions(f, whole.ID, office.Order{Split: true, DryRun: true}, parts)
		f.HQ.Expect("SELECT count(*) FROM sale", "0")
		expectActions(f, whole.ID, office.Order{Split: true}, parts)
		f.Settle(1)
		expectSales(f, "12", "1", "2", "4", "5")
		a.Expect("SELECT state, json_array_length(changes) FROM satchel_rejects ORDER BY id",
			"split|0", "applied|1", "held|1", "open|2", "held|1")
		a.Expect("SELECT count(*) FROM sale WHERE photo = 'photo ' || id", "4")

		bad := f.Expect("a held constraint", "a open constraint", "a held constraint")[1]
		expectActions(f, bad.ID, office.Order{Split: true}, "failed")
		fix := rejects.Correction{Typed: rejects.Typed{Set: []string{"sale.code=1"}}}
		expectActions(f, bad.ID, office.Order{Correction: fix}, "applied, released, released")
		f.Settle(1)
		expectSales(f, "15", "1", "2", "3", "4", "5")
		a.Expect("SELECT note, photo, (SELECT count(*) FROM line) FROM sale WHERE id = 3", "late|photo 3|3")
	})
}

func TestAPartDoesNotOverwriteTheCorrectionOfAnother(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, tills, tillRules(", on_reject: split"))
	commitApart(f, f.Add("a"), sell(1, 9)+"; UPDATE till SET note = 'first'", "UPDATE till SET note = 'second'")
	f.Settle(1)
	bad := f.Expect("a open constraint", "a held constraint")[0]
	fix := rejects.Correction{Typed: rejects.Typed{Set: []string{"sale.code=1", "till.note=mine"}}}
	expectActions(f, bad.ID, office.Order{Correction: fix}, "applied, opened")
	f.HQ.Expect("SELECT note FROM till", "mine")
}

func TestTheRulesSplitADayOnceWhereverACycleIsCutOff(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, tills, tillRules(", on_reject: split"))
		a := f.Add("a")
		commitApart(f, a, tillDay...)
		a.Write("INSERT INTO line VALUES (5, 5)")
		a.Write("INSERT INTO satchel_begin VALUES ('late')", "UPDATE sale SET note = 'late' WHERE id = 3")
		f.Sync()
		// Each cycle gets one commit further.
		cut := fault.With(t.Context(), func(point string) error {
			if point == "hub commit:after" {
				return errors.New("the power has failed")
			}
			return nil
		})
		for range 8 {
			_, _ = f.Hub.Cycle(cut, office.CycleOptions{Only: office.Apply})
		}
		f.Settle(1)
		f.Expect("a open constraint", "a held constraint", "a held constraint")
		expectSales(f, "12", "1", "2", "4", "5")
		f.HQ.Expect("SELECT id FROM line ORDER BY id", "4", "5")

		// The application has said where this one starts, so its pause is none between commits.
		commitApart(f, a, "INSERT INTO satchel_begin VALUES ('slow');"+sell(6, 1), sell(7, 9))
		f.Settle(1)
		expectSales(f, "12", "1", "2", "4", "5")
	})
}

func TestASplitDayComesAgainAfterARestore(t *testing.T) {
	for _, onReject := range []string{"", ", on_reject: split"} {
		t.Run(onReject, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, fleettest.SQLite, tills, tillRules(onReject))
			a := f.Add("a")
			f.Settle(1)
			backup := takeBackup(f)
			splitByHand := func() {
				if onReject == "" {
					_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Node: "a"}, office.Order{Split: true})
					f.Must(err)
				}
			}
			commitApart(f, a, sell(1, 1), sell(2, 9), sell(4, 1))
			f.Settle(1)
			splitByHand()
			expectActions(f, f.Expect("a open constraint")[0].ID, office.Order{Discard: true}, "discarded")
			f.Settle(1)

			restoreFrom(f, backup)
			f.HQ.Write("INSERT INTO code VALUES (9)") // the discarded part would now pass
			f.Settle(4)
			splitByHand()
			f.Settle(2)
			f.Expect()
			expectSales(f, "5", "1", "4")
			states := a.Lines("SELECT state FROM satchel_rejects ORDER BY id")
			if !slices.Equal(states, []string{"split", "discarded"}) {
				t.Errorf("the node's rejects are %v", states)
			}
		})
	}
}
