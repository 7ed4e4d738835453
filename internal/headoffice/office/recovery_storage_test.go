package office_test

import (
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

var storageCycles = flag.Int("storage-cycles", 200, "how many cycles storage must stay flat over")

// storage counts the rows of Satchel's tables and the bytes of files, at the hub,
// in the mailbox and at node a.
func storage(f *fleettest.Fleet) map[string]int {
	used := map[string]int{}
	number := func(db *fleettest.DB, query string) int {
		n, err := strconv.Atoi(db.Text(query))
		f.Must(err)
		return n
	}
	for site, db := range map[string]*fleettest.DB{"hub": f.HQ, "node": f.Node("a")} {
		for _, table := range db.Lines("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'satchel%'") {
			used[site+" rows"] += number(db, "SELECT count(*) FROM "+table)
		}
		used[site+" bytes"] = number(db, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
	}
	f.Must(filepath.WalkDir(f.Mailbox(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			used["mailbox files"]++
		}
		return err
	}))
	return used
}

func TestStorageStaysFlatWhileANodeIsSilent(t *testing.T) {
	t.Parallel()
	const history = `WITH RECURSIVE n(i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
		INSERT INTO visit SELECT i, 31, hex(randomblob(16)) FROM n`
	f := fleettest.Shops(t, fleettest.SQLite, history, fleettest.ShopRules)
	sync := func(name string) client.Result {
		n, err := client.Open(f.Node(name).Address, client.Options{Now: f.Now})
		f.Must(err)
		defer n.Close()
		result, err := n.Sync(t.Context(), client.SyncOptions{})
		f.Must(err)
		return result
	}
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "b"))
	f.Node("c").Write("INSERT INTO visit SELECT id, 31, 'long ago' FROM satchel_next_id WHERE name = 'visit'",
		"UPDATE shop SET owed = owed + 5 WHERE id = 31")

	// A cycle a day, with `retain` at 30 days.
	var early map[string]int
	for cycle := 1; cycle <= *storageCycles; cycle++ {
		f.Pass(24 * time.Hour)
		f.HQ.Write(fmt.Sprint("UPDATE item SET price = ", cycle+10),
			"UPDATE shop SET region_id = 3 - region_id WHERE id = 12",
			"UPDATE shop SET owed = owed - 1 WHERE id = 11")
		f.Node("a").Write("UPDATE shop SET owed = owed - 1 WHERE id = 11")
		sync("a")
		f.Cycle()
		if cycle == 80 {
			early = storage(f)
		}
	}
	late := storage(f)
	t.Logf("after 80 cycles: %v; after %d: %v", early, *storageCycles, late)
	for what, was := range early {
		if late[what] > was+was/10+2 {
			t.Errorf("%s have grown from %d to %d", what, was, late[what])
		}
	}

	caughtUp := sync("c").BytesReceived
	f.Cycle()
	caughtUp += sync("c").BytesReceived
	sync("a")
	f.Expect()
	f.Converged("a", "c")
	f.HQ.Expect("SELECT owed FROM shop JOIN visit ON shop_id = shop.id WHERE note = 'long ago'", "5")
	f.Must(f.Hub.Nodes.Refresh(t.Context(), "c"))
	f.Cycle()
	fresh := sync("c").BytesReceived
	t.Logf("catching up took %d bytes, and a fresh copy %d", caughtUp, fresh)
	if caughtUp > fresh+fresh/10 {
		t.Error("catching up should cost about a fresh copy")
	}
}
