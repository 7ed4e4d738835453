package office_test

import (
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// chainRules are ShopRules with a request in each direction.
const chainRules = fleettest.ShopRules + `
requests:
  move:
    args: [shop, region]
    holds: {shop: shop}
    sql: UPDATE shop SET region_id = :region WHERE id = :shop RETURNING name
  count_visits:
    at: node
    args: [shop]
    sql: SELECT count(*) AS visits FROM visit WHERE shop_id = :shop
`

// chain is a head office, its branch a, which has shops 11 and 12, and two tills.
type chain struct {
	top, branch *fleettest.Fleet
	t1, t2      *fleettest.DB
}

func newChain(t *testing.T, engine fleettest.Engine, script, rules, branchRules string) chain {
	t.Helper()
	c := chain{top: fleettest.New(t, engine, fleettest.ShopSchema+";\n"+script, rules)}
	c.branch = c.top.Branch("a", branchRules)
	c.t1 = c.branch.Add("t1")
	c.t2 = c.branch.Add("t2")
	return c
}

// settled settles the tree, and fails the test unless every site then has head office's rows.
func (c chain) settled() {
	c.top.T.Helper()
	c.top.SettleTree()
	c.top.Converged("a/a", "a/t1", "a/t2")
}

func labelled(label string) string { return "INSERT INTO satchel_begin VALUES ('" + label + "')" }

func retryAt(f *fleettest.Fleet, id int64, correction rejects.Correction) {
	f.T.Helper()
	outcomes, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{IDs: []int64{id}}, office.Order{
		Correction: correction,
	})
	f.Must(err)
	if slices.ContainsFunc(outcomes, office.Outcome.Failed) {
		f.T.Fatalf("the retry failed: %+v", outcomes)
	}
}

func TestTillsShareTheirWorkWhileTheLineIsDown(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		c := newChain(t, engine, "", chainRules, "")
		c.t1.Write(labelled("one"), "INSERT INTO visit VALUES (1001, 11, 't1')", "UPDATE shop SET owed = owed + 5")
		c.t2.Write(labelled("two"), "INSERT INTO visit VALUES (1002, 11, 't2')", "UPDATE shop SET owed = owed + 7")
		c.branch.HQ.Write("UPDATE shop SET owed = owed + 1")
		c.branch.Settle(1)
		c.t1.Write(labelled("three"), "UPDATE visit SET note = 'both' WHERE id = 1002")
		c.branch.Settle(1)
		c.t2.Expect("SELECT note FROM visit WHERE id > 1000 ORDER BY id", "t1", "both")
		c.t2.Expect("SELECT owed FROM shop", "13", "13")
		c.t1.Expect("SELECT label FROM satchel_provisional", "one", "three")

		c.branch.SyncUp()
		if cycle := c.top.Cycle(); cycle.Transactions != 4 {
			t.Errorf("head office had %d transactions, want 4", cycle.Transactions)
		}
		c.branch.SyncUp()
		if cycle := c.branch.Cycle(); cycle.Rows != 0 {
			t.Errorf("the answer from above sent the tills %d rows that they have", cycle.Rows)
		}
		c.settled()
		c.top.Expect()
		c.branch.Expect()
		c.top.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "13")
		c.t1.Expect("SELECT count(*) FROM satchel_provisional", "0")
		c.t2.Expect("SELECT count(*) FROM satchel_provisional", "0")
	})
}

func TestATillGoesOnWhileItsEarlierWorkIsTakenBackAndRedone(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.t1.Write("INSERT INTO visit VALUES (1001, 11, 'first')", "UPDATE shop SET town = 'Ely' WHERE id = 11")
	c.branch.Settle(1)
	c.top.HQ.Write("UPDATE shop SET phone = '1' WHERE id = 11")
	c.top.Cycle()
	c.branch.SyncUp()
	c.t1.Write("UPDATE visit SET note = 'second' WHERE id = 1001", "UPDATE shop SET town = 'Bath' WHERE id = 11")
	c.branch.Settle(1)
	c.t2.Expect("SELECT town, phone, note FROM shop JOIN visit ON shop_id = shop.id WHERE visit.id = 1001",
		"Bath|1|second")
	c.settled()
	c.top.Expect()
	c.branch.Expect()
}

