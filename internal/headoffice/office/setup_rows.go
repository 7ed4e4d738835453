package office

import (
	"context"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// This file has the steps of Setup that read whole tables. Where one writer locks the whole database, they come
// after Setup's commit, and only read. If they are cut off, the next cycle does all that they would have done.

// readsRowsAfterCommit reports whether those steps are left out of Setup's transaction. A dry run commits nothing.
func (ins *installer) readsRowsAfterCommit(options SetupOptions) bool {
	return !options.DryRun && !ins.store.db.Traits().LocksRows
}

// readRows adds to a report the rows for which a rule fails, and the rows that a committed plan moves. It withdraws
// the waiting files that the plan makes outdated.
func (ins *installer) readRows(ctx context.Context, p *plan.Plan, report *SetupReport) error {
	return ins.store.transact(ctx, engine.Snapshot, func(v *view) error {
		warnings, err := p.MarkFailingTables(v.ledger.Tx)
		if err != nil {
			return err
		}
		report.Warnings = append(report.Warnings, warnings...)
		preview, err := distribute.NewPreview(v.ledger, p, ins.store.db)
		if err != nil {
			return err
		}
		report.Moves = preview.Moves()
		if err := preview.Withdraw(v.state); err != nil {
			return err
		}
		return v.ledger.Meta().SavePlan(p)
	})
}
