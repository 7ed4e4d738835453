package hub

import (
	"context"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// Params are a node's parameters, by which the rules choose its rows. A name may have several values.
type Params = map[string][]string

// Ticket lets one caller become a node.
type Ticket struct {
	Node string `json:"node"`
	// Text is the secret to give to `satchel join` or client.Join.
	Text    string    `json:"ticket"`
	Expires time.Time `json:"expires"`
}

// AddNodes registers nodes, writes the database of each, filled and ready, as dir/NAME.db, and
// returns those paths. The files hold the nodes' secret keys, and only their owner can read them.
// A revoked node's name can be used again.
func (h *Hub) AddNodes(ctx context.Context, dir string, params Params, names ...string) ([]string, error) {
	return h.office.Nodes.Add(ctx, dir, params, names...)
}

// IssueTickets registers nodes that will join over HTTP. Each ticket works once, within the time valid.
// A new ticket for a node that has not joined replaces its earlier ticket.
func (h *Hub) IssueTickets(ctx context.Context, valid time.Duration, params Params, names ...string) ([]Ticket, error) {
	tickets, err := h.office.Nodes.IssueTickets(ctx, valid, params, names...)
	if err != nil {
		return nil, err
	}
	return convertEach(tickets, publicTicket), nil
}

// SetParams replaces the values of the given parameters of a node, and removes a parameter that is
// given no values. The next cycle moves the rows that the node gains and loses.
func (h *Hub) SetParams(ctx context.Context, node string, params Params) error {
	return h.office.Nodes.SetParams(ctx, node, params)
}

// Revoke ends the secret keys of nodes for good. Work that the nodes have delivered, and that the hub
// has not applied, becomes rejects.
func (h *Hub) Revoke(ctx context.Context, nodes ...string) error {
	return h.office.Nodes.Revoke(ctx, nodes...)
}

func publicTicket(t office.Ticket) Ticket {
	return Ticket{Node: t.Node, Text: t.Text, Expires: t.Expires}
}
