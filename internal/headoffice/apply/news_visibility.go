package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/txfile"
)

// Each write that the hub makes for a node carries a stamp, which names the node's transactions that caused it.
// This file sets stamps, and tells from them whether a transaction was written on top of an edit.

// visibility is whether a transaction was written on top of an edit.
type visibility int

const (
	// unseen is for an edit that the transaction did not know of.
	unseen visibility = iota
	// seen is for an edit that the transaction was written on top of.
	seen
	// unsure is for an edit of the transaction's node that it may or may not have seen.
	unsure
	// seenInPart is for an edit that the transaction built on, but whose values the hub chose.
	seenInPart
)

// visibilityOf says whether a transaction was written on top of what a writer did.
func (a *attempt) visibilityOf(tx *Transaction, by engine.Writer) visibility {
	switch {
	case by.Node != a.node.ID:
		return unseen
	case by.Stamp == 0:
		return unsure
	}
	isItself := a.isStampOf(tx, by.Stamp)
	v := seen
	if !isItself {
		v = a.work.visibilityOfEarlier(tx.writer, by.Stamp)
		v = a.work.visibilityAmongUnapplied(tx, by.Stamp, v)
	}
	switch {
	case v == seen && history.HasFlag(by.Stamp, history.Requested):
		return unsure // A node does not know what its request will do.
	case v == seen && history.HasFlag(by.Stamp, history.Corrected) && !isItself:
		return seenInPart
	}
	return v
}

// isStampOf reports whether a stamp of the node marks the writes of the transaction itself.
func (a *attempt) isStampOf(tx *Transaction, stamp engine.Stamp) bool {
	first, last := history.Transactions(stamp)
	if !history.IsOfIncarnation(stamp, tx.writer.Incarnation) || first != tx.writer.Tx || last != first {
		return false
	}
	// The parts of a transaction share its number. A part that was retried separately is other work.
	const retryFlags = history.Retried | history.Corrected
	return tx.writer.Part == 0 || stamp&retryFlags == a.stamp&retryFlags
}

// visibilityOfEarlier is visibilityOf for other transactions of the same node.
func (w *nodeWork) visibilityOfEarlier(writer depend.Writer, stamp engine.Stamp) visibility {
	first, last := history.Transactions(stamp)
	mark := depend.Mark{Incarnation: writer.Incarnation, Tx: first}
	if !history.IsOfIncarnation(stamp, writer.Incarnation) {
		madeStamp := func(i *ledger.Incarnation) bool { return history.IsOfIncarnation(stamp, uint64(i.ID)) }
		at := slices.IndexFunc(w.incarnations, madeStamp)
		if at < 0 || first >= writer.Tx {
			return unseen
		}
		mark.Incarnation = uint64(w.incarnations[at].ID)
	}
	if history.HasFlag(stamp, history.Retried) {
		until, known := w.rejectUntil[mark]
		if !known {
			return unseen // The node had undone that work before the base of any current transaction.
		}
		mark.Until = until
	}
	switch {
	case sawOnlySome(writer, mark.Incarnation, first, last):
		return unsure
	case !writer.Saw(mark):
		return unseen
	case w.mayFollowLostVerdicts(writer):
		return unsure
	}
	return seen
}

// sawOnlySome reports whether a writer may have seen only some of an incarnation's transactions from first to last.
// The hub applied them together, but they may have had different fates at the node.
func sawOnlySome(writer depend.Writer, incarnation uint64, first, last txfile.TxNumber) bool {
	if parted, known := writer.Parted[incarnation]; known && first < parted && parted <= last {
		return true
	}
	isAmong := func(out txfile.TxNumber) bool { return first <= out && out <= last }
	return first < last && slices.ContainsFunc(writer.Out, isAmong)
}

// mayFollowLostVerdicts reports whether a transaction may have been written after verdicts that
// a restore of the hub took away, and so without work that has since been applied.
func (w *nodeWork) mayFollowLostVerdicts(writer depend.Writer) bool {
	return slices.ContainsFunc(w.incarnations, func(i *ledger.Incarnation) bool {
		return uint64(i.ID) == writer.Incarnation && i.LostBefore != 0 && writer.Base <= i.LostTo
	})
}

// stampOf returns the stamp of transactions that are applied together.
func stampOf(txs []*Transaction) engine.Stamp {
	first := txs[0]
	stamp := history.NewStamp(first.writer.Incarnation, first.writer.Tx, len(txs))
	if first.retried {
		stamp |= history.Retried
	}
	if first.patch != nil && len(first.patch.Correction.Set) > 0 {
		stamp |= history.Corrected
	}
	return stamp
}

// isOwnEdit reports whether this attempt has made an edit.
func (a *attempt) isOwnEdit(e history.Edit) bool {
	return e.Writer.Node == a.node.ID && history.SameWork(e.Writer.Stamp, a.stamp)
}

// withFlags calls write, and has the log record its writes with further flags in their stamp.
func (a *attempt) withFlags(flags engine.Stamp, write func() error) error {
	if err := a.attribute(flags); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return a.attribute(0)
}

// attribute has the log record this attempt as the writer of what follows, with further flags in its stamp.
func (a *attempt) attribute(flags engine.Stamp) error {
	return a.work.attributeWrites(a.stamp | flags)
}

// attributeWrites has the log record the node as the writer of what follows, under a stamp.
func (w *nodeWork) attributeWrites(stamp engine.Stamp) error {
	return w.ledger.Tx.Attribute(engine.Writer{Node: w.node.ID, Stamp: stamp})
}
