package apply

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file handles the work that comes again after a restore, of the hub or of a node.

// bySatchel is the author of an event that no operator caused.
const bySatchel = "satchel"

// discardedBefore is the note on a reject that is discarded again after a restore.
const discardedBefore = "it was discarded before the hub was restored"

// recordAccount records what a node says of a past that the hub has lost.
func (in *intake) recordAccount() error {
	i, account := in.incarnation, in.upload.Up.Account
	if account == nil {
		return nil
	}
	i.RecallRejects(account.Rejected)
	// Only a note has all of an account, and only the latest note is about this loss.
	if !in.isNote() || in.upload.Ack != i.Acked {
		return nil
	}
	if in.work.branch() != nil {
		account.Names = nil // A branch's ids come from above, so no restore of its own changes them.
	}
	wasAwaited := i.TakeAccount(*account, in.session.State.SharedAt(i.Recovery.Parting))
	if !wasAwaited {
		return nil
	}
	if err := in.keepNewKeys(account.NewKeys); err != nil {
		return err
	}
	in.session.Findings.Accounted = true
	return in.restoreRejectStates(account.Rejected)
}

// restoreRejectStates updates the incarnation's rejects that were unclosed in the backup, and were settled after it.
func (in *intake) restoreRejectStates(past []protocol.PastReject) error {
	unclosed, err := in.ledger.Rejects().Select(rejects.Filter{Node: in.work.node.Name})
	if err != nil {
		return err
	}
	if err := in.work.loadNewKeys(in.incarnation.Base); err != nil {
		return err
	}
	for _, r := range unclosed {
		was := protocol.FindRejected(past, r.Writer.Tx)
		if was == nil || r.Writer.Incarnation != uint64(in.incarnation.ID) {
			continue
		}
		if err := in.restoreRejectState(r, was); err != nil {
			return err
		}
	}
	return nil
}

// restoreRejectState records what became of a reject after the backup.
func (in *intake) restoreRejectState(r *ledger.Reject, was *protocol.PastReject) error {
	state := rejects.State(was.State)
	if r.Part != nil {
		state = pastState(was.Parts, *r.Part)
	}
	switch {
	case state == rejects.Split && !r.WasSplit && r.Splitting == nil:
		r.MarkWasApplied()
		r.WasSplit = true
		r.PastParts = was.Parts
		r.Message += "; it had been split before the hub was restored"
		return in.ledger.Rejects().Save(r)
	case state == rejects.Discarded:
		if err := in.work.closeReject(r, state, rejects.Event{By: bySatchel, Note: discardedBefore}); err != nil {
			return err
		}
		return in.ledger.Rejects().BeginRelease(in.work.node.Name)
	case state == rejects.Applied && !r.AppliedInPastOf(in.session.State.Epoch()):
		r.MarkWasApplied()
		r.NeedsApproval = true
		r.Message += "; an operator had applied it before the hub was restored, perhaps with a correction that is lost"
		return in.ledger.Rejects().Save(r)
	}
	return nil
}

// keepNewKeys stores the keys that the lost hub gave to rows, so that the rows get the same keys when they come
// again. Their node, and other nodes, have known the rows by those keys since.
func (in *intake) keepNewKeys(keys []protocol.Renumbered) error {
	i := in.incarnation
	lost := lostSchema{in.session.Plan, i.NamesFor(in.ackedCycle(), in.upload.Header)}
	for _, k := range keys {
		if lost.names != nil {
			k.Table = lost.translate(txfile.Change{Table: k.Table}).Table
		}
		oldKey, oldOK := decodeSingleKey(k.Old)
		newKey, newOK := decodeSingleKey(k.New)
		if k.Tx <= i.Txs || in.catalog.tables[k.Table] == nil || !oldOK || !newOK {
			continue
		}
		mark := depend.Mark{Incarnation: uint64(i.ID), Tx: k.Tx, Recalled: true}
		given := renumber.NewKey{Mark: mark, Table: k.Table, Old: oldKey, New: newKey}
		if err := in.ledger.NewKeys().Save(in.work.node.ID, given); err != nil {
			return err
		}
	}
	return nil
}

