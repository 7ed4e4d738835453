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

// This file makes and closes the reject of one survivor.

// updateReject leaves a survivor with the reject that it should have, or with none.
func (r *review) updateReject(f comparison) error {
	before, err := r.ledger.Rejects().ByID(f.Reject)
	if err != nil {
		return err
	}
	if before != nil && before.State.Closed() && !f.Unreviewed {
		return r.ledger.Survivors().SaveReview(f.Survivor, false)
	}
	if before != nil && r.isStillRight(f, before) {
		return nil
	}
	change, lacks, err := r.missingChange(f)
	if err != nil {
		return err
	}
	if before != nil && lacks && !closedEarlier(f, before) {
		same, err := r.rejectHasChange(f, before, change)
		if err != nil {
			return err
		}
		if same {
			return r.ledger.Survivors().SaveReview(f.Survivor, !before.State.Closed())
		}
	}
	if before != nil && !before.State.Closed() {
		if err := r.discardObsolete(before, lacks); err != nil {
			return err
		}
	}
	if lacks {
		reject, err := r.addReject(f, change, r.rejectReason(f, change))
		if err != nil {
			return err
		}
		f.Reject = reject.ID
	}
	return r.ledger.Survivors().SaveReview(f.Survivor, lacks)
}

// closedEarlier reports whether a reject is closed, and was made for an earlier restore than the survivor's.
func closedEarlier(f comparison, reject *ledger.Reject) bool {
	return reject.State.Closed() && reject.Writer.Base < f.Branch.Shared && reject.Until <= f.Branch.MaybeShared+1
}

// isStillRight reports whether the open reject for a row's lost changes is still right. New work on
// the row does not make up for them, though it would hide them from a fresh look.
func (r *review) isStillRight(f comparison, reject *ledger.Reject) bool {
	whole := f
	whole.Survivor = &ledger.Survivor{Seen: ledger.MaxSeen, Branch: f.Branch}
	resentSince := func(e history.Edit) bool {
		resent := r.isResentEdit(whole, e) || len(e.Sums) > 0 && r.mayBeResentEdit(f, e)
		return resent && (e.Cycle == 0 || e.Cycle >= reject.Until)
	}
	return !f.Unreviewed && reject.State == rejects.Open && reject.Restores == txfile.Update && reject.Names == nil &&
		len(r.rejectedIn(f)) == 0 && !slices.ContainsFunc(f.edits, resentSince)
}

// rejectHasChange reports whether a survivor's reject would write what a change does, and is in as much doubt.
func (r *review) rejectHasChange(f comparison, reject *ledger.Reject, c txfile.Change) (same bool, err error) {
	if !reject.State.Closed() && reject.NeedsApproval != isDoubt(r.rejectReason(f, c)) {
		return false, nil
	}
	err = txfile.Each(r.ledger.Rejects().Changes(reject.ID), func(stored txfile.Change) error {
		same = stored.Op == c.Op && stored.Table == c.Table && slices.Equal(stored.Columns, c.Columns)
		for i := range c.New {
			if same && c.Op == txfile.Update && f.table.isSum(c.Columns[i]) {
				same = addition{from: stored.Old[i], to: stored.New[i]}.equals(addition{from: c.Old[i], to: c.New[i]})
			} else if same {
				same = value.Same(stored.New[i], c.New[i])
			}
		}
		return nil
	})
	return same, err
}

func isDoubt(why *failure) bool {
	return why.cause == rejects.CauseMayHaveSurvived || why.cause == rejects.CauseMayHaveLostAddition
}

func (r *review) discardObsolete(reject *ledger.Reject, replaced bool) error {
	event := rejects.Event{At: r.session.Now(), By: bySatchel, Action: string(rejects.Discarded)}
	event.Note = "the hub has this row again, or a newer one, or another reject has it"
	if replaced {
		event.Note = "a later reject has this row"
	}
	reject.State, reject.History = rejects.Discarded, append(reject.History, event)
	return r.ledger.Rejects().Save(reject)
}

func (r *review) addReject(f comparison, c txfile.Change, why *failure) (*ledger.Reject, error) {
	reject := &ledger.Reject{Writer: depend.Writer{Base: f.Branch.Shared, Lost: true}, Until: r.session.State.Cycle + 1, Apart: true}
	reject.Node, reject.Site, reject.Created = f.Node, rejects.AtHub, r.session.Now()
	reject.Survivor, reject.Restores = true, c.Op
	reject.NeedsApproval = isDoubt(why)
	setFailure(reject, why)
	changes := (&Transaction{Memory: []txfile.Change{c}}).changes
	if err := (lostSchema{r.session.Plan, f.Names}).noteMissing(reject, changes); err != nil {
		return nil, err
	}
	r.session.pendingTally.Add(ledger.Tally{Rejects: 1})
	return reject, r.ledger.Rejects().Add(reject, &r.session.rejectIDs, changes)
}

func (r *review) rejectReason(f comparison, c txfile.Change) *failure {
	why := &failure{kind: rejects.Conflict, table: f.Table, cause: rejects.CauseSurvived, change: 1}
	if f.table != nil {
		why.table = f.table.Label
	}
	overwrites := func(id txfile.ColumnID) bool {
		changes := func(e history.Edit) bool { return e.Changed.Has(id) }
		return slices.ContainsFunc(r.newerEdits(f), changes) && r.newerAdditions(f, id) == nil
	}
	what, doubts := "was lost when the hub was restored", r.doubtsOfSums(f, c)
	switch {
	case hasPlaceholder(c):
		why.kind = rejects.Schema
	case doubts != "":
		why.cause, what = rejects.CauseMayHaveLostAddition, "may have lost an addition when the hub was restored: "+doubts
	case c.Op == txfile.Update && len(f.Certain) > 0 && slices.ContainsFunc(c.Columns, overwrites):
		why.cause, what = rejects.CauseSurvivedClash, "has changes that were lost when the hub was restored, and newer ones"
	case c.Op == txfile.Update:
		what = "has changes that were lost when the hub was restored"
	case c.Op == txfile.Insert && f.row != nil:
		why.kind = rejects.Collision
		what += ", and another row has taken its key"
	case r.mayHaveMoved(f):
		why.cause, what = rejects.CauseMayHaveSurvived, "was deleted before the hub was restored, or only given another key"
	case c.Op == txfile.Delete && (f.Node == OldHub || goesToAll(f.table)):
		why.cause, what = rejects.CauseSurvivedDelete, "was deleted before the hub was restored"
	case c.Op == txfile.Delete:
		why.cause, what = rejects.CauseMayHaveSurvived, "was deleted before the hub was restored, or only taken from this node"
	}
	if f.Branch.Unconfirmed {
		why.cause = rejects.CauseMayHaveSurvived
		what += "; the hub has only nodes' word for that restore"
	}
	why.message = fmt.Sprintf("%s %s %s", f.Table, value.ShowKey(c.Key), what)
	return why
}

// goesToAll reports whether every node holds every row of a table.
func goesToAll(t *table) bool {
	return slices.ContainsFunc(t.Rules, func(r plan.Rule) bool { return r.List == "" && r.Via == 0 && r.Test < 0 })
}
