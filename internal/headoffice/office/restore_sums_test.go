package office_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func TestTheOfficesNewAdditionHidesNoLostOne(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingWithSums)
		f.HQ.Write("UPDATE reader SET fines = 1") // the backup has it, still in the log
		backup := takeBackup(f)
		f.HQ.Write("UPDATE reader SET fines = fines + 55 WHERE id = 1")
		f.Settle(1)
		restoreFrom(f, backup)
		f.HQ.Write("UPDATE reader SET fines = fines + 7")
		f.Settle(4)
		expectRows(f, "update reader 1")
		f.HQ.Write("UPDATE reader SET fines = fines + 200")
		bringAllBack(f)
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT fines FROM reader ORDER BY id", "263", "208")
	})
}

func fine(db *fleettest.DB, amount int) {
	db.Write(fmt.Sprintf("UPDATE reader SET fines = fines + %d WHERE id = 1", amount))
}

func TestNoMixOfAdditionsHidesALostOneOrMakesOneUp(t *testing.T) {
	eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
		f := lending(t, engine, lendingWithSums)
		f.HQ.Write("INSERT INTO reader (id) VALUES (3), (4)")
		f.Settle(1)
		for _, name := range f.Names {
			lend(f.Node(name), "Ines", "so that the backup knows what the node has seen")
		}
		f.Settle(1)
		// add gives each reader its own amount, and so its own mix.
		add := func(db *fleettest.DB, amounts ...int) {
			for at, amount := range amounts {
				db.Write(fmt.Sprintf("UPDATE reader SET fines = fines + %d WHERE id = %d", amount, at+1))
			}
		}
		restore := backUp(f)
		add(f.HQ, 5, 50, 5, 0)
		add(f.Node("b"), 0, 3, 0, 3)
		f.Settle(2)
		restore()
		f.Sync("a")
		f.Cycle() // by now, the hub knows of any restore
		add(f.HQ, 5, 7, 0, 7)
		add(f.Node("a"), 0, 100, 5, 100)
		add(f.Node("b"), 0, 1000, 5, 1000)
		f.Settle(4)
		expectRows(f, "update reader 1", "update reader 2", "update reader 3")
		hearsay := strings.Contains(t.Name(), "new_machine")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{},
			office.Order{Correction: rejects.Correction{Approve: hearsay}})
		f.Must(err)
		f.HQ.Expect("SELECT fines FROM reader ORDER BY id", "10", "1160", "15", "1110")
	})
}

func TestAnAdditionThatMayBeInTheBackupLeavesADoubt(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingWithSums)
	f.Settle(1)
	restore := hubBackup(f)
	fine(f.HQ, 5)
	f.Settle(1)
	restore()
	f.HQ.Write("UPDATE reader SET fines = fines + 5") // before any command, so the log may be the backup's
	f.Settle(4)
	const want = "had fines = 5, which may already include additions of 5"
	if r := f.Expect("a open conflict")[0]; !strings.Contains(r.Message, want) {
		t.Errorf("the reject says %q", r.Message)
	}
	for _, approve := range []bool{false, true} {
		f.HQ.Expect("SELECT fines FROM reader ORDER BY id", "5", "5")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{},
			office.Order{Correction: rejects.Correction{Approve: approve}})
		f.Must(err)
	}
	f.HQ.Expect("SELECT fines FROM reader ORDER BY id", "10", "5")
}

func TestWorkThatComesAfterASurvivorIsTakenOffIt(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingWithSums)
		backup := takeBackup(f)
		fine(f.HQ, 50)
		fine(f.Node("b"), 5)
		f.Settle(2)
		restoreFrom(f, backup)
		f.Names = []string{"a"}
		f.Settle(4)
		f.Names = []string{"a", "b"}
		f.Settle(4)
		bringAllBack(f)
		f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "55")
	})
}

