package apply

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file has what sets apart the work that comes again after a restore, of the hub or of a node.

// bySatchel is the author of what no operator did.
const bySatchel = "satchel"

// takeAccount takes in what a node says of a past that the hub has lost.
func (in *intake) takeAccount() error {
	i, account := in.incarnation, in.upload.Up.Account
	if account == nil {
		return nil
	}
	i.RecallRejects(account.Rejected)
	// Only a note has all of an account, and only the latest speaks of this loss.
	if in.upload.Position.Number != 0 || in.upload.Ack != i.Acked {
		return nil
	}
	if !i.TakeAccount(*account, in.session.State.SharedAt(i.Recovery.Branch)) {
		return nil
	}
	if err := in.keepNewKeys(account.NewKeys); err != nil {
		return err
	}
	in.session.Findings.Accounted = true
	// The backup may have rejects that were settled after it.
	unclosed, err := in.ledger.Rejects().Select(rejects.Filter{Node: in.work.node.Name})
	if err != nil {
		return err
	}
	if err := in.work.loadNewKeys(i.Base); err != nil {
		return err
	}
	for _, r := range unclosed {
		was := protocol.FindRejected(account.Rejected, r.Writer.Tx)
		if was == nil || r.Writer.Incarnation != uint64(i.ID) {
			continue
		}
		if err := in.restoreRejectState(r, was); err != nil {
			return err
		}
	}
	return nil
}

