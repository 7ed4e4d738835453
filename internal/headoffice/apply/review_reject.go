package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file makes and closes the reject of one row.

// updateReject leaves a row with the reject that it should have, or with none.
func (r *review) updateReject(copies rowCopies) error {
	open, unchanged, err := r.openCopies(copies)
	if err != nil || unchanged {
		return err
	}
	found, err := r.findLoss(open, copies)
	if err != nil {
		return err
	}
	var kept int64
	if found != nil {
		if err := r.ensureReject(found.lead, found.change); err != nil {
			return err
		}
		kept = found.lead.Reject
	}
	for _, s := range open {
		if found != nil && s.Survivor == found.lead.Survivor {
			continue
		}
		if err := r.withdrawReject(s, kept); err != nil {
			return err
		}
		isJoined := found != nil && slices.Contains(found.joined, s.Survivor)
		if isJoined {
			s.Reject = kept
		}
		if err := r.ledger.Survivors().SaveReview(s.Survivor, isJoined); err != nil {
			return err
		}
	}
	return nil
}

// openCopies closes the copies whose rejects have been closed, and returns those that are still open. unchanged is
// set if each of them has a reject that is still right.
func (r *review) openCopies(copies rowCopies) (open rowCopies, unchanged bool, err error) {
	unchanged = true
	for _, s := range copies {
		if !s.Open {
			continue
		}
		previous, err := r.ledger.Rejects().ByID(s.Reject)
		if err != nil {
			return nil, false, err
		}
		if previous != nil && previous.State.Closed() && !s.Unreviewed {
			if err := r.ledger.Survivors().SaveReview(s.Survivor, false); err != nil {
				return nil, false, err
			}
			continue
		}
		open = append(open, s)
		unchanged = unchanged && previous != nil && r.isStillRight(s, previous)
	}
	return open, unchanged, nil
}

// withdrawReject discards a copy's open reject, unless that has the id kept.
func (r *review) withdrawReject(s comparedSurvivor, kept int64) error {
	if s.Reject == kept {
		return nil
	}
	previous, err := r.ledger.Rejects().ByID(s.Reject)
	if err != nil {
		return err
	}
	return r.discardIfOpen(previous, "the hub has this row again, or a newer one, or another reject has it")
}

// ensureReject gives a survivor a reject with the change, unless its previous reject has that.
func (r *review) ensureReject(s comparedSurvivor, change txfile.Change) error {
	previous, err := r.ledger.Rejects().ByID(s.Reject)
	if err != nil {
		return err
	}
	if previous != nil && !closedForEarlierRestore(s, previous) {
		same, err := r.rejectHasChange(s, previous, change)
		if err != nil {
			return err
		}
		if same {
			return r.ledger.Survivors().SaveReview(s.Survivor, !previous.State.Closed())
		}
	}
	if err := r.discardIfOpen(previous, "a later reject has this row"); err != nil {
		return err
	}
	_, err = r.rejectSurvivor(s, change)
	return err
}

// rejectSurvivor makes a reject with the change, and saves the survivor as open with that reject.
func (r *review) rejectSurvivor(s comparedSurvivor, change txfile.Change) (*ledger.Reject, error) {
	reject, err := r.addReject(s, change, r.rejectReason(s, change))
	if err != nil {
		return nil, err
	}
	s.Reject = reject.ID
	if err := r.ledger.Survivors().SaveReview(s.Survivor, true); err != nil {
		return nil, err
	}
	return reject, nil
}

// closedForEarlierRestore reports whether a reject is closed, and was made for an earlier restore than the survivor's.
func closedForEarlierRestore(s comparedSurvivor, reject *ledger.Reject) bool {
	return reject.State.Closed() && reject.Writer.Base < s.Parting.Shared && reject.Until <= s.Parting.MaybeShared+1
}

// isStillRight reports whether the open reject for a row's lost changes is still right. New work on
// the row does not make up for those changes, though it would hide them from a fresh comparison.
func (r *review) isStillRight(s comparedSurvivor, reject *ledger.Reject) bool {
	isPlainUpdate := reject.State == rejects.Open && reject.Restores == txfile.Update && reject.Names == nil
	if s.Unreviewed || !isPlainUpdate || len(r.rejectedIn(s)) > 0 {
		return false
	}
	// Any work that the lost hub had counts here, also work that this survivor had not seen.
	seenAll := s
	seenAll.Survivor = &ledger.Survivor{Seen: ledger.MaxSeen, Past: s.Past, Parting: s.Parting}
	isResentSince := func(e history.Edit) bool {
		resent := r.isResentEdit(seenAll, e) || len(e.Sums) > 0 && r.mayBeResentEdit(s, e)
		return resent && (e.Cycle == 0 || e.Cycle >= reject.Until)
	}
	return !slices.ContainsFunc(s.edits, isResentSince)
}

// rejectHasChange reports whether a survivor's reject would write what a change does, and is in as much doubt.
func (r *review) rejectHasChange(s comparedSurvivor, reject *ledger.Reject, c txfile.Change) (same bool, err error) {
	if !reject.State.Closed() && reject.NeedsApproval != isDoubt(r.rejectReason(s, c)) {
		return false, nil
	}
	err = txfile.Each(r.ledger.Rejects().Changes(reject), func(stored txfile.Change) error {
		same = writesSame(s.table, stored, c)
		return nil
	})
	return same, err
}

