package client

import (
	"context"
	"time"

	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/txfile"
)

// Status describes the state of a node.
type Status struct {
	Node string `json:"node"`
	// Via is where the node first tries to reach its hub unless told otherwise, and URLs
	// are all the addresses that it knows.
	Via  string   `json:"via"`
	URLs []string `json:"urls,omitempty"`
	// State is "active", "paused", "revoked" or "waiting" (to be admitted), as the hub last said.
	State string `json:"state"`
	// Filled is false for a node that has joined and not yet had its rows.
	Filled bool `json:"filled"`
	// Cycle is the last of the hub's cycles that the node has applied.
	Cycle txfile.Cycle `json:"cycle"`
	// LastSync is when comms last succeeded.
	LastSync time.Time `json:"last_sync,omitzero"`
	// Schema is the version of the node's schema.
	Schema uint32 `json:"schema"`
	// Hold is the highest schema version that the node accepts, or 0 for any. Offered is a higher
	// version that the hub has sent, and that waits.
	Hold    uint32 `json:"hold,omitempty"`
	Offered uint32 `json:"offered_schema,omitempty"`
	// Pending counts transactions without a verdict. Unpacked of them are in no
	// file yet, and Unfit no longer fit, and so are not in the tables.
	Pending  int `json:"pending"`
	Unpacked int `json:"unpacked"`
	Unfit    int `json:"unfit"`
	// Provisional counts the transactions that the node's hub, a branch, has accepted, and that head office has yet
	// to. The table satchel_provisional lists them.
	Provisional int `json:"provisional"`
	// Waiting counts files that the node has received and not applied.
	Waiting int `json:"waiting"`
	// Rejects counts the rejects that are open or held.
	Rejects int `json:"rejects"`
	// Refused counts the rows from the hub that the node's own constraints would
	// not take, and Refusal says why.
	Refused int    `json:"refused"`
	Refusal string `json:"refusal,omitempty"`
	// Keys has the number of unused keys, by table.
	Keys map[string]int64 `json:"keys"`
	// Problem says why the node cannot sync, if it cannot.
	Problem string `json:"problem,omitempty"`
	// Release is the version of Satchel in this program.
	Release string `json:"release"`
	// HubFormat is the latest version of file that the hub has shown that it reads.
	// While it is below txfile.Version, the node's work may wait for the hub's upgrade.
	HubFormat int `json:"hub_format"`
}

// Pending is a transaction whose verdict has not come back.
type Pending struct {
	// Number is the transaction's place among the node's transactions.
	Number txfile.TxNumber `json:"number"`
	// Label is what the application put into satchel_begin, if anything.
	Label   string `json:"label"`
	Changes int    `json:"changes"`
	// Packed is set once the transaction is in a file.
	Packed bool `json:"packed"`
	// Unfit is set if the transaction is not in the tables, because it conflicts with
	// the rows that the hub has sent. It still goes to the hub.
	Unfit bool `json:"unfit"`
}

// Reject is a transaction that the hub could not apply: a row of satchel_rejects.
type Reject struct {
	ID int64 `json:"id"`
	// State is open, held, applied, discarded or split.
	State string `json:"state"`
	// Kind is conflict, collision, constraint, denied, request, schema or fork.
	Kind    string `json:"kind"`
	Label   string `json:"label"`
	Message string `json:"message"`
	// Changes is what the node wrote, as JSON.
	Changes string `json:"changes"`
}

// Status returns the node's state. Like Pending it only reads, unless it finds
// that capture has lapsed.
func (n *Node) Status(ctx context.Context) (status Status, err error) {
	err = n.use(ctx, func(ctx context.Context, site *node.Node) error {
		found, err := site.Status(ctx)
		status = Status(found)
		return err
	})
	return status, err
}

// Pending returns the transactions that have no verdict, oldest first.
func (n *Node) Pending(ctx context.Context) (pending []Pending, err error) {
	err = n.use(ctx, func(ctx context.Context, site *node.Node) error {
		found, err := site.Pending(ctx)
		for _, tx := range found {
			pending = append(pending, Pending(tx))
		}
		return err
	})
	return pending, err
}

// Rejects returns the node's rejects, closed ones too, oldest first.
func (n *Node) Rejects(ctx context.Context) (rejects []Reject, err error) {
	err = n.use(ctx, func(_ context.Context, site *node.Node) error {
		found, err := site.Rejects()
		for _, reject := range found {
			rejects = append(rejects, Reject(reject))
		}
		return err
	})
	return rejects, err
}
