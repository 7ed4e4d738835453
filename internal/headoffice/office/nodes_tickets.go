package office

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/comms"
)

// Ticket lets one caller become a node.
type Ticket struct {
	Node string `json:"node"`
	// Text is the secret to give to `satchel join`.
	Text    string    `json:"ticket"`
	Expires time.Time `json:"expires"`
}

// IssueTickets registers nodes that will join over HTTP. Each ticket works once,
// within the given time. A new ticket for a node that has not joined replaces its earlier ticket.
func (ns *Nodes) IssueTickets(
	ctx context.Context, valid time.Duration, params Params, names ...string,
) ([]Ticket, error) {
	return ns.IssueTicketsEach(ctx, valid, withSameParams(params, names))
}

// IssueTicketsEach is IssueTickets for nodes with parameters of their own.
func (ns *Nodes) IssueTicketsEach(ctx context.Context, valid time.Duration, nodes []NewNode) ([]Ticket, error) {
	if valid <= 0 {
		return nil, errTicketDuration
	}
	var tickets []Ticket
	err := ns.writer.transact(ctx, func(v *view) error {
		tickets = nil
		return ns.register(v, nodes, func(n *ledger.Node, _ *ledger.Incarnation) error {
			n.Unfinished = false
			tickets = append(tickets, ns.issueTicket(v, n, rand.Uint32(), valid))
			return nil
		})
	})
	return tickets, err
}

var errTicketDuration = errors.New("a ticket must be valid for some time")

// issueTicket gives a node the ticket with that id. The caller saves the node.
func (ns *Nodes) issueTicket(v *view, n *ledger.Node, id uint32, valid time.Duration) Ticket {
	n.Ticket = &ledger.Ticket{ID: id, Expires: ns.options.Now().Add(valid)}
	ticket := comms.Ticket{
		Hub: v.state.Hub, Node: n.Name, ID: id, Secret: v.state.TicketSecret(n.Name, id),
		URLs: ns.rulesFile.urls(), Rekey: n.Rekeyed(),
	}
	return Ticket{Node: n.Name, Text: ticket.String(), Expires: n.Ticket.Expires}
}
