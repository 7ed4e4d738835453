package office_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// sampleNodes are the nodes of the full samples that can sync. Each is named for its state.
var sampleNodes = strings.Fields(
	"rejected busy copied lapsed refusing paused stopped silent ahead behind replaced adopted")

// openRejects describes the open and held rejects, in order.
func openRejects(f *fleettest.Fleet) (lines []string) {
	for _, r := range f.Rejects() {
		if r.Label != "oversized" { // only one sample has it
			lines = append(lines, strings.TrimSpace(fmt.Sprint(r.Node, " ", r.State, " ", r.Kind, " ", r.Label)))
		}
	}
	return lines
}

// settleLabelled carries out an order on a node's oldest open reject with that label.
func settleLabelled(f *fleettest.Fleet, node, label string, order office.Order) {
	f.T.Helper()
	open := f.Rejects()
	at := slices.IndexFunc(open, func(r rejects.Reject) bool { return r.Node == node && r.Label == label })
	if at < 0 {
		f.T.Fatalf("%s has no reject %q in %q", node, label, openRejects(f))
	}
	outcomes, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{IDs: []int64{open[at].ID}}, order)
	if err != nil || outcomes[0].Failed() {
		f.T.Fatalf("%v: %+v", err, outcomes)
	}
}

// sampleConverged fails unless each node holds exactly what the samples' rules give it.
func sampleConverged(f *fleettest.Fleet) {
	f.T.Helper()
	const held = `(SELECT id FROM shop WHERE closed = 0 AND region_id IN (SELECT region_id FROM route ` +
		`WHERE driver = :node)
		UNION SELECT shop_id FROM cover WHERE driver = :node)`
	for _, name := range f.Names {
		f.Same(name, "region", "SELECT * FROM region")
		f.Same(name, "item", "SELECT id, name, price FROM item")
		f.Same(name, "cover", "SELECT * FROM cover WHERE driver = :node")
		f.Same(name, "shop", "SELECT * FROM shop WHERE id IN "+held)
		f.Same(name, "owner", "SELECT * FROM owner WHERE id IN (SELECT owner_id FROM shop WHERE id IN "+held+")")
		f.Same(name, "visit", "SELECT * FROM visit WHERE shop_id IN "+held)
		f.Same(name, "visits", "SELECT shop_id, count(*) FROM visit WHERE shop_id IN "+held+" GROUP BY shop_id")
		f.Same(name, "till", "SELECT * FROM till WHERE shop IN "+held)
		f.Node(name).Expect("SELECT count(*) FROM ping", "0")
	}
}

func TestFullSamplesAreTakenUp(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, rules := fullSample(t, engine)
		f.Load(rules)
		f.Names = sampleNodes
		expectSampleStatus(f)
		found := openRejects(f)

		f.Must(f.Hub.Nodes.Resume(t.Context(), "paused"))
		f.Must(f.Client("paused").Hold(t.Context(), 0))
		f.Node("refusing").Script("DROP INDEX one_name; DROP INDEX one_phone")
		f.Sync()
		if cycle := f.Cycle(); cycle.Rows >= 100 {
			t.Errorf("the first cycle sent %d rows, as if it had sent item anew", cycle.Rows)
		}
		f.Settle(3)
		// The retry of what one node had set aside was under way, and so was another's repair.
		want := slices.DeleteFunc(found, func(line string) bool { return line == "refusing open constraint" })
		// Format 1 had purged the history that could tell whether the silent node's shop is still the same row.
		want = append(want, "silent open conflict visit", "lapsed open conflict", "lapsed open conflict")
		if got := openRejects(f); !slices.Equal(got, want) {
			t.Fatalf("rejects are %q, want %q", got, want)
		}
		for _, warning := range f.Warnings() {
			if !strings.Contains(warning, "the hub was restored from a backup") {
				t.Errorf("warning: %s", warning)
			}
		}

		settleSampleRejects(f)
		f.Must(f.Hub.Nodes.Refresh(t.Context(), "refusing")) // it had given up some rows
		f.Settle(2)
		expectSampleRows(f)
		sampleConverged(f)

		if engine == fleettest.Postgres {
			expectNumericsMigrated(f, rules)
			return
		}
		if report := f.Setup(rules); report.SchemaChanged || len(report.Moves) > 0 {
			t.Errorf("the same rules now give %+v", report)
		}
	})
}

// expectNumericsMigrated sets up a sample whose nodes hold a numeric as text, and have work pending on it.
func expectNumericsMigrated(f *fleettest.Fleet, rules string) {
	f.T.Helper()
	const amounts = "SELECT code, amount, typeof(amount) FROM rate WHERE code IN ('m', 'n') ORDER BY amount"
	ahead, behind := f.Node("ahead"), f.Node("behind")
	ahead.Write("INSERT INTO rate (code, band, amount) VALUES ('m', 'low', '100.50')")
	f.Sync("ahead")
	writable := strings.Replace(rules, "accept: none\n    as: rate", "as: rate", 1)
	for _, move := range f.Setup(writable).Moves {
		if !strings.HasSuffix(move.Table, "tariff") {
			f.T.Errorf("the same rules now move %+v", move)
		}
	}
	f.Cycle()
	behind.Write("INSERT INTO rate (code, band, amount) VALUES ('n', 'low', '9.25')")
	f.Sync("behind")
	behind.Expect(amounts, "n|9.25|real", "m|100.5|real")
	f.Settle(1)
	ahead.Expect(amounts, "n|9.25|real", "m|100.5|real")
}