func TestWhatTriggersAddToDecimalsHidesNoLostAddition(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `
			CREATE TABLE till (id INTEGER PRIMARY KEY, weight DOUBLE PRECISION, cash NUMERIC(9, 2));
			CREATE TABLE sale (id INTEGER PRIMARY KEY, grams DOUBLE PRECISION);
			INSERT INTO till VALUES (1, 0.1, 1), (2, 0.1, 1);`+
			afterInsert(engine, "sale", "UPDATE till SET weight = weight + new.grams, cash = cash + 0.25"),
			"tables: {till: {send: all, merge: {weight: add, cash: add}}, sale: {send: all}}")
		a := f.Add("a")
		backup := takeBackup(f)
		f.HQ.Write("UPDATE till SET cash = cash + 0.5 WHERE id = 1")
		a.Write("INSERT INTO sale VALUES (1, 0.2)")
		f.Settle(2)
		restoreFrom(f, backup)
		f.HQ.Write("UPDATE till SET weight = weight + 0.7, cash = cash + 10")
		a.Write("INSERT INTO sale VALUES (2, 0.3)")
		f.Settle(4)
		expectRows(f, "update till 1")
		bringAllBack(f)
		f.HQ.Expect("SELECT CAST(cash * 100 AS INTEGER) FROM till ORDER BY id", "1200", "1150")
	})
}

func TestAnAdditionWhoseVerdictWasLostIsNotMadeTwice(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for _, retriedFirst := range []bool{false, true} {
			f := lending(t, engine, lendingWithSums)
			f.Settle(1)
			backup := takeBackup(f)
			f.Node("b").Write("UPDATE reader SET fines = fines + 5 WHERE id = 1")
			f.Sync("b")
			f.Cycle()
			f.Sync("a")
			f.Must(os.RemoveAll(f.Mailbox()))
			restoreFrom(f, backup)
			f.Names = []string{"a"}
			f.Settle(4)
			expectRows(f, "update reader 1")
			if retriedFirst {
				bringAllBack(f)
			}
			f.Names = []string{"a", "b"}
			f.Settle(3)
			_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Survivors: true}, office.Order{})
			f.Must(err)
			f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "5")
			if retriedFirst {
				f.Expect("b open conflict")
			} else {
				f.Expect()
			}
		}
	})
}

func TestWhatWasDiscardedAfterOneRestoreHasNoPartInTheNext(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingWithSums)
		backup := takeBackup(f)
		f.HQ.Write("INSERT INTO title VALUES (1, 'lost')", "INSERT INTO reader VALUES (9, 'Pia', 'York', 0)")
		f.Settle(1)
		f.Node("a").Write("UPDATE reader SET fines = fines + 5 WHERE id IN (1, 9)")
		f.Settle(1)
		restoreFrom(f, backup)
		f.Settle(4)
		expectRows(f, "insert reader 9", "insert title 1", "update reader 1")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{}, office.Order{Discard: true})
		f.Must(err)
		f.Settle(1)

		backup = takeBackup(f)
		f.HQ.Write("INSERT INTO title VALUES (1, 'lost')", "UPDATE reader SET fines = fines + 30 WHERE id = 1")
		f.Settle(1)
		restoreFrom(f, backup)
		f.Settle(4)
		expectRows(f, "insert title 1", "update reader 1")
		bringAllBack(f)
		f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "30")
	})
}

func TestAPartOfResentWorkIsNotAlsoBroughtBackBySurvivors(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, strings.Replace(lendingWithSums, "reader: {", "reader: {on_reject: split, ", 1))
		backup := takeBackup(f)
		f.HQ.Write("UPDATE reader SET town = 'Bath' WHERE id = 1")
		f.Settle(1)
		b := f.Node("b")
		b.Write("UPDATE reader SET name = 'Omar II' WHERE id = 2")
		time.Sleep(20 * time.Millisecond)
		b.Write("UPDATE reader SET town = 'York', fines = fines + 5 WHERE id = 1")
		f.Settle(2)
		restoreFrom(f, backup)
		f.Settle(4)
		expectRows(f, "update reader 1")
		preferNode := office.Order{Correction: rejects.Correction{Prefer: rejects.PreferNode}}
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{}, preferNode)
		f.Must(err)
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT name, town, fines FROM reader ORDER BY id", "Ines|York|5", "Omar II|Hull|0")
	})
}
