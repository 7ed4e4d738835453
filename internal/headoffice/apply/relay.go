package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// A branch relays each transaction that it applies: in the same commit, it queues the transaction for the hub above.
// The node half captures the writes, so this file only says where each transaction starts, and whose it is.

// cleanOrigin makes a transaction's origin fit to keep and to show. It is the sender's word, and names nothing
// outside the sender's own tree.
func (tx *Transaction) cleanOrigin() {
	if tx.Origin == nil {
		return
	}
	tx.Origin.Path = clipText(tx.Origin.Path)
	if tx.Origin.Path == "" {
		tx.Origin = nil
	}
}

// branch returns the node half in the open database transaction, or nil unless the hub is a branch.
func (w *nodeWork) branch() engine.Branch { return engine.BranchOf(w.ledger.Tx) }

// relayOf describes a transaction of the node to the hub above. A survivor goes up as the branch's own work.
func (w *nodeWork) relayOf(tx *Transaction) engine.Relay {
	r := engine.Relay{Cycle: w.session.State.Cycle + 1}
	r.Label = tx.Label[:min(len(tx.Label), protocol.MaxLabel)]
	if isSurvivor(tx.writer) {
		return r
	}
	r.Origin = w.originOf(tx)
	r.Digest = digestOfPart(tx.Digest, tx.writer.Part)
	return r
}

// originOf returns where a transaction was first committed, with a path that starts with the node's own name.
func (w *nodeWork) originOf(tx *Transaction) *txfile.Origin {
	o := &txfile.Origin{
		Path:        protocol.PathOf(w.node.Name, tx.Origin),
		Incarnation: txfile.Incarnation(tx.writer.Incarnation),
		Tx:          tx.writer.Tx,
	}
	if tx.Origin != nil {
		o.Incarnation = tx.Origin.Incarnation
		o.Tx = tx.Origin.Tx
	}
	return o
}

// digestOfPart returns the digest of a part of a split transaction, or for part 0 that of the whole.
func digestOfPart(digest uint32, part int) uint32 {
	const odd = 0x9e3779b1 // so that no two parts have the same digest, and few the same run
	return digest ^ uint32(part)*odd
}

// beginRelay has all further writes go up as the current transaction.
func (a *attempt) beginRelay() error {
	if a.branch == nil {
		return nil
	}
	if err := a.flush(); err != nil {
		return err
	}
	return a.branch.BeginRelay(a.work.relayOf(a.tx))
}

// endRelay follows the attempt's last write.
func (a *attempt) endRelay() error {
	if a.branch == nil {
		return nil
	}
	return a.branch.EndRelay()
}

// relayPause passes on a pause before a change, so that a reject can be split above as it could here.
func (a *attempt) relayPause(c *txfile.Change) error {
	if a.branch == nil || c.Pause == 0 {
		return nil
	}
	return a.mark(txfile.Change{Pause: c.Pause})
}

// applyWithMarks is applyChange. At a branch, it passes on that the change is an effect, or that it gives a deleted
// row's key to another row.
func (a *attempt) applyWithMarks(c txfile.Change) error {
	if a.branch == nil {
		return a.applyChange(c)
	}
	a.progress.deleted = a.progress.deleted || c.Op == txfile.Delete
	if c.Trigger.Table == 0 && (!c.KeyChosen || !a.progress.deleted) {
		return a.applyChange(c)
	}
	c.Pause = 0
	if err := a.mark(c); err != nil {
		return err
	}
	if err := a.applyChange(c); err != nil {
		return err
	}
	return a.mark(txfile.Change{})
}

func (a *attempt) mark(c txfile.Change) error {
	if err := a.flush(); err != nil {
		return err
	}
	return a.branch.Mark(c)
}

// relayRequest queues a request that a hub above defines, among the writes of its transaction. It keeps the id that
// its own node gave it.
func (a *attempt) relayRequest(c txfile.Change, args map[string]any) error {
	delete(args, "node")
	encoded, err := protocol.EncodeArgs(args)
	if err != nil {
		return err
	}
	c.New = []any{c.New[0], encoded}
	c.Pause = 0
	a.progress.wrote = true
	return a.branch.Append(c)
}

// relayResult passes up the result of a call that came from above. tx is the report that brought it.
func (w *nodeWork) relayResult(tx *Transaction, result protocol.Result) error {
	branch := w.branch()
	if branch == nil {
		return nil
	}
	result.Call.Hops--
	return engine.RelayReport(branch, w.relayOf(tx), protocol.Report{Result: &result})
}
