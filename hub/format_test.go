package hub_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/internal/fleettest"
	"github.com/satchel/satchel/rejects"
)

var writeFormat = flag.String("write-format", "", "write a sample fleet to this new folder of testdata/format")

const (
	formats     = "../testdata/format"
	formatRules = "url: https://hub.example\n" + fleettest.ShopRules
)

// formatDay is when the samples were made, as far as their hubs know.
var formatDay = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

// TestStoredFormatsOpen takes up a fleet of each format where it was left: with
// files in flight both ways, and work in every state.
func TestStoredFormatsOpen(t *testing.T) {
	if *writeFormat != "" {
		writeSample(t, filepath.Join(formats, *writeFormat))
	}
	samples, err := os.ReadDir(formats)
	if err != nil || len(samples) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, sample := range samples {
		t.Run(sample.Name(), func(t *testing.T) {
			f := fleettest.New(t, fleettest.SQLite, "SELECT 1", "")
			f.Must(os.Remove(f.HQ.Address))
			f.Must(os.CopyFS(f.Dir, os.DirFS(filepath.Join(formats, sample.Name()))))
			f.Pass(time.Until(formatDay))
			f.Load(formatRules)
			f.Names = []string{"a", "b"}

			open := f.Expect("a open conflict", "a held conflict")
			_, err := f.Hub.Settle(t.Context(), rejects.Filter{IDs: []int64{open[0].ID}}, hub.Order{Correction: rejects.Correction{Prefer: rejects.PreferNode}})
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
		})
	}
}

func writeSample(t *testing.T, dir string) {
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, "")
	f.Pass(time.Until(formatDay))
	f.Setup(formatRules)
	a := f.Add("a")
	f.Add("b")
	f.HQ.Write("UPDATE shop SET town = 'the hub''s' WHERE id = 11")
	a.Write("UPDATE shop SET town = 'the node''s' WHERE id = 11", "INSERT INTO visit VALUES (1, 11, NULL)")
	a.Write("UPDATE visit SET note = 'held' WHERE id = 1")
	f.Settle(1)
	// So many bytes for two nodes make a segment.
	f.HQ.Write("WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n LIMIT 100) INSERT INTO item SELECT i, hex(randomblob(200)), 1, 1 FROM n")
	a.Write("INSERT INTO visit VALUES (2, 12, 'in a file')")
	f.Sync("a")
	_, err := f.Hub.Cycle(t.Context(), hub.CycleOptions{Only: hub.Distribute})
	f.Must(err)
	a.Write("INSERT INTO visit VALUES (3, 12, 'in the log')")
	f.Must(f.Hub.Close())
	f.Hub = nil

	f.Must(os.CopyFS(filepath.Join(dir, "mailbox"), os.DirFS(f.Mailbox())))
	for _, name := range []string{"hq", "a", "b"} {
		path, err := filepath.Abs(filepath.Join(dir, name+".db"))
		f.Must(err)
		f.Node(name).Script("PRAGMA page_size = 512; VACUUM INTO '" + strings.ReplaceAll(path, "'", "''") + "'")
	}
}