func TestAClashBetweenTillsIsSettledAtTheBranch(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.top.HQ.Write("UPDATE shop SET phone = '1' WHERE id = 11")
	c.top.Cycle()
	c.branch.SyncUp()
	c.t1.Write("UPDATE shop SET town = 'Ely' WHERE id = 11")
	c.branch.Sync("t1")
	c.branch.Cycle()
	c.t2.Write(labelled("late"), "UPDATE shop SET town = 'Bath' WHERE id = 11")
	c.settled()
	c.top.Expect()
	clash := c.branch.Expect("t2 open conflict")[0]
	c.t2.Expect("SELECT id, state FROM satchel_rejects", "1|open")

	c.top.HQ.Write("UPDATE shop SET town = 'York' WHERE id = 11")
	retryAt(c.branch, clash.ID, rejects.Correction{Prefer: rejects.PreferNode})
	c.settled()
	if above := c.top.Expect("a open conflict")[0]; above.Origin != "a/t2" || above.Label != "late" {
		t.Errorf("the retried work is %q of %s, want late of a/t2", above.Label, above.Origin)
	}
}

func TestHeadOfficeHasTheLastWord(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		c := newChain(t, engine, "", chainRules, "")
		c.top.HQ.Write("UPDATE shop SET credit = 100 WHERE id = 11")
		c.t1.Write(labelled("big"), "INSERT INTO visit VALUES (1001, 11, 'big')",
			"UPDATE shop SET owed = 500 WHERE id = 11")
		c.t1.Write(labelled("fine"), "INSERT INTO visit VALUES (1002, 12, 'fine')")
		c.branch.Settle(1)
		c.branch.SyncUp()
		c.top.Cycle()
		c.branch.SyncUp()
		// The till has not heard of the reject, and builds on it.
		c.t1.Write(labelled("line"), "INSERT INTO line VALUES (5001, 1001, 1, 2)")
		c.t1.Write(labelled("more"), "UPDATE line SET quantity = 3 WHERE id = 5001")
		c.t1.Write(labelled("gone"), "INSERT INTO line VALUES (5002, 1001, 1, 9)")
		c.t1.Write(labelled("undo"), "DELETE FROM line WHERE id = 5002")
		c.t1.Write(labelled("apart"), "INSERT INTO visit VALUES (1003, 12, 'apart')")
		c.settled()

		c.branch.Expect()
		found := c.top.Expect("a open constraint", "a held constraint", "a held constraint", "a held constraint",
			"a held constraint")
		if found[0].Origin != "a/t1" || found[0].Label != "big" {
			t.Errorf("the reject is %q of %s, want big of a/t1", found[0].Label, found[0].Origin)
		}
		c.t2.Expect("SELECT note FROM visit WHERE id > 1000 ORDER BY id", "fine", "apart")
		c.t1.Expect("SELECT id, label, state, changes ->> '$[0].table' FROM satchel_rejects LIMIT 2",
			"1000000000001|big|open|visit", "1000000000002|line|held|line")
		c.t2.Expect("SELECT count(*) FROM satchel_rejects", "0")
		c.t1.Expect("SELECT count(*) FROM satchel_provisional", "0")

		c.top.HQ.Write("UPDATE shop SET credit = 900 WHERE id = 11")
		retryAt(c.top, found[0].ID, rejects.Correction{})
		c.settled()
		c.top.Expect()
		c.t2.Expect("SELECT id, quantity FROM line WHERE visit_id = 1001", "5001|3")
		c.t1.Expect("SELECT DISTINCT state FROM satchel_rejects", "applied")
	})
}

