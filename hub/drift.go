package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/plan"
)

// ErrDrift says that the hub's schema has changed in a way that needs Setup.
var ErrDrift = errors.New("the hub's schema has changed")

// inspect returns the installed plan, and whether capture is as it was when it
// was last found whole.
func (h *Hub) inspect(ctx context.Context) (p *plan.Plan, state *ledger.State, whole bool, err error) {
	err = h.transact(ctx, engine.Read, func(v *view) error {
		fingerprint, err := v.Fingerprint()
		if state, whole = v.state, fingerprint == v.state.Fingerprint; err == nil {
			p, err = v.plan()
		}
		return err
	})
	return p, state, whole, err
}

// mend returns the plan once capture is whole. Tables whose changes may have
// gone unlogged go to the nodes anew. The caller holds the lock alone.
func (h *Hub) mend(ctx context.Context) (*plan.Plan, error) {
	p, _, whole, err := h.inspect(ctx)
	if err != nil || whole {
		return p, err
	}
	var lapsed []string
	err = h.transact(ctx, engine.Durable, func(v *view) error {
		if err := drift(v, p); err != nil {
			return err
		}
		outranked, err := v.Outranked(p.Capture())
		if err == nil {
			lapsed, err = v.Lapsed(p.Capture())
		}
		if err == nil && (outranked || len(lapsed) > 0) {
			err = v.Install(p.Capture())
		}
		if err != nil {
			return err
		}
		for _, t := range p.Tables {
			if slices.Contains(lapsed, t.FullName()) {
				p.MarkReload(t)
			}
		}
		if err := renewBlocks(v.Ledger, p, lapsed, h.options.Warn); err != nil {
			return err
		}
		v.state.Stale = append(v.state.Stale, lapsed...)
		return saveInstalled(v.Ledger, v.state, p)
	})
	if err == nil && len(lapsed) > 0 {
		h.options.Warn(fmt.Errorf("capture had lapsed for %s, and is mended; the nodes get those rows anew", strings.Join(lapsed, ", ")))
	}
	return p, err
}

// drift fails unless the schema still fits the plan, and brings the plan's actions up to date.
func drift(v *view, p *plan.Plan) error {
	described, err := v.Describe()
	if err != nil {
		return err
	}
	if err := plan.Drift(p, described); err != nil {
		return fmt.Errorf("%w: %w", ErrDrift, err)
	}
	p.NoteActions(described)
	return nil
}
