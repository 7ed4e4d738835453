package apply

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Upload is a node's file that has been read to its end and found whole.
type Upload struct {
	txfile.Header
	Up   protocol.Up
	Size int64
	// Groups gives its transactions, a few thousand changes at a time.
	Groups iter.Seq2[[]*Transaction, error]
	// Next, if set, reads the next of its node's waiting files. It returns nil unless there
	// is one, and it is whole.
	Next func() *Upload
}

// Errors about one upload, which stop nothing else.
var (
	// ErrWait says that the file's turn has not come, or that its node is paused.
	ErrWait = errors.New("the file must wait")
	// ErrRefused says that the file will never be applied.
	ErrRefused = errors.New("the file is refused")
)

// Take applies an upload, or what is left of it, and notes what it acknowledges.
// A nil error means that the file is needed no more, once the session has
// finished.
func (s *Session) Take(u *Upload, policy *Caution) error {
	u.Up.Epoch = s.State.AuthenticEpoch(u.Up.Epoch)
	s.Findings.Successor = s.Findings.Successor.Later(u.Up.Epoch)
	if s.Findings.Successor.After(s.State.Epoch()) {
		return ErrWait // for the hub that has taken this one's place
	}
	w, i, err := s.identifySender(u.Address)
	if err != nil {
		return err
	}
	s.Findings.Merge(Findings{Ended: s.State.UnknownEnded(u.Up.Ended)})
	in := &intake{
		work: w, session: s, catalog: s.catalog, ledger: s.ledger, upload: u, incarnation: i,
		digestCache: map[txfile.Incarnation]storedDigests{}, groupSize: maxGroupSize,
	}
	w.upload, w.policy, w.saveJob = u, policy, in.save
	if err := in.findQuietCycles(); err != nil {
		return err
	}
	next, err := in.readHeader()
	s.Findings.Claimed = s.Findings.Claimed || i.ClaimsRestore
	if err == nil && next {
		err = in.applyFile()
	}
	if err != nil && !errors.Is(err, ErrWait) && !stoppedAtLock(err) {
		return err
	}
	if failed := in.save(); failed != nil {
		return failed
	}
	return err
}

// intake is the applying of one upload.
type intake struct {
	work        *nodeWork
	session     *Session
	catalog     *catalog
	ledger      *ledger.Ledger
	upload      *Upload
	incarnation *ledger.Incarnation
	// digests are those of the last transactions, not yet saved.
	digests []ledger.Digest
	// digestCache has what has been read of other incarnations' digests.
	digestCache map[txfile.Incarnation]storedDigests
	// The hub had nothing for the incarnation in the cycles after quietFrom, up to quietTo.
	quietFrom, quietTo uint64
	// alignments has how far the upload's transactions have been compared with each other incarnation's.
	alignments map[txfile.Incarnation]*alignment
	// groupSize is how many transactions to try together. It shrinks with each failure
	// and grows with each success, so that a stray reject sends few others step by
	// step, and many rejects waste few tries.
	groupSize int
}

// The bounds of a span. Below minGroupSize, transactions go one by one.
const (
	minGroupSize = 8
	maxGroupSize = 1 << 12
)

// findQuietCycles finds how long the hub had nothing for the incarnation after its last
// acknowledgement, if that is older than history. It must come before the next one.
func (in *intake) findQuietCycles() error {
	i := in.incarnation
	if i.Acked.Number >= in.session.State.Horizon || i.Acked == i.LastSent || len(i.Withdrawn) > 0 || i.Rejoined {
		return nil
	}
	next, err := in.ledger.Files().OldestCycleFor(i)
	if next > 0 {
		in.quietFrom, in.quietTo = i.Acked.Number, next-1
	}
	return err
}

func (in *intake) save() error {
	err := in.ledger.Digests().Save(in.incarnation, in.incarnation.Txs, in.session.State.Cycle+1, in.digests)
	in.digests = nil
	if err != nil {
		return err
	}
	return in.work.save()
}