func TestWorkOnARowThatHasLeftTheBranchReachesHeadOffice(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		c := newChain(t, engine, "", chainRules, "")
		c.t1.Write(`INSERT INTO satchel_requests (name, args) VALUES ('move', '{"shop": 11, "region": 2}')`)
		c.branch.Sync("t1")
		c.branch.Cycle()
		c.branch.SyncUp()
		c.top.Cycle()
		c.branch.SyncUp()
		c.t2.Write(labelled("visit"), "INSERT INTO visit VALUES (1001, 11, 'late')")
		c.t2.Write(labelled("town"), "UPDATE shop SET town = 'Ely' WHERE id = 11")
		c.settled()
		c.top.Expect()
		c.branch.Expect()
		c.top.HQ.Expect("SELECT town, note FROM shop JOIN visit ON shop_id = shop.id WHERE visit.id = 1001", "Ely|late")
		c.t1.Expect("SELECT state, result FROM satchel_requests", `done|[{"name":"shop 11"}]`)
		c.branch.HQ.Expect("SELECT count(*) FROM satchel_requests", "0")
	})
}

func TestAChangeAboveClashesAtATillEvenIfItWasChangedBack(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.t2.Write("UPDATE shop SET phone = '2' WHERE id = 11")
	c.branch.Settle(1)
	for _, town := range []string{"Ely", "town"} {
		c.top.HQ.Write("UPDATE shop SET town = '" + town + "' WHERE id = 11")
		c.top.Cycle()
	}
	c.branch.SyncUp()
	c.t1.Write("UPDATE shop SET town = 'Bath' WHERE id = 11")
	c.settled()
	c.branch.Expect()
	c.top.Expect("a open conflict")
}

func TestAKeyThatWentToAnotherRowAboveNamesAnotherRowAtATill(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.t1.Write("INSERT INTO visit VALUES (1001, 11, 'same')")
	c.branch.Settle(1)
	c.top.HQ.Write("INSERT INTO visit VALUES (1001, 11, 'same')")
	c.branch.SyncUp()
	c.top.Cycle()
	c.branch.SyncUp()
	c.t1.Write("INSERT INTO line VALUES (5001, 1001, 1, 2)")
	c.settled()
	found := c.top.Expect("a open collision", "a held collision")
	retryAt(c.top, found[0].ID, rejects.Correction{Renumber: true})
	c.settled()
	renumbered := c.t1.Text("SELECT new_id FROM satchel_renumbered WHERE old_id = 1001")
	c.top.HQ.Expect("SELECT visit_id FROM line WHERE id = 5001", renumbered)
}

func TestATriggerCountsOnceThroughABranch(t *testing.T) {
	t.Parallel()
	const trigger = `CREATE TRIGGER book AFTER INSERT ON line BEGIN
		UPDATE shop SET owed = owed + new.quantity WHERE id = (SELECT shop_id FROM visit WHERE id = new.visit_id); END`
	for _, atBranch := range []bool{false, true} {
		c := newChain(t, fleettest.SQLite, trigger, chainRules, "")
		c.t1.Script(trigger)
		if atBranch {
			c.branch.HQ.Script(trigger)
		}
		c.settled()
		for _, id := range []string{"5001", "5002"} {
			c.t1.Write("INSERT INTO line VALUES (" + id + ", 110, 1, 10)")
			c.branch.Settle(1)
			c.settled()
		}
		c.t2.Expect("SELECT owed FROM shop WHERE id = 11", "20")
		c.top.Expect()
		c.branch.Expect()
		if warnings := c.branch.Warnings(); warnings != nil {
			t.Errorf("with the trigger at the branch %t, it warned: %q", atBranch, warnings)
		}
	}
}

