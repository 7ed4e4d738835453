package apply

import (
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
)

const (
	// maxUnclosedWeight bounds the weight of what the hub reads again to judge each upload of
	// a node: its open and held rejects, and its lists of transactions that are out.
	maxUnclosedWeight = 1 << 30
	// outWeight is that of an entry of such a list.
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
	if in.work.node.PausedBy != 0 {
		return fmt.Errorf("%w until reject %d is closed", ErrWait, in.work.node.PausedBy)
	}
	var weight int64
	for _, i := range in.work.incarnations {
		weight += outWeight * int64(len(i.TakenOut))
	}
	if in.work.node.LastNotice > 0 { // else it has never had a reject
		unclosed, err := in.session.rejectIDs.Weight(*in.ledger, in.work.node.Name, in.incarnation.ID)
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

// checkResends returns ErrWait while the hub reads no more of the node's rows for it.
func (in *intake) checkResends() error {
	if !in.work.node.Resends.Exhausted(in.session.Now()) {
		return nil
	}
	const format = "its rows have been sent anew or compared %d times within %.0f minutes"
	return &WaitError{ledger.StallResends, fmt.Sprintf(format, ledger.MaxResends, ledger.ResendWindow.Minutes())}
}

// waitForMissingFile is the error of a file that has come before its turn.
func (in *intake) waitForMissingFile() error {
	const format = "its file %d has not arrived, and later ones wait behind it"
	if err := in.checkNotBlocked(); err != nil {
		return err // the earlier file may be here, and waiting
	}
	return &WaitError{ledger.StallMissing, fmt.Sprintf(format, in.incarnation.Up.Number+1)}
}

const (
	// maxWaitingResults bounds the ledger.NoticesWeight of what a node has not acknowledged.
	maxWaitingResults = 256 << 20
	// weighEvery is how much more may be told before that is worked out again.
	weighEvery = 16 << 20
)

// resultsBudget says when a node's waiting results must be weighed: before its first
// transaction in a job, and then after each weighEvery.
type resultsBudget struct{ allowance int }

func (r *resultsBudget) add(n protocol.Notice) {
	if n.Result != nil {
		r.allowance -= ledger.NoticeWeight + len(n.Result.Result)
	}
}

// checkResults returns ErrWait while too many results wait for the node.
func (in *intake) checkResults() error {
	if in.work.results.allowance > 0 || in.work.node.LastNotice == in.work.node.AckedNotice {
		return nil
	}
	if err := in.work.resume(in.session.mode); err != nil {
		return err
	}
	weight, err := in.ledger.Notices().WeightAfter(in.work.node.ID, in.work.node.AckedNotice)
	if err != nil {
		return err
	}
	if weight >= maxWaitingResults {
		return &WaitError{ledger.StallResults, "it has as many results that it has not fetched as one node may"}
	}
	in.work.results.allowance = weighEvery
	return nil
}
