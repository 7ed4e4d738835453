package office

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// markFailingTable marks the table whose `where` or `compute` has caused a failure, if one has, and
// reports whether the work can now get further.
func (pl *pipeline) markFailingTable(ctx context.Context, failure error) bool {
	cause, found := errors.AsType[*engine.ExpressionError](failure)
	if !found {
		return false
	}
	var marked bool
	var warning string
	err := pl.writer.transact(ctx, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		t := p.Table(cause.Table.ID)
		marked = t != nil && !t.RulesMayFail
		if !marked {
			return nil
		}
		warning, err = t.FindFailingRow(v.ledger.Tx)
		if err != nil {
			return err
		}
		t.RulesMayFail = true
		return v.ledger.Meta().SavePlan(p)
	})
	if warning != "" {
		pl.options.Warn(errors.New(warning))
	}
	return marked && err == nil // else the caller reports its own failure
}

func (pl *pipeline) warnOfFailingRows(p *plan.Plan) {
	for _, t := range p.Tables {
		if t.RulesMayFail {
			pl.options.Warn(fmt.Errorf("a `where` or `compute` has failed for rows of %s, "+
				"which is read more slowly since; `satchel hub setup` names any that are left", t.Label))
		}
	}
}
