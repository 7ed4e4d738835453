package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Transaction is one of a node's transactions, with all that the hub knows about how to apply it.
type Transaction struct {
	txfile.Tx
	Number txfile.TxNumber
	// Count is how many changes it has. The changes are in Memory, or if there are too many,
	// come from Stream.
	Count  int
	Memory []txfile.Change
	Stream ledger.Changes
	// HasPatches is set if any change is patched, and WritesLarge if any has a large new value.
	HasPatches, WritesLarge bool

	// writer places the transaction in its node's history.
	writer depend.Writer
	// correction is the operator's, on a retry, and patch is that correction resolved against the changes.
	correction rejects.Correction
	patch      *correct.Patch
	// retried is set if the transaction is a reject. Then until is the reject's Until.
	retried bool
	until   txfile.Cycle
	// approved has the causes of failure that an operator has set aside.
	approved []string
	revision revision
	// repeats has the effects of the node's triggers that the hub's triggers make in their place.
	repeats repeats
	// adopted is set if the values are those of another database, and were not derived from the hub's.
	adopted bool
	// lacksValues is set if NULL stands for values whose patches the hub could not use.
	lacksValues bool
	// metAbove is set at a branch once the hub above has been found to have changed something that the transaction
	// uses, or may have the work that it builds on.
	metAbove bool
	// probe is set if the attempt will not be committed, and must look for what a commit would refuse.
	probe bool
	// commitRefusal is set during a probe if a commit has refused the transaction already.
	commitRefusal *failure
}

// changes yields the transaction's changes as its node wrote them, a block at a time.
func (tx *Transaction) changes(yield func([]txfile.Change, error) bool) {
	if tx.Stream != nil {
		tx.Stream(yield)
	} else {
		yield(tx.Memory, nil)
	}
}

// withoutPatch returns a copy of the transaction that has none of the operator's edits and skips.
func (tx *Transaction) withoutPatch() *Transaction {
	unpatched := *tx
	unpatched.patch = nil
	return &unpatched
}

// corrected returns a change as it is to be applied: with renumbered keys and the operator's edits,
// and without the columns that the hub's triggers will write.
func (w *nodeWork) corrected(tx *Transaction, number int, c txfile.Change) txfile.Change {
	renumbered := w.renumbering.Apply(tx.writer, c)
	return tx.repeats.trim(number, tx.patch.Apply(number, renumbered))
}

// eachChange visits the changes of a transaction that are to be applied, corrected and numbered from 1.
func (w *nodeWork) eachChange(tx *Transaction, visit func(number int, c txfile.Change) error) error {
	number := 0
	return txfile.Each(tx.changes, func(c txfile.Change) error {
		number++
		if tx.skips(number) {
			return nil
		}
		return visit(number, w.corrected(tx, number, c))
	})
}

// wellFormed reports whether a change to a row has the parts that its Op calls for.
// Only a forged file has a change that does not.
func wellFormed(c txfile.Change) bool {
	if hasDuplicates(c.Columns) {
		return false
	}
	hasOld, hasNew := len(c.Old) == len(c.Columns), len(c.New) == len(c.Columns)
	switch c.Op {
	case txfile.Insert:
		return hasNew
	case txfile.Update:
		return hasOld && hasNew
	case txfile.Delete:
		return hasOld
	}
	return false
}

// hasDuplicates reports whether a column is listed twice. It allocates nothing for a list in ascending order.
func hasDuplicates(ids []txfile.ColumnID) bool {
	for i := 1; i < len(ids); i++ {
		if ids[i] <= ids[i-1] {
			distinct := slices.Compact(slices.Sorted(slices.Values(ids)))
			return len(distinct) < len(ids)
		}
	}
	return false
}
