package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// Status is where a node stands. Package client explains its fields, and those of
// Pending and Reject.
type Status struct {
	Node, Via                                           string
	URLs                                                []string
	State                                               string
	Filled                                              bool
	Cycle                                               uint64
	LastSync                                            time.Time
	Schema, Hold, Offered                               uint32
	Pending, Unpacked, Unfit, Waiting, Rejects, Refused int
	Refusal                                             string
	Keys                                                map[string]int64
	Problem                                             string
	Release                                             string
	HubFormat                                           int
}

// Pending is a transaction that has no verdict.
type Pending struct {
	Number        uint64
	Label         string
	Changes       int
	Packed, Unfit bool
}

// Reject is a row of satchel_rejects.
type Reject = store.Reject

// unseenWork is the label of the entry that stands for what cannot be counted while the tables do not fit.
const unseenWork = "the node's migration, and what it has kept out of the log"

// Pending marks the last commit, and returns the transactions that have no verdict.
func (n *Node) Pending(ctx context.Context) ([]Pending, error) {
	_, err := n.Mark(ctx)
	if err == nil {
		err = steps.Run(n.load, func() error { return n.mendLapse(ctx) }) // unlogged writes leave the log as it was
	}
	if err != nil && !errors.Is(err, ErrSchema) {
		n.Warn(err)
	}
	var txs []store.Tx
	err = n.db.Deferred(func() error {
		if err := n.load(); err != nil {
			return err
		}
		cut, err := n.pending()
		if err != nil {
			return err
		}
		uncut, err := n.db.Preview(n.schema)
		txs = append(cut, uncut...)
		if err != nil || !errors.Is(n.checkFit(), ErrSchema) {
			return err
		}
		last, err := n.db.LastTx()
		txs = append(txs, store.Tx{Number: last + uint64(len(uncut)) + 1, Tx: txfile.Tx{Label: unseenWork}})
		return err
	})
	pending := make([]Pending, len(txs))
	for i, tx := range txs {
		pending[i] = Pending{tx.Number, tx.Label, tx.Changes, tx.Number <= n.state.Packed, tx.State == store.TxOut}
	}
	return pending, err
}

// Unsettled reports whether any transaction up to that number, Satchel's own
// included, is without a verdict. Last returns the number to pass.
func (n *Node) Unsettled(number uint64) bool { return n.state.Verdicts < number || n.state.Schema == 0 }

// Last returns the number of the last transaction that is in a file.
func (n *Node) Last() uint64 { return n.state.Packed }

// Rejects returns the node's own, closed ones too, oldest first.
func (n *Node) Rejects() ([]Reject, error) { return n.db.Rejects() }

// Status marks the last commit, and says where the node stands.
func (n *Node) Status(ctx context.Context) (Status, error) {
	pending, err := n.Pending(ctx)
	if err != nil {
		return Status{}, err
	}
	s := n.state
	status := Status{
		Node: n.Name(), Via: n.Via(), Filled: s.Schema != 0, Cycle: s.Cycle.Number, LastSync: n.LastSync(),
		Schema: s.Schema, Hold: s.Hold, Pending: len(pending), Refused: s.Forsaken, Keys: map[string]int64{},
		Release: protocol.Release(), HubFormat: max(s.HubFormat, 1),
	}
	status.URLs, _ = n.Route()
	status.State = cmp.Or(string(s.Barred), "active")
	for _, tx := range pending {
		if !tx.Packed {
			status.Unpacked++
		}
		if tx.Unfit {
			status.Unfit++
		}
	}
	if s.Refused != nil {
		status.Refused, status.Refusal = status.Refused+max(s.Refused.Rows, 1), s.Refused.Message
	}
	downloads, problem := n.downloads()
	if problem != nil && !errors.Is(problem, txfile.ErrNewer) {
		return status, problem
	}
	for _, d := range n.chain(downloads, n.complete) {
		status.Waiting++
		if n.holdsBack(d) {
			status.Offered = d.Schema
		}
	}
	if drift := n.checkFit(); drift != nil || problem != nil {
		status.Problem = errors.Join(drift, problem).Error()
	}
	blocks, err := n.db.Blocks()
	if err != nil {
		return status, err
	}
	for _, id := range n.schema.Leased {
		status.Keys[n.schema.Table(id).Name] = sequence.InHand(blocks[id])
	}
	status.Rejects, err = n.db.CountOpenRejects()
	return status, err
}

// Hold keeps the node at or below a schema version, or with 0, lets it follow
// the hub again. Meanwhile its work goes up, and later cycles wait.
func (n *Node) Hold(ctx context.Context, version uint32) error {
	return n.update(ctx, "node hold", func() error {
		n.state.Hold = version
		return nil
	})
}

// Keys returns what a reader of the node's files needs: its address, its key,
// and its schema.
func (n *Node) Keys() (txfile.Address, txfile.Key, *schema.Node) {
	return n.state.Address, n.state.key(), n.schema
}
