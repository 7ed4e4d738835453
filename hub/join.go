package hub

import (
	"context"
	"crypto/subtle"
	"fmt"

	"github.com/satchel/satchel/internal/comms"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/txfile"
)

func badTicket(reason string) error {
	return fmt.Errorf("%w: %s; ask for a new one", comms.ErrTicket, reason)
}

// invited returns the node of a ticket that can be redeemed, or has been.
func (d *handler) invited(v *view, name string, id uint32) (*ledger.Node, error) {
	n, err := v.Node(name)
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

func (d *handler) ticket(ctx context.Context, name string, id uint32) (secret txfile.Key, err error) {
	err = d.look(ctx, func(v *view) error {
		secret = v.state.TicketSecret(name, id)
		_, err := d.invited(v, name, id)
		return err
	})
	return secret, err
}

func (d *handler) redeem(ctx context.Context, name string, id uint32, joiner [16]byte) (grant comms.Grant, err error) {
	err = d.hub.write(ctx, func(v *view) error {
		n, err := d.invited(v, name, id)
		if err != nil {
			return err
		}
		if n.Ticket.Joiner != nil && subtle.ConstantTimeCompare(n.Ticket.Joiner, joiner[:]) == 0 {
			return badTicket("it has been used")
		}
		incarnation := txfile.Incarnation(n.KeyID) << 32
		grant.Address = txfile.Address{Hub: v.state.Hub, Node: name, Incarnation: incarnation, Direction: txfile.Up}
		grant.Key, n.Ticket.Joiner = v.state.Key(name, incarnation), joiner[:]
		return v.SaveNode(n)
	})
	return grant, err
}
