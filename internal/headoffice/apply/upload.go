package apply

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Upload is a node's file that has been read to its end and found whole.
type Upload struct {
	txfile.Header
	Up   protocol.Up
	Size int64
	// Groups gives the file's transactions, a few thousand changes at a time.
	Groups iter.Seq2[[]*Transaction, error]
	// Next, if set, reads the next of the node's waiting files. It returns nil unless there
	// is such a file, and it is whole.
	Next func() *Upload
}

// Errors about one upload, which stop nothing else.
var (
	// ErrWait says that the file's turn has not come, or that its node is paused.
	ErrWait = errors.New("the file must wait")
	// ErrRefused says that the file will never be applied.
	ErrRefused = errors.New("the file is refused")
)

// ApplyUpload applies an upload, or what is left of it, and records what it acknowledges.
// A nil error means that the file is no longer needed, once the session has finished.
func (s *Session) ApplyUpload(u *Upload, caution *Caution) error {
	u.Up.Epoch = s.State.AuthenticEpoch(u.Up.Epoch)
	s.Findings.Successor = s.Findings.Successor.Later(u.Up.Epoch)
	if s.Findings.Successor.After(s.State.Epoch()) {
		return ErrWait // The file is for the hub that has taken this hub's place.
	}
	w, i, err := s.identifySender(u.Header)
	if err != nil {
		return err
	}
	s.Findings.Merge(Findings{Ended: s.State.UnknownEnded(u.Up.EndedKeys)})
	in := newIntake(w, i, u)
	w.upload = u
	w.caution = caution
	w.saveJob = in.save
	if err := in.findQuietCycles(); err != nil {
		return err
	}
	if err := in.adoptRelayed(); err != nil {
		return err
	}
	err = in.run()
	// A file that must wait, or that has met a lock, keeps the progress that it has made.
	if err != nil && !errors.Is(err, ErrWait) && !stoppedAtLock(err) {
		return err
	}
	if saveErr := in.save(); saveErr != nil {
		return saveErr
	}
	return err
}

// intake is the state of applying one upload. Its methods are in the files upload*.go and report*.go.
type intake struct {
	work    *nodeWork
	session *Session
	catalog *catalog
	ledger  *ledger.Ledger
	upload  *Upload
	// incarnation is the node's database that wrote the upload.
	incarnation *ledger.Incarnation
	// unsavedDigests has the digests of the last transactions to be decided.
	unsavedDigests []ledger.Digest
	ownWork        ownWorkRecorder
	// digestCache has the stored digests that have been read, by incarnation.
	digestCache map[txfile.Incarnation]storedDigests
	// origins has what is known of the nodes that first committed the upload's transactions.
	origins map[ledger.Origin]*originRecord
	// The hub had nothing for the incarnation in the cycles after quietFrom, up to quietTo.
	quietFrom, quietTo txfile.Cycle
	// alignments has how far the upload's transactions have been compared with each other incarnation's.
	alignments map[txfile.Incarnation]*alignment
	// groupSize is how many transactions to try together. It shrinks with each failure
	// and grows with each success, so that a stray reject sends few others step by
	// step, and many rejects waste few tries.
	groupSize int
	// expanded counts the bytes that the patches of a thin upload have stood for so far.
	expanded int64
	// strandedRejects has the node's unclosed rejects from stranded files, once they have been read.
	strandedRejects map[strandedName]*ledger.Reject
}

func newIntake(w *nodeWork, i *ledger.Incarnation, u *Upload) *intake {
	return &intake{
		work: w, session: w.session, catalog: w.catalog, ledger: w.ledger, upload: u, incarnation: i,
		digestCache: map[txfile.Incarnation]storedDigests{},
		origins:     map[ledger.Origin]*originRecord{},
		groupSize:   maxGroupSize,
	}
}

// findQuietCycles finds how long the hub had nothing for the incarnation after its last acknowledgement, if that
// is older than history. It must run before the upload's own acknowledgement is recorded.
func (in *intake) findQuietCycles() error {
	i := in.incarnation
	acked := i.Acked.Cycle()
	if acked >= in.session.State.Horizon || i.Acked == i.LastSent || len(i.Withdrawn) > 0 || i.Rejoined {
		return nil
	}
	next, err := in.ledger.Files().OldestCycleFor(i)
	if err != nil {
		return err
	}
	if next > 0 {
		in.quietFrom, in.quietTo = acked, next-1
	}
	return nil
}

// run records the upload's header and, if the file is the next of its chain, applies its transactions.
func (in *intake) run() error {
	isNext, err := in.readHeader()
	if in.incarnation.ClaimsRestore {
		in.session.Findings.Claimed = true
	}
	if err != nil || !isNext {
		return err
	}
	return in.applyFile()
}

