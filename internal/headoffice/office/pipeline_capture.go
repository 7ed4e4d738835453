package office

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// ErrDrift says that the hub's schema has changed in a way that needs Setup.
var ErrDrift = errors.New("the hub's schema has changed")

// readInstalled returns the installed plan and the hub's state. It also reports whether capture is
// as it was when it was last found whole.
func (s *store) readInstalled(ctx context.Context) (p *plan.Plan, state *ledger.State, whole bool, err error) {
	err = s.transact(ctx, engine.Read, func(v *view) error {
		fingerprint, err := v.ledger.Tx.Fingerprint()
		if err != nil {
			return err
		}
		state = v.state
		p, err = v.plan()
		whole = err == nil && fingerprint == v.state.Fingerprint && p.Terms != nil
		return err
	})
	return p, state, whole, err
}

// repairCapture returns the plan once capture is whole. Tables whose changes may have
// gone unlogged go to the nodes anew. The caller holds the lock exclusively.
func (pl *pipeline) repairCapture(ctx context.Context) (*plan.Plan, error) {
	p, _, whole, err := pl.store.readInstalled(ctx)
	if err != nil {
		return nil, err
	}
	pl.warnOfFailingRows(p)
	if whole {
		return p, nil
	}
	var lapsed []string
	err = pl.store.transact(ctx, engine.ReadWrite, func(v *view) (err error) {
		if p.Branch != nil {
			p, err = pl.followAbove(v, p)
			return err
		}
		lapsed, err = pl.reinstallCapture(v, p)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(lapsed) > 0 {
		tables := strings.Join(lapsed, ", ")
		pl.options.Warn(fmt.Errorf("capture had lapsed for %s, and is mended; the nodes get those rows anew", tables))
	}
	return p, nil
}

// reinstallCapture is the transaction of repairCapture. It returns the tables whose capture had lapsed.
func (pl *pipeline) reinstallCapture(v *view, p *plan.Plan) (lapsed []string, err error) {
	if err := checkDrift(v, p); err != nil {
		return nil, err
	}
	needsReinstall, err := v.ledger.Tx.NeedsReinstall(p.Capture())
	if err != nil {
		return nil, err
	}
	lapsed, _, err = findLapses(v.ledger.Tx, p.Capture())
	if err != nil {
		return nil, err
	}
	if needsReinstall || len(lapsed) > 0 {
		p.FindSums()
		if err := v.ledger.Tx.Install(p.Capture()); err != nil {
			return nil, err
		}
	}
	for _, t := range p.Tables {
		if slices.Contains(lapsed, t.FullName()) {
			p.MarkReload(t)
		}
	}
	if err := renewBlocks(v.ledger, p, lapsed, pl.options.Warn); err != nil {
		return nil, err
	}
	p.RecordTerms(pl.store.db.Dialect())
	v.state.Stale = append(v.state.Stale, lapsed...)
	return lapsed, saveInstalled(v.ledger, v.state, p)
}

// findLapses returns the tables whose changes may have gone unlogged. Among them are
// those with a displaced column: capture has followed it to its new name.
func findLapses(tx engine.Tx, capture engine.Capture) (tables []string, displaced []engine.Rename, err error) {
	tables, err = tx.Lapsed(capture)
	if err != nil {
		return nil, nil, err
	}
	displaced, err = tx.Displaced(capture)
	for _, rename := range displaced {
		if !slices.Contains(tables, rename.Table) {
			tables = append(tables, rename.Table)
		}
	}
	return tables, displaced, err
}

// checkDrift fails unless the schema still fits the plan, and brings the plan up to date
// with what needs no Setup.
func checkDrift(v *view, p *plan.Plan) error {
	described, err := p.Describe(v.ledger.Tx)
	if err != nil {
		return err
	}
	if err := plan.Drift(p, described); err != nil {
		return fmt.Errorf("%w: %w", ErrDrift, err)
	}
	displaced, err := v.ledger.Tx.Displaced(p.Capture())
	if err != nil {
		return err
	}
	if err := plan.DriftOfColumns(p, displaced); err != nil {
		return fmt.Errorf("%w: %w", ErrDrift, err)
	}
	change, err := plan.DriftOfDefinitions(p, plan.Hub{Tx: v.ledger.Tx, Schema: described})
	if err != nil {
		return err
	}
	if change != "" {
		return fmt.Errorf("%w: %s", ErrDrift, change)
	}
	p.RecordActions(described)
	return nil
}