// decodeSingleKey returns the value of an encoded key, unless the key is malformed or has several columns.
func decodeSingleKey(encoded json.RawMessage) (v any, ok bool) {
	key, err := protocol.DecodeKey(encoded)
	if err != nil || len(key) != 1 {
		return nil, false
	}
	return key[0], true
}

// setRestoreFlags adds to a transaction's writer what a restore of the hub means for the transaction.
func (in *intake) setRestoreFlags(tx *Transaction) {
	i := in.incarnation
	tx.writer.Lost = tx.Base < i.LostBefore
	tx.writer.Resent = tx.writer.Lost && tx.Number <= i.Recovery.Verdicts
	if was := protocol.FindRejected(i.Recalled, tx.Number); was != nil && was.State == string(rejects.Held) {
		tx.writer.Resent = false // It was never applied.
	}
	tx.writer.TakenBack = i.LastTakenBack(tx.Base)
}

// lostSchemaOf returns the forgotten schema under which a transaction was written. If the hub knows the
// transaction's schema, the result's names are nil.
func (in *intake) lostSchemaOf(tx *Transaction) lostSchema {
	return lostSchema{in.session.Plan, in.incarnation.NamesFor(tx.Base, in.upload.Header)}
}

// isResent reports whether a transaction needs rejectIfDecidedBefore, or starts the work that the lost hub never had.
// History can tell that work from the resent work only if no group has both.
func (in *intake) isResent(tx *Transaction) bool {
	i := in.incarnation
	startsNewWork := tx.writer.Lost && tx.Number == i.Recovery.Verdicts+1
	return i.Rerun || in.wasRejectedBefore(tx) || in.salvagedChanges(tx) != 0 || startsNewWork
}

// salvagedInParts stands for the count of changes of a transaction that an old hub had split.
const salvagedInParts = -1

// salvagedChanges counts the changes of the reject that was copied from an old hub under a transaction's number.
func (in *intake) salvagedChanges(tx *Transaction) int {
	return in.work.salvaged[depend.Mark{Incarnation: tx.writer.Incarnation, Tx: tx.Number}]
}

// wasSalvaged reports whether the hub has all of a transaction already, in a reject that was copied from an old hub.
func (in *intake) wasSalvaged(tx *Transaction) bool {
	return tx.Count > 0 && in.salvagedChanges(tx) == tx.Count
}

// rejectIfDecidedBefore rejects a transaction that must not be applied unasked, because it has had a verdict
// elsewhere. It reports whether it has done so.
func (in *intake) rejectIfDecidedBefore(tx *Transaction) (rejected bool, err error) {
	was := protocol.FindRejected(in.incarnation.Recalled, tx.Number)
	switch {
	case in.incarnation.Rerun:
		const cause = "a copy of the node had run this request already"
		return true, in.rejectAgain(tx, forkFailure(cause), cause, nil)
	case in.salvagedChanges(tx) == salvagedInParts:
		const cause = "an old hub had split it, and some of its parts have been salvaged as rejects"
		return true, in.rejectAgain(tx, forkFailure(cause), "", nil)
	case was == nil:
		return false, nil
	case was.State == string(rejects.Held):
		return false, nil // The reject that held it will hold it again.
	case was.State == string(rejects.Discarded):
		return true, in.rejectAgain(tx, rejectedBeforeFailure(was), discardedBefore, was)
	}
	return true, in.rejectAgain(tx, rejectedBeforeFailure(was), "", was)
}

