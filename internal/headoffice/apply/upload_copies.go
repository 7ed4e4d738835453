package apply

import (
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file tells new transactions from those that a copy or a restore of the node has sent before.

// overlappingCopies returns the node's other incarnations that may have sent the same
// transaction: those that got this far, and have not been seen to differ.
func (in *intake) overlappingCopies(tx *Transaction) (others []*ledger.Incarnation) {
	for _, other := range in.work.incarnations {
		parted, known := in.work.node.ForkPoints[uint64(in.incarnation.ID)][uint64(other.ID)]
		if other != in.incarnation && other.InheritedTxs < tx.Number && tx.Number <= other.Txs && (!known || tx.Number < parted) {
			others = append(others, other)
		}
	}
	return others
}

// compareWithCopies tells a transaction that another incarnation has sent from a new one,
// and fails one that may be partly both.
//
// Two copies of a log are cut alike for as long as they hold the same rows and marks. So
// the first transaction in which they differ is in doubt only if it starts with the same
// row in both, and later ones only by sharesRun.
func (in *intake) compareWithCopies(tx *Transaction) (repeat bool, doubt *failure, err error) {
	shared, err := in.sharesRun(tx)
	if err != nil {
		return false, nil, err
	}
	for _, other := range in.overlappingCopies(tx) {
		digest, kept, err := in.digestOf(other, tx.Number)
		switch {
		case err != nil:
			return false, nil, err
		case kept && digest == ledger.Digest{Tags: tx.Digest, Changes: uint32(tx.Count)},
			!kept && tx.Number <= in.upload.Up.Settled: // its verdict is older than any backup
			repeat = true
			continue
		case kept:
			in.work.node.RecordFork(in.incarnation.ID, other.ID, tx.Number)
			if runOf(digest.Tags) != runOf(tx.Digest) {
				continue
			}
		}
		shared = true
	}
	if shared {
		const cause = "the node was restored or copied, and some of this may have been applied before"
		doubt = &failure{kind: rejects.Fork, message: cause, cause: cause}
	}
	in.setWriter(tx)
	if doubt == nil && in.predatesPurgedKeys(tx) {
		const cause = "the node was restored or copied, and this may use keys that were renumbered or discarded more than `retain` ago"
		doubt = &failure{kind: rejects.Fork, message: cause, cause: cause}
	}
	return repeat, doubt, nil
}

// storedDigests are those of an incarnation's transactions from number first on.
type storedDigests struct {
	first   uint64
	digests []ledger.Digest
}

// digestOf returns that of another incarnation's transaction, unless it is purged.
func (in *intake) digestOf(other *ledger.Incarnation, tx uint64) (_ ledger.Digest, kept bool, err error) {
	read := in.digestCache[other.ID]
	if tx < read.first || tx-read.first >= uint64(len(read.digests)) {
		read.first = tx
		read.digests, err = in.ledger.Digests().From(other, tx)
		if len(read.digests) == 0 || err != nil {
			return ledger.Digest{}, false, err
		}
		in.digestCache[other.ID] = read
	}
	return read.digests[tx-read.first], true, nil
}

// predatesPurgedKeys reports whether a transaction was written before new keys that the hub
// has forgotten. Only a copy or a restore of a node can be so far behind it.
func (in *intake) predatesPurgedKeys(tx *Transaction) bool {
	return tx.writer.Base < in.work.node.PurgedThrough
}

// The marks of `watch` are kept beside a node's database, so a copy may lack them. Two
// incarnations then cut the same rows into different transactions, and go on sharing work
// after their numbers have parted. Both still cut wherever the log itself shows a commit, and
// all transactions from one such cut to the next, a run, have digests that start alike. So two
// incarnations may share work for as long as their runs start alike, one by one.

// alignment is how far the runs of two incarnations have been compared.
type alignment struct {
	// ours is the next transaction to compare, and theirs is in the run that has matched last.
	ours, theirs uint64
	// over is set once a run has differed.
	over bool
}

func runOf(digest uint32) uint32 { return digest >> 16 }

// sharesRun reports whether another incarnation may have sent a transaction's rows under
// other numbers. Transactions come in order.
func (in *intake) sharesRun(tx *Transaction) (bool, error) {
	for _, other := range in.work.incarnations {
		parted, known := in.work.node.ForkPoints[uint64(in.incarnation.ID)][uint64(other.ID)]
		if !known || tx.Number <= parted {
			continue
		}
		if in.alignments == nil {
			in.alignments = map[txfile.Incarnation]*alignment{}
		}
		if in.alignments[other.ID] == nil {
			in.alignments[other.ID] = &alignment{ours: parted, theirs: parted}
		}
		a := in.alignments[other.ID]
		for ; !a.over && a.ours <= tx.Number; a.ours++ {
			matched, err := in.align(a, other, tx, a.ours > parted)
			if err != nil {
				return false, err
			}
			a.over = !matched
		}
		if !a.over {
			return true, nil
		}
	}
	return false, nil
}

// align reports whether our next transaction is in their present run or, with onward set, in their next.
func (in *intake) align(a *alignment, other *ledger.Incarnation, latest *Transaction, onward bool) (bool, error) {
	ours, kept, err := in.ownDigest(a.ours, latest)
	if !kept {
		return false, err
	}
	present, kept, err := in.digestOf(other, a.theirs)
	theirs := present
	for onward && kept && runOf(theirs.Tags) != runOf(ours.Tags) && runOf(theirs.Tags) == runOf(present.Tags) {
		a.theirs++
		theirs, kept, err = in.digestOf(other, a.theirs)
	}
	return kept && runOf(theirs.Tags) == runOf(ours.Tags), err
}

// ownDigest is digestOf for the incarnation's own transactions, up to the one in hand.
func (in *intake) ownDigest(number uint64, latest *Transaction) (_ ledger.Digest, kept bool, err error) {
	decided := in.incarnation.Txs
	switch saved := decided - uint64(len(in.digests)); {
	case number == latest.Number:
		return ledger.Digest{Tags: latest.Digest}, true, nil
	case number <= saved:
		return in.digestOf(in.incarnation, number)
	case number <= decided:
		return in.digests[number-saved-1], true, nil
	}
	return ledger.Digest{}, false, nil
}
