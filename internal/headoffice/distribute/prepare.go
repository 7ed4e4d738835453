package distribute

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// upkeep is the writing that comes before a cycle's snapshot.
type upkeep struct {
	Config
	ledger ledger.Ledger
	state  *ledger.State
	wrote  bool
	// trial is set if it only finds out whether there is any to do. Its writes then fail.
	trial bool
}

func prepare(ctx context.Context, c Config) error {
	// Where one writer locks the whole database, taking that lock fails the applications'
	// deferred transactions. So a hub with no upkeep to do finds that out by reading.
	if !c.DB.Traits().LocksRows {
		trial := &upkeep{Config: c, trial: true}
		trial.Warn = func(error) { trial.wrote = true }
		if err := trial.run(ctx, engine.Read); err == nil && !trial.wrote {
			return nil
		}
	}
	return (&upkeep{Config: c}).run(ctx, engine.ReadWrite)
}

func (u *upkeep) run(ctx context.Context, mode engine.Mode) error {
	tx, err := u.DB.Begin(ctx, mode)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	u.ledger = ledger.Ledger{Tx: tx}
	u.state, err = u.ledger.Meta().State()
	if err != nil {
		return err
	}
	if err := steps.Run(u.readClock, u.purge, u.reviewExpired, u.purgeRejects); err != nil {
		return err
	}
	err = steps.Run(u.countResends, u.announceEnded, u.renewBlocks, u.fillQueries)
	if err != nil || !u.wrote || u.trial {
		return err
	}
	return steps.Run(func() error { return u.ledger.Meta().SaveState(u.state) }, tx.Commit)
}

// purge drops the history that is past `retain`, and stops writing files for
// nodes that have left theirs that long. They are refreshed when they call.
func (u *upkeep) purge() error {
	horizon, err := u.ledger.Cycles().LastBefore(u.state.Clock.Expiry(u.Retain))
	if err != nil || horizon == 0 {
		return err
	}
	u.state.Horizon, u.wrote = max(u.state.Horizon, horizon), true
	files, err := u.ledger.Files().WaitingThrough(horizon)
	if err != nil {
		return err
	}
	var nodes []int64
	silent := map[txfile.Incarnation]bool{}
	for _, f := range files {
		nodes, silent[f.Incarnation] = append(nodes, f.Node), true
	}
	slices.Sort(nodes)
	incarnations, err := u.ledger.Incarnations().OfNodes(slices.Compact(nodes)...)
	for _, i := range incarnations {
		if err == nil && silent[i.ID] {
			i.MakeDormant()
			err = errors.Join(u.ledger.Files().DropThrough(i, math.MaxInt64), u.ledger.Incarnations().Save(i))
		}
	}
	if err != nil {
		return err
	}
	if err := u.ledger.Survivors().Purge(horizon); err != nil {
		return err
	}
	return u.ledger.History().Purge(horizon, u.state.Clock.Earliest().Add(-u.Retain))
}

// keepClosed is how long a closed reject is kept, unless `retain` is longer.
const keepClosed = 90 * 24 * time.Hour

// purgeRejects drops old closed rejects, as often as the mailbox is swept.
func (u *upkeep) purgeRejects() error {
	if !sweepDue(u.state, u.Now()) {
		return nil
	}
	purged, err := u.ledger.Rejects().Purge(u.state.Clock.Earliest().Add(-max(keepClosed, u.Retain)))
	u.wrote = u.wrote || purged
	return err
}

// countResends charges the nodes whose rows this cycle will read, to send or to compare.
func (u *upkeep) countResends() error {
	due, err := u.ledger.Incarnations().Due()
	if err != nil {
		return err
	}
	for _, i := range due {
		compares := !i.Detached() && (i.NeedsDigests || len(i.Next.Reloads) > 0)
		if !i.Refreshing() && !compares {
			continue
		}
		node, err := u.ledger.Nodes().ByName(i.Name)
		if err != nil {
			return err
		}
		if node.State == ledger.Paused {
			continue
		}
		node.Resends.Add(u.Now())
		if err := u.ledger.Nodes().Save(node); err != nil {
			return err
		}
		u.wrote = true
	}
	return nil
}

// announceEnded has the cycle tell every node of the keys that have been ended.
func (u *upkeep) announceEnded() error {
	registry, err := u.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil || registry == u.state.Registry {
		return err
	}
	news, err := u.ledger.NodeKeys().UpdateLastEnded(u.state)
	if err != nil || !news {
		return err
	}
	u.wrote = true
	return u.ledger.Incarnations().RequireFileForAll()
}

// renewBlocks keeps keys in the hub's own hand.
func (u *upkeep) renewBlocks() error {
	changed, err := RenewBlocks(u.ledger, u.Plan, u.Warn)
	u.wrote = u.wrote || changed
	return err
}

// RenewBlocks leases the hub the keys that it is short of, and reports whether
// it was.
func RenewBlocks(l ledger.Ledger, p *plan.Plan, warn func(error)) (changed bool, err error) {
	blocks, err := l.Leases().HubBlocks()
	for _, t := range p.Tables {
		if err != nil || t.Bits == 0 {
			continue
		}
		// A hub that has used up a block uses at least that many between cycles.
		space, inHand, used := ledger.LeaseSpace(t), sequence.InHand(blocks[t.ID]), int64(0)
		if inHand == 0 && len(blocks[t.ID]) > 0 {
			used = 4 * space.Need(0, 0)
		}
		if need := space.Need(inHand, used); need > 0 {
			var block sequence.Block
			block, err = l.Leases().Take(t, 0, need)
			if errors.Is(err, sequence.ErrNoKeys) {
				warn(outOfKeys(err))
				err = nil
			} else if err == nil {
				changed, err = true, l.Leases().AddHubBlock(t, block)
			}
		}
	}
	return changed, err
}

func outOfKeys(err error) error {
	return fmt.Errorf("%w; make the key a BIGINT if it is narrower, give the table `ids: {bits: 64}`, "+
		"and run `satchel hub setup`", err)
}

// fillQueries brings the tables that queries make up to date.
func (u *upkeep) fillQueries() error {
	if !hasQueries(u.Plan) {
		return nil
	}
	touched, err := u.ledger.Tx.Touched(false)
	if err != nil {
		return err
	}
	registry, err := u.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return err
	}
	if registry != u.state.Registry {
		touched = append(touched, "satchel_nodes", "satchel_params")
	}
	u.state.Stale = slices.Compact(slices.Sorted(slices.Values(append(u.state.Stale, touched...))))
	u.wrote = u.wrote || len(touched) > 0
	for _, t := range u.Plan.Tables {
		q := t.Query
		if q != nil && (u.Plan.Fresh || q.Volatile || t.QueryFailure != "" || reads(*q, touched)) {
			if err := u.fillQuery(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// fillQuery notes in the plan if the query fails, so that the other tables are still served.
func (u *upkeep) fillQuery(t *plan.Table) error {
	u.wrote = true
	if u.trial {
		return nil
	}
	if err := u.ledger.Tx.Savepoint(); err != nil {
		return err
	}
	failure, end := "", u.ledger.Tx.Release
	err := u.ledger.Tx.Materialize(t.Table, t.Query.SQL)
	if errors.Is(err, engine.ErrTransient) {
		return err
	}
	if err != nil {
		failure, end = err.Error(), u.ledger.Tx.Undo
	}
	if err := end(); err != nil || failure == t.QueryFailure {
		return err
	}
	t.QueryFailure = failure
	return u.ledger.Meta().SavePlan(u.Plan)
}

func hasQueries(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Tables, func(t *plan.Table) bool { return t.Query != nil })
}