func expectSampleStatus(f *fleettest.Fleet) {
	f.T.Helper()
	status, err := f.Hub.Status(f.T.Context())
	f.Must(err)
	if status.RulesChanged || status.Drift != "" {
		f.T.Errorf("rules changed: %v; drift: %s", status.RulesChanged, status.Drift)
	}
	var inactive []string
	for _, n := range status.Nodes {
		if n.State != "active" {
			inactive = append(inactive, n.Name+" "+n.State)
		}
	}
	want := []string{"invited invited", "paused paused", "revoked revoked", "stopped paused"}
	if !slices.Equal(inactive, want) {
		f.T.Errorf("nodes are %q, want %q", inactive, want)
	}
	health, err := f.Hub.Health(f.T.Context())
	if err != nil || health.Failures.Last != "the disk is full" {
		f.T.Errorf("failures: %+v, %v", health.Failures, err)
	}
}

func settleSampleRejects(f *fleettest.Fleet) {
	f.T.Helper()
	retry := func(c rejects.Correction) office.Order { return office.Order{Correction: c} }
	preferNode, discard := retry(rejects.Correction{Prefer: rejects.PreferNode}), office.Order{Discard: true}
	amount := rejects.Edit{
		Target: rejects.Target{Change: 1}, Column: "amount", Value: rejects.Literal{Value: int64(10)},
	}
	f.HQ.Write("INSERT INTO ping VALUES (404, 'found')")
	settleLabelled(f, "rejected", "conflict", preferNode)
	settleLabelled(f, "rejected", "collision", retry(rejects.Correction{Renumber: true}))
	settleLabelled(f, "rejected", "denied", retry(rejects.Correction{Approve: true}))
	settleLabelled(f, "rejected", "request", retry(rejects.Correction{Set: []rejects.Edit{amount}}))
	settleLabelled(f, "rejected", "constraint", office.Order{})
	settleLabelled(f, "rejected", "schema", discard)
	settleLabelled(f, "busy", "unfit", retry(rejects.Correction{Renumber: true}))
	settleLabelled(f, "busy", "after unfit", discard)
	settleLabelled(f, "copied", "", discard)
	settleLabelled(f, "silent", "visit", preferNode)
	settleLabelled(f, "lapsed", "", preferNode)
	settleLabelled(f, "lapsed", "", discard) // values that cycles replaced, which were only out of date
	settleLabelled(f, "stopped", "", preferNode)
	settleLabelled(f, "stopped", "till", discard)
}

func expectSampleRows(f *fleettest.Fleet) {
	f.T.Helper()
	if left := openRejects(f); len(left) > 0 {
		f.T.Errorf("rejects are left: %q", left)
	}
	f.HQ.Expect("SELECT note FROM visit ORDER BY 1",
		"a stranger", "ahead: after the restore", "busy: applied", "busy: cut", "busy: early", "busy: in the log",
		"busy: lost on the way", "busy: packed", "busy: unfit", "copied: in both", "copied: in the mailbox",
		"copied: long ago",
		"copied: only in the first", "copied: settled", "paused: in the mailbox", "rejected: collided",
		"rejected: held",
		"rejected: no ping", "rejected: renumbered", "revoked: in time", "silent: in the log", "stopped: before",
		"stopped: behind the reject", "took the key")
	f.HQ.Expect("SELECT id, name, town, owed FROM shop WHERE id IN (11, 12, 21, 22, 41, 72) ORDER BY id",
		"11|Dairy|the node's|917", "12|shop 12|the node's|900", "21|shop 21|in the log|3",
		"22|shop 22|in the hub's log|0",
		"41|shop 41|unlogged|0", "72|shop 72|unlogged|0")
	f.HQ.Expect("SELECT note FROM ping ORDER BY 1", "found", "renumbered lately", "renumbered long ago", "the hub's")
	f.HQ.Expect("SELECT id, name, price FROM item WHERE id < 100 OR id = 299 ORDER BY id", "1|rye|8",
		"2|milk|4", "3|eggs|5")
	f.HQ.Expect("SELECT node, state FROM satchel_requests ORDER BY id", "busy|done", "busy|done", "copied|done")
	f.Node("rejected").Expect("SELECT state, result FROM satchel_requests ORDER BY id",
		`done|[{"owed":917}]`, `done|[{"owed":907}]`)
	f.Node("busy").Expect("SELECT code, title FROM rate WHERE CAST(thrice AS INTEGER) = 12", "a|day")
	f.Node("adopted").Expect("SELECT * FROM diary", "its own")
}
