package office

import (
	"context"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
)

// Uninstall takes Satchel out of the database, rejects and the nodes' keys
// included, and leaves the schema as it was found. A branch stays a node.
func (h *Hub) Uninstall(ctx context.Context) error {
	err := h.lock.hold(ctx, func() error {
		return h.store.transact(ctx, engine.Migrate, (*view).uninstall)
	})
	if err != nil {
		return err
	}
	h.witnesses.remove(ctx)
	return nil
}

// uninstall is the transaction of Uninstall. A branch first tells the hub above to forget the nodes below.
func (v *view) uninstall() error {
	if engine.BranchOf(v.ledger.Tx) != nil {
		ended := protocol.Report{Summary: &protocol.Summary{Ended: true}}
		if err := v.ledger.ReportAbove(ended, v.state.Cycle); err != nil {
			return err
		}
	}
	return v.ledger.Tx.Uninstall()
}
