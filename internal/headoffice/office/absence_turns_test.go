package office_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// servedCrowd is crowd, at a hub that has a URL. No node calls that URL.
func servedCrowd(t *testing.T, engine fleettest.Engine) *fleettest.Fleet {
	const rules = "url: http://127.0.0.1:1\n" + fleettest.ShopRules
	f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
	f.Options.Absence = distribute.Absence{Files: 1, PerCycle: 1, Pace: time.Hour}
	f.Load(rules)
	reprice(f, 4, 4)
	return f
}

// expectFilesOfReprice fails unless a cycle with a new price for all nodes writes that many files.
func expectFilesOfReprice(f *fleettest.Fleet, price, files int) {
	f.T.Helper()
	f.HQ.Write(fmt.Sprintf("UPDATE item SET price = %d WHERE id = 1", price))
	if cycle := f.Cycle(); cycle.FilesDown != files {
		f.T.Errorf("the cycle of the price %d wrote %d files, want %d", price, cycle.FilesDown, files)
	}
}

func TestOnlyNodesThatCallThroughAFolderGetTurns(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := servedCrowd(t, engine)
		server := httptest.NewServer(f.Hub.Handler())
		defer server.Close()
		syncOverHTTP := func(name string) {
			_, err := f.Client(name).Sync(t.Context(), client.SyncOptions{Via: server.URL})
			f.Must(err)
		}
		expectFilesOfReprice(f, 5, 0)
		if cycle := f.Cycle(); cycle.Number != 0 {
			t.Errorf("cycle %d ran with nothing to do", cycle.Number)
		}

		// A cycle passes b over again before it hears of the call.
		syncOverHTTP("b")
		f.Converged("b")
		f.HQ.Write("UPDATE item SET price = 6 WHERE id = 1")
		_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: office.Distribute})
		f.Must(err)
		f.Cycle()
		expectFilesOfReprice(f, 7, 0)

		f.Must(f.SyncVia("a", f.Mailbox()))
		f.Cycle()
		expectFilesOfReprice(f, 8, 1)
		f.Must(f.SyncVia("a", f.Mailbox()))
		syncOverHTTP("c")
		f.Converged("a", "c")
	})
}

func TestARevocationSendsNoFileToEveryAbsentNode(t *testing.T) {
	f := crowd(t, fleettest.SQLite)
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "c"))
	if cycle := f.Cycle(); cycle.FilesDown != 1 {
		t.Errorf("the cycle wrote %d files, want 1", cycle.FilesDown)
	}
}