func TestATillsDayCanBeSplitAtHeadOffice(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.top.HQ.Write("UPDATE shop SET credit = 100 WHERE id = 11")
	till, err := sqlite.Open(c.t1.Address, nil)
	c.top.Must(err)
	for _, sql := range []string{
		"INSERT INTO visit VALUES (1001, 11, 'before')",
		"UPDATE shop SET owed = 500 WHERE id = 11",
		"INSERT INTO visit VALUES (1002, 11, 'after')",
	} {
		c.top.Must(till.Script(sql))
		c.top.Must(till.Script("UPDATE satchel_log SET tag = tag - (5000 << 32) WHERE id > 0")) // five seconds pass
	}
	c.top.Must(till.Close())
	c.settled()
	whole := c.top.Expect("a open constraint")[0]
	_, err = c.top.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{whole.ID}}, office.Order{Split: true})
	c.top.Must(err)
	c.settled()
	c.t2.Expect("SELECT note FROM visit WHERE id > 1000 ORDER BY id", "before", "after")
	c.t1.Expect("SELECT state FROM satchel_rejects", "split", "open")
}

func TestARejectAboveShowsATillOfANarrowerBranchOnlyItsOwnChanges(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, `tables:
  shop: {send: all, omit: [phone]}
  visit: {send: {follow: shop, where: "note <> 'secret'"}}`)
	c.top.HQ.Write("UPDATE shop SET phone = 'secret' WHERE id = 11", "INSERT INTO visit VALUES (1001, 11, 'secret')",
		"DELETE FROM line")
	c.top.SettleTree()
	c.top.HQ.Write("UPDATE shop SET town = 'Ely' WHERE id = 12")
	c.t1.Write("DELETE FROM visit WHERE id = 120", "DELETE FROM shop WHERE id = 12")
	c.top.SettleTree()
	c.top.Expect("a open conflict")
	c.t1.Expect("SELECT json_array_length(changes), changes LIKE '%phone%' FROM satchel_rejects", "2|0")
}

func TestFourTiers(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		top := fleettest.New(t, engine, fleettest.ShopSchema, chainRules)
		region := top.Branch("a", "")
		shop := region.Branch("shop", "")
		till := shop.Add("till")
		other := region.Branch("other", "").Add("till")
		top.HQ.Write("UPDATE shop SET credit = 100 WHERE id = 11")
		till.Write(labelled("big"), "INSERT INTO visit VALUES (1001, 11, 'big')",
			"UPDATE shop SET owed = 500 WHERE id = 11")
		till.Write(labelled("fine"), "UPDATE shop SET owed = owed + 5 WHERE id = 12")
		other.Write("UPDATE shop SET owed = owed + 7 WHERE id = 12")
		region.SettleTree()
		other.Expect("SELECT owed FROM shop ORDER BY id", "500", "12")
		till.Expect("SELECT label FROM satchel_provisional", "big", "fine")

		for _, node := range []string{"a/shop/till", "a/shop/nobody"} {
			_, err := top.Hub.Nodes.Request(t.Context(), node, "count_visits", map[string]any{"shop": 12})
			top.Must(err)
		}
		top.SettleTree()
		top.SettleTree()
		top.HQ.Expect("SELECT node, state, result FROM satchel_requests ORDER BY id",
			`a/shop/till|done|[{"visits":1}]`, "a/shop/nobody|rejected|there is no such node")
		other.Expect("SELECT owed FROM shop ORDER BY id", "0", "12")
		till.Expect("SELECT count(*) FROM satchel_provisional", "0")
		till.Expect("SELECT id, label, state FROM satchel_rejects", "2000000000001|big|open")
		found, err := top.Hub.Rejects.List(t.Context(), rejects.Filter{Node: "a/shop"})
		if err != nil || len(found) != 1 || found[0].Origin != "a/shop/till" {
			t.Fatalf("the rejects of a/shop are %+v, %v; want one of a/shop/till", found, err)
		}

		top.Must(shop.Hub.Nodes.Refresh(t.Context(), "till"))
		top.SettleTree()
		till.Expect("SELECT label, state FROM satchel_rejects", "big|open")
		top.HQ.Write("UPDATE shop SET credit = 900 WHERE id = 11")
		retryAt(top, found[0].ID, rejects.Correction{})
		top.SettleTree()
		top.Converged("a/a", "a/shop/shop", "a/shop/till", "a/other/till")
		till.Expect("SELECT state FROM satchel_rejects", "applied")
	})
}
