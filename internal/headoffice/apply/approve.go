package apply

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
)

// An operator's --approve sets aside only causes that have been shown: the one that
// the reject has, and those that were approved before it. A retry that meets another
// makes that the reject's cause.

// The causes of work on a column that is gone. One approval drops all such values.
const (
	causeInsertsGone = "it has a value for a column that is no longer sent"
	causeUpdatesGone = "it changes a column that is no longer sent"
)

const (
	approvalOfForks = "fork"
	// approvalOfDoubt takes rows for those that their node meant, where history cannot tell.
	approvalOfDoubt = "the same rows"
)

// approvalOf names what approving a cause sets aside. It is stored.
func approvalOf(kind rejects.Kind, table, cause string) string {
	switch {
	case kind == rejects.Fork:
		return approvalOfForks
	case cause == causeInsertsGone || cause == causeUpdatesGone:
		return "columns that are gone"
	}
	return table + ": " + cause
}

// shownCauses returns the approvals that --approve gives a reject.
func shownCauses(r *ledger.Reject) []string {
	return append(slices.Clone(r.Approved), cmp.Or(r.Approval, approvalOf(r.Kind, r.Table, r.Cause)))
}

// approvals returns the causes that a correction of a reject sets aside. Preferring the node
// answers a doubt about its rows, once that has been shown.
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

func joinApprovals(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// unlessApproved returns a failure that an operator may set aside, or nil if one has.
func (tx *Transaction) unlessApproved(f *failure) error {
	f.approval = cmp.Or(f.approval, approvalOf(f.kind, f.table, f.cause))
	if slices.Contains(tx.approved, f.approval) {
		return nil
	}
	return f
}

// deny fails the change in hand for want of a right, unless that is approved.
func (a *attempt) deny(t *table, key []any, cause string, args ...any) error {
	return a.tx.unlessApproved(t.fail(rejects.Denied, key, cause, args...))
}
