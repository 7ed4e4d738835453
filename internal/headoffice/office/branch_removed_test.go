package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func TestAPreferenceAtABranchDropsNoChangeToARowThatHasOnlyLeft(t *testing.T) {
	t.Parallel()
	changes := []string{"UPDATE shop SET owed = owed + 5 WHERE id = 11", "DELETE FROM line WHERE id = 1100"}
	for _, change := range changes {
		c := newChain(t, fleettest.SQLite, "", chainRules, "")
		c.t1.Write("UPDATE shop SET town = 'Ely' WHERE id = 12")
		c.t2.Write("UPDATE shop SET town = 'Bath' WHERE id = 12", change)
		c.branch.Sync("t1")
		c.branch.Cycle()
		c.top.HQ.Write("UPDATE shop SET region_id = 2 WHERE id = 11")
		c.settled()
		clash := c.branch.Expect("t2 open conflict")[0]

		preferHub := rejects.Correction{Prefer: rejects.PreferHub}
		outcomes, err := c.branch.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{clash.ID}},
			office.Order{Correction: preferHub})
		c.top.Must(err)
		if o := outcomes[0]; !o.Failed() || !strings.Contains(o.Reject.Message, "has left the branch") {
			t.Fatalf("%s: the retry was %s: %s", change, o.Action, o.Reject.Message)
		}

		preferHub.Skip = []rejects.Target{{Change: 2}}
		retryAt(c.branch, clash.ID, preferHub)
		c.branch.Expect()
	}
}

func TestAnUnappliedDeleteTakesNoChildThatAnotherTillHasAdded(t *testing.T) {
	t.Parallel()
	c := newChain(t, fleettest.SQLite, "", chainRules, "")
	c.t1.Write("UPDATE shop SET town = 'Bath' WHERE id = 12", "DELETE FROM visit WHERE id = 110")
	c.t2.Write("INSERT INTO line VALUES (5000, 110, 1, 7)")
	c.branch.Sync("t2")
	c.branch.Cycle()
	c.top.HQ.Write("UPDATE route SET region_id = 2 WHERE driver = 'a'")
	c.branch.SyncUp()
	c.top.Cycle()
	c.branch.SyncUp()
	c.settled()
	c.top.HQ.Expect("SELECT quantity FROM line WHERE id = 5000", "7")
	c.top.Expect("a open conflict")
}
