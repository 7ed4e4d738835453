package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

func renumbers(t *plan.Table) bool { return t.Renumber }

// findBlocker fails a transaction that builds on one that was not applied.
func (w *nodeWork) findBlocker(tx *Transaction) (*failure, error) {
	if w.rejectIndex.Empty() {
		return nil, nil
	}
	tx, err := w.withoutRepeats(tx)
	if err != nil {
		return nil, err
	}
	var blocker *depend.Blocker
	var table string
	var at int
	err = w.eachChange(tx, func(number int, c txfile.Change) error {
		uses := []txfile.Change{c}
		if c.Op == txfile.Request && len(c.New) == 2 {
			if request, args, err := w.bindRequest(tx, c); err == nil {
				for arg, id := range request.Holds {
					if !tx.patch.SetsArgument(number, arg) {
						uses = append(uses, txfile.Change{Op: txfile.Update, Table: id, Key: []any{args[arg]}})
					}
				}
			}
		}
		chosen := func(column txfile.ColumnID) bool { return tx.patch.Sets(number, column) }
		for _, use := range uses {
			if !wellFormed(use) {
				continue
			}
			b := w.rejectIndex.Find(tx.writer, use, chosen)
			// Only the rows of a discarded repeat may be at the hub all the same. Any
			// other row with such a key is a stranger's.
			if b != nil && b.Final && b.Kind == rejects.Fork && tx.unlessApproved(blocked(b, "")) == nil {
				continue
			}
			if b != nil && b.Values && tx.correction.Prefer == rejects.PreferNode {
				continue
			}
			b = depend.Prefer(blocker, b)
			if b != blocker {
				blocker, table, at = b, w.catalog.tables[use.Table].Label, number
			}
		}
		return nil
	})
	if blocker == nil {
		return nil, err
	}
	f := blocked(blocker, table)
	f.change = at
	if blocker.Final && blocker.Kind == rejects.Fork {
		f.approval = approvalOf(f.kind, f.table, f.cause)
	}
	return f, err
}

// transactionOf returns a reject as a transaction, uncorrected.
func (w *nodeWork) transactionOf(r *ledger.Reject) *Transaction {
	tx := &Transaction{Number: r.Writer.Tx, Count: r.Changes, writer: r.Writer, retried: true, until: r.Until}
	// The session may be in another transaction by the time they are read. A
	// reject of a single block, as most are, is read once.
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
	tx.writer.Parted = w.node.ForkPoints[r.Writer.Incarnation]
	return tx
}

// indexReject lets later transactions find what they build on in a reject.
func (w *nodeWork) indexReject(r *ledger.Reject, tx *Transaction) error {
	whole := depend.Mark{Incarnation: r.Writer.Incarnation, Tx: r.Writer.Tx}
	if r.Salvaged && r.Writer.Part > 0 {
		w.salvaged[whole] = salvagedInParts
	} else if r.Salvaged {
		w.salvaged[whole] = r.Changes
	}
	if r.Apart {
		return nil
	}
	w.verdicts[whole] = r.Until
	if r.Splitting != nil {
		w.dueSplit = r
		return nil
	}
	if r.State == rejects.Split || r.State == rejects.Applied && len(r.Dropped) == 0 {
		return nil
	}
	blocker := &depend.Blocker{Mark: r.Mark(), Part: r.Writer.Part, ID: r.ID, Kind: r.Kind, Final: r.State.Closed()}
	uncorrected := *tx
	uncorrected.patch, uncorrected.repeats = nil, nil
	return w.eachChange(&uncorrected, func(number int, c txfile.Change) error {
		if _, dropped := slices.BinarySearch(r.Dropped, number); wellFormed(c) && (r.State != rejects.Applied || dropped) {
			w.rejectIndex.Add(blocker, c)
		}
		return nil
	})
}

// setFailure puts a failure into a reject.
func setFailure(r *ledger.Reject, f *failure) {
	r.State, r.Kind, r.Table, r.HeldBy = rejects.Open, f.kind, f.table, nil
	r.Message, r.Cause, r.Detail, r.Failed, r.Columns = f.message, f.cause, f.detail, f.change, f.columns
	r.Approval = f.approval
	if f.blocker != nil && !f.blocker.Final {
		r.State, r.HeldBy = rejects.Held, &f.blocker.ID
	}
}

// reject stores a transaction whole, tells its node, and counts the reject unless adjust has closed it.
func (in *intake) reject(tx *Transaction, f *failure, adjust func(*ledger.Reject)) (*ledger.Reject, error) {
	r, err := in.work.storeReject(in.lostSchemaOf(tx), tx, f, adjust)
	if err != nil {
		return nil, err
	}
	if !r.State.Closed() {
		in.count(ledger.Tally{Rejects: 1})
	}
	return r, nil
}

// storeReject is intake.reject for a transaction that those names have translated.
func (w *nodeWork) storeReject(names lostSchema, tx *Transaction, f *failure, adjust func(*ledger.Reject)) (*ledger.Reject, error) {
	r := &ledger.Reject{Writer: tx.writer, WasApplied: tx.writer.Resent}
	r.Node, r.Site, r.Created = w.node.Name, rejects.AtHub, w.session.Now()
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
	splits, err := w.splitsByRule(r, tx)
	if err != nil {
		return nil, err
	}
	if splits {
		r.Splitting, r.WasApplied = &ledger.Splitting{}, false
		err = w.ledger.Rejects().Save(r)
	} else {
		err = w.notifyOfReject(r, tx)
	}
	if err != nil {
		return nil, err
	}
	return r, w.indexReject(r, tx)
}

// notifyOfReject tells a node where its reject stands, and the requests in it. It
// pauses the node for as long as a table asks it to.
func (w *nodeWork) notifyOfReject(r *ledger.Reject, tx *Transaction) error {
	if isSurvivor(r.Writer) {
		return nil
	}
	w.needsFile = true
	if w.node.PausedBy == r.ID {
		w.node.PausedBy = 0
	}
	err := w.ledger.Notices().Add(w.node, ledger.Notice{RejectID: r.ID})
	if err != nil || r.Apart || r.State == rejects.Applied || r.State == rejects.Split {
		return err
	}
	if !w.node.IsOfHolder(r.Writer.Incarnation) {
		return nil // the name has gone to another holder
	}
	return w.eachChange(tx, func(_ int, c txfile.Change) error {
		if t := w.catalog.tables[c.Table]; t != nil && t.Pause && r.State == rejects.Open && w.node.PausedBy == 0 {
			w.node.PausedBy = r.ID
		}
		if c.Op != txfile.Request || r.State == rejects.Held {
			return nil
		}
		return w.refuseRequest(tx, c, r.Message)
	})
}

func (w *nodeWork) refuseRequest(tx *Transaction, c txfile.Change, why string) error {
	if len(c.Key) != 1 {
		return nil
	}
	id, _ := c.Key[0].(int64)
	return w.notifyAbout(tx.writer, protocol.Notice{Result: &protocol.Result{ID: id, State: protocol.Rejected, Result: why}})
}

// closeReject ends a reject, and tells its node.
func (w *nodeWork) closeReject(r *ledger.Reject, state rejects.State, event rejects.Event) error {
	event.At = w.session.Now()
	if event.Action == "" {
		event.Action = string(state)
	}
	if r.HeldBy != nil {
		r.Message = fmt.Sprint(rejects.WasHeld, *r.HeldBy)
	}
	r.State, r.HeldBy, r.History = state, nil, append(slices.Clip(r.History), event)
	if err := w.ledger.Rejects().Save(r); err != nil {
		return err
	}
	return w.notifyOfReject(r, w.transactionOf(r))
}
