package apply

import (
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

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
		parted, known := in.work.node.Parted[uint64(in.incarnation.ID)][uint64(other.ID)]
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
