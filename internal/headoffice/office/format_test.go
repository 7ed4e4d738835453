package office_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// TestStoredFormatsOpen takes up a small fleet of format 1 where it was left: with
// files in flight both ways, and work in every state.
func TestStoredFormatsOpen(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, "SELECT 1", "")
	f.Must(os.Remove(f.HQ.Address))
	f.Must(os.CopyFS(f.Dir, os.DirFS(filepath.Join(formats, "1"))))
	f.Pass(time.Until(formatDay))
	f.Load("url: https://hub.example\n" + fleettest.ShopRules)
	f.Names = []string{"a", "b"}

	open := f.Expect("a open conflict", "a held conflict")
	order := office.Order{Correction: rejects.Correction{Prefer: rejects.PreferNode}}
	_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{open[0].ID}}, order)
	f.Must(err)
	if cycle := f.Cycle(); cycle.Transactions != 1 {
		t.Errorf("the file in the mailbox gave %+v", cycle)
	}
	f.Node("b").Write("INSERT INTO visit SELECT id, 21, 'today' FROM satchel_next_id WHERE name = 'visit'")
	f.Settle(1)
	f.Expect()
	f.Converged()
	f.HQ.Expect("SELECT note FROM visit WHERE note <> 'first' ORDER BY 1", "held", "in a file", "in the log", "today")
	f.Node("a").Expect("SELECT town, (SELECT count(*) FROM item) FROM shop WHERE id = 11", "the node's|103")
	f.Node("a").Expect("PRAGMA journal_mode", "wal")
	if warnings := f.Warnings(); warnings != nil {
		t.Error(warnings)
	}
}
