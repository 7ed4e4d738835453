package apply

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A thin upload has patches in place of large values. This file makes each transaction whole just before its turn,
// so that nothing else meets a patch. The hub keeps the bases (see upload_bases.go), but lacks one after
// its own restore, or past `retain`. It then asks the node for the whole file.
// If that file may never come, the transaction becomes a reject without those values, and later work goes on.

// maxExpandedInMemory is the size from which the further changes of an expanded transaction go to disk.
const maxExpandedInMemory = 4 << 20

// wholeGroups gives the upload's groups, and keeps their large values for later patches. A transaction with patches
// comes whole, and in a group of its own to bound the memory.
func (in *intake) wholeGroups() iter.Seq2[[]*Transaction, error] {
	return func(yield func([]*Transaction, error) bool) {
		if in.upload.Up.Thin && in.incarnation.WantedWhole == in.upload.Position && in.expectsWhole() {
			yield(nil, in.waitForWhole())
			return
		}
		number := in.upload.Txs
		for group, err := range in.upload.Groups {
			if err != nil {
				yield(nil, err)
				return
			}
			if !in.yieldWhole(group, number, yield) {
				return
			}
			number += txfile.TxNumber(len(group))
		}
	}
}

// yieldWhole is wholeGroups for the group that follows lastNumber. It reports whether to go on.
func (in *intake) yieldWhole(
	group []*Transaction, lastNumber txfile.TxNumber, yield func([]*Transaction, error) bool,
) bool {
	start := 0
	for i, tx := range group {
		isDecided := lastNumber+txfile.TxNumber(i) < in.incarnation.Txs
		if isDecided {
			continue
		}
		if !tx.HasPatches || !in.upload.Up.Thin {
			if err := in.keepAllValues(tx); err != nil {
				yield(nil, err)
				return false
			}
			continue
		}
		if start < i && !yield(group[start:i], nil) {
			return false
		}
		if !in.yieldExpanded(tx, yield) {
			return false
		}
		start = i + 1
	}
	return start == len(group) || yield(group[start:], nil)
}

// keepAllValues is keepValues for a transaction without patches.
func (in *intake) keepAllValues(tx *Transaction) error {
	if !tx.WritesLarge {
		return nil
	}
	return txfile.Each(tx.changes, in.keepValues)
}

func (in *intake) yieldExpanded(tx *Transaction, yield func([]*Transaction, error) bool) bool {
	e, err := in.expand(tx)
	if err != nil {
		yield(nil, err)
		return false
	}
	defer e.close()
	if e.tx.lacksValues && in.expectsWhole() {
		in.incarnation.RequireWhole(in.upload.Position, in.session.Now())
		yield(nil, in.waitForWhole())
		return false
	}
	return yield([]*Transaction{e.tx}, nil)
}

func (in *intake) waitForWhole() error {
	const format = "its file %d changes a large value that the hub no longer has, and must come again whole"
	return &WaitError{ledger.StallMissing, fmt.Sprintf(format, in.upload.Position.Number)}
}

// expectsWhole reports whether the upload's whole file is worth waiting for. It is not once another incarnation has
// called since the hub asked: a restore may have replaced the database that had the file.
func (in *intake) expectsWhole() bool {
	i := in.incarnation
	switch {
	case i.Incomplete:
		return false
	case i.WantedWhole != in.upload.Position:
		return true
	}
	hasCalledSince := func(other *ledger.Incarnation) bool {
		return other != i && other.LastContact.After(i.WantedSince)
	}
	return !slices.ContainsFunc(in.work.incarnations, hasCalledSince)
}

// rejectIncomplete keeps a transaction that lacks values. report is the report that it starts with, or nil.
func (in *intake) rejectIncomplete(tx *Transaction, report *protocol.Report) error {
	const cause = "it changed large values that the hub no longer has, and the database that wrote it " +
		"has not sent them whole; they are NULL here, and are lost unless that database syncs again"
	work := tx
	if report != nil {
		work = withoutReport(tx)
	}
	f := &failure{kind: rejects.Fork, message: cause, cause: cause}
	_, err := in.reject(work, f, func(r *ledger.Reject) {
		r.Oversized = true
		r.Apart = report != nil && report.Differences
		r.Adopted = report != nil && report.Adopted
	})
	if err != nil {
		return err
	}
	in.incarnation.MarkIncomplete()
	in.markDecided(tx)
	in.unsavedDigests[len(in.unsavedDigests)-1] = incompleteDigest(tx)
	return nil
}

// incompleteDigest returns the digest that is kept of a transaction which was rejected without some of its values.
// It tells the whole transaction, should that come, from both a duplicate and other work.
func incompleteDigest(tx *Transaction) ledger.Digest {
	digest := transactionDigest(tx)
	digest.Changes |= 1 << 31
	return digest
}

// expansion is a transaction without patches.
type expansion struct {
	tx *Transaction
	// size is the bytes of the changes in memory, and spill has all the changes once those are too many.
	size  int
	spill *spool.Changes
}

func (e *expansion) add(c txfile.Change) error {
	if e.spill == nil && e.size <= maxExpandedInMemory {
		e.tx.Memory = append(e.tx.Memory, c)
		e.size += changeBytes + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
		return nil
	}
	if e.spill == nil {
		e.spill = spool.NewChanges()
		for _, earlier := range e.tx.Memory {
			if err := e.spill.Write(earlier); err != nil {
				return err
			}
		}
		e.tx.Memory = nil
		e.tx.Stream = e.spill.Read
	}
	return e.spill.Write(c)
}

func (e *expansion) close() {
	if e.spill != nil {
		e.spill.Close()
	}
}

// expand returns a copy of a transaction with its values whole, and keeps the large ones. The caller closes it.
func (in *intake) expand(tx *Transaction) (*expansion, error) {
	e := &expansion{tx: &Transaction{Tx: tx.Tx, Number: tx.Number, Count: tx.Count}}
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		whole, err := in.expandChange(tx, c)
		if errors.Is(err, delta.ErrNoBase) {
			e.tx.lacksValues = true
		} else if err != nil {
			return err
		}
		if err := in.keepValues(whole); err != nil {
			return err
		}
		return e.add(whole)
	})
	if err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

// expandChange is delta.Expand, but withholds every base once the upload has used up its limit.
func (in *intake) expandChange(tx *Transaction, c txfile.Change) (txfile.Change, error) {
	if !c.Patched {
		return c, nil
	}
	limit := min(cmp.Or(in.session.maxTransaction, delta.MaxExpanded), delta.MaxExpanded)
	return delta.Expand(c, func(id txfile.ColumnID) (any, error) {
		if in.expanded > limit {
			return nil, nil
		}
		base, err := in.findBase(tx, c, id)
		in.expanded += 2 * int64(delta.Size(base)) // for the old value and the new
		if in.expanded > limit {
			return nil, err
		}
		return base, err
	})
}
