package office_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const callStates = "SELECT node, state, result FROM satchel_requests ORDER BY id"

func callCountVisits(f *fleettest.Fleet, path string) {
	f.T.Helper()
	_, err := f.Hub.Nodes.Request(f.T.Context(), path, "count_visits", map[string]any{"shop": 12})
	f.Must(err)
}

func TestACallThroughANodeThatIsNoBranchIsRejected(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.top.Add("b")
	callCountVisits(c.top, "b/t1")
	callCountVisits(c.top, "a/t1/t2")
	c.top.SettleTree()
	c.top.SettleTree()
	c.top.HQ.Expect(callStates, "b/t1|rejected|there is no such node", "a/t1/t2|rejected|there is no such node")
	c.t1.Expect("SELECT count(*) FROM satchel_provisional", "0")
}

func TestACallThatWaitsAtABranchIsRejectedOnceItsHubIsUninstalled(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	callCountVisits(c.top, "a/t1")
	c.top.Cycle()
	c.branch.SyncUp()
	c.top.Must(c.branch.Hub.Uninstall(t.Context()))
	c.branch.SyncUp()
	c.branch.SyncUp()
	c.top.Cycle()
	c.top.HQ.Expect(callStates, "a/t1|rejected|there is no such node")
}

func TestARestoredTillListsItsRejectsFromAbove(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	backup := filepath.Join(t.TempDir(), "t1.db")
	c.t1.Script("VACUUM INTO '" + backup + "'")
	c.top.HQ.Write("UPDATE shop SET credit = 100 WHERE id = 11")
	c.t1.Write(labelled("big"), "UPDATE shop SET owed = owed + 500 WHERE id = 11")
	c.settled()
	c.top.Must(os.Rename(backup, c.t1.Address))
	c.t1.Write(labelled("same number"), oweOne)
	c.branch.Settle(3)
	c.t1.Expect("SELECT label, state FROM satchel_rejects", "big|open")
	c.t1.Expect("SELECT label FROM satchel_provisional", "same number")

	c.top.HQ.Write("UPDATE shop SET credit = 900 WHERE id = 11")
	retryAt(c.top, c.top.Expect("a open constraint")[0].ID, rejects.Correction{})
	c.settled()
	c.t1.Expect("SELECT label, state FROM satchel_rejects", "big|applied")
	c.t1.Expect(owedNow, "501")
}

func TestARejectThatHeadOfficeHasLostLeavesEveryTier(t *testing.T) {
	t.Parallel()
	top := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, chainRules)
	shop := top.Branch("a", "").Branch("shop", "")
	till := shop.Add("till")
	top.HQ.Write("UPDATE shop SET credit = 100 WHERE id = 11")
	backup := takeBackup(top)
	till.Write(labelled("big"), "UPDATE shop SET owed = owed + 500 WHERE id = 11")
	top.SettleTree()
	restoreFrom(top, backup)
	for range 4 {
		top.SettleTree()
	}
	id := top.HQ.Text("SELECT id FROM satchel_rejects")
	const listed = "SELECT id % 1000000000000, label, state FROM satchel_rejects"
	shop.HQ.Expect(listed, id+"|big|open")
	till.Expect(listed, id+"|big|open")

	top.Must(shop.Hub.Nodes.Refresh(t.Context(), "till"))
	top.SettleTree()
	till.Expect(listed, id+"|big|open")
}

func TestHeadOfficeSaysWhereATillIsManaged(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	err := c.top.Hub.Nodes.Revoke(t.Context(), "a/t1")
	if err == nil || !strings.Contains(err.Error(), `run this at a, for "t1"`) {
		t.Errorf("revoking a till at head office gave %v", err)
	}
}

func TestACallEndsWhenANodeOnItsPathIsReplaced(t *testing.T) {
	for name, replace := range map[string]func(c chain){
		"till": func(c chain) {
			c.top.Must(c.branch.Hub.Nodes.Revoke(c.top.T.Context(), "t1"))
			_, err := c.branch.Hub.Nodes.Add(c.top.T.Context(), c.top.T.TempDir(), nil, "t1")
			c.top.Must(err)
		},
		"branch":   func(c chain) { c.branch.Rebuild("") },
		"hub half": func(c chain) { c.top.Must(c.branch.Hub.Uninstall(c.top.T.Context())) },
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				c := newChain(t, engine, "", chainRules, "")
				callCountVisits(c.top, "a/t1")
				c.top.SettleTree()
				c.top.SettleTree()
				callCountVisits(c.top, "a/t1")
				c.top.Cycle()
				c.branch.SyncUp()
				c.branch.Cycle()
				replace(c)
				c.branch.SyncUp()
				c.top.Cycle()
				c.top.HQ.Expect(callStates,
					`a/t1|done|[{"visits":1}]`, "a/t1|rejected|the node was replaced before it answered")
			})
		})
	}
}

func TestAnAnswerThatWasDeliveredOutlivesTheRevocationsOnItsPath(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	callCountVisits(c.top, "a/t1")
	c.top.SettleTree()
	c.branch.Sync("t1")
	c.top.Must(c.branch.Hub.Nodes.Revoke(t.Context(), "t1"))
	c.branch.Cycle()
	c.branch.SyncUp()
	c.top.Must(c.top.Hub.Nodes.Revoke(t.Context(), "a"))
	c.top.Cycle()
	c.top.HQ.Expect(callStates, `a/t1|done|[{"visits":1}]`)
}
