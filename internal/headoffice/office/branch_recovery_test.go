package office_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const (
	oweOne  = "UPDATE shop SET owed = owed + 1 WHERE id = 11"
	owedNow = "SELECT owed FROM shop WHERE id = 11"
)

// trade leaves work at each stage: at head office, only at the branch, and only at a till. It adds 4 to what shop 11
// owes, and each stage builds on the one before.
func (c chain) trade() {
	c.t1.Write(oweOne, "INSERT INTO visit VALUES (1001, 11, 'at the top')")
	c.t2.Write(oweOne, "UPDATE shop SET town = 'Ely' WHERE id = 12")
	c.top.HQ.Write("UPDATE shop SET phone = '1' WHERE id = 12")
	c.settled()
	c.t1.Write(oweOne, "UPDATE visit SET note = 'at the branch' WHERE id = 1001")
	c.branch.Settle(1)
	c.t1.Write(oweOne, "UPDATE visit SET note = 'at the till' WHERE id = 1001")
}

// recovered fails the test unless head office comes to have all of trade once, and no reject stands anywhere.
func (c chain) recovered() {
	c.top.T.Helper()
	for range 3 {
		c.top.SettleTree()
	}
	c.settled()
	c.top.Expect()
	c.branch.Expect()
	c.top.HQ.Expect("SELECT owed, note FROM shop, visit WHERE shop.id = 11 AND visit.id = 1001", "4|at the till")
	c.t1.Expect("SELECT count(*) FROM satchel_provisional", "0")
}

func TestALostBranchIsRebuiltAndItsTillsSendWhatIsMissing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		c := newChain(t, engine, "", chainRules, "")
		c.trade()
		c.t2.Write("UPDATE shop SET phone = '2' WHERE id = 12")
		c.branch.Rebuild("")
		c.branch.AdmitAll()
		c.branch.Settle(4)
		c.t2.Expect(owedNow, "4")

		c.branch.SyncUp()
		if cycle := c.top.Cycle(); cycle.Transactions != 3 {
			t.Errorf("head office was sent %d transactions, want the 3 that it lacked", cycle.Transactions)
		}
		c.recovered()
	})
}

func TestARebuiltBranchOverwritesNothingThatATillHasNotSeen(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.top.Migrate("ALTER TABLE shop RENAME COLUMN phone TO mobile", chainRules)
	c.top.HQ.Write("UPDATE shop SET town = 'Ely' WHERE id = 11")
	c.t1.Write("UPDATE shop SET town = 'Bath' WHERE id = 11")
	c.t1.Write("UPDATE shop SET phone = '7' WHERE id = 12")
	c.branch.Rebuild("")
	c.branch.AdmitAll()
	c.branch.Settle(4)
	c.settled()
	c.branch.Expect("t1 open conflict")
	c.top.HQ.Expect("SELECT town, coalesce(mobile, '') FROM shop WHERE id < 20 ORDER BY id", "Ely|", "town|7")
}

func TestARejectAboveOutlivesItsBranch(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.top.HQ.Write("UPDATE shop SET credit = 100 WHERE id = 11")
	c.t1.Write(labelled("big"), "UPDATE shop SET owed = owed + 500 WHERE id = 11")
	c.settled()
	c.t2.Write(labelled("delivered"), oweOne)
	c.branch.Settle(1)
	c.branch.SyncUp()

	c.branch.Rebuild("")
	c.branch.AdmitAll()
	c.branch.Settle(4)
	c.top.SettleTree()
	c.settled()
	c.branch.Expect()
	standing := c.top.Rejects()
	if len(standing) != 2 || standing[0].Origin != "a/t1" || standing[1].Origin != "a/t2" {
		t.Fatalf("head office has the rejects %+v, want one of each till", standing)
	}
	c.t1.Expect("SELECT label, state FROM satchel_rejects", "big|open")
	c.t2.Expect("SELECT label, state FROM satchel_rejects", "delivered|open")

	c.top.HQ.Write("UPDATE shop SET credit = 900 WHERE id = 11")
	for _, r := range standing {
		retryAt(c.top, r.ID, rejects.Correction{Approve: true})
	}
	c.settled()
	c.t2.Expect(owedNow, "501")
	c.t1.Expect("SELECT label, state FROM satchel_rejects", "big|applied")
}

