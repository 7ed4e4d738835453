package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
)

// This file has the reasons for which a node's work waits, and the limits on what one node can make the hub keep.

const (
	// maxUnclosedWeight bounds the weight of what the hub reads again to judge each upload of
	// a node: its open and held rejects, and its lists of transactions that are out.
	maxUnclosedWeight = 1 << 30
	// outWeight is the weight of one entry of such a list.
	outWeight = 256
)

// WaitError is ErrWait with a reason that an operator should know.
type WaitError struct {
	Reason ledger.StallReason
	Cause  string
}

func (e *WaitError) Error() string { return e.Cause }
func (e *WaitError) Unwrap() error { return ErrWait }

// checkNotBlocked returns ErrWait if the node's next transaction must wait for an operator.
func (in *intake) checkNotBlocked() error {
	node := in.work.node
	if node.PausedBy != 0 {
		return fmt.Errorf("%w until reject %d is closed", ErrWait, node.PausedBy)
	}
	var weight int64
	for _, i := range in.work.incarnations {
		weight += outWeight * int64(len(i.TakenOut))
	}
	if node.LastNotice > 0 { // Otherwise the node has never had a reject.
		unclosed, err := in.session.rejectIDs.Weight(*in.ledger, node.Name, in.incarnation.ID)
		if err != nil {
			return err
		}
		weight += unclosed
	}
	if weight >= maxUnclosedWeight {
		return &WaitError{ledger.StallRejects, "it has as many open and held rejects as one node may"}
	}
	return nil
}

// checkResends returns ErrWait while the node has used up its allowance of refreshes and comparisons.
func (in *intake) checkResends() error {
	if !in.work.node.Resends.Exhausted(in.session.Now()) {
		return nil
	}
	const format = "its rows have been sent anew or compared %d times within %.0f minutes"
	return &WaitError{ledger.StallResends, fmt.Sprintf(format, ledger.MaxResends, ledger.ResendWindow.Minutes())}
}

// waitForMissingFile returns the error of a file that has come before its turn.
func (in *intake) waitForMissingFile() error {
	if err := in.checkNotBlocked(); err != nil {
		return err // The earlier file may be here, and waiting.
	}
	const format = "its file %d has not arrived, and later ones wait behind it"
	cause := fmt.Sprintf(format, in.incarnation.Up.Number+1)
	if in.mayBeReplaced() {
		cause += "; the node was restored or copied, so if the database that wrote them is gone, " +
			"no sync will help, and their work becomes fork rejects after `retain`"
	}
	return &WaitError{ledger.StallMissing, cause}
}

// mayBeReplaced reports whether another database under the same key has called as lately as the upload's own.
func (in *intake) mayBeReplaced() bool {
	i := in.incarnation
	return slices.ContainsFunc(in.work.incarnations, func(other *ledger.Incarnation) bool {
		return other != i && ledger.KeyID(other.ID) == ledger.KeyID(i.ID) && !other.LastContact.Before(i.LastContact)
	})
}

const (
	// maxWaitingResults bounds the weight of the notices that a node has not acknowledged.
	maxWaitingResults = 256 << 20
	// weighEvery is the weight of results that may be queued before the notices are weighed again.
	weighEvery = 16 << 20
)

// resultsBudget says when a node's waiting results must be weighed: before the node's first
// transaction in a job, and then after each weighEvery.
type resultsBudget struct{ allowance int }

// add charges a notice to the budget, if the notice holds a request's result.
func (r *resultsBudget) add(n protocol.Notice) {
	if n.Result != nil {
		r.allowance -= ledger.NoticeWeight + len(n.Result.Result)
	}
}

// checkResults returns ErrWait while too many results wait for the node.
func (in *intake) checkResults() error {
	w := in.work
	if w.results.allowance > 0 || w.node.LastNotice == w.node.AckedNotice {
		return nil
	}
	if err := w.resume(in.session.mode); err != nil {
		return err
	}
	weight, err := in.ledger.Notices().WeightAfter(w.node.ID, w.node.AckedNotice)
	if err != nil {
		return err
	}
	if weight >= maxWaitingResults {
		return &WaitError{ledger.StallResults, "it has as many results that it has not fetched as one node may"}
	}
	w.results.allowance = weighEvery
	return nil
}
