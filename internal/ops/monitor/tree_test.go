package monitor

import (
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestConditionsOfABranch(t *testing.T) {
	t.Parallel()
	const away = 4 * 24 * time.Hour
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT);"+
		"INSERT INTO note VALUES (1, '')", "tables: {note: {send: all}}")
	f.Pass(-away)
	shop := f.Branch("shop", "")
	a, b := shop.Add("a"), shop.Add("b")
	shop.Add("c")
	f.SettleTree()
	shop.Cycle()

	f.Pass(away)
	shop.Names = []string{"a", "b"}
	a.Write("UPDATE note SET body = 'a'")
	b.Write("UPDATE note SET body = 'b'")
	shop.Settle(1)
	expect(f, "1 node has not called in for over 3 days: shop")
	expect(shop, "This branch has not synced with the hub above for over 3 days", "1 reject is open",
		"1 node has not called in for over 3 days: c")

	f.SettleTree()
	expect(f, "1 branch has open rejects: shop", "1 node has not called in for over 3 days: shop/c")

	discardRejects(shop)
	shop.Names = []string{"a", "b", "c"}
	f.SettleTree()
	expect(f)
	expect(shop)
}
