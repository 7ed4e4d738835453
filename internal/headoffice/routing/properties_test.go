package routing_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/txfile"
)

// TestRoutingAgreesWithTheRules changes rows, lists and rules at random. After each cycle, all that the router
// says of who holds a row must agree with the model.
func TestRoutingAgreesWithTheRules(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			if seed%2 == 1 {
				routing.ShrinkLimits(t)
			}
			w := newWorkload(t, seed)
			for range 15 {
				w.checkCycle()
				w.change()
				w.checkPast()
				w.maybeChangeRules()
			}
		})
	}
}

// workload is a hub under random changes, with what its nodes hold.
type workload struct {
	hub    *testHub
	random *rand.Rand
	rules  modelRules
	// atNodes is what the nodes hold, having applied all that they were sent.
	atNodes holdings
	// atHub has the rows that the hub had at the last cycle. Their Node is 0.
	atHub map[heldRow]bool
	// lastHeld has the last cycle after which the model gave a node each row.
	lastHeld map[heldRow]txfile.Cycle
}

func newWorkload(t *testing.T, seed uint64) *workload {
	w := &workload{random: rand.New(rand.NewPCG(seed, 2)), atNodes: holdings{}, lastHeld: map[heldRow]txfile.Cycle{}}
	w.rules = randomRules(w.random)
	rows := randomChanges(w.random, 80)
	t.Log(rows, w.rules.yaml())
	w.hub = newTestHub(t, rows, w.rules.yaml())
	return w
}

func (w *workload) change() {
	sql := randomChanges(w.random, 1+w.random.IntN(12))
	w.hub.Logf("after cycle %d:\n%s", w.hub.lastCycle, sql)
	w.hub.exec(sql)
}

func (w *workload) maybeChangeRules() {
	if w.random.IntN(5) > 0 {
		return
	}
	w.rules = randomRules(w.random)
	w.hub.Log("new rules:\n", w.rules.yaml())
	w.hub.install(w.rules.yaml())
}

// checkCycle runs a cycle, and compares with the model both what the nodes then hold and their subsets.
func (w *workload) checkCycle() {
	h := w.hub
	before := maps.Clone(w.atNodes)
	out := h.cycle()
	for _, d := range out.deliveries {
		w.checkArrival(d, before)
		w.apply(d)
	}
	want := w.rules.holdings(h)
	if diff := cmp.Diff(want, w.atNodes); diff != "" {
		h.Fatalf("cycle %d sent %v, and left the nodes with (-want +got):\n%s", h.lastCycle, out.deliveries, diff)
	}
	if diff := cmp.Diff(want, out.subsets); diff != "" {
		h.Fatalf("the subsets of cycle %d (-want +got):\n%s", h.lastCycle, diff)
	}
	for row := range want {
		w.lastHeld[row] = h.lastCycle
	}
	w.atHub = w.readHubRows()
}

// checkArrival checks that just those changes are marked as arrivals which bring a node a row that the hub had.
func (w *workload) checkArrival(d delivery, before holdings) {
	wasAtHub := w.atHub[heldRow{Table: d.row.Table, ID: d.row.ID}]
	if want := wasAtHub && before[d.row] == nil; d.arrival != want {
		w.hub.Fatalf("cycle %d sent %v, and arrival should be %v", w.hub.lastCycle, d, want)
	}
}

// apply makes a change at a node. A node must get an insert only of a row that it lacks, and any other change only
// of a row that it holds.
func (w *workload) apply(d delivery) {
	held := w.atNodes[d.row] != nil
	if held == (d.change.Op == txfile.Insert) {
		w.hub.Fatalf("cycle %d sent %v, when held was %v", w.hub.lastCycle, d, held)
	}
	switch d.change.Op {
	case txfile.Insert:
		w.atNodes[d.row] = d.values
	case txfile.Update:
		maps.Copy(w.atNodes[d.row], d.values)
	default:
		delete(w.atNodes, d.row)
	}
}

func (w *workload) readHubRows() map[heldRow]bool {
	rows := map[heldRow]bool{}
	w.hub.transact(engine.Read, func(l ledger.Ledger) {
		for _, t := range modelTables {
			_, err := l.Tx.Run("SELECT id FROM "+t.name, nil, func(row []any) error {
				rows[heldRow{Table: t.name, ID: row[0].(int64)}] = true
				return nil
			})
			w.hub.must(err)
		}
	})
	return rows
}

// checkPast checks that, whatever the log has, the router knows who held each row at the last cycle, and which rows
// a node has held since some base.
func (w *workload) checkPast() {
	h := w.hub
	node := testNodes[w.random.IntN(len(testNodes))]
	base := 1 + txfile.Cycle(w.random.IntN(int(h.lastCycle)))
	h.withRouter(func(router *routing.Router) {
		router.ListsBehind = true
		authority := router.Authority(node)
		authority.Base = base
		for _, t := range modelTables {
			for id := int64(1); id <= maxID; id++ {
				w.checkPastOfRow(router, authority, heldRow{Node: node, Table: t.name, ID: id})
			}
		}
	})
}

func (w *workload) checkPastOfRow(router *routing.Router, authority *routing.Authority, row heldRow) {
	h := w.hub
	table := h.plan.Named(row.Table)
	key := []any{row.ID}
	audience, err := router.LastAudience(table, key)
	h.must(err)
	if want := w.lastHeld[row] == h.lastCycle; audience.Has(row.Node) != want {
		h.Fatalf("at cycle %d, %v has the audience %v; held should be %v", h.lastCycle, row, audience, want)
	}
	holds, err := authority.HoldsKey(table, key, false)
	h.must(err)
	if want := w.lastHeld[row] >= authority.Base; holds != want {
		h.Fatalf("%v was last held at cycle %d, and HoldsKey with base %d is %v",
			row, w.lastHeld[row], authority.Base, holds)
	}
}
