package office

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// Rekey ends a node's key, and returns a ticket with which client.Join gives the same
// database a new one, within the given time. The node keeps its parameters, rejects and
// pending work. Nothing under the old key is applied any more: the database sends it again.
// Work that was delivered by now, and does not come again, becomes rejects.
func (ns *Nodes) Rekey(ctx context.Context, valid time.Duration, name string) (ticket Ticket, err error) {
	if valid <= 0 {
		return Ticket{}, errTicketDuration
	}
	uploads, unlisted := ns.mailbox.listUploads(ctx)
	err = ns.writer.transact(ctx, func(v *view) error {
		return v.changeNodes([]string{name}, func(n *ledger.Node) error {
			if err := checkRekeyable(n); err != nil {
				return err
			}
			key, err := n.KeyForSameHolder()
			if err != nil {
				return err
			}
			for _, d := range deliveriesOf(n, uploads) {
				n.AddStranded(&ledger.StrandedFile{
					Incarnation: d.Incarnation, Position: d.Position, Cycle: v.state.Cycle, Since: ns.options.Now(),
				}, ns.rules.Retain)
			}
			if err := v.ledger.NodeKeys().Replace(n, key); err != nil {
				return err
			}
			ticket = ns.issueTicket(v, n, key, valid)
			return nil
		})
	})
	if err != nil {
		return Ticket{}, err
	}
	if unlisted != nil {
		const only = "the key is replaced, but of the work that was delivered, only what the node sends again is kept"
		ns.options.Warn(fmt.Errorf("%s: %w", only, unlisted))
	}
	ns.notices.update(ctx, []string{name})
	return ticket, nil
}

func checkRekeyable(n *ledger.Node) error {
	switch {
	case n.State == ledger.Revoked:
		return fmt.Errorf("%s is revoked; `satchel node add %[1]s` gives it a new database", n.Name)
	case n.AwaitsDatabase():
		return fmt.Errorf("%s has no database yet; `satchel node add %[1]s --ticket` replaces its ticket", n.Name)
	}
	return nil
}

// admitNewKey repeats a Rekey that a restore has undone.
func (v *view) admitNewKey(n *ledger.Node, key uint32, params Params) error {
	if err := v.ledger.NodeKeys().Replace(n, key); err != nil {
		return err
	}
	return v.saveAdmitted(n, params)
}