// restoreRejectState takes in what became of a reject after the backup.
func (in *intake) restoreRejectState(r *ledger.Reject, was *protocol.PastReject) error {
	state := rejects.State(was.State)
	if r.Part != nil {
		state = pastState(was.Parts, *r.Part)
	}
	switch {
	case state == rejects.Split && !r.WasSplit && r.Splitting == nil:
		r.MarkWasApplied()
		r.WasSplit, r.PastParts = true, was.Parts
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

// keepNewKeys has rows that come again get the keys that the lost hub gave them, by which
// their nodes, and others, have known them since.
func (in *intake) keepNewKeys(keys []protocol.Renumbered) error {
	i := in.incarnation
	names := lostSchema{in.session.Plan, i.NamesFor(in.upload.Ack.Number, in.upload.Header)}
	for _, k := range keys {
		if names.names != nil {
			k.Table = names.translate(txfile.Change{Table: k.Table}).Table
		}
		old, badOld := protocol.DecodeKey(k.Old)
		key, badNew := protocol.DecodeKey(k.New)
		if k.Tx <= i.Txs || in.catalog.tables[k.Table] == nil || badOld != nil || badNew != nil || len(old) != 1 || len(key) != 1 {
			continue
		}
		mark := depend.Mark{Incarnation: uint64(i.ID), Tx: k.Tx, Recalled: true}
		if err := in.ledger.NewKeys().Save(in.work.node.ID, renumber.NewKey{Mark: mark, Table: k.Table, Old: old[0], New: key[0]}); err != nil {
			return err
		}
	}
	return nil
}

const discardedBefore = "it was discarded before the hub was restored"

// setRestoreFlags adds to a transaction's place what a restore of the hub means for it.
func (in *intake) setRestoreFlags(tx *Transaction) {
	i := in.incarnation
	tx.writer.Lost = tx.Base < i.LostBefore
	tx.writer.Resent = tx.writer.Lost && tx.Number <= i.Recovery.Verdicts
	if was := protocol.FindRejected(i.Recalled, tx.Number); was != nil && was.State == string(rejects.Held) {
		tx.writer.Resent = false // it was never applied
	}
	tx.writer.TakenBack = i.LastTakenBack(tx.Base)
}

// lostSchemaOf returns the reader of a transaction that was written under a forgotten schema. For
// any other its names are nil.
func (in *intake) lostSchemaOf(tx *Transaction) lostSchema {
	return lostSchema{in.session.Plan, in.incarnation.NamesFor(tx.Base, in.upload.Header)}
}

// isResent reports whether a transaction needs rejectIfDecidedBefore, or starts the work that the
// lost hub never had. History tells that from the rest only if no group has both.
func (in *intake) isResent(tx *Transaction) bool {
	i := in.incarnation
	return i.Rerun || protocol.FindRejected(i.Recalled, tx.Number) != nil || in.salvagedOf(tx) != 0 ||
		tx.writer.Lost && tx.Number == i.Recovery.Verdicts+1
}

// salvagedInParts stands for the count of changes of a transaction that an old hub had split.
const salvagedInParts = -1

// salvagedOf counts the changes of the reject that was copied from an old hub under a transaction's number.
func (in *intake) salvagedOf(tx *Transaction) int {
	return in.work.salvaged[depend.Mark{Incarnation: tx.writer.Incarnation, Tx: tx.Number}]
}

func (in *intake) wasSalvaged(tx *Transaction) bool {
	return tx.Count > 0 && in.salvagedOf(tx) == tx.Count
}

// rejectIfDecidedBefore deals with a transaction that must not apply itself, and reports whether it was one.
func (in *intake) rejectIfDecidedBefore(tx *Transaction) (dealt bool, err error) {
	was := protocol.FindRejected(in.incarnation.Recalled, tx.Number)
	switch {
	case in.incarnation.Rerun:
		const cause = "a copy of the node had run this request already"
		return true, in.rejectAgain(tx, &failure{kind: rejects.Fork, cause: cause, message: cause}, cause, nil)
	case in.salvagedOf(tx) == salvagedInParts:
		const cause = "an old hub had split it, and some of its parts have been salvaged as rejects"
		return true, in.rejectAgain(tx, &failure{kind: rejects.Fork, cause: cause, message: cause}, "", nil)
	case was == nil || was.State == string(rejects.Held): // what held it holds it again
		return false, nil
	}
	f := &failure{kind: rejects.Kind(was.Kind), cause: rejects.CauseRejectedBefore, message: rejects.CauseRejectedBefore}
	if !slices.Contains(rejects.Kinds, f.kind) {
		f.kind = rejects.Conflict
	}
	discarded := ""
	switch rejects.State(was.State) {
	case rejects.Discarded:
		discarded = discardedBefore
	case rejects.Applied:
		f.message += ", and an operator had applied it"
	case rejects.Split:
		f.message += ", and had been split"
	default:
		f.message += ", and an operator may have settled it"
	}
	return true, in.rejectAgain(tx, f, discarded, was)
}

// rejectAgain makes a reject, which is closed at once if there is a reason to discard it.
func (in *intake) rejectAgain(tx *Transaction, f *failure, discarded string, was *protocol.PastReject) error {
	table, err := in.catalog.firstTable(tx)
	if err != nil {
		return err
	}
	f.table = table
	r, err := in.reject(tx, f, func(r *ledger.Reject) {
		if was != nil {
			r.Recalled, r.WasApplied = true, was.State == string(rejects.Applied)
			recallCorrection(r, in.incarnation.CorrectionOf(tx.Number))
			r.WasSplit, r.PastParts = was.State == string(rejects.Split), was.Parts
			r.WasApplied = r.WasApplied || r.WasSplit
		}
		if discarded != "" {
			in.session.markDiscarded(r, discarded)
		}
	})
	if err != nil {
		return err
	}
	return in.ledger.Rejects().Save(r)
}

// markDiscarded closes a reject that is yet to be stored.
func (s *Session) markDiscarded(r *ledger.Reject, why string) {
	r.State = rejects.Discarded
	r.History = []rejects.Event{{At: s.Now(), By: bySatchel, Action: string(r.State), Note: why}}
}

// recallCorrection gives a reject the correction with which it was applied before. Where that
// is not known, a retry needs a correction of its own, or approval.
func recallCorrection(r *ledger.Reject, c *rejects.Correction) {
	switch {
	case c != nil && c.Empty():
		r.Detail = "It had no correction."
	case c != nil:
		r.Corrected, r.Detail = c, "A retry repeats its correction: "+spelling.Shell(c.Flags()...)
	case r.WasApplied:
		r.NeedsApproval, r.Cause = true, rejects.CauseCorrectedBefore
		r.Message += ", perhaps with a correction that is lost"
	}
}

// withRecalled adds to an order's correction that which a reject had before a restore.
func withRecalled(r *ledger.Reject, c rejects.Correction) rejects.Correction {
	before := r.Corrected
	if before == nil {
		return c
	}
	if !c.Particular() {
		c.Set, c.Skip = before.Set, before.Skip
	}
	c.Prefer = cmp.Or(c.Prefer, before.Prefer)
	c.Renumber, c.Approve = c.Renumber || before.Renumber, c.Approve || before.Approve
	return c
}

// firstTable returns the label of the table that a transaction starts with, or "".
func (cat *catalog) firstTable(tx *Transaction) (string, error) {
	var first []txfile.Change
	var err error
	for first, err = range tx.changes {
		break
	}
	if len(first) == 0 || cat.tables[first[0].Table] == nil {
		return "", err
	}
	return cat.tables[first[0].Table].Label, err
}

// beginCall takes a node's word that the work which follows is that of one of the hub's requests.
func (in *intake) beginCall(call int64) error {
	state, err := in.ledger.Requests().CallState(in.work.node.Name, call)
	in.incarnation.Rerun = cmp.Or(state, protocol.Pending) != protocol.Pending
	return err
}

// uploadPredatesEpoch reports whether the file in hand was packed in an earlier epoch, and so may have reached the lost hub.
func (w *nodeWork) uploadPredatesEpoch() bool {
	return w.upload != nil && w.session.State.Epoch().After(w.upload.Up.Epoch)
}

// waitForAccount is the error of a file that cannot be judged without its node's account.
func waitForAccount() error {
	return &WaitError{ledger.StallMissing, "the hub was restored, and its work waits until it has synced again"}
}
