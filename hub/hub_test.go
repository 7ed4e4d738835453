package hub_test

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/rejects"
)

const schema = `
CREATE TABLE shop (id INTEGER PRIMARY KEY, region TEXT, phone TEXT);
INSERT INTO shop VALUES (1, 'north', '100'), (2, 'south', '200');`

const rules = `
database: hq.db
tables:
  shop: {send: {param: region, by: region}}
requests:
  count_shops: {at: node, sql: "SELECT count(*) AS shops FROM shop"}
hooks:
  after_cycle: echo hooked
`

// fixture is a hub that is set up, with the node ana of the north. It uses only public packages.
type fixture struct {
	t   *testing.T
	dir string
	db  *sql.DB
	hub *hub.Hub
	ana *client.Node
	url string
}

func newFixture(t *testing.T, options hub.Options) *fixture {
	t.Parallel()
	f := &fixture{t: t, dir: t.TempDir()}
	var err error
	f.db, err = sql.Open("sqlite3", filepath.Join(f.dir, "hq.db"))
	f.must(err)
	t.Cleanup(func() { f.db.Close() })
	f.exec(f.db, schema)
	config := filepath.Join(f.dir, "satchel.yaml")
	f.must(os.WriteFile(config, []byte(rules), 0o600))

	f.hub, err = hub.Open(t.Context(), config, options)
	f.must(err)
	t.Cleanup(func() { f.hub.Close() })
	if _, err := f.hub.Status(t.Context()); !errors.Is(err, hub.ErrNotSetUp) {
		t.Fatalf("Status before Setup returned %v", err)
	}
	report, err := f.hub.Setup(t.Context(), hub.SetupOptions{})
	f.must(err)
	f.equal("the first Setup", []any{report.First, report.Tables}, []any{true, []string{"shop"}})

	paths, err := f.hub.AddNodes(t.Context(), f.dir, hub.Params{"region": {"north"}}, "ana")
	f.must(err)
	f.ana, err = client.Open(paths[0], client.Options{})
	f.must(err)
	t.Cleanup(func() { f.ana.Close() })
	server := httptest.NewServer(f.hub.Handler())
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (f *fixture) exec(db *sql.DB, statement string) {
	f.t.Helper()
	_, err := db.Exec(statement)
	f.must(err)
}

func (f *fixture) expectPhones(db *sql.DB, want string) {
	f.t.Helper()
	var got string
	f.must(db.QueryRow("SELECT group_concat(phone) FROM (SELECT phone FROM shop ORDER BY id)").Scan(&got))
	f.equal("the phones", got, want)
}

func (f *fixture) sync() {
	f.t.Helper()
	_, err := f.ana.Sync(f.t.Context(), client.SyncOptions{Via: f.url})
	f.must(err)
}

// round takes ana's work to the hub, and the hub's answer back.
func (f *fixture) round() hub.Cycle {
	f.t.Helper()
	f.sync()
	cycle, err := f.hub.Cycle(f.t.Context(), hub.CycleOptions{})
	f.must(err)
	f.sync()
	return cycle
}

func (f *fixture) status() hub.Status {
	f.t.Helper()
	status, err := f.hub.Status(f.t.Context())
	f.must(err)
	return status
}

func TestResolveDecidesAClash(t *testing.T) {
	var seen hub.Clash
	f := newFixture(t, hub.Options{Resolve: func(c hub.Clash) (any, bool) {
		seen = c
		return "103", true
	}})
	f.exec(f.ana.DB(), "UPDATE shop SET phone = '101'")
	f.exec(f.db, "UPDATE shop SET phone = '102' WHERE id = 1")
	cycle := f.round()
	f.equal("the clash", seen, hub.Clash{
		Node: "ana", Table: "shop", Column: "phone", Key: []any{int64(1)}, Base: "100", Hub: "102", Incoming: "101",
	})
	f.equal("transactions and rejects", []int{cycle.Transactions, cycle.Rejects}, []int{1, 0})
	f.equal("the last cycle", f.status().Cycle, cycle.Number)
	f.expectPhones(f.ana.DB(), "103")
}

func TestARefusedChangeIsCorrected(t *testing.T) {
	f := newFixture(t, hub.Options{Validate: func(c hub.Change) error {
		if c.Op == "update" && c.Old["phone"] == "100" && c.New["phone"] == "" {
			return errors.New("a shop needs a phone")
		}
		return nil
	}})
	ctx := t.Context()
	f.exec(f.ana.DB(), "UPDATE shop SET phone = ''")
	f.equal("the cycle's rejects", f.round().Rejects, 1)
	status := f.status()
	f.equal("open rejects", []int{status.Open, status.Nodes[0].Open}, []int{1, 1})

	open, err := f.hub.Rejects(ctx, rejects.Filter{Node: "ana"})
	f.must(err)
	groups, err := f.hub.RejectSummary(ctx, rejects.Filter{})
	f.must(err)
	f.equal("rejects and groups", []int{len(open), len(groups)}, []int{1, 1})
	detail, err := f.hub.Reject(ctx, open[0].ID, 0, 10)
	f.must(err)
	f.equal("the detail", []any{detail.Kind, len(detail.Shown)}, []any{rejects.Constraint, 1})

	order := hub.Order{By: "kim", DryRun: true}
	order.Correction.Set = []rejects.Edit{
		{Target: rejects.Target{Table: "shop"}, Column: "phone", Value: rejects.Literal{Value: "111"}},
	}
	outcomes, err := f.hub.Settle(ctx, rejects.Filter{Node: "ana"}, order)
	f.must(err)
	f.expectPhones(f.db, "100,200")
	order.DryRun = false
	order.Tried = map[string]bool{outcomes[0].Digest: true}
	outcomes, err = f.hub.Settle(ctx, rejects.Filter{Node: "ana"}, order)
	f.must(err)
	f.equal("the action", outcomes[0].Action, "applied")
	f.round()
	f.expectPhones(f.ana.DB(), "111")
}

func TestANodeAnswersARequest(t *testing.T) {
	f := newFixture(t, hub.Options{})
	f.must(f.hub.SetParams(t.Context(), "ana", hub.Params{"region": {"north", "south"}}))
	id, err := f.hub.Request(t.Context(), "ana", "count_shops", nil)
	f.must(err)
	f.round()
	f.round()
	requests, err := f.hub.Requests(t.Context())
	f.must(err)
	want := hub.Request{ID: id, Node: "ana", Name: "count_shops", Args: "{}", State: "done", Result: `[{"shops":2}]`}
	f.equal("the requests", requests, []hub.Request{want})
	if _, err := f.hub.Request(t.Context(), "nobody", "count_shops", nil); !errors.Is(err, hub.ErrNotFound) {
		t.Errorf("a request for an unknown node returned %v", err)
	}
}

func TestAMigrationReachesTheNode(t *testing.T) {
	f := newFixture(t, hub.Options{})
	report, err := f.hub.Setup(t.Context(), hub.SetupOptions{Migration: "ALTER TABLE shop ADD COLUMN owner TEXT"})
	f.must(err)
	f.equal("SchemaChanged", report.SchemaChanged, true)
	var output strings.Builder
	_, err = f.hub.RunCycle(t.Context(), hub.CycleOptions{}, &output)
	f.must(err)
	f.equal("the hook's output", strings.TrimSpace(output.String()), "hooked")
	f.sync()
	f.exec(f.ana.DB(), "UPDATE shop SET owner = 'Lee'")
}

func TestANodeJoinsAServedHubAndIsRevoked(t *testing.T) {
	f := newFixture(t, hub.Options{})
	tickets, err := f.hub.IssueTickets(t.Context(), time.Hour, hub.Params{"region": {"south"}}, "ben")
	f.must(err)
	f.equal("ben's state", f.status().Nodes[1].State, "invited")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var cycles []hub.Cycle
	served := make(chan error, 1)
	go func() {
		onCycle := func(c hub.Cycle, _ error) { cycles = append(cycles, c) }
		served <- f.hub.Serve(ctx, hub.ServeOptions{Listener: listener, OnCycle: onCycle})
	}()
	options := client.JoinOptions{SyncOptions: client.SyncOptions{Via: "http://" + listener.Addr().String()}}
	ben, err := client.Join(t.Context(), tickets[0].Text, filepath.Join(f.dir, "ben.db"), options)
	f.must(err)
	defer ben.Close()
	f.expectPhones(ben.DB(), "200")

	f.must(f.hub.Revoke(t.Context(), "ben"))
	if _, err := ben.Sync(t.Context(), client.SyncOptions{}); !errors.Is(err, client.ErrRevoked) {
		t.Errorf("the sync of a revoked node returned %v", err)
	}
	stop()
	f.must(<-served)
	if len(cycles) == 0 || cycles[0].At.IsZero() {
		t.Errorf("OnCycle was told of %+v", cycles)
	}
}

func TestAuditUpdatesItsEntry(t *testing.T) {
	f := newFixture(t, hub.Options{})
	entry := hub.AuditEntry{Via: "app", Operator: "kim", Action: "node revoke"}
	f.must(f.hub.Audit(t.Context(), &entry))
	entry.Outcome = "revoked by kim"
	f.must(f.hub.Audit(t.Context(), &entry))
	var entries, ended int
	const query = "SELECT count(*), sum(data LIKE '%revoked by kim%') FROM satchel_audit"
	f.must(f.db.QueryRow(query).Scan(&entries, &ended))
	f.equal("entries, and those with an outcome", []int{entries, ended}, []int{1, 1})
}

// An internal type in a signature or a field would be one that callers can neither name nor look up.
func TestNoInternalTypeShows(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		if seen[typ] {
			return
		}
		seen[typ] = true
		if strings.Contains(typ.PkgPath(), "satchel/internal/") {
			t.Errorf("the API shows %s", typ)
		}
		for _, part := range visibleParts(typ) {
			visit(part)
		}
	}
	visit(reflect.TypeOf(hub.Open))
	for method := range reflect.TypeFor[*hub.Hub]().Methods() {
		visit(method.Type)
	}
}

// visibleParts returns the types that a caller meets through a type.
func visibleParts(typ reflect.Type) (parts []reflect.Type) {
	switch typ.Kind() {
	case reflect.Func:
		return slices.AppendSeq(slices.Collect(typ.Ins()), typ.Outs())
	case reflect.Map:
		return []reflect.Type{typ.Key(), typ.Elem()}
	case reflect.Pointer, reflect.Slice:
		return []reflect.Type{typ.Elem()}
	case reflect.Struct:
		for field := range typ.Fields() {
			if field.IsExported() {
				parts = append(parts, field.Type)
			}
		}
	}
	return parts
}
