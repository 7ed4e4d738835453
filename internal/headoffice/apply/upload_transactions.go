package apply

import (
	"cmp"
	"iter"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/txfile"
)

// This file gives an upload's transactions their verdicts: in groups where it can, and otherwise one by one.

// The bounds of intake.groupSize. Below minGroupSize, transactions go one by one.
const (
	minGroupSize = 8
	maxGroupSize = 1 << 12
)

// applyGroup applies transactions in order. It tries them together for as long as they are ordinary and all goes
// well, and otherwise one by one.
func (in *intake) applyGroup(txs []*Transaction) error {
	if err := in.finishSplit(); err != nil {
		return err
	}
	for len(txs) > 0 {
		decided, err := in.applyNext(txs)
		if err != nil {
			return err
		}
		txs = txs[decided:]
	}
	return nil
}

// applyNext tries the first of the transactions, or the first few, and returns how many got a verdict. It returns 0
// if a group has failed; groupSize is then smaller for the next try.
func (in *intake) applyNext(txs []*Transaction) (decided int, err error) {
	if err := in.checkResults(); err != nil {
		return 0, err
	}
	if count := in.countGroupable(txs); count > 1 && in.work.node.PausedBy == 0 {
		return in.applyTogether(txs[:count])
	}
	if err := in.work.lockAhead(in.withWriters(txs)); err != nil {
		return 0, err
	}
	rejectsBefore := in.incarnation.Tally.Rejects
	if err := in.applySingle(txs[0]); err != nil {
		return 0, err
	}
	if err := in.finishSplit(); err != nil {
		return 0, err
	}
	in.groupSize = min(in.groupSize+1, maxGroupSize)
	if in.incarnation.Tally.Rejects > rejectsBefore {
		in.groupSize = 0
	}
	return 1, nil
}

// withWriters yields the transactions, each once its writer is set.
func (in *intake) withWriters(txs []*Transaction) iter.Seq[*Transaction] {
	return func(yield func(*Transaction) bool) {
		for _, tx := range txs {
			in.setWriter(tx)
			if !yield(tx) {
				return
			}
		}
	}
}

// countGroupable returns how many of the first transactions can be tried together. It sets their writers.
func (in *intake) countGroupable(txs []*Transaction) (count int) {
	if in.groupSize < minGroupSize {
		return 0
	}
	for _, tx := range txs[:min(len(txs), in.groupSize)] {
		if in.work.caution.needsOwnCommit(tx) {
			break
		}
		in.setWriter(tx)
		if !in.isOrdinary(tx) {
			break
		}
		count++
	}
	return count
}

// isOrdinary reports whether a transaction needs nothing but applying. An error counts as no, since applySingle
// then meets the error again and returns it.
func (in *intake) isOrdinary(tx *Transaction) bool {
	if in.isResent(tx) || tx.isUnapplied() || in.mayRepeatRelayed(tx) {
		return false
	}
	report, err := firstReport(tx)
	if report != nil || err != nil {
		return false
	}
	if len(in.overlappingCopies(tx)) > 0 || in.predatesPurgedKeys(tx) {
		return false
	}
	shared, err := in.sharesRun(tx)
	if shared || err != nil {
		return false
	}
	stranded, err := in.wasStranded(tx)
	if stranded || err != nil {
		return false
	}
	blocker, err := in.work.findBlocker(tx)
	return blocker == nil && err == nil
}

