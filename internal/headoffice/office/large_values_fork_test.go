package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// awaitWholeFile leaves the hub waiting for the whole of a file in which node a has edited essay 1 and added essay 2.
// The next file adds essay 9. It returns the node's body of essay 1.
func awaitWholeFile(f *fleettest.Fleet, body string) string {
	loseCopies(f)
	return sendClashingEdit(f, body)
}

// sendClashingEdit has node a send those two files, and the hub change essay 1 before its cycle.
func sendClashingEdit(f *fleettest.Fleet, body string) string {
	edited := body + " from a"
	f.Node("a").Write("UPDATE essay SET body = body || ' from a'; INSERT INTO essay VALUES (2, 'ours', 'With it', '')")
	f.Sync("a")
	f.Node("a").Write("INSERT INTO essay VALUES (9, 'ours', 'Later', '')")
	f.Sync("a")
	f.HQ.Write("UPDATE essay SET body = 'gone'")
	f.Cycle()
	return edited
}

func TestARestoredNodesClashingPatchStandsWholeInAReject(t *testing.T) {
	t.Parallel()
	f, body := essays(t, fleettest.SQLite)
	cloneNode(f, "a", "backup")
	edited := sendClashingEdit(f, body)
	cloneNode(f, "backup", "a")
	f.Settle(3)
	retryWith(f, f.Expect("a open conflict")[0].ID, rejects.Correction{Prefer: rejects.PreferNode})
	f.Settle(1)
	expectBody(f, edited, f.HQ, f.Node("a"))
	f.HQ.Expect("SELECT id FROM essay ORDER BY id", "1", "2", "9")
}

func TestARestoredNodesThinFileBecomesARejectAndBlocksNothing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, body := essays(t, engine)
		cloneNode(f, "a", "backup")
		awaitWholeFile(f, body)
		cloneNode(f, "backup", "a")
		f.Node("a").Write("INSERT INTO essay VALUES (3, 'ours', 'Restored', '')")
		f.Settle(4)
		f.HQ.Expect("SELECT id FROM essay ORDER BY id", "1", "3", "9")
		f.Same("a", "essay", "SELECT * FROM essay")
		expectNoStall(f)
		r := f.Expect("a open fork")[0]
		if !strings.Contains(r.Message, "NULL here") {
			t.Errorf("the reject says %q", r.Message)
		}

		approve := rejects.Correction{Approve: true, Prefer: rejects.PreferNode}
		_, _ = f.Hub.Rejects.Settle(t.Context(), byID(r.ID), office.Order{Correction: approve}) // it is refused
		f.Expect("a open fork")
		expectBody(f, "gone", f.HQ)
		retryWith(f, r.ID, rejects.Correction{Approve: true, Skip: []rejects.Target{{Change: 1}}})
		f.HQ.Expect("SELECT id FROM essay ORDER BY id", "1", "2", "3", "9")
	})
}

func TestACopiedNodeSendsItsThinFileWholeAfterTheHubHasGivenUp(t *testing.T) {
	t.Parallel()
	f, body := essays(t, fleettest.SQLite)
	cloneNode(f, "a", "copy")
	edited := awaitWholeFile(f, body)
	for range 3 {
		f.Sync("copy")
		f.Cycle()
	}
	f.Expect("a open fork")
	f.HQ.Expect("SELECT id FROM essay ORDER BY id", "1", "9")

	f.Settle(4)
	whole := f.Expect("a open fork", "a open fork")[1]
	retryWith(f, whole.ID, rejects.Correction{Approve: true, Prefer: rejects.PreferNode})
	f.Settle(1)
	expectBody(f, edited, f.HQ, f.Node("b"))
	f.HQ.Expect("SELECT id FROM essay ORDER BY id", "1", "2", "9")
	expectNoStall(f)
}

func TestARevokedNodesWaitingThinFileBecomesAReject(t *testing.T) {
	t.Parallel()
	f, body := essays(t, fleettest.SQLite)
	awaitWholeFile(f, body)
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
	f.Cycle()
	if r := f.Expect("a open denied", "a open denied")[0]; !strings.Contains(r.Message, "NULL stands for") {
		t.Errorf("the reject says %q", r.Message)
	}
}

func TestARekeyedNodeSendsItsWaitingThinFileWhole(t *testing.T) {
	t.Parallel()
	f, body := essays(t, fleettest.SQLite)
	edited := awaitWholeFile(f, body)
	ticket := endKeyOfA(f)
	f.Cycle()
	f.Must(redeemAt(f, ticket, "a"))
	f.Settle(3)
	expectNoStall(f)
	retryWith(f, f.Expect("a open conflict")[0].ID, rejects.Correction{Prefer: rejects.PreferNode})
	expectBody(f, edited, f.HQ)
	f.HQ.Expect("SELECT id FROM essay ORDER BY id", "1", "2", "9")
}
