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

// uninstall is the transaction of Uninstall.
func (v *view) uninstall() error {
	if engine.BranchOf(v.ledger.Tx) != nil {
		if err := v.reportEndOfBranch(); err != nil {
			return err
		}
	}
	return v.ledger.Tx.Uninstall()
}

// reportEndOfBranch tells the hub above to forget the nodes below, and to expect no more answers from them.
func (v *view) reportEndOfBranch() error {
	nodes, err := v.ledger.Nodes().All()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if err := v.ledger.EndCallsFromAbove(n, v.state.Cycle); err != nil {
			return err
		}
	}
	return v.ledger.ReportAbove(protocol.Report{Summary: &protocol.Summary{Ended: true}}, v.state.Cycle)
}