func TestAnotherHolderOfABranchsNameCannotServeItsTills(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.trade()
	c.top.Must(c.top.Hub.Nodes.Revoke(t.Context(), "a"))
	c.top.Must(os.Rename(c.branch.Dir, c.branch.Dir+"-stolen"))
	other := c.top.Branch("a", "")
	other.HQ.Expect("SELECT count(*) FROM satchel_node WHERE name = 'relayed'", "0")

	c.top.Must(os.Rename(filepath.Join(c.branch.Dir+"-stolen", "t1.db"), other.Node("t1").Address))
	t.Log(other.SyncVia("t1", other.Mailbox()))
	other.Cycle()
	if err := other.Hub.Nodes.Admit(t.Context(), "t1", office.AdmitOptions{}); err == nil {
		t.Error("the new branch has admitted a till of the stolen one")
	}
	_, err := c.top.Hub.Nodes.AddEach(t.Context(), t.TempDir(), []office.NewNode{{Name: "z", Rebuild: true}})
	if err == nil {
		t.Error("a node that never was has been rebuilt")
	}
}

func TestARestoredBranchCountsItsTillsWorkOnce(t *testing.T) {
	for name, reconnect := range map[string]func(c chain){
		"head office first": func(c chain) {
			for range 3 {
				c.branch.SyncUp()
				c.top.Cycle()
			}
		},
		"tills first": func(chain) {},
	} {
		t.Run(name, func(t *testing.T) {
			eachRestore(t, func(t *testing.T, engine fleettest.Engine, backUp func(*fleettest.Fleet) func()) {
				c := newChain(t, engine, "", chainRules, "")
				c.settled()
				restore := backUp(c.branch)
				c.trade()
				restore()
				reconnect(c)
				c.branch.Settle(4)
				c.t2.Expect(owedNow, "4")
				c.recovered()
			})
		})
	}
}

func TestARestoredHeadOfficeGetsItsTillsWorkAgain(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		c := newChain(t, engine, "", chainRules, "")
		c.top.HQ.Write("UPDATE shop SET phone = '1' WHERE id = 12")
		c.settled()
		backup := takeBackup(c.top)
		c.trade()
		restoreFrom(c.top, backup)
		c.recovered()
	})
}

func TestARestoredTillsWorkCrossesItsBranchOnce(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.t1.Write(oweOne)
	backup := filepath.Join(t.TempDir(), "t1.db")
	c.t1.Script("VACUUM INTO '" + backup + "'")
	c.t1.Write(oweOne)
	c.settled()
	c.top.Must(os.Rename(backup, c.t1.Address))
	c.t1.Write(oweOne)
	c.branch.Settle(3)
	c.settled()
	c.top.HQ.Expect(owedNow, "3")

	c.branch.Rebuild("")
	c.branch.AdmitAll()
	c.branch.Settle(4)
	c.settled()
	c.top.Expect()
	c.branch.Expect()
	c.top.HQ.Expect(owedNow, "3")
}

func TestALostRegionIsRebuiltAboveItsShops(t *testing.T) {
	t.Parallel()
	top := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, chainRules)
	region := top.Branch("a", "")
	shop := region.Branch("shop", "")
	till := shop.Add("till")
	till.Write(oweOne)
	shop.HQ.Write(oweOne)
	top.SettleTree()
	till.Write(oweOne)
	region.SettleTree()
	till.Write(oweOne)

	region.Rebuild("")
	region.AdmitAll()
	for range 4 {
		region.SettleTree()
	}
	till.Expect(owedNow, "4")
	top.SettleTree()
	for _, hub := range []*fleettest.Fleet{top, region, shop} {
		hub.Expect()
		hub.HQ.Expect(owedNow, "4")
	}
	till.Expect("SELECT count(*) FROM satchel_provisional", "0")
}

