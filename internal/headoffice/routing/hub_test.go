package routing_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// The tables declare no foreign keys, so that a reference may dangle. The lists give nodes by id.
const (
	farmSchema = `
CREATE TABLE duty (node INTEGER NOT NULL, region INTEGER NOT NULL, PRIMARY KEY (node, region));
CREATE TABLE auditor (node INTEGER PRIMARY KEY);
CREATE TABLE farm (id INTEGER PRIMARY KEY, region INTEGER, address INTEGER, closed INTEGER, note INTEGER);
CREATE TABLE visit (id INTEGER PRIMARY KEY, farm INTEGER, other_farm INTEGER, address INTEGER, note INTEGER);
CREATE TABLE address (id INTEGER PRIMARY KEY, region INTEGER, note INTEGER);
`
	farmLists = `database: hub.db
lists:
  duties: SELECT node, region FROM duty
  auditors: SELECT node FROM auditor
tables:
`
)

var testNodes = []engine.NodeID{1, 2, 3}

// testHub is a SQLite hub with no mailbox and no files. Its cycles only route.
type testHub struct {
	*testing.T
	db   engine.DB
	plan *plan.Plan
	// lastCycle is the number of the last cycle.
	lastCycle txfile.Cycle
}

// newTestHub makes a hub with the rows that some SQL inserts, and installs the rules for its tables.
func newTestHub(t *testing.T, rows, tables string) *testHub {
	t.Helper()
	h := &testHub{T: t}
	path := filepath.Join(t.TempDir(), "hub.db")
	h.must(os.WriteFile(path, nil, 0o600))
	var err error
	h.db, err = hubdb.Open(path, nil)
	h.must(err)
	t.Cleanup(func() { h.db.Close() })
	h.exec(farmSchema + rows)
	h.transact(engine.Migrate, func(l ledger.Ledger) { h.must(l.Create()) })
	h.install(tables)
	return h
}

func (h *testHub) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *testHub) transact(mode engine.Mode, work func(ledger.Ledger)) {
	h.Helper()
	tx, err := h.db.Begin(h.Context(), mode)
	h.must(err)
	defer tx.Rollback()
	work(ledger.Ledger{Tx: tx})
	h.must(tx.Commit())
}

// exec runs SQL as one of the hub's applications.
func (h *testHub) exec(sql string) {
	h.Helper()
	h.transact(engine.ReadWrite, func(l ledger.Ledger) {
		_, err := l.Tx.Run(sql, nil, nil)
		h.must(err)
	})
}

// install replaces the rules under `tables`.
func (h *testHub) install(tables string) {
	h.Helper()
	file, err := rules.Parse("satchel.yaml", []byte(farmLists+tables))
	h.must(err)
	h.transact(engine.Migrate, func(l ledger.Ledger) {
		h.plan, _, err = plan.Bind(l.Tx, plan.Input{Rules: file, Previous: h.plan, Dialect: h.db.Dialect()})
		h.must(err)
		h.must(l.Tx.Install(h.plan.Capture()))
	})
}

// withRouter gives work a new router, on the hub as it is.
func (h *testHub) withRouter(work func(*routing.Router)) {
	h.Helper()
	h.transact(engine.Read, func(l ledger.Ledger) { work(routing.New(h.plan, h.db, l.Tx, l)) })
}

// cycle freezes the lists and routes the log, as package distribute does, and returns the outcome.
func (h *testHub) cycle() *outcome {
	h.Helper()
	h.lastCycle++
	out := &outcome{plan: h.plan}
	h.transact(engine.Snapshot, func(l ledger.Ledger) {
		router := routing.New(h.plan, h.db, l.Tx, l)
		changed := map[string][]access.Pairing{}
		for _, list := range h.plan.Lists {
			changed[list.ID] = h.freeze(l.Tx, router, list, out)
		}
		logged, err := l.Tx.Logged(h.plan.Capture())
		h.must(err)
		h.must(router.Distribute(logged, nil, out))
		out.subsets = h.readSubsets(router)
		for _, id := range logged {
			h.must(l.Tx.Consume(h.plan.Table(id).Captured()))
		}
		h.must(l.Tx.Upgrade())
		for list, pairings := range changed {
			h.must(l.Access().SavePairs(list, h.lastCycle, pairings, false))
		}
		h.must(l.Access().SaveLosses(h.lastCycle, out.losses))
	})
	h.plan.MarkDistributed()
	return out
}

