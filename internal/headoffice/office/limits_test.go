package office_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

func TestAnOversizedTransactionIsKeptAndHoldsUpNoOther(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	a := f.Node("a")
	a.Write("UPDATE shop SET town = 'with it' WHERE id = 11",
		fmt.Sprintf("INSERT INTO visit VALUES (1, 11, zeroblob(%d))", txfile.MaxValueSize+1))
	a.Write("INSERT INTO line VALUES (1, 1, 1, 1)")
	a.Write("INSERT INTO visit VALUES (2, 11, 'after')")
	f.Settle(1)
	f.Expect("a open constraint", "a held constraint")
	f.Converged()
	f.HQ.Expect("SELECT town, note FROM shop JOIN visit ON shop_id = shop.id WHERE visit.id < 9", "town|after")
	if outcomes, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{1}},
		office.Order{}); err != nil || !outcomes[0].Failed() {
		t.Errorf("a plain retry, which would write NULL, gave %+v, %v", outcomes, err)
	}
	saved, _ := filepath.Glob(a.Address + "-tx1-*")
	if len(saved) != 1 {
		t.Fatalf("the node saved %q", saved)
	}
	if info, err := os.Stat(saved[0]); err != nil || info.Size() != txfile.MaxValueSize+1 {
		t.Errorf("the saved value is %v, %v", info, err)
	}
	if warnings := f.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "a.db-tx1-") {
		t.Errorf("the node was told %q", warnings)
	}
}

func TestWorkThatTheHubCannotRunStopsOnlyItsNode(t *testing.T) {
	const log = "CREATE TABLE heard (text TEXT)"
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, log,
			fleettest.ShopRules+`requests: {say: {allow: all, sql: "INSERT INTO heard VALUES (:node)"}}`)
		f.HQ.Write("DROP TABLE heard")
		f.Node("a").Write("INSERT INTO visit VALUES (1, 11, 'before')")
		f.Node("b").Write("INSERT INTO satchel_requests (name) VALUES ('say')")
		f.Node("c").Write("INSERT INTO visit VALUES (3, 31, 'after')")
		f.Sync()
		if cycle, err := f.Hub.Cycle(t.Context(), office.CycleOptions{}); err == nil ||
			!strings.Contains(err.Error(), "heard") || cycle.FilesDown != 2 {
			t.Fatalf("the cycle gave %+v, %v", cycle, err)
		}
		f.HQ.Expect("SELECT note FROM visit WHERE id < 9 ORDER BY id", "before", "after")
		f.HQ.Write(log)
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT * FROM heard", "b")
	})
}

// On PostgreSQL so many files are applied side by side, and here they deadlock.
func TestManyNodesChangeTheSameRows(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine,
			"CREATE TABLE total (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO total VALUES (0, 0), (1, 0)",
			"tables: {total: {send: all, merge: {n: add}}}")
		for i := range 32 {
			f.Names = append(f.Names, fmt.Sprintf("n%02d", i))
		}
		_, err := f.Hub.Nodes.Add(t.Context(), f.Dir, nil, f.Names...)
		f.Must(err)
		for i, name := range f.Names {
			f.Node(name).Write(fmt.Sprintf("UPDATE total SET n = n + 1 WHERE id = %d", (i+i/8)%2))
		}
		f.Sync()
		if cycle := f.Cycle(); cycle.Transactions != 32 {
			t.Errorf("the cycle is %+v", cycle)
		}
		f.Expect()
		f.HQ.Expect("SELECT n FROM total", "16", "16")
	})
}