// applyTogether applies all of the transactions or none, returns how many it has applied, and adapts groupSize.
func (in *intake) applyTogether(txs []*Transaction) (applied int, err error) {
	if err := in.work.resume(engine.ReadWrite); err != nil {
		return 0, err
	}
	err = in.work.attemptAll(txs, false, false)
	if f := asFailure(err); f != nil {
		if f.rolledBackAll {
			return 0, in.work.caution.noteRollback(txs...)
		}
		in.groupSize = len(txs) / 4
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	for _, tx := range txs {
		in.markDecided(tx)
	}
	in.groupSize = min(in.groupSize+len(txs)/2, maxGroupSize)
	return len(txs), nil
}

// applySingle gives one transaction its verdict, whether it is ordinary work, a report, or work that has come before.
func (in *intake) applySingle(tx *Transaction) error {
	if err := in.work.ensureTransaction(); err != nil {
		return err
	}
	if err := in.checkNotBlocked(); err != nil {
		return err
	}
	in.setWriter(tx)
	report, err := firstReport(tx)
	if err != nil {
		return err
	}
	if report != nil && report.Joined != nil {
		tx.Count = *report.Joined // This is the count with which a copy of the node would send it.
	}
	isDuplicate, doubt, err := in.compareWithEarlierWork(tx, report != nil)
	if err != nil {
		return err
	}
	switch {
	case tx.lacksValues && !isDuplicate:
		return in.rejectIncomplete(tx, report)
	case report != nil:
		return in.decideReport(tx, *report, isDuplicate, doubt)
	case isDuplicate:
		in.markDecided(tx)
		return nil
	}
	rejected, err := in.rejectIfDecidedBefore(tx)
	if err != nil {
		return err
	}
	if rejected {
		in.markDecided(tx)
		return nil
	}
	return in.applyOrReject(tx, doubt, func() { in.markDecided(tx) })
}

// compareWithEarlierWork is compareWithCopies, but also knows the work that was salvaged, stranded or relayed.
func (in *intake) compareWithEarlierWork(tx *Transaction, isReport bool) (isDuplicate bool, doubt *failure, err error) {
	isDuplicate, doubt, err = in.compareWithCopies(tx)
	if err != nil {
		return false, nil, err
	}
	if isDuplicate || in.wasSalvaged(tx) {
		return true, doubt, nil
	}
	stranded, err := in.wasStranded(tx)
	if err != nil {
		return false, nil, err
	}
	if stranded {
		settled, err := in.takeOverStranded(tx)
		return false, cmp.Or(doubt, settled), err
	}
	if isReport && tx.Origin == nil {
		return false, doubt, nil // A node's own report is for this hub, whatever the hub above has had of it.
	}
	isDuplicate, relayDoubt, err := in.compareWithRelayed(tx)
	return isDuplicate, cmp.Or(doubt, relayDoubt), err
}

// applyOrReject gives a transaction its verdict, and calls done before that verdict is committed.
// doubt, if not nil, is why the transaction must become a reject without being tried.
func (in *intake) applyOrReject(tx *Transaction, doubt *failure, done func()) error {
	if doubt != nil {
		if _, err := in.reject(tx, doubt, nil); err != nil {
			return err
		}
		done()
		return nil
	}
	record := func(f *failure) error {
		if f != nil {
			if err := in.rejectOrPassUp(tx, f); err != nil {
				return err
			}
		}
		done()
		return nil
	}
	return in.work.applyTransaction(tx, in.work.firstStrategy(tx), record)
}

// reject stores a transaction whole, tells its node, and counts the reject unless adjust has closed it.
func (in *intake) reject(tx *Transaction, f *failure, adjust func(*ledger.Reject)) (*ledger.Reject, error) {
	r, err := in.work.storeReject(in.lostSchemaOf(tx), tx, f, adjust)
	if err != nil {
		return nil, err
	}
	if !r.State.Closed() {
		in.incarnation.Tally.Rejects++
		in.session.countReject()
	}
	return r, nil
}

// setWriter works out where a transaction stands in its node's history.
func (in *intake) setWriter(tx *Transaction) {
	i := in.incarnation
	base := in.baseOf(tx)
	tx.writer = depend.Writer{
		Incarnation: uint64(i.ID),
		Tx:          tx.Number,
		Base:        base,
		Floor:       i.Base,
		Out:         i.TakenOut,
		Missed:      i.Missed,
		Parted:      in.work.node.ForkPoints[uint64(i.ID)],
	}
	in.setRestoreFlags(tx)
	in.placeAmongUnapplied(tx)
	if i.Detached() {
		return
	}
	switch base {
	case i.LastSent.Cycle():
		tx.writer.Quiet = i.SentThrough(in.session.State.Cycle)
	case in.quietFrom:
		tx.writer.Quiet = in.quietTo
	}
}

// baseOf returns the base that a transaction claims. If a copy of the node wrote the transaction, the base may lie
// below the incarnation's floor. It then gives no more authority, but still says what the transaction had not seen.
func (in *intake) baseOf(tx *Transaction) txfile.Cycle {
	return in.lastKnownCycle(min(tx.Base, in.ackedCycle()))
}

// lastKnownCycle returns the last cycle, up to the given cycle, that this hub has a record of.
func (in *intake) lastKnownCycle(cycle txfile.Cycle) txfile.Cycle {
	return min(in.incarnation.TrustedCycle(cycle), in.session.State.Cycle)
}

// markDecided records that a transaction has its verdict, and counts it as the node's work.
func (in *intake) markDecided(tx *Transaction) {
	if tx.isUnapplied() {
		in.incarnation.RecordUnapplied(tx.Number, in.session.State.Cycle+1)
	}
	in.advancePast(tx)
	in.count(ledger.Tally{Transactions: 1, Changes: tx.Count})
}

// advancePast moves the incarnation's position past a transaction, and keeps the transaction's digest.
func (in *intake) advancePast(tx *Transaction) {
	in.incarnation.RecordVerdict(in.upload.Position, tx.Number, tx.writer.Base)
	in.unsavedDigests = append(in.unsavedDigests, transactionDigest(tx))
	in.recordRelayed(tx)
}
