package office

import (
	"context"

	"github.com/satchel/satchel/internal/db/engine"
)

// Uninstall takes Satchel out of the database, rejects and the nodes' keys
// included, and leaves the schema as it was found.
func (h *Hub) Uninstall(ctx context.Context) error {
	err := h.lock.hold(ctx, func() error {
		return h.store.transact(ctx, engine.Migrate, func(v *view) error { return v.ledger.Tx.Uninstall() })
	})
	if err != nil {
		return err
	}
	h.witnesses.remove(ctx)
	return nil
}