// writesSame reports whether two changes to a row write the same values, and add the same amounts to sums.
func writesSame(t *table, a, b txfile.Change) bool {
	if a.Op != b.Op || a.Table != b.Table || !slices.Equal(a.Columns, b.Columns) {
		return false
	}
	for i := range b.New {
		same := value.Same(a.New[i], b.New[i])
		if b.Op == txfile.Update && t.isSum(b.Columns[i]) {
			same = addition{from: a.Old[i], to: a.New[i]}.equals(addition{from: b.Old[i], to: b.New[i]})
		}
		if !same {
			return false
		}
	}
	return true
}

// isDoubt reports whether the reason for a survivor's reject leaves open that nothing was lost.
func isDoubt(why *failure) bool {
	return why.cause == rejects.CauseMayHaveSurvived || why.cause == rejects.CauseMayHaveLostAddition
}

// discardIfOpen discards a survivor's reject, unless that is nil or closed.
func (r *review) discardIfOpen(reject *ledger.Reject, note string) error {
	if reject == nil || reject.State.Closed() {
		return nil
	}
	event := rejects.Event{At: r.session.Now(), By: bySatchel, Action: string(rejects.Discarded), Note: note}
	reject.State = rejects.Discarded
	reject.History = append(reject.History, event)
	return r.ledger.Rejects().Save(reject)
}

// addReject stores a reject with one change, under the name of the node that had the survivor.
func (r *review) addReject(s comparedSurvivor, c txfile.Change, why *failure) (*ledger.Reject, error) {
	reject := &ledger.Reject{
		Writer:        depend.Writer{Base: s.Parting.Shared, Lost: true},
		Until:         r.session.State.Cycle + 1,
		Apart:         true,
		Restores:      c.Op,
		NeedsApproval: isDoubt(why),
	}
	reject.Node = s.Node
	reject.Survivor = true
	setFailure(reject, why)
	changes := singleChange(c)
	lost := lostSchema{r.session.Plan, s.Names}
	if err := lost.noteMissing(reject, changes); err != nil {
		return nil, err
	}
	if err := r.session.addUnannouncedReject(reject, changes); err != nil {
		return nil, err
	}
	return reject, nil
}

// rejectReason says what has happened to a survivor's row, of which the hub lacks the change.
func (r *review) rejectReason(s comparedSurvivor, c txfile.Change) *failure {
	why := &failure{kind: rejects.Conflict, table: s.Table, cause: rejects.CauseSurvived, change: 1}
	if s.table != nil {
		why.table = s.table.Label
	}
	what := "was lost when the hub was restored"
	switch {
	case hasPlaceholder(c):
		why.kind = rejects.Schema
	case c.Op == txfile.Update:
		why.cause, what = r.describeLostUpdate(s, c)
	case c.Op == txfile.Delete:
		why.cause, what = r.describeLostDelete(s)
	case s.row != nil:
		why.kind = rejects.Collision
		what += ", and another row has taken its key"
	}
	if r.mayUndoUnseenWork(s, c) {
		why.cause = rejects.CauseMayHaveSurvived
		what += "; or " + s.Node + " never had another node's work on it, since the hub was restored more than once"
	}
	if s.doubt != "" {
		why.cause = rejects.CauseMayHaveSurvived
		what += "; " + s.doubt
	}
	if s.Parting.Unconfirmed {
		why.cause = rejects.CauseMayHaveSurvived
		what += "; the hub has only nodes' word for that restore"
	}
	why.message = fmt.Sprintf("%s %s %s", s.Table, value.ShowKey(c.Key), what)
	return why
}

// describeLostUpdate returns the cause of the reject for a lost update, and what its message says of the row.
func (r *review) describeLostUpdate(s comparedSurvivor, c txfile.Change) (cause, what string) {
	if doubts := r.doubtsOfSums(s, c); doubts != "" {
		return rejects.CauseMayHaveLostAddition, "may have lost an addition when the hub was restored: " + doubts
	}
	newer := r.newerEdits(s)
	if slices.ContainsFunc(newer, func(e history.Edit) bool { return r.isUnansweredInsert(s, newer, e) }) {
		return rejects.CauseMayHaveSurvived,
			"has changes that were lost when the hub was restored, or was another row than a node's with that key"
	}
	overwritesNewer := func(id txfile.ColumnID) bool {
		changes := func(e history.Edit) bool { return e.Changed.Has(id) }
		return slices.ContainsFunc(newer, changes) && r.newerAdditions(s, id) == nil
	}
	if len(s.Certain) > 0 && slices.ContainsFunc(c.Columns, overwritesNewer) {
		return rejects.CauseSurvivedClash, "has changes that were lost when the hub was restored, and newer ones"
	}
	return rejects.CauseSurvived, "has changes that were lost when the hub was restored"
}

// describeLostDelete is describeLostUpdate for a lost delete.
func (r *review) describeLostDelete(s comparedSurvivor) (cause, what string) {
	switch {
	case r.mayHaveMoved(s):
		return rejects.CauseMayHaveSurvived, "was deleted before the hub was restored, or only given another key"
	case s.Node == OldHub || goesToAll(s.table):
		return rejects.CauseSurvivedDelete, "was deleted before the hub was restored"
	}
	return rejects.CauseMayHaveSurvived, "was deleted before the hub was restored, or only taken from this node"
}

// goesToAll reports whether every node holds every row of a table.
func goesToAll(t *table) bool {
	return slices.ContainsFunc(t.Rules, func(r plan.Rule) bool { return r.List == "" && r.Via == 0 && r.Test < 0 })
}
