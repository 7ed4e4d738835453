package office

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Holding says which nodes have a row, as far as they have told the hub. A node
// confirms what it has applied with its next sync.
type Holding struct {
	Table string `json:"table"`
	Key   string `json:"key"`
	// Cycle is the cycle that was asked about, or 0 for now.
	Cycle txfile.Cycle `json:"cycle,omitempty"`
	// Holders names the nodes that should have the row, and have confirmed it.
	Holders []string `json:"holders"`
	// Awaited names the nodes that should have the row, and have not confirmed it.
	Awaited []string `json:"awaited"`
	// Leaving names the nodes that should no longer have the row, and have not confirmed its removal.
	Leaving []string `json:"leaving"`
}

// Holders says who has a row now or, with a cycle within `retain`, who had it as of that cycle,
// by whatever rule. The row need no longer exist. The key is read as by Explain.
func (rt *Routing) Holders(ctx context.Context, cycle txfile.Cycle, table string, key ...any) (Holding, error) {
	var holding Holding
	err := rt.store.read(ctx, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		t, found, err := rt.findRow(v, p, table, key)
		if err != nil {
			return err
		}
		holding, err = v.holding(routing.New(p, rt.store.db, v.ledger.Tx, v.ledger), t, found, cycle)
		return err
	})
	return holding, err
}

func (v *view) holding(router *routing.Router, t *plan.Table, key []any, cycle txfile.Cycle) (Holding, error) {
	databases, err := v.databasesAt(cycle)
	if err != nil {
		return Holding{}, err
	}
	asked := cycle
	if cycle == 0 {
		asked = v.state.Cycle
	}
	oldest := asked
	for _, d := range databases {
		if d.confirmed > 0 {
			oldest = min(oldest, d.confirmed)
		}
	}
	past, err := v.readRowHistory(router, t, key, oldest)
	if err != nil {
		return Holding{}, err
	}
	if cycle != 0 && cycle < past.since {
		return Holding{}, notFoundError(fmt.Sprintf("the hub knows who held the rows of %s only from cycle %d on, "+
			"since that cycle sends the table anew or follows an upgrade", t.Label, past.since))
	}
	reasons, _, err := router.Explain(t, key)
	if err != nil {
		return Holding{}, err
	}
	holding := Holding{
		Table: t.Label, Key: rejects.KeyText(key), Cycle: cycle,
		Holders: []string{}, Awaited: []string{}, Leaving: []string{},
	}
	for _, d := range databases {
		due := slices.ContainsFunc(reasons, func(r routing.Reason) bool { return r.Nodes.Has(d.node) })
		if cycle != 0 {
			due = past.heldAt(d, cycle)
		}
		has := d.confirmed >= max(past.since, 1) && past.heldAt(d, min(d.confirmed, asked))
		holding.add(d.name, due, has)
	}
	return holding, nil
}

// add lists a node by whether it should have the row, and whether it is known to have it.
func (h *Holding) add(node string, due, has bool) {
	switch {
	case due && has:
		h.Holders = append(h.Holders, node)
	case due:
		h.Awaited = append(h.Awaited, node)
	case has:
		h.Leaving = append(h.Leaving, node)
	}
}

// nodeDatabase is the database that had a node's name at some time.
type nodeDatabase struct {
	node engine.NodeID
	name string
	// confirmed is the last cycle as of which the database is known to have had its rows, or 0.
	confirmed txfile.Cycle
	// revoked is the hub's last cycle before the database was revoked, or 0 if it is not revoked.
	revoked txfile.Cycle
}

// databasesAt returns the databases that were nodes at a cycle or, with 0, that are nodes now.
func (v *view) databasesAt(cycle txfile.Cycle) (databases []nodeDatabase, err error) {
	var record *ledger.CycleRecord
	if cycle != 0 {
		record, err = v.ledger.Cycles().ByNumber(cycle)
		if err != nil {
			return nil, err
		}
		if record == nil {
			return nil, notFoundError(fmt.Sprintf("the hub has no record of cycle %d; it keeps those within `retain`, "+
				"now %d to %d", cycle, v.state.Horizon+1, v.state.Cycle))
		}
	}
	nodes, err := v.ledger.Nodes().All()
	if err != nil {
		return nil, err
	}
	incarnations, err := v.ledger.Incarnations().All()
	if err != nil {
		return nil, err
	}
	latest := latestIncarnations(incarnations)
	for _, n := range nodes {
		d := nodeDatabase{node: n.ID, name: n.Name}
		if n.State != ledger.Revoked && (cycle == 0 || !n.Added.After(record.At)) {
			d.confirmed = lastConfirmed(latest[n.ID], v.state.Cycle)
			databases = append(databases, d)
			continue
		}
		at := slices.IndexFunc(n.Revocations, func(r *ledger.Revocation) bool {
			return cycle != 0 && cycle <= r.Cycle && !r.Added.After(record.At)
		})
		if at >= 0 {
			r := n.Revocations[at]
			d.revoked = r.Cycle
			d.confirmed = lastConfirmed(latestIncarnations(r.Incarnations)[n.ID], r.Cycle)
			databases = append(databases, d)
		}
	}
	return databases, nil
}

// lastConfirmed returns the last cycle as of which an incarnation is known to have had its rows, or 0.
func lastConfirmed(i *ledger.Incarnation, last txfile.Cycle) txfile.Cycle {
	switch {
	case i == nil || i.RefusalID != 0:
		return 0
	case i.HasAllCycles() && !i.Dormant && !i.NeedsRefresh:
		return last // the cycles since had nothing for it
	}
	return i.Acked.Cycle()
}