// rejectedBeforeFailure returns the failure of a transaction that the lost hub had rejected.
func rejectedBeforeFailure(was *protocol.PastReject) *failure {
	f := &failure{kind: rejects.Kind(was.Kind), cause: rejects.CauseRejectedBefore}
	if !slices.Contains(rejects.Kinds, f.kind) {
		f.kind = rejects.Conflict
	}
	f.message = f.cause
	switch rejects.State(was.State) {
	case rejects.Discarded:
	case rejects.Applied:
		f.message += ", and an operator had applied it"
	case rejects.Split:
		f.message += ", and had been split"
	default:
		f.message += ", and an operator may have settled it"
	}
	return f
}

// rejectAgain makes a reject, and discards it at once if there is a discardNote. was, if not nil, is what the reject
// was in the lost past.
func (in *intake) rejectAgain(tx *Transaction, f *failure, discardNote string, was *protocol.PastReject) error {
	table, err := in.catalog.firstTable(tx)
	if err != nil {
		return err
	}
	f.table = table
	r, err := in.reject(tx, f, func(r *ledger.Reject) {
		if was != nil {
			recallPast(r, was, in.incarnation.CorrectionOf(tx.Number))
		}
		if discardNote != "" {
			in.session.markDiscarded(r, discardNote)
		}
	})
	if err != nil {
		return err
	}
	return in.ledger.Rejects().Save(r)
}

// recallPast gives a new reject what is known of it from the lost past. The correction may be nil.
func recallPast(r *ledger.Reject, was *protocol.PastReject, correction *rejects.Correction) {
	r.Recalled = true
	r.WasApplied = was.State == string(rejects.Applied)
	recallCorrection(r, correction)
	r.WasSplit = was.State == string(rejects.Split)
	r.PastParts = was.Parts
	if r.WasSplit {
		r.WasApplied = true
	}
}

// markDiscarded closes a reject that is yet to be stored.
func (s *Session) markDiscarded(r *ledger.Reject, note string) {
	r.State = rejects.Discarded
	r.History = []rejects.Event{{At: s.Now(), By: bySatchel, Action: string(r.State), Note: note}}
}

// recallCorrection gives a reject the correction with which it was applied before. If that correction is not known,
// c is nil, and a retry needs a correction of its own, or approval.
func recallCorrection(r *ledger.Reject, c *rejects.Correction) {
	switch {
	case c != nil && c.Empty():
		r.Detail = "It had no correction."
	case c != nil:
		r.Corrected = c
		r.Detail = "A retry repeats its correction: " + spelling.Shell(c.Flags()...)
	case r.WasApplied:
		r.NeedsApproval = true
		r.Cause = rejects.CauseCorrectedBefore
		r.Message += ", perhaps with a correction that is lost"
	}
}

// withRecalledCorrection returns an order's correction, completed by the correction that a reject had before a restore.
func withRecalledCorrection(r *ledger.Reject, c rejects.Correction) rejects.Correction {
	before := r.Corrected
	if before == nil {
		return c
	}
	if !c.Particular() {
		c.Set, c.Skip = before.Set, before.Skip
	}
	c.Prefer = cmp.Or(c.Prefer, before.Prefer)
	c.Renumber = c.Renumber || before.Renumber
	c.Approve = c.Approve || before.Approve
	return c
}

// firstTable returns the label of the table that a transaction starts with, or "".
func (cat *catalog) firstTable(tx *Transaction) (string, error) {
	first, err := firstChange(tx)
	if err != nil || first == nil {
		return "", err
	}
	if t := cat.tables[first.Table]; t != nil {
		return t.Label, nil
	}
	return "", nil
}

// beginCall records a node's report that the work which follows belongs to one of the hub's requests.
func (in *intake) beginCall(call int64) error {
	state, err := in.ledger.Requests().CallState(in.work.node.Name, call)
	if err != nil {
		return err
	}
	hasResult := state != "" && state != protocol.Pending
	in.incarnation.BeginCall(hasResult)
	return nil
}

// uploadPredatesEpoch reports whether the current file was packed in an earlier epoch, and so may have reached the
// lost hub.
func (w *nodeWork) uploadPredatesEpoch() bool {
	return w.upload != nil && w.session.State.Epoch().After(w.upload.Up.Epoch)
}