func (in *intake) count(t ledger.Tally) {
	in.incarnation.Tally.Add(t)
	in.session.pendingTally.Add(t)
}

func (in *intake) applyFile() error {
	i := in.incarnation
	recalled := uint64(math.MaxUint64)
	number := in.upload.Txs
	for group, err := range in.upload.Groups {
		if err != nil {
			return err
		}
		for _, tx := range group {
			number++
			tx.Number = number
			if names := in.lostSchemaOf(tx); names.names != nil {
				tx.convert(names.translate)
			}
		}
		group = slices.DeleteFunc(slices.Clone(group), func(tx *Transaction) bool { return tx.Number <= i.Txs })
		in.catalog.canonicalizeForms(group)
		earliest := i.Base
		for _, tx := range group {
			earliest = min(earliest, in.baseOf(tx))
		}
		if earliest < recalled {
			if err := in.loadUnseenRejects(earliest); err != nil {
				return err
			}
			recalled = earliest
		}
		if err := in.applyGroup(group); err != nil {
			return err
		}
		if in.session.commitIsDue() {
			err = in.work.commit()
		}
		if err == nil {
			err = in.work.resume(engine.ReadWrite)
		}
		if err != nil {
			return err
		}
	}
	i.FinishFile(in.upload.Position, in.lastKnownCycle(in.upload.Ack.Number))
	in.count(ledger.Tally{Files: 1, Bytes: in.upload.Size})
	if in.work.uploadPredatesEpoch() {
		i.FinishEarlierFile()
	}
	if in.upload.Ack.Number < i.LostBefore || in.work.uploadPredatesEpoch() {
		return in.ledger.Survivors().RequireReview()
	}
	return nil
}

// loadUnseenRejects loads what transactions with that base, or a later one, may build on.
func (in *intake) loadUnseenRejects(base uint64) error {
	if err := in.work.loadNewKeys(base); err != nil || in.work.node.LastNotice == 0 {
		return err
	}
	unseen, err := in.ledger.Rejects().UnseenAt(in.work.node.Name, base)
	for i := 0; err == nil && i < len(unseen); i++ {
		err = in.work.indexReject(unseen[i], in.work.transactionOf(unseen[i]))
	}
	return err
}

// applyGroup applies transactions: together as far as they are ordinary and all goes
// well, and else one by one.
func (in *intake) applyGroup(txs []*Transaction) error {
	if err := in.finishSplit(); err != nil {
		return err
	}
	for len(txs) > 0 {
		if err := in.checkResults(); err != nil {
			return err
		}
		run := 0
		for in.groupSize >= minGroupSize && run < min(len(txs), in.groupSize) && !in.work.policy.needsOwnCommit(txs[run]) && in.isOrdinary(txs[run]) {
			run++
		}
		if run > 1 && in.work.node.PausedBy == 0 {
			if err := in.work.resume(engine.ReadWrite); err != nil {
				return err
			}
			err := in.work.attemptAll(txs[:run], false, false)
			if f := asFailure(err); f != nil && f.rolledBackAll {
				return in.work.policy.noteRollback(txs[:run]...)
			} else if f == nil && err != nil {
				return err
			} else if err == nil {
				for _, tx := range txs[:run] {
					in.markDecided(tx, false)
				}
				txs, in.groupSize = txs[run:], min(in.groupSize+run/2, maxGroupSize)
			} else {
				in.groupSize = run / 4
			}
			continue
		}
		rejected := in.incarnation.Tally.Rejects
		if err := in.applySingle(txs[0]); err != nil {
			return err
		}
		if err := in.finishSplit(); err != nil {
			return err
		}
		txs, in.groupSize = txs[1:], min(in.groupSize+1, maxGroupSize)
		if in.incarnation.Tally.Rejects > rejected {
			in.groupSize = 0
		}
	}
	return nil
}

