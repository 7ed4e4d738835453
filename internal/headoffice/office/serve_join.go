package office

import (
	"context"
	"crypto/subtle"
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/txfile"
)

// ticket returns the secret of a ticket, and says if the ticket is of no more use.
func (d *handler) ticket(ctx context.Context, name string, id uint32) (secret txfile.Key, err error) {
	err = d.lookUp(ctx, func(v *view) error {
		secret = v.state.TicketSecret(name, id)
		_, err := d.invitedNode(v, name, id)
		return err
	})
	return secret, err
}

// redeem gives a ticket's holder the node's key. The same joiner may ask again, in case the answer was lost.
func (d *handler) redeem(ctx context.Context, name string, id uint32, joiner [16]byte) (grant comms.Grant, err error) {
	err = d.hub.writer.transact(ctx, func(v *view) error {
		n, err := d.invitedNode(v, name, id)
		if err != nil {
			return err
		}
		if n.Ticket.Joiner != nil && subtle.ConstantTimeCompare(n.Ticket.Joiner, joiner[:]) == 0 {
			return badTicket("it has been used")
		}
		incarnation := n.FirstIncarnation().ID
		grant.Address = txfile.Address{Hub: v.state.Hub, Node: name, Incarnation: incarnation, Direction: txfile.Up}
		grant.Key = v.state.Key(name, incarnation)
		n.Ticket.Joiner = joiner[:]
		return v.ledger.Nodes().Save(n)
	})
	return grant, err
}

// invitedNode returns the node of a ticket that can be redeemed, or has been.
func (d *handler) invitedNode(v *view, name string, id uint32) (*ledger.Node, error) {
	n, err := v.ledger.Nodes().ByName(name)
	switch {
	case err != nil:
		return nil, err
	case n == nil || n.Ticket == nil || n.Ticket.ID != id:
		return nil, badTicket("it has been replaced or revoked")
	case n.Ticket.Joiner == nil && d.hub.options.Now().After(n.Ticket.Expires):
		return nil, badTicket("it has expired")
	}
	return n, nil
}

func badTicket(reason string) error {
	return fmt.Errorf("%w: %s; ask for a new one", comms.ErrTicket, reason)
}
