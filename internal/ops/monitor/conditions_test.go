package monitor

import (
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/sequence"
)

// expect fails the test unless each of the hub's conditions starts as one of want does.
func expect(f *fleettest.Fleet, want ...string) {
	f.T.Helper()
	report, err := Check(f.T.Context(), f.Hub, DefaultOverdue)
	f.Must(err)
	startsWith := func(c Condition, start string) bool { return strings.HasPrefix(c.String(), start) }
	if !slices.EqualFunc(report.Conditions, want, startsWith) {
		f.T.Fatalf("conditions are %q, want %q", report.Conditions, want)
	}
}

// causeReject has node a and the hub change the same value.
func causeReject(f *fleettest.Fleet) {
	f.Node("a").Write("UPDATE shop SET credit = credit + 1 WHERE id = 11")
	f.HQ.Write("UPDATE shop SET credit = credit + 2 WHERE id = 11")
	f.Settle(1)
}

func TestConditionsComeAndGo(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, fleettest.ShopSchema, fleettest.ShopRules)
		f.Pass(-4 * 24 * time.Hour)
		f.Add("a")
		f.Add("b")
		f.Add("c")
		f.Pass(4 * 24 * time.Hour)
		f.Must(f.Hub.Nodes.Pause(t.Context(), "c"))
		expect(f, "2 nodes have not called in for over 3 days: a, b")
		f.Must(f.Hub.Nodes.Resume(t.Context(), "c"))
		f.Settle(1) // a call counts though it brings nothing
		expect(f)

		causeReject(f)
		expect(f, "1 reject is open: 1")
		discardRejects(f)
		expect(f)

		for i := range failuresInARow {
			expect(f)
			f.Must(f.Hub.RecordCycle(t.Context(), errors.New("disk\x00 full\n"+strings.Repeat("!", i*5000))))
		}
		f.Load(fleettest.ShopRules)
		expect(f, `3 cycles in a row have failed: disk\x00 full\n!`)
		f.Must(f.Hub.RecordCycle(t.Context(), nil))
		expect(f)

		f.HQ.Script("ALTER TABLE shop RENAME COLUMN phone TO mobile")
		for range failuresInARow {
			_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
			f.Must(f.Hub.RecordCycle(t.Context(), err))
		}
		expect(f, "Cycles have stopped")
		f.HQ.Script("ALTER TABLE shop RENAME COLUMN mobile TO phone")
		expect(f)

		f.Must(os.RemoveAll(f.Mailbox()))
		f.Must(os.WriteFile(f.Mailbox(), nil, 0o666))
		expect(f, "The mailbox cannot be read")
	})
}

func TestARestoredNodeIsAFork(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	a := f.Node("a")
	backup, err := os.ReadFile(a.Address)
	f.Must(err)
	a.Write("UPDATE shop SET phone = '1' WHERE id = 11")
	f.Settle(2)
	f.Must(os.WriteFile(a.Address, backup, 0o666))
	a.Write("UPDATE shop SET phone = '2' WHERE id = 12")
	f.Settle(3)
	expect(f, "1 node was restored or copied in the last day: a")
}

func TestKeysRunLow(t *testing.T) {
	const schema = "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO t VALUES (2000000000)"
	f := fleettest.New(t, fleettest.SQLite, schema, "tables: {t: {send: all}}")
	f.Add("a")
	expect(f, "1 table is running out of keys: t")

	for _, c := range []struct {
		highest, keys int64
		low           bool
	}{{0, 1199, true}, {0, 1200, false}, {32767, 60, false}, {32767, 0, true}} {
		r := Report{At: time.Now()}
		r.Health.Tables = []office.TableHealth{{Name: "t", Space: sequence.SpaceOf(32, c.highest)}}
		r.Status.Nodes = []office.NodeStatus{
			{Name: "a", State: "active", Keys: &c.keys},
			{Name: "silent", State: "active"},
		}
		r.decide(0, nil)
		if slices.Equal(r.Subjects(NodeKeys), []string{"a"}) != c.low {
			t.Errorf("%+v: low on keys are %v", c, r.Subjects(NodeKeys))
		}
	}
}

func TestMetricsNameNoNode(t *testing.T) {
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE \"odd \"\"one\"\"\" (id INTEGER PRIMARY KEY, n)",
		`tables: {'odd "one"': {send: all, check: n > 0}}`)
	f.Add("zanzibar").Write(`INSERT INTO "odd ""one""" VALUES (1, 0)`)
	f.Sync()
	m := New(f.Hub, Options{})
	m.OnCycle(f.Cycle(), nil)
	m.OnCycle(office.Cycle{}, errors.New("no"))
	m.OnCall(office.Call{Node: "zanzibar", Status: "cut", BytesIn: 7})
	scrape := func() string {
		response := httptest.NewRecorder()
		m.Metrics().ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	got := scrape()
	for _, want := range []string{
		"satchel_up 1",
		`satchel_cycles_total{result="failed"} 1`,
		"satchel_rejected_total 1",
		`satchel_rejects{state="open"} 1`,
		`satchel_condition{condition="rejects"} 1`,
		`satchel_condition{condition="drift"} 0`,
		`satchel_nodes{state="active"} 1`,
		`satchel_calls_total{status="cut"} 1`,
		`satchel_call_bytes_total{direction="up"} 7`,
		`satchel_keys_left{table="odd \"one\""} 2.1`,
	} {
		if !strings.Contains(got, "\n"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if strings.Contains(got, "zanzibar") {
		t.Error("the metrics name a node")
	}
	f.HQ.Script("DELETE FROM satchel_meta")
	if got := scrape(); !strings.Contains(got, "\nsatchel_up 0") {
		t.Errorf("a hub that cannot be read gives:\n%s", got)
	}
}
