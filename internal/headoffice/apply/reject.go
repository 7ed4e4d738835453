package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file stores a failed transaction as a reject, closes rejects, and tells their nodes.

// storeReject stores a transaction whole, and tells its node. names has translated the transaction.
// adjust, if it is not nil, may change the reject before it is stored.
func (w *nodeWork) storeReject(
	names lostSchema, tx *Transaction, f *failure, adjust func(*ledger.Reject),
) (*ledger.Reject, error) {
	r := &ledger.Reject{Writer: tx.writer, WasApplied: tx.writer.Resent}
	r.Node = w.node.Name
	r.Relayed = tx.Origin
	r.Tags = tx.Digest
	r.Site = rejects.AtHub
	r.Created = w.session.Now()
	r.Label = strings.ToValidUTF8(tx.Label[:min(len(tx.Label), protocol.MaxLabel)], "\uFFFD")
	setFailure(r, f)
	if adjust != nil {
		adjust(r)
	}
	r.WasApplied = r.WasApplied && !r.Apart
	if err := names.noteMissing(r, tx.changes); err != nil {
		return nil, err
	}
	if err := w.ledger.Rejects().Add(r, &w.session.rejectIDs, tx.changes); err != nil {
		return nil, err
	}
	if err := w.notifyUnlessSplit(r, tx); err != nil {
		return nil, err
	}
	if err := w.indexReject(r, tx); err != nil {
		return nil, err
	}
	return r, nil
}

// notifyUnlessSplit tells a node of its new reject, or else marks the reject for the split that the rules ask for.
func (w *nodeWork) notifyUnlessSplit(r *ledger.Reject, tx *Transaction) error {
	splits, err := w.splitsByRule(r, tx)
	if err != nil {
		return err
	}
	if !splits {
		return w.notifyOfReject(r, tx)
	}
	r.Splitting = &ledger.Splitting{WasApplied: r.WasApplied}
	r.WasApplied = false
	return w.ledger.Rejects().Save(r)
}

// setFailure gives a reject its reason, and makes it open, or held if it waits behind another reject.
func setFailure(r *ledger.Reject, f *failure) {
	r.Kind, r.Table = f.kind, f.table
	r.Message, r.Cause, r.Detail = f.message, f.cause, f.detail
	r.Failed, r.Columns = f.change, f.columns
	r.Approval = f.approval
	r.State, r.HeldBy = rejects.Open, nil
	if f.blocker != nil && !f.blocker.Final {
		r.State, r.HeldBy = rejects.Held, &f.blocker.ID
	}
}

// transactionOf returns a reject as a transaction, uncorrected.
func (w *nodeWork) transactionOf(r *ledger.Reject) *Transaction {
	tx := &Transaction{Number: r.Writer.Tx, Count: r.Changes, writer: r.Writer, retried: true, until: r.Until}
	tx.Tx = txfile.Tx{Digest: r.Tags, Label: r.Label, Origin: r.Relayed}
	tx.writer.Parted = w.node.ForkPoints[r.Writer.Incarnation]
	// The session may be in another database transaction by the time the changes are read.
	// A reject of a single block, as most are, is read only once.
	var whole []txfile.Change
	tx.Stream = func(yield func([]txfile.Change, error) bool) {
		if whole == nil {
			for block, err := range w.session.changesOf(r) {
				if err == nil && len(block) == r.Changes {
					whole = block
					break
				}
				if !yield(block, err) {
					return
				}
			}
		}
		if whole != nil {
			yield(whole, nil)
		}
	}
	return tx
}

// closeReject gives a reject its final state, and tells its node.
func (w *nodeWork) closeReject(r *ledger.Reject, state rejects.State, event rejects.Event) error {
	event.At = w.session.Now()
	if event.Action == "" {
		event.Action = string(state)
	}
	if r.HeldBy != nil {
		r.Message = fmt.Sprint(rejects.WasHeld, *r.HeldBy)
	}
	r.State, r.HeldBy = state, nil
	r.History = append(slices.Clip(r.History), event)
	return w.saveAndNotify(r, w.transactionOf(r))
}

// saveAndNotify stores a reject that has changed, and tells its node.
func (w *nodeWork) saveAndNotify(r *ledger.Reject, tx *Transaction) error {
	if err := w.ledger.Rejects().Save(r); err != nil {
		return err
	}
	return w.notifyOfReject(r, tx)
}

// notifyOfReject tells a node the state of its reject, and of the requests in it. It also pauses the node
// while the reject is open, if one of the reject's tables asks for that.
func (w *nodeWork) notifyOfReject(r *ledger.Reject, tx *Transaction) error {
	if isSurvivor(r.Writer) {
		return nil
	}
	w.needsFile = true
	w.node.EndPauseBy(r.ID)
	if err := w.ledger.Notices().Add(w.node, ledger.Notice{RejectID: r.ID}); err != nil {
		return err
	}
	if r.Apart || r.State == rejects.Applied || r.State == rejects.Split {
		return nil
	}
	if !w.node.IsOfHolder(r.Writer.Incarnation) {
		return nil // the node's name has gone to another holder
	}
	return w.eachChange(tx, func(_ int, c txfile.Change) error {
		if t := w.catalog.tables[c.Table]; t != nil && t.Pause && r.State == rejects.Open {
			w.node.BeginPauseBy(r.ID)
		}
		if c.Op != txfile.Request || r.State == rejects.Held {
			return nil
		}
		return w.refuseRequest(tx, c, r.Message)
	})
}

// refuseRequest tells a node that one of its requests was not run, and why.
func (w *nodeWork) refuseRequest(tx *Transaction, c txfile.Change, why string) error {
	if len(c.Key) != 1 {
		return nil
	}
	id, _ := c.Key[0].(int64)
	result := &protocol.Result{ID: id, State: protocol.Rejected, Result: why}
	return w.notifyAbout(tx, protocol.Notice{Result: result})
}
