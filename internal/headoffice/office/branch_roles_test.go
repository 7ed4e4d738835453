package office_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestBranchServerSyncsUpstream(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, storeRules)
	url, stopAbove := f.Serve(office.ServeOptions{})
	shop := f.Branch("shop", "upstream: {via: "+url+"}")
	till := shop.Add("till")
	shopURL, _ := shop.Serve(office.ServeOptions{})
	node := shop.Client("till")
	syncTill := func(wait bool) {
		_, err := node.Sync(t.Context(), client.SyncOptions{Via: shopURL, Wait: wait})
		f.Must(err)
	}
	till.Write("UPDATE sale SET note = 'up' WHERE id = 1")
	syncTill(false)
	f.Await("the sale at head office", func() bool { return f.HQ.Text("SELECT note FROM sale WHERE id = 1") == "up" })
	f.HQ.Write("UPDATE product SET name = 'down'")
	f.Await("the product at the till", func() bool {
		syncTill(false)
		return till.Text("SELECT name FROM product") == "down"
	})

	stopAbove()
	till.Write("UPDATE sale SET note = 'line down' WHERE id = 1")
	syncTill(true)
	shop.HQ.Expect("SELECT note FROM sale WHERE id = 1", "line down")
}

func TestBranchServerRunsACycleAfterASync(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, storeRules)
	shop := f.Branch("shop", "cycles: '@yearly'\nupstream: 1s")
	till := shop.Add("till")
	var cycles atomic.Int64
	shop.Serve(office.ServeOptions{OnCycle: func(office.Cycle, error) { cycles.Add(1) }})
	f.Await("the first cycle", func() bool { return cycles.Load() > 0 })
	f.HQ.Write("UPDATE product SET name = 'down'")
	f.Cycle()
	f.Await("the product at the till", func() bool {
		shop.Sync()
		return till.Text("SELECT name FROM product") == "down"
	})
}

const satchelObjects = "SELECT type, name FROM sqlite_master WHERE name GLOB 'satchel_*' ORDER BY name"

func TestBranchWithoutItsHubIsANode(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, storeRules)
	plain := f.Add("plain")
	shop := f.Branch("shop", "")
	shop.Add("till").Write("UPDATE sale SET note = 'relayed' WHERE id = 1")
	shop.Settle(1)
	f.Must(shop.Hub.Uninstall(t.Context()))
	shop.HQ.Expect(satchelObjects, plain.Lines(satchelObjects)...)
	shop.HQ.Write("UPDATE sale SET note = 'own' WHERE id = 2")
	shop.SyncUp()
	f.Settle(1)
	shop.SyncUp()
	plain.Expect("SELECT note FROM sale ORDER BY id", "relayed", "own")
	if warnings := shop.Warnings(); len(warnings) > 0 {
		t.Errorf("the node warned: %q", warnings)
	}
}

func TestBranchWithoutItsNodeIsAHub(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, storeSchema, storeRules)
		shop := f.Branch("shop", "")
		till := shop.Add("till")
		const sell = "INSERT INTO sale SELECT id, 1, 'new' FROM satchel_next_id WHERE name = 'sale'"
		till.Write(sell)
		shop.Settle(1)
		expectRefusal(t, client.Uninstall(t.Context(), shop.HQ.Address, false, client.Options{}), "work is pending")
		f.SettleTree()
		f.Must(client.Uninstall(t.Context(), shop.HQ.Address, false, client.Options{}))
		shop.HQ.Expect("SELECT name FROM sqlite_master WHERE sql LIKE '%satchel_branch%' OR name = 'satchel_node'")
		shop.Cycle()
		second := shop.Add("second")
		const blocks = "FROM satchel_blocks WHERE name = 'sale'"
		tillStop := till.Text("SELECT max(stop) " + blocks)
		for _, site := range []*fleettest.DB{second, shop.HQ} {
			site.Expect("SELECT min(next) >= "+tillStop+" "+blocks, "1")
		}
		for _, site := range []*fleettest.DB{till, second, shop.HQ} {
			site.Write(sell, "UPDATE member SET points = points + 1 WHERE id = 1")
		}
		shop.HQ.Write("INSERT INTO satchel_requests (node, name) VALUES ('till', 'ring')")
		shop.Settle(2)
		shop.Expect()
		second.Expect("SELECT count(*), max(points) FROM sale, member WHERE note = 'new' AND member.id = 1", "4|3")
		shop.HQ.Expect("SELECT state FROM satchel_requests", "done")
		till.Expect("SELECT count(*) FROM satchel_provisional", "0")

		_, err := shop.Hub.Setup(t.Context(), office.SetupOptions{})
		expectRefusal(t, err, "no longer a branch")
		shop.Setup("defaults: {send: all}\ntables: {product: {}, member: {}, sale: {}}")
		shop.Settle(1)
		shop.Same("till", "sale", "SELECT * FROM sale")
	})
}

func TestHubsCannotJoinInALoop(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, storeRules)
	shop := f.Branch("shop", "upstream: off")
	for i, hub := range []*fleettest.Fleet{f, shop} {
		options := client.JoinOptions{Adopt: true}
		options.Via, _ = hub.Serve(office.ServeOptions{})
		_, err := client.Join(t.Context(), hub.Ticket(strings.Repeat("n", i+1)), f.HQ.Address, options)
		expectRefusal(t, err, "it is a hub")
	}
}

func TestBranchCannotShareTheAddressesAbove(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, storeRules+"url: https://hub.invalid")
	depot := f.Branch("depot", "")
	for _, rules := range []string{"url: https://hub.invalid/", "upstream: {via: mailbox}"} {
		depot.Load(rules)
		_, err := depot.Hub.Setup(t.Context(), office.SetupOptions{})
		expectRefusal(t, err, "would make a loop of hubs")
	}
}
