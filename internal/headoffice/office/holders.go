package office

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/rejects"
)

// Holding says which nodes have a row, as far as they have told the hub. A node
// confirms what it has applied with its next sync.
type Holding struct {
	Table string `json:"table"`
	Key   string `json:"key"`
	// Cycle is the one that was asked about, or 0 for now.
	Cycle uint64 `json:"cycle,omitempty"`
	// Holders are due the row, and have confirmed it. Awaited are due it, and have not.
	Holders []string `json:"holders"`
	Awaited []string `json:"awaited"`
	// Leaving are no longer due the row, and have not confirmed its removal.
	Leaving []string `json:"leaving"`
}

// Holders says who has a row now or, with a cycle within `retain`, who had it as of that cycle,
// by whatever rule. The row need no longer exist. The key is read as by Explain.
func (rt *Routing) Holders(ctx context.Context, cycle uint64, table string, key ...any) (holding Holding, err error) {
	err = rt.store.read(ctx, func(v *view) error {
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

func (v *view) holding(router *routing.Router, t *plan.Table, key []any, cycle uint64) (Holding, error) {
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
	past, err := v.readRowPast(router, t, key, oldest)
	if err != nil {
		return Holding{}, err
	}
	if cycle != 0 && cycle < past.since {
		return Holding{}, notFound(fmt.Sprintf("the hub knows who held the rows of %s only from cycle %d on, "+
			"since that cycle sends the table anew or follows an upgrade", t.Label, past.since))
	}
	reasons, _, err := router.Explain(t, key)
	holding := Holding{t.Label, rejects.KeyText(key), cycle, []string{}, []string{}, []string{}}
	for _, d := range databases {
		due := slices.ContainsFunc(reasons, func(r routing.Reason) bool { return r.Nodes.Has(d.node) })
		if cycle != 0 {
			due = past.gave(d, cycle)
		}
		has := d.confirmed >= max(past.since, 1) && past.gave(d, min(d.confirmed, asked))
		switch {
		case due && has:
			holding.Holders = append(holding.Holders, d.name)
		case due:
			holding.Awaited = append(holding.Awaited, d.name)
		case has:
			holding.Leaving = append(holding.Leaving, d.name)
		}
	}
	return holding, err
}

// nodeDatabase is the database that had a node's name at some time.
type nodeDatabase struct {
	node int64
	name string
	// confirmed is the last cycle as of which it is known to have had its rows, or 0.
	confirmed uint64
	// revoked is the hub's last cycle when it was, or 0.
	revoked uint64
}

// databasesAt returns those that were nodes at a cycle or, with 0, that are now.
func (v *view) databasesAt(cycle uint64) (databases []nodeDatabase, err error) {
	var record *ledger.CycleRecord
	if cycle != 0 {
		record, err = v.ledger.Cycles().ByNumber(cycle)
		if err != nil {
			return nil, err
		}
		if record == nil {
			return nil, notFound(fmt.Sprintf("the hub has no record of cycle %d; it keeps those within `retain`, "+
				"now %d to %d", cycle, v.state.Horizon+1, v.state.Cycle))
		}
	}
	nodes, err := v.ledger.Nodes().All()
	if err != nil {
		return nil, err
	}
	incarnations, err := v.ledger.Incarnations().All()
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
			d.revoked, d.confirmed = r.Cycle, lastConfirmed(latestIncarnations(r.Incarnations)[n.ID], r.Cycle)
			databases = append(databases, d)
		}
	}
	return databases, err
}

// lastConfirmed returns the last cycle as of which an incarnation is known to have had its rows, or 0.
func lastConfirmed(i *ledger.Incarnation, last uint64) uint64 {
	switch {
	case i == nil || i.RefusalID != 0:
		return 0
	case i.Acked == i.LastSent && !i.Dormant && !i.NeedsRefresh:
		return last // the cycles since had nothing for it
	}
	return i.Acked.Number
}
