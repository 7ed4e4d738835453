package office_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func branchStatus(f *fleettest.Fleet) *office.BranchStatus {
	f.T.Helper()
	status, err := f.Hub.Status(f.T.Context())
	f.Must(err)
	if status.Nodes[0].Branch == nil {
		f.T.Fatalf("%s is not known as a branch", status.Nodes[0].Name)
	}
	return status.Nodes[0].Branch
}

// expectTree checks the nodes below a hub's first node, each with its days of silence and its open rejects.
func expectTree(f *fleettest.Fleet, want ...string) {
	f.T.Helper()
	var got []string
	for _, n := range branchStatus(f).Nodes {
		got = append(got, fmt.Sprintf("%s %d %d", n.Name, n.Silence.Round(time.Hour)/(24*time.Hour), n.Open))
	}
	if !slices.Equal(got, want) {
		f.T.Errorf("the tree is %q, want %q", got, want)
	}
}

func TestTheTopKnowsTheTree(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := sharedSales(t, engine, countedKey, risingKeys)
		f.HQ.Write("INSERT INTO sale VALUES (1, 'hq')")
		region := f.Branch("region", "")
		shop := region.Branch("shop", "")
		till1, till2 := shop.Add("till1"), shop.Add("till2")
		till1.Write("UPDATE sale SET site = 'one'")
		till2.Write("UPDATE sale SET site = 'two'")
		shop.Sync("till1")
		shop.Cycle()
		f.SettleTree()
		expectTree(f, "region/shop 0 0", "region/shop/till1 0 0", "region/shop/till2 0 1")

		shop.Cycle()
		shop.Names = []string{"till2"}
		f.Pass(4 * 24 * time.Hour)
		f.SettleTree()
		expectTree(f, "region/shop 0 0", "region/shop/till1 4 0", "region/shop/till2 0 1")

		replicas, err := f.Hub.Routing.Replicas(t.Context(), office.ReplicaFilter{Table: "sale", Fresh: time.Hour})
		f.Must(err)
		var fresh []string
		for _, r := range replicas {
			fresh = append(fresh, r.Node)
		}
		if want := []string{"region", "region/shop", "region/shop/till2"}; !slices.Equal(fresh, want) {
			t.Errorf("the fresh replicas are %q, want %q", fresh, want)
		}
	})
}

func TestOrdinarySyncsCarryNoSummary(t *testing.T) {
	t.Parallel()
	f := sharedSales(t, fleettest.SQLite, countedKey, risingKeys)
	shop := f.Branch("shop", "")
	till := shop.Add("till1")
	f.SettleTree()
	f.SettleTree()
	sent := func() uint64 {
		status, err := f.Hub.Status(t.Context())
		f.Must(err)
		return status.Nodes[0].Transactions
	}
	before := sent()
	for range 3 {
		f.Pass(10 * time.Second)
		till.Write(plainSale)
		f.SettleTree()
	}
	if got := sent() - before; got != 3 {
		t.Errorf("for 3 sales, the branch has sent %d transactions", got)
	}
}

func TestAFalseSummaryIsBounded(t *testing.T) {
	t.Parallel()
	f := sharedSales(t, fleettest.SQLite, countedKey, risingKeys)
	shop := f.Branch("shop", "")
	summary := protocol.Summary{At: math.MaxInt64, Omitted: -5, Nodes: []protocol.NodeSummary{
		{Path: "../other"}, {Path: "/other"}, {Path: "a\nb"}, {Path: strings.Repeat("deep/", 8) + "till"},
		{Path: "a", State: "<b>", Open: math.MaxInt, SilentSince: -1, Stall: "\x1b[2J" + strings.Repeat("é", 5000)},
	}}
	for i := range 2 * protocol.MaxSummaryNodes {
		summary.Nodes = append(summary.Nodes, protocol.NodeSummary{Path: fmt.Sprint("till", i)})
	}
	db, err := hubdb.Open(shop.HQ.Address, nil)
	f.Must(err)
	defer db.Close()
	tx, err := db.Begin(t.Context(), engine.ReadWrite)
	f.Must(err)
	f.Must(ledger.Ledger{Tx: tx}.ReportAbove(protocol.Report{Summary: &summary}, 0))
	f.Must(tx.Commit())
	shop.SyncUp()
	f.Cycle()

	got := branchStatus(f)
	const most = protocol.MaxSummaryNodes
	if len(got.Nodes) != most || got.Omitted != most+2 || got.Reported.After(f.Now()) {
		t.Errorf("the hub keeps %d nodes and omits %d, as of %v", len(got.Nodes), got.Omitted, got.Reported)
	}
	first := got.Nodes[0]
	isTame := len(first.Stall) < 2*protocol.MaxSummaryText && strings.HasPrefix(first.Stall, `\x1b[2J`)
	if first.Name != "shop/a" || first.State != "active" || first.Open > 1<<20 || !isTame {
		t.Errorf("the first node is %+v", first)
	}
}
