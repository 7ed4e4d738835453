package office

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/sequence"
)

// followAbove is reinstallCapture at a branch. It binds the installed rules to the schema and the terms that the
// branch has now, and installs the plan that it returns.
func (pl *pipeline) followAbove(v *view, previous *plan.Plan) (*plan.Plan, error) {
	tx := v.ledger.Tx
	above, err := engine.AboveOf(tx)
	if err != nil {
		return nil, err
	}
	if above == nil {
		return previous, pl.becomeTop(v, previous)
	}
	in := plan.Input{Rules: pl.rules, Previous: previous, Dialect: pl.store.db.Dialect(), Extend: pl.options.Extend}
	in.Lapsed, err = tx.Lapsed(previous.Capture())
	if err != nil {
		return nil, err
	}
	p, err := plan.Follow(tx, in, above)
	if errors.Is(err, engine.ErrTransient) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDrift, err)
	}
	if err := tx.Install(p.Capture()); err != nil {
		return nil, err
	}
	if err := migrateBlocks(v.ledger, previous, p); err != nil {
		return nil, err
	}
	if err := renewBlocks(v.ledger, p, in.Lapsed, pl.options.Warn); err != nil {
		return nil, err
	}
	for _, broken := range p.Branch.Broken {
		if !slices.Contains(previous.Branch.Broken, broken) {
			pl.options.Warn(errors.New("after a change above, " + broken))
		}
	}
	v.state.Stale = append(v.state.Stale, in.Lapsed...)
	return p, saveInstalled(v.ledger, v.state, p)
}

// catchUpWithAbove has a branch follow what its last sync has changed, for the commands that run no cycle. A failure
// is left for the next cycle to report.
func (pl *pipeline) catchUpWithAbove(ctx context.Context) {
	behind := false
	_ = pl.store.transact(ctx, engine.Read, func(v *view) error {
		if engine.BranchOf(v.ledger.Tx) == nil {
			return nil
		}
		fingerprint, err := v.ledger.Tx.Fingerprint()
		behind = err == nil && fingerprint != v.state.Fingerprint && checkFence(v.state) == nil
		return err
	})
	if behind {
		_ = pl.writer.locked(ctx, func() error {
			_, err := pl.repairCapture(ctx)
			return err
		})
	}
}

// becomeTop installs the plan of a branch that is no longer a node as that of a hub at the top.
func (pl *pipeline) becomeTop(v *view, p *plan.Plan) error {
	p.BecomeTop()
	if err := skipLeasedKeys(v.ledger, p); err != nil {
		return err
	}
	if _, err := pl.reinstallCapture(v, p); err != nil {
		return err
	}
	if err := v.ledger.Tx.Install(p.Capture()); err != nil {
		return err
	}
	if err := v.ledger.Incarnations().RequireFileForAll(); err != nil {
		return err
	}
	return saveInstalled(v.ledger, v.state, p)
}

// skipLeasedKeys has a former branch lease only keys above those that its nodes have had out of its old blocks.
func skipLeasedKeys(l ledger.Ledger, p *plan.Plan) error {
	incarnations, err := l.Incarnations().All()
	if err != nil {
		return err
	}
	for _, t := range p.Tables {
		var floor int64
		for _, i := range incarnations {
			floor = max(floor, i.Granted[t.ID], i.Rising[t.ID].Stop)
		}
		if t.Bits == 0 || floor == 0 {
			continue
		}
		if _, err := l.Leases().Take(t, floor, 1); err != nil && !errors.Is(err, sequence.ErrNoKeys) {
			return err
		}
	}
	return nil
}
