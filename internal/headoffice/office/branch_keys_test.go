package office_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// sharedSales makes a head office whose table of sales goes to every node.
func sharedSales(t *testing.T, engine fleettest.Engine, key, ids string) *fleettest.Fleet {
	t.Helper()
	if engine == fleettest.Postgres {
		key = "BIGSERIAL PRIMARY KEY"
	}
	return fleettest.New(t, engine, "CREATE TABLE sale (id "+key+", site TEXT NOT NULL)",
		"tables: {sale: {send: all, ids: "+ids+"}}")
}

const (
	countedKey = "INTEGER PRIMARY KEY AUTOINCREMENT"
	risingKeys = "{bits: 64, rising: true}"
	plainSale  = "INSERT INTO sale (site) VALUES ('a'), ('b')"
	namedSale  = "INSERT INTO sale VALUES ((SELECT id FROM satchel_next_id WHERE name = 'sale'), 'a')"
)

func numberAt(t *testing.T, db *fleettest.DB, sql string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(db.Text(sql), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func keysInHand(t *testing.T, db *fleettest.DB) int64 {
	t.Helper()
	return numberAt(t, db, "SELECT coalesce(sum(stop - next), 0) FROM satchel_blocks")
}

func TestKeysNeverCollideBelowBranches(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		engine           fleettest.Engine
		key, ids, insert string
	}{
		"rising":       {fleettest.Postgres, countedKey, risingKeys, plainSale},
		"no generator": {fleettest.SQLite, "INTEGER PRIMARY KEY", risingKeys, plainSale},
		"32 bits":      {fleettest.SQLite, countedKey, "{bits: 32, rising: true}", plainSale},
		"fixed":        {fleettest.SQLite, countedKey, "{bits: 32}", namedSale + ";" + namedSale},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := sharedSales(t, c.engine, c.key, c.ids)
			region := f.Branch("region", "")
			shop := region.Branch("shop", "")
			sites := []*fleettest.DB{shop.HQ, shop.Add("till1"), shop.Add("till2"), region.HQ, f.HQ, f.Add("van")}
			for round := range 4 {
				for _, site := range sites {
					site.Script(c.insert)
				}
				if round%2 == 0 {
					shop.Settle(1)
				} else {
					f.SettleTree()
				}
			}
			for _, hub := range []*fleettest.Fleet{f, region, shop} {
				hub.Expect()
			}
			for _, site := range sites {
				site.Expect("SELECT count(*) FROM sale", "48")
			}
		})
	}
}

func TestABranchKeepsAReserveOfKeys(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for ids, want := range map[string][2]int64{risingKeys: {10_000, 10_000_000}, "{bits: 32}": {2_000, 48_000}} {
			f := sharedSales(t, engine, countedKey, ids)
			shop := f.Branch("shop", "")
			stop := numberAt(t, shop.HQ, "SELECT stop FROM satchel_blocks")
			till := shop.Add("till1")
			if got := keysInHand(t, till); got < want[0] {
				t.Errorf("%s: a till that is added offline has %d keys", ids, got)
			}
			till.Expect(fmt.Sprint("SELECT stop < ", stop, " FROM satchel_blocks"), "1")
			shop.HQ.Expect("SELECT count(*) FROM satchel_branch_blocks", "0")
			f.SettleTree()
			if got := keysInHand(t, shop.HQ); got < want[1] {
				t.Errorf("%s: after one exchange the branch has %d keys", ids, got)
			}
		}
	})
}

func TestAnIdleBranchStopsSpendingKeys(t *testing.T) {
	t.Parallel()
	f := sharedSales(t, fleettest.SQLite, "INTEGER PRIMARY KEY", risingKeys)
	shop := f.Branch("shop", "")
	shop.Add("till1").Write(plainSale)
	for range 5 {
		f.SettleTree()
	}
	const block = "SELECT next, stop FROM satchel_blocks"
	before := shop.HQ.Lines(block)
	f.SettleTree()
	shop.HQ.Expect(block, before...)
}

func TestABranchRefusesAStrayKey(t *testing.T) {
	t.Parallel()
	f := sharedSales(t, fleettest.SQLite, countedKey, risingKeys)
	shop := f.Branch("shop", "")
	till1, till2 := shop.Add("till1"), shop.Add("till2")
	stop := numberAt(t, shop.HQ, "SELECT stop FROM satchel_blocks")
	till1.Write("INSERT INTO sale VALUES (5000000000, 'stray')")
	shop.Settle(1)
	for _, site := range []*fleettest.DB{till1, till2, shop.HQ} {
		site.Write(plainSale)
	}
	shop.Settle(1)
	if found := shop.Rejects(); len(found) != 1 || !strings.Contains(found[0].Message, "branch has leased") {
		t.Errorf("the branch has the rejects %+v", found)
	}
	shop.HQ.Expect(fmt.Sprint("SELECT count(*), max(id) < ", stop, " FROM sale"), "6|1")
}

func TestABranchThatRunsOutOfKeysSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	f := sharedSales(t, fleettest.SQLite, countedKey, risingKeys)
	shop := f.Branch("shop", "")
	till1, till2 := shop.Add("till1"), shop.Add("till2")
	spendDownTo := func(left int) {
		_, err := f.Open("shop/shop").Reserve(t.Context(), "sale", keysInHand(t, shop.HQ)-int64(left))
		f.Must(err)
	}
	sellAtBoth := func() {
		till1.Write(plainSale)
		till2.Write(plainSale)
		shop.Settle(1)
	}
	lowKeys := func() []string {
		status, err := shop.Hub.Status(t.Context())
		f.Must(err)
		return status.Upstream.LowKeys
	}
	spendDownTo(50_000)
	sellAtBoth()
	if got := keysInHand(t, till1); got > 1_000 || !slices.Equal(lowKeys(), []string{"sale"}) {
		t.Errorf("with few keys left, a till gets %d, and the tables that are low are %v", got, lowKeys())
	}
	spendDownTo(5)
	sellAtBoth()
	if warnings := shop.Warnings(); !strings.Contains(strings.Join(warnings, "\n"), "has leased all its keys of sale") {
		t.Errorf("the warnings are %q", warnings)
	}
	f.Pass(time.Hour)
	f.SettleTree()
	sellAtBoth()
	f.SettleTree()
	f.HQ.Expect("SELECT count(*) FROM sale", "12")
	if got := min(keysInHand(t, till1), keysInHand(t, till2)); got < 9_000 || lowKeys() != nil {
		t.Errorf("afterwards a till has %d keys, and the tables that are low are %v", got, lowKeys())
	}
}

func TestARestoredBranchSkipsKeysWithinItsBlock(t *testing.T) {
	t.Parallel()
	f := sharedSales(t, fleettest.SQLite, countedKey, risingKeys)
	shop := f.Branch("shop", "")
	shop.Add("till1")
	had, stop := keysInHand(t, shop.HQ), numberAt(t, shop.HQ, "SELECT stop FROM satchel_blocks")
	_, err := shop.Hub.Promote(t.Context(), office.PromoteOptions{Force: true})
	f.Must(err)
	if left := keysInHand(t, shop.HQ); left < had/9 || left > had/2 {
		t.Errorf("of %d keys, %d are left", had, left)
	}
	shop.HQ.Write(plainSale)
	shop.HQ.Expect(fmt.Sprint("SELECT count(*) FROM sale WHERE id BETWEEN ", stop-had/2, " AND ", stop), "2")
}