func (h *testHub) freeze(tx engine.Tx, router *routing.Router, list *plan.List, out *outcome) []access.Pairing {
	h.Helper()
	changed, err := router.Freeze(list, out, func(pair func(engine.NodeID, any)) error {
		_, err := tx.Run(list.SQL, nil, func(row []any) error {
			pair(engine.NodeID(row[0].(int64)), row[len(row)-1])
			return nil
		})
		return err
	})
	h.must(err)
	return changed
}

func (h *testHub) readSubsets(router *routing.Router) holdings {
	h.Helper()
	subsets, err := router.Subsets(testNodes)
	h.must(err)
	found := holdings{}
	for _, node := range testNodes {
		h.must(subsets.Each(node, func(t *plan.Table, _ value.Key, c txfile.Change) error {
			row := heldRow{Node: node, Table: t.Label, ID: c.Key[0].(int64)}
			if found[row] != nil {
				return fmt.Errorf("a subset has %v twice", row)
			}
			found[row] = valuesOf(t, c)
			return nil
		}))
	}
	return found
}

// heldRow is a row at a node.
type heldRow struct {
	Node  engine.NodeID
	Table string
	ID    int64
}

// holdings has the rows of all nodes, with their values beside the key by column.
type holdings map[heldRow]map[string]any

func valuesOf(t *plan.Table, c txfile.Change) map[string]any {
	values := map[string]any{}
	for i, id := range c.Columns {
		values[t.Field(id).Name] = c.New[i]
	}
	return values
}

// delivery is a change as one node gets it.
type delivery struct {
	row    heldRow
	change txfile.Change
	values map[string]any
	// arrival is set if the sink was told that the row is not new.
	arrival bool
}

// String describes the delivery, as in "2: update farm 10 [note]".
func (d delivery) String() string {
	verb := "insert"
	columns := ""
	switch {
	case d.change.Op == txfile.Update:
		verb = "update"
		columns = fmt.Sprint(" ", slices.Sorted(maps.Keys(d.values)))
	case d.change.Op == txfile.Delete:
		verbs := map[protocol.Removal]string{
			protocol.Left: "leave", protocol.Deleted: "delete", protocol.Rekeyed: "rekey",
		}
		verb = verbs[protocol.RemovalOf(d.change)]
	case d.arrival:
		verb = "arrive"
	}
	return fmt.Sprintf("%d: %s %s %d%s", d.row.Node, verb, d.row.Table, d.row.ID, columns)
}

// outcome is a routing.Sink that keeps what a cycle sends to testNodes.
type outcome struct {
	plan       *plan.Plan
	deliveries []delivery
	losses     []ledger.Loss
	// subsets is what Router.Subsets read in the cycle's snapshot.
	subsets holdings
}

func (o *outcome) Send(to *access.Audience, c txfile.Change) error {
	t := o.plan.Table(c.Table)
	for _, node := range testNodes {
		if to.Has(node) {
			row := heldRow{Node: node, Table: t.Label, ID: c.Key[0].(int64)}
			o.deliveries = append(o.deliveries, delivery{row: row, change: c, values: valuesOf(t, c)})
		}
	}
	return nil
}

// MarkArrival marks the last insert that each of the nodes was sent.
func (o *outcome) MarkArrival(to *access.Audience) {
	marked := map[engine.NodeID]bool{}
	for i, d := range slices.Backward(o.deliveries) {
		if d.change.Op == txfile.Insert && to.Has(d.row.Node) && !marked[d.row.Node] {
			o.deliveries[i].arrival = true
			marked[d.row.Node] = true
		}
	}
}

func (o *outcome) RecordLoss(subject access.Subject, key value.Key, nodes *access.Audience, rights access.Rights) {
	o.losses = append(o.losses, ledger.Loss{Subject: subject, Key: key, Nodes: nodes, Rights: rights})
}

func (o *outcome) RecordGain(access.Subject, value.Key, *access.Audience) {}

func (o *outcome) RecordEdit(txfile.TableID, value.Key, history.Edit) {}
