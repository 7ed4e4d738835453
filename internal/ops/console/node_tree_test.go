package console

import (
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestThePagesShowTheTree(t *testing.T) {
	t.Parallel()
	const away = 4 * 24 * time.Hour
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT);"+
		"INSERT INTO note VALUES (1, '')", "tables: {note: {send: all}}")
	f.Pass(-away)
	shop := f.Branch("shop", "")
	shop.Add("idle")
	f.Pass(away)
	shop.Names = nil
	shop.Add("a").Write("UPDATE note SET body = 'a'")
	shop.HQ.Write("UPDATE note SET body = 'shop'")
	f.SettleTree()

	s := signedIn(f)
	s.get("/").has("1 branch has open rejects: shop", "shop/idle never", "2 nodes below", "shop/a 1 open reject")
	s.get("/?show=overdue").has("shop/idle overdue")
	s.get("/nodes/shop").has("Nodes below", "shop/a 1 open reject as usual", "shop/idle overdue never")
	signedIn(shop).get("/").has("This is the branch shop", "0 transactions pending")
}