// save stores how far the upload has got, in the open transaction.
func (in *intake) save() error {
	digests := in.unsavedDigests
	in.unsavedDigests = nil
	err := in.ledger.Digests().Save(in.incarnation, in.incarnation.Txs, in.session.State.Cycle+1, digests)
	if err != nil {
		return err
	}
	if err := in.saveRelayed(); err != nil {
		return err
	}
	if err := in.saveOwnWork(); err != nil {
		return err
	}
	return in.work.save()
}

// count adds work to the tallies of the incarnation and the session.
func (in *intake) count(t ledger.Tally) {
	in.incarnation.Tally.Add(t)
	in.session.pendingTally.Add(t)
}

// ackedCycle returns the last cycle that the node had applied when it packed the upload.
func (in *intake) ackedCycle() txfile.Cycle { return in.upload.Ack.Cycle() }

// applyFile gives a verdict to each of the upload's transactions that has none yet.
func (in *intake) applyFile() error {
	loadedBase := txfile.Cycle(math.MaxUint64)
	lastNumber := in.upload.Txs
	for group, err := range in.wholeGroups() {
		if err != nil {
			return err
		}
		undecided, err := in.prepareGroup(group, lastNumber)
		if err != nil {
			return err
		}
		lastNumber += txfile.TxNumber(len(group))
		if base := in.earliestBase(undecided); base < loadedBase {
			if err := in.loadUnseenRejects(base); err != nil {
				return err
			}
			loadedBase = base
		}
		if err := in.applyGroup(undecided); err != nil {
			return err
		}
		if err := in.commitIfDue(); err != nil {
			return err
		}
		if err := in.work.resume(engine.ReadWrite); err != nil {
			return err
		}
	}
	return in.finishFile()
}

// prepareGroup numbers the transactions that follow lastNumber, and returns those that have no verdict yet, with
// the hub's ids and forms of values.
func (in *intake) prepareGroup(group []*Transaction, lastNumber txfile.TxNumber) ([]*Transaction, error) {
	written := make([]writtenTransaction, 0, len(group))
	for _, tx := range group {
		lastNumber++
		tx.Number = lastNumber
		tx.cleanOrigin()
		if in.mayRecord(tx) {
			written = append(written, writtenTransaction{number: tx.Number, memory: tx.Memory, stream: tx.Stream})
		}
		if lost := in.lostSchemaOf(tx); lost.names != nil {
			tx.convert(lost.translate)
		}
	}
	if err := in.ownWork.add(written); err != nil {
		return nil, err
	}
	isDecided := func(tx *Transaction) bool { return tx.Number <= in.incarnation.Txs }
	undecided := slices.DeleteFunc(slices.Clone(group), isDecided)
	in.catalog.canonicalizeForms(undecided)
	return undecided, in.loadOrigins(undecided)
}

// earliestBase returns the lowest base of the transactions and of their incarnation.
func (in *intake) earliestBase(txs []*Transaction) txfile.Cycle {
	earliest := in.incarnation.Base
	for _, tx := range txs {
		earliest = min(earliest, in.baseOf(tx))
	}
	return earliest
}

// loadUnseenRejects loads the new keys and the rejects that transactions with the given base, or a later one, may
// build on.
func (in *intake) loadUnseenRejects(base txfile.Cycle) error {
	if err := in.work.loadNewKeys(base); err != nil {
		return err
	}
	if in.work.node.LastNotice == 0 {
		return nil // The node has never had a reject.
	}
	unseen, err := in.ledger.Rejects().UnseenAt(in.work.node.Name, base)
	if err != nil {
		return err
	}
	for _, r := range unseen {
		if err := in.work.indexReject(r, in.work.transactionOf(r)); err != nil {
			return err
		}
	}
	return nil
}

// commitIfDue saves the upload's progress and commits, if the open transaction has lasted long enough.
func (in *intake) commitIfDue() error {
	if !in.session.commitIsDue() {
		return nil
	}
	return in.work.commit()
}

// finishFile records that all of the upload is applied. Work from before a restore of the hub may explain
// survivors, so it has them reviewed.
func (in *intake) finishFile() error {
	i := in.incarnation
	i.FinishFile(in.upload.Position, in.lastKnownCycle(in.ackedCycle()))
	in.count(ledger.Tally{Files: 1, Bytes: in.upload.Size})
	if in.work.uploadPredatesEpoch() {
		i.FinishEarlierFile()
	}
	if in.ackedCycle() < i.LostBefore || in.work.uploadPredatesEpoch() {
		return in.ledger.Survivors().RequireReview()
	}
	return nil
}
