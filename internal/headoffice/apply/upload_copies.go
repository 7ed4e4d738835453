package apply

import (
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file tells new transactions from those that a copy or a restore of the node has sent before.

// transactionDigest returns the digest by which the hub recognises a transaction when it comes again.
func transactionDigest(tx *Transaction) ledger.Digest {
	return ledger.Digest{Tags: tx.Digest, Changes: uint32(tx.Count)}
}

// forkFailure returns the failure of a transaction that may repeat work of a copy of its node.
func forkFailure(cause string) *failure {
	return &failure{kind: rejects.Fork, message: cause, cause: cause}
}

// partedAt returns the first transaction that the upload's incarnation does not share with another, if that is known.
func (in *intake) partedAt(other *ledger.Incarnation) (first txfile.TxNumber, known bool) {
	first, known = in.work.node.ForkPoints[uint64(in.incarnation.ID)][uint64(other.ID)]
	return first, known
}

// overlappingCopies returns the node's other incarnations that may have sent the same
// transaction: those that got this far, and have not been seen to differ.
func (in *intake) overlappingCopies(tx *Transaction) (others []*ledger.Incarnation) {
	for _, other := range in.work.incarnations {
		if other == in.incarnation || tx.Number <= other.InheritedTxs || tx.Number > other.Txs {
			continue
		}
		if parted, known := in.partedAt(other); !known || tx.Number < parted {
			others = append(others, other)
		}
	}
	return others
}

// compareWithCopies reports whether another incarnation has sent the same transaction. If the transaction may be
// partly old and partly new, doubt is the reason to reject it.
//
// Two copies of a log are cut alike for as long as they hold the same rows and marks. So
// the first transaction in which they differ is in doubt only if it starts with the same
// row in both, and later transactions only if sharesRun says so.
func (in *intake) compareWithCopies(tx *Transaction) (isDuplicate bool, doubt *failure, err error) {
	mayOverlap, err := in.sharesRun(tx)
	if err != nil {
		return false, nil, err
	}
	var cameIncomplete bool
	for _, other := range in.overlappingCopies(tx) {
		theirs, kept, err := in.readDigest(other, tx.Number)
		if err != nil {
			return false, nil, err
		}
		switch {
		case kept && theirs == transactionDigest(tx):
			isDuplicate = true
		case kept && theirs == incompleteDigest(tx):
			cameIncomplete = true
		case kept:
			in.work.node.RecordFork(in.incarnation.ID, other.ID, tx.Number)
			mayOverlap = mayOverlap || runOf(theirs.Tags) == runOf(tx.Digest)
		case tx.Number <= in.upload.Up.Decided:
			isDuplicate = true // Its verdict is older than any backup.
		default:
			mayOverlap = true
		}
	}
	in.setWriter(tx) // The incarnations may have parted just now.
	switch {
	case cameIncomplete:
		doubt = forkFailure("this is the whole of a transaction that an earlier reject has without its large values")
	case mayOverlap && tx.Origin == nil: // Relayed work is known by its origin.
		doubt = forkFailure("the node was restored or copied, and some of this may have been applied before")
	case in.predatesPurgedKeys(tx):
		doubt = forkFailure("the node was restored or copied, " +
			"and this may use keys that were renumbered or discarded more than `retain` ago")
	}
	return isDuplicate, doubt, nil
}

// storedDigests has the digests of an incarnation's transactions, from the number first on.
type storedDigests struct {
	first   txfile.TxNumber
	digests []ledger.Digest
}

func (s storedDigests) has(tx txfile.TxNumber) bool {
	return tx >= s.first && tx-s.first < txfile.TxNumber(len(s.digests))
}

// readDigest returns the stored digest of an incarnation's transaction. kept is false if the digest is purged.
func (in *intake) readDigest(i *ledger.Incarnation, tx txfile.TxNumber) (_ ledger.Digest, kept bool, err error) {
	stored := in.digestCache[i.ID]
	if !stored.has(tx) {
		digests, err := in.ledger.Digests().From(i, tx)
		if err != nil || len(digests) == 0 {
			return ledger.Digest{}, false, err
		}
		stored = storedDigests{first: tx, digests: digests}
		in.digestCache[i.ID] = stored
	}
	return stored.digests[tx-stored.first], true, nil
}

// predatesPurgedKeys reports whether a transaction was written before new keys that the hub
// has forgotten. Only a copy or a restore of a node can be so far behind.
func (in *intake) predatesPurgedKeys(tx *Transaction) bool {
	return tx.writer.Base < in.work.node.PurgedThrough
}

// The marks of `watch` are kept beside a node's database, so a copy may lack them. Two
// incarnations then cut the same rows into different transactions, and go on sharing work
// after their numbers have parted. Both still cut wherever the log itself shows a commit.
// The transactions from one such cut to the next are a run, and their digests start alike. So two
// incarnations may share work for as long as their runs start alike, one by one.

// alignment is how far the runs of two incarnations have been compared.
type alignment struct {
	// ours is the next transaction of the upload's incarnation to compare.
	ours txfile.TxNumber
	// theirs is a transaction of the other incarnation, in the run that has matched last.
	theirs txfile.TxNumber
	// diverged is set once a run has differed.
	diverged bool
}

// runOf returns the part of a digest that all transactions of a run share.
func runOf(digest uint32) uint32 { return digest >> 16 }

// sharesRun reports whether another incarnation may have sent a transaction's rows under
// other numbers. It must be called for transactions in their order.
func (in *intake) sharesRun(tx *Transaction) (bool, error) {
	for _, other := range in.work.incarnations {
		parted, known := in.partedAt(other)
		if !known || tx.Number <= parted {
			continue
		}
		a := in.alignmentWith(other, parted)
		for ; !a.diverged && a.ours <= tx.Number; a.ours++ {
			matched, err := in.matchNextRun(a, other, tx, a.ours > parted)
			if err != nil {
				return false, err
			}
			a.diverged = !matched
		}
		if !a.diverged {
			return true, nil
		}
	}
	return false, nil
}

// alignmentWith returns the alignment with another incarnation. A new alignment starts where the two have parted.
func (in *intake) alignmentWith(other *ledger.Incarnation, parted txfile.TxNumber) *alignment {
	if in.alignments == nil {
		in.alignments = map[txfile.Incarnation]*alignment{}
	}
	if in.alignments[other.ID] == nil {
		in.alignments[other.ID] = &alignment{ours: parted, theirs: parted}
	}
	return in.alignments[other.ID]
}

// matchNextRun reports whether the transaction a.ours is in the other incarnation's present run. With mayAdvance it
// may also be in that incarnation's next run, and a.theirs then moves there.
func (in *intake) matchNextRun(
	a *alignment, other *ledger.Incarnation, current *Transaction, mayAdvance bool,
) (bool, error) {
	ours, kept, err := in.ownDigest(a.ours, current)
	if err != nil || !kept {
		return false, err
	}
	theirs, kept, err := in.readDigest(other, a.theirs)
	if err != nil {
		return false, err
	}
	ourRun, presentRun := runOf(ours.Tags), runOf(theirs.Tags)
	for mayAdvance && kept && ourRun != presentRun && runOf(theirs.Tags) == presentRun {
		a.theirs++
		theirs, kept, err = in.readDigest(other, a.theirs)
		if err != nil {
			return false, err
		}
	}
	return kept && runOf(theirs.Tags) == ourRun, nil
}

// ownDigest is readDigest for the transactions of the upload's incarnation, up to the current transaction.
func (in *intake) ownDigest(number txfile.TxNumber, current *Transaction) (_ ledger.Digest, kept bool, err error) {
	lastDecided := in.incarnation.Txs
	lastSaved := lastDecided - txfile.TxNumber(len(in.unsavedDigests))
	switch {
	case number == current.Number:
		return ledger.Digest{Tags: current.Digest}, true, nil
	case number <= lastSaved:
		return in.readDigest(in.incarnation, number)
	case number <= lastDecided:
		return in.unsavedDigests[number-lastSaved-1], true, nil
	}
	return ledger.Digest{}, false, nil
}
