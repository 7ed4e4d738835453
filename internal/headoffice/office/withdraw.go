package office

import (
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// withdrawOutdated withdraws the waiting files that hold what a change to a node's
// parameters has taken away, so that they cannot be fetched before the next cycle.
func (ns *Nodes) withdrawOutdated(v *view, n *ledger.Node) error {
	waiting, err := v.ledger.Files().WaitingFor(n.ID)
	if err != nil || len(waiting) == 0 {
		return err
	}
	p, err := v.plan()
	if err != nil {
		return err
	}
	preview, err := distribute.NewPreview(v.ledger, p, ns.store.db)
	if err != nil { // while the schema has drifted the rules may not run, and the change must still be made
		ns.options.Warn(fmt.Errorf("the files that wait for %s stay until the next cycle: %w", n.Name, err))
		return nil
	}
	return preview.Withdraw(v.state)
}
