package hub

import (
	"context"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// Request is a call from the hub to a node: a row of the hub's table satchel_requests.
type Request struct {
	ID   int64  `json:"id"`
	Node string `json:"node"`
	// Name is the request's name in the rules.
	Name string `json:"name"`
	// Args has the arguments, as JSON.
	Args string `json:"args"`
	// State is "done" once the node has run the request, or "rejected" if the request was refused.
	State string `json:"state"`
	// Result has the rows that the request returned, as a JSON array of objects, or the reason for a refusal.
	Result string `json:"result"`
}

// Request queues a request for a node, and returns its id. The rules must declare the request with
// `at: node`. The node runs it once, after applying the rows of the same cycle.
func (h *Hub) Request(ctx context.Context, node, name string, args map[string]any) (int64, error) {
	return h.office.Nodes.Request(ctx, node, name, args)
}

// Requests returns the requests that have been queued for nodes, with their results.
func (h *Hub) Requests(ctx context.Context) ([]Request, error) {
	requests, err := h.office.Nodes.Requests(ctx)
	if err != nil {
		return nil, err
	}
	return convertEach(requests, publicRequest), nil
}

func publicRequest(r office.Request) Request {
	return Request{ID: r.ID, Node: r.Node, Name: r.Name, Args: r.Args, State: r.State, Result: r.Result}
}
