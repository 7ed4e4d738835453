package office

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/txfile"
)

// Ticket lets one caller become a node.
type Ticket struct {
	Node string `json:"node"`
	// Text is the secret to give to `satchel join`.
	Text    string    `json:"ticket"`
	Expires time.Time `json:"expires"`
}

// IssueTickets registers nodes that will join over HTTP. Each ticket works once,
// within the given time. A new ticket for a node that has not joined ends its last.
func (ns *Nodes) IssueTickets(ctx context.Context, valid time.Duration, params Params, names ...string) ([]Ticket, error) {
	return ns.IssueTicketsEach(ctx, valid, alike(params, names))
}

// IssueTicketsEach is IssueTickets for nodes with parameters of their own.
func (ns *Nodes) IssueTicketsEach(ctx context.Context, valid time.Duration, nodes []NewNode) (tickets []Ticket, err error) {
	if valid <= 0 {
		return nil, errNotValid
	}
	err = ns.writer.transact(ctx, func(v *view) error {
		tickets = nil
		return ns.register(v, nodes, func(n *ledger.Node, _ *ledger.Incarnation) error {
			n.Unfinished = false
			tickets = append(tickets, ns.issueTicket(v, n, rand.Uint32(), valid))
			return nil
		})
	})
	return tickets, err
}

var errNotValid = errors.New("a ticket must be valid for some time")

// issueTicket gives a node the ticket with that id. The caller saves the node.
func (ns *Nodes) issueTicket(v *view, n *ledger.Node, id uint32, valid time.Duration) Ticket {
	n.Ticket = &ledger.Ticket{ID: id, Expires: ns.options.Now().Add(valid)}
	ticket := comms.Ticket{
		Hub: v.state.Hub, Node: n.Name, ID: id, Secret: v.state.TicketSecret(n.Name, id),
		URLs: ns.rulesFile.urls(), Rekey: n.Rekeyed(),
	}
	return Ticket{n.Name, ticket.String(), n.Ticket.Expires}
}

func badTicket(reason string) error {
	return fmt.Errorf("%w: %s; ask for a new one", comms.ErrTicket, reason)
}

// invited returns the node of a ticket that can be redeemed, or has been.
func (d *handler) invited(v *view, name string, id uint32) (*ledger.Node, error) {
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

func (d *handler) ticket(ctx context.Context, name string, id uint32) (secret txfile.Key, err error) {
	err = d.look(ctx, func(v *view) error {
		secret = v.state.TicketSecret(name, id)
		_, err := d.invited(v, name, id)
		return err
	})
	return secret, err
}

func (d *handler) redeem(ctx context.Context, name string, id uint32, joiner [16]byte) (grant comms.Grant, err error) {
	err = d.hub.writer.transact(ctx, func(v *view) error {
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
		return v.ledger.Nodes().Save(n)
	})
	return grant, err
}
