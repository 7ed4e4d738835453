package office

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// tolerate marks the table whose `where` or `compute` has caused a failure, if one has, and
// reports whether the work can now get further.
func (h *Hub) tolerate(ctx context.Context, failure error) bool {
	cause, found := errors.AsType[*engine.ExpressionError](failure)
	if !found {
		return false
	}
	marked, warning := false, ""
	err := h.write(ctx, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		t := p.Table(cause.Table.ID)
		marked = t != nil && !t.Failing
		if !marked {
			return nil
		}
		warning, err = t.FindFailingRow(v.ledger.Tx)
		if err != nil {
			return err
		}
		t.Failing = true
		return v.ledger.Meta().SavePlan(p)
	})
	if warning != "" {
		h.options.Warn(errors.New(warning))
	}
	return marked && err == nil // else the caller reports its own failure
}

func (h *Hub) warnOfFailingRows(p *plan.Plan) {
	for _, t := range p.Tables {
		if t.Failing {
			h.options.Warn(fmt.Errorf("a `where` or `compute` has failed for rows of %s, which is read more slowly since; "+
				"`satchel hub setup` names any that are left", t.Label))
		}
	}
}