// isOrdinary reports whether a transaction needs nothing but applying.
func (in *intake) isOrdinary(tx *Transaction) bool {
	in.setWriter(tx)
	if in.isResent(tx) {
		return false
	}
	if report, err := firstReport(tx); report != nil || err != nil || len(in.overlappingCopies(tx)) > 0 || in.predatesPurgedKeys(tx) {
		return false
	}
	if shared, err := in.sharesRun(tx); shared || err != nil {
		return false
	}
	f, err := in.work.findBlocker(tx)
	return f == nil && err == nil
}

// setWriter works out where a transaction stands in its node's history.
func (in *intake) setWriter(tx *Transaction) {
	i := in.incarnation
	base := in.baseOf(tx)
	tx.writer = depend.Writer{Incarnation: uint64(i.ID), Tx: tx.Number, Base: base, Floor: i.Base, Out: i.TakenOut, Parted: in.work.node.ForkPoints[uint64(i.ID)]}
	tx.writer.Missed = i.Missed
	in.setRestoreFlags(tx)
	switch {
	case i.Detached():
	case base == i.LastSent.Number:
		tx.writer.Quiet = in.session.State.Cycle
	case base == in.quietFrom:
		tx.writer.Quiet = in.quietTo
	}
}

// baseOf returns the base that a transaction claims. That of a copy's may lie below
// the incarnation's floor: it then gives no more authority, but still says what
// the transaction had not seen.
func (in *intake) baseOf(tx *Transaction) uint64 {
	return in.lastKnownCycle(min(tx.Base, in.upload.Ack.Number))
}

// lastKnownCycle returns the last cycle up to the one named that this hub has a record of.
func (in *intake) lastKnownCycle(cycle uint64) uint64 {
	return min(in.incarnation.TrustedCycle(cycle), in.session.State.Cycle)
}

// markDecided records that a transaction has its verdict.
func (in *intake) markDecided(tx *Transaction, isReport bool) {
	in.incarnation.RecordVerdict(in.upload.Position, tx.Number, tx.writer.Base)
	in.digests = append(in.digests, ledger.Digest{Tags: tx.Digest, Changes: uint32(tx.Count)})
	if !isReport {
		in.count(ledger.Tally{Transactions: 1, Changes: tx.Count})
	}
}

func (in *intake) applySingle(tx *Transaction) error {
	if in.ledger.Tx == nil {
		if err := in.work.resume(deferredMode); err != nil {
			return err
		}
	}
	if err := in.checkNotBlocked(); err != nil {
		return err
	}
	in.setWriter(tx)
	report, err := firstReport(tx)
	if err != nil {
		return err
	}
	isReport := report != nil
	if isReport && report.Joined != nil {
		tx.Count = *report.Joined // as a copy of the node would send it
	}
	repeat, f, err := in.compareWithCopies(tx)
	if err != nil {
		return err
	}
	repeat = repeat || in.wasSalvaged(tx)
	if isReport && !repeat && report.Migrated() {
		return in.applyMigrated(tx, report.Unlogged, f)
	}
	if isReport && (!repeat || report.Out != nil) {
		err = in.applyReport(tx, *report)
	}
	if repeat || isReport {
		in.markDecided(tx, isReport)
		return err
	}
	if dealt, err := in.rejectIfDecidedBefore(tx); dealt || err != nil {
		in.markDecided(tx, false)
		return err
	}
	return in.applyOrReject(tx, f, func() { in.markDecided(tx, false) })
}

// applyOrReject gives a transaction its verdict, and calls done before that is committed.
// f, which may be nil, is why it must be a reject in any case.
func (in *intake) applyOrReject(tx *Transaction, f *failure, done func()) error {
	record := func(f *failure) error {
		if f != nil {
			if _, err := in.reject(tx, f, nil); err != nil {
				return err
			}
		}
		done()
		return nil
	}
	if f != nil {
		return record(f)
	}
	return in.work.applyTransaction(tx, in.work.firstStrategy(tx), record)
}
