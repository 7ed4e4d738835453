package office_test

import (
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestACycleThatWaitsBehindARestoreBeginsNoFurtherEpoch(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingRules)
	backup := takeBackup(f)
	restoreFrom(f, backup)
	f.HQ.Write("INSERT INTO title (name) VALUES ('lost')")
	f.Settle(2)
	lend(f.Node("a"), "Ines", "by a")
	f.Sync("a")

	cycled := make(chan error, 1)
	ctx := fault.With(t.Context(), func(point string) error {
		if point == "hub restore:before" {
			go func() {
				_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
				cycled <- err
			}()
			time.Sleep(200 * time.Millisecond) // for the cycle to get as far as the lock
		}
		return nil
	})
	epoch, err := office.Restore(ctx, f.Config(), backup, office.RestoreOptions{Options: f.Options})
	f.Must(err)
	f.Must(<-cycled)
	if epoch.Number != 2 {
		t.Errorf("the epoch is %d", epoch.Number)
	}
	f.Settle(4)
	bringAllBack(f)
	f.HQ.Expect("SELECT name FROM title UNION ALL SELECT note FROM loan", "lost", "by a")
}