func TestARebuiltBranchSkipsWorkThatHeadOfficeHasForgotten(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", "retain: 2d\n"+chainRules, "retain: 30d")
	c.t1.Write(oweOne)
	for range 19 {
		c.top.HQ.Write("UPDATE item SET price = price + 1")
		c.top.SettleTree()
		c.top.Pass(12 * time.Hour)
	}
	c.top.HQ.Expect("SELECT (SELECT count(*) FROM satchel_relayed), count(*) FROM satchel_relayed_purged", "0|1")
	c.t1.Write(oweOne)
	c.branch.Rebuild("")
	c.branch.AdmitAll()
	c.branch.Settle(4)
	c.settled()
	c.branch.Expect()
	c.top.Expect()
	c.top.HQ.Expect(owedNow, "2")
}

func TestATillsWorkOutlivesAMigrationThatHeadOfficeLostAndRepeated(t *testing.T) {
	for name, witnessed := range map[string]bool{"with the witness": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const (
				mail = "ALTER TABLE shop ADD COLUMN mail TEXT; CREATE TABLE memo (id INTEGER PRIMARY KEY, body TEXT);"
				fax  = "ALTER TABLE shop ADD COLUMN fax TEXT; CREATE TABLE tag (name TEXT PRIMARY KEY);"
				memo = "  memo: {send: all}\n"
				tag  = "  tag: {send: all}\n"
			)
			c := newChain(t, fleettest.SQLite, "", fleettest.ShopRules, "")
			narrower := c.branch.Branch("b", "")
			t3 := narrower.Add("t3")
			restore := hubBackup(c.top)
			c.top.Migrate(mail+fax, fleettest.ShopRules+memo+tag)
			c.settled()
			narrower.Setup("tables:\n  shop: {send: all, omit: [fax]}\n  memo: {send: all}")
			c.t1.Write("UPDATE shop SET mail = 'sent' WHERE id = 11")
			c.t2.Write("UPDATE shop SET mail = 'rejected' WHERE id = 11")
			c.settled()
			t3.Write("UPDATE shop SET mail = 'pending' WHERE id = 12", "INSERT INTO memo VALUES (1, 'pending')")

			restore()
			if !witnessed {
				loseWitnesses(c.top)
			}
			c.top.Migrate(fax+mail, fleettest.ShopRules+tag+memo)
			for range 4 {
				c.branch.SyncUp()
				c.top.Cycle()
			}
			c.top.SettleTree()
			c.top.SettleTree()
			c.top.Expect()
			narrower.Expect()
			for _, db := range []*fleettest.DB{c.top.HQ, c.t1, t3} {
				db.Expect("SELECT mail FROM shop WHERE id < 20 ORDER BY id", "sent", "pending")
				db.Expect("SELECT body FROM memo", "pending")
			}
			t3.Expect("SELECT count(*) FROM pragma_table_info('shop') WHERE name = 'fax'", "0")

			retryAt(c.branch, c.branch.Expect("t2 open conflict")[0].ID, rejects.Correction{Prefer: rejects.PreferNode})
			t3.Write("UPDATE shop SET mail = 'later' WHERE id = 12")
			c.settled()
			c.top.HQ.Expect("SELECT mail FROM shop WHERE id < 20 AND fax IS NULL ORDER BY id", "rejected", "later")
		})
	}
}

func TestWorkPastTheLimitOfALostBranchsKeyComesAgain(t *testing.T) {
	t.Parallel()
	const limit = 2000
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.settled()
	c.t1.Script("BEGIN;" + strings.Repeat(labelled("")+";"+oweOne+";"+labelled("")+";"+
		"UPDATE shop SET owed = owed - 1 WHERE id = 11;", limit/2) + "COMMIT")
	c.t1.Write(labelled("last"), "UPDATE shop SET town = 'Ely' WHERE id = 12")
	c.branch.Settle(1)
	late := t.TempDir()
	c.top.Must(c.branch.SyncVia("a", late))

	c.branch.Rebuild("")
	c.top.Must(os.CopyFS(filepath.Join(c.top.Mailbox(), "up"), os.DirFS(filepath.Join(late, "up"))))
	c.top.Cycle()
	c.branch.AdmitAll()
	c.branch.Settle(4)
	c.top.SettleTree()
	c.top.HQ.Expect("SELECT count(*) FROM satchel_rejects", fmt.Sprint(limit))
	c.top.HQ.Expect("SELECT town FROM shop WHERE id = 12", "Ely")
}
