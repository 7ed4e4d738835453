package hub_test

import (
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/internal/fleettest"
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
			_, err := f.Hub.Settle(t.Context(), rejects.Filter{Survivors: true}, hub.Order{})
			f.Must(err)
			f.HQ.Expect("SELECT fines FROM reader WHERE id = 1", "5")
			left := f.Rejects()
			if len(left) != 1 || left[0].Survivor != strings.Contains(left[0].Message, "may hold too") {
				t.Errorf("the rejects are %+v", left)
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
		_, err := f.Hub.Settle(t.Context(), rejects.Filter{}, hub.Order{Discard: true})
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
