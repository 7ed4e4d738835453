package office

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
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
		return nil, fmt.Errorf("%w: the database is no longer a node; list its tables in the rules, "+
			"and run `satchel hub setup`", ErrDrift)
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
