package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// Status is where a node stands. Package client converts Status, Pending and Reject to its types of the same
// names, which explain the fields. Each pair of types must have the same fields, in the same order.
type Status struct {
	Node, Via                             string
	URLs                                  []string
	State                                 string
	Filled                                bool
	Cycle                                 txfile.Cycle
	LastSync                              time.Time
	Schema, Hold, Offered                 uint32
	Pending, Unpacked, Unfit, Provisional int
	Waiting, Rejects, Refused             int
	Refusal                               string
	Keys                                  map[string]int64
	Problem                               string
	Release                               string
	HubFormat                             int
}

// Pending is a transaction that has no verdict.
type Pending struct {
	Number        txfile.TxNumber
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
	if err := n.markAndRepair(ctx); err != nil && !errors.Is(err, ErrSchema) {
		n.warn(err)
	}
	return n.peekPending()
}

// peekPending is Pending without the mark.
func (n *Node) peekPending() ([]Pending, error) {
	var txs []store.Tx
	err := n.db.Deferred(func() (err error) {
		txs, err = n.previewPending()
		return err
	})
	if err != nil {
		return nil, err
	}
	pending := make([]Pending, len(txs))
	for i, tx := range txs {
		pending[i] = Pending{
			Number:  tx.Number,
			Label:   tx.Label,
			Changes: tx.Changes,
			Packed:  tx.Number <= n.state.Packed,
			Unfit:   tx.State == store.TxOut,
		}
	}
	return pending, nil
}

// markAndRepair is Mark, but checks for a lapse even if the log is as it was, as unlogged writes leave it.
func (n *Node) markAndRepair(ctx context.Context) error {
	if _, err := n.Mark(ctx); err != nil {
		return err
	}
	if err := n.load(); err != nil {
		return err
	}
	return n.repairLapse(ctx)
}

// previewPending returns the pending transactions, with those that the next cut will make. It only reads.
func (n *Node) previewPending() ([]store.Tx, error) {
	if err := n.load(); err != nil {
		return nil, err
	}
	txs, err := n.pendingTxs()
	if err != nil {
		return nil, err
	}
	uncut, err := n.db.Preview(n.schema)
	if err != nil {
		return nil, err
	}
	txs = append(txs, uncut...)
	if err := n.checkFit(); !errors.Is(err, ErrSchema) {
		return txs, nil
	}
	last, err := n.db.LastTx()
	if err != nil {
		return nil, err
	}
	unseen := store.Tx{Number: last + txfile.TxNumber(len(uncut)) + 1, Tx: txfile.Tx{Label: unseenWork}}
	return append(txs, unseen), nil
}

// AwaitsVerdict reports whether the node has yet to be filled, or any transaction up to that number is
// without a verdict. Satchel's own transactions count too.
func (n *Node) AwaitsVerdict(number txfile.TxNumber) bool {
	return n.state.Verdicts < number || n.state.Schema == 0
}

// LastPacked returns the number of the last transaction that is in a file.
func (n *Node) LastPacked() txfile.TxNumber { return n.state.Packed }

// Rejects returns the node's rejects, closed ones too, oldest first.
func (n *Node) Rejects() ([]Reject, error) { return n.db.Rejects() }

// Status marks the last commit, and says where the node stands.
func (n *Node) Status(ctx context.Context) (Status, error) {
	pending, err := n.Pending(ctx)
	if err != nil {
		return Status{}, err
	}
	return n.statusWith(pending)
}

// PeekStatus is Status, but only reads. It may count several of the latest commits as one.
func (n *Node) PeekStatus() (Status, error) {
	pending, err := n.peekPending()
	if err != nil {
		return Status{}, err
	}
	return n.statusWith(pending)
}

// statusWith returns the Status of a node that has those pending transactions.
func (n *Node) statusWith(pending []Pending) (Status, error) {
	status := n.storedStatus(pending)
	listed, err := n.inbox.list()
	if err != nil {
		return status, err
	}
	for _, d := range n.inbox.chain(listed.downloads, n.inbox.isComplete) {
		status.Waiting++
		if n.holdsBack(d) {
			status.Offered = d.header.Schema
		}
	}
	unfit := n.checkFit()
	if problem := errors.Join(unfit, listed.newer); problem != nil {
		status.Problem = problem.Error()
	}
	blocks, err := n.db.Blocks()
	if err != nil {
		return status, err
	}
	for _, id := range n.schema.Leased {
		status.Keys[n.schema.Table(id).Name] = sequence.InHand(blocks[id])
	}
	status.Provisional, _, err = n.db.CountProvisional()
	if err != nil {
		return status, err
	}
	status.Rejects, err = n.db.CountOpenRejects()
	return status, err
}

// storedStatus returns the part of the Status that the state and the pending transactions give.
func (n *Node) storedStatus(pending []Pending) Status {
	s := n.state
	status := Status{
		Node:      n.Name(),
		Via:       n.Via(),
		State:     cmp.Or(string(s.Restriction), "active"),
		Filled:    s.Schema != 0,
		Cycle:     s.cycle(),
		LastSync:  n.LastSync(),
		Schema:    s.Schema,
		Hold:      s.Hold,
		Pending:   len(pending),
		Refused:   s.Discarded,
		Keys:      map[string]int64{},
		Release:   protocol.Release(),
		HubFormat: max(s.HubFormat, 1),
	}
	status.URLs, _ = n.Route()
	for _, tx := range pending {
		if !tx.Packed {
			status.Unpacked++
		}
		if tx.Unfit {
			status.Unfit++
		}
	}
	if s.Refused != nil {
		status.Refused += max(s.Refused.Rows, 1)
		status.Refusal = s.Refused.Message
	}
	return status
}
