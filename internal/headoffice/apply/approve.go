package apply

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
)

// An operator's --approve sets aside only causes that have been shown: the cause that the reject has now, and the
// causes that were approved before it. If a retry meets another cause, that becomes the reject's cause.

// The causes of work on a column that is gone. One approval drops all such values.
const (
	causeInsertsGone = "it has a value for a column that is no longer sent"
	causeUpdatesGone = "it changes a column that is no longer sent"
)

const (
	// approvalOfForks accepts work that may repeat the work of a copy of the node.
	approvalOfForks = "fork"
	// approvalOfDoubt takes the hub's rows for the rows that the node meant, where history cannot tell.
	approvalOfDoubt = "the same rows"
)

// approvalOf names what approving a cause sets aside. Rejects store this name, so it must not change.
func approvalOf(kind rejects.Kind, table, cause string) string {
	switch {
	case kind == rejects.Fork:
		return approvalOfForks
	case cause == causeInsertsGone || cause == causeUpdatesGone:
		return "columns that are gone"
	}
	return table + ": " + cause
}

// currentApproval names what approving a reject's present cause sets aside.
func currentApproval(r *ledger.Reject) string {
	return cmp.Or(r.Approval, approvalOf(r.Kind, r.Table, r.Cause))
}

// shownCauses returns the approvals that --approve gives a reject.
func shownCauses(r *ledger.Reject) []string {
	return append(slices.Clone(r.Approved), currentApproval(r))
}

// approvals returns the causes that a correction of a reject sets aside. Preferring the node
// answers a doubt about its rows, once that doubt has been shown.
func approvals(r *ledger.Reject, c rejects.Correction) []string {
	shown := shownCauses(r)
	switch {
	case c.Approve:
		return shown
	case c.Prefer == rejects.PreferNode && slices.Contains(shown, approvalOfDoubt):
		return []string{approvalOfDoubt}
	}
	return nil
}

// unlessApproved marks a failure as one that an operator may set aside, and returns it. It returns nil if an
// operator has set it aside.
func (tx *Transaction) unlessApproved(f *failure) error {
	f.approval = cmp.Or(f.approval, approvalOf(f.kind, f.table, f.cause))
	if slices.Contains(tx.approved, f.approval) {
		return nil
	}
	return f
}

// deny fails the current change because the node lacks a right, unless an operator has approved that.
func (a *attempt) deny(t *table, key []any, cause string, args ...any) error {
	f := t.fail(rejects.Denied, key, cause, args...)
	f.forAbove = a.uncorrected != nil && a.uncorrected.Trigger.Table != 0 // a hub above may have the same trigger
	return a.tx.unlessApproved(f)
}
