package office

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// withdrawOutdated withdraws the waiting files that hold what a change to a node's
// parameters has taken away, so that they cannot be fetched before the next cycle.
func (h *Hub) withdrawOutdated(v *view, n *ledger.Node) error {
	waiting, err := v.ledger.Files().WaitingFor(n.ID)
	if err != nil || len(waiting) == 0 {
		return err
	}
	p, err := v.plan()
	if err != nil {
		return err
	}
	preview, err := distribute.NewPreview(v.ledger, p, h.db)
	if err != nil { // while the schema has drifted the rules may not run, and the change must still be made
		h.options.Warn(fmt.Errorf("the files that wait for %s stay until the next cycle: %w", n.Name, err))
		return nil
	}
	return preview.Withdraw(v.state)
}

// removeWithdrawn takes from the mailbox the files that the hub has dropped. A failure
// is a warning, since the change that dropped them stands.
func (h *Hub) removeWithdrawn(ctx context.Context) {
	err := h.alone(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, listPatience)
		defer cancel()
		box, err := h.mailbox(ctx)
		if err != nil {
			return err
		}
		return distribute.RemoveLitter(ctx, h.db, box)
	})
	if err != nil {
		h.options.Warn(fmt.Errorf("withdrawn files may stay in the mailbox until the next cycle: %w", err))
	}
}
