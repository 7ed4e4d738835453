package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// This file has small tools that build and convert changes. They know nothing of the hub's tables.

// firstChange returns the change that a transaction starts with, or nil if it has none.
func firstChange(tx *Transaction) (*txfile.Change, error) {
	for block, err := range tx.changes {
		if err != nil || len(block) == 0 {
			return nil, err
		}
		return &block[0], nil
	}
	return nil, nil
}

// singleChange returns the changes of a transaction that has only c.
func singleChange(c txfile.Change) ledger.Changes {
	return func(yield func([]txfile.Change, error) bool) { yield([]txfile.Change{c}, nil) }
}

// insertAsDelete returns the delete of the row that an insert makes.
func insertAsDelete(c txfile.Change) txfile.Change {
	c.Op = txfile.Delete
	c.Old, c.New = c.New, nil
	return c
}

// appendUpdated adds a column to an update.
func appendUpdated(update *txfile.Change, id txfile.ColumnID, from, to any) {
	update.Columns = append(update.Columns, id)
	update.Old = append(update.Old, from)
	update.New = append(update.New, to)
}

// converter returns a change in another form, and whether to keep it.
type converter func(txfile.Change) (_ txfile.Change, keep bool, err error)

// convertChanges returns changes as convert makes them, without those that it does not keep.
func convertChanges(changes ledger.Changes, convert converter) ledger.Changes {
	return func(yield func([]txfile.Change, error) bool) {
		for block, err := range changes {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(convertBlock(block, convert)) {
				return
			}
		}
	}
}

func convertBlock(block []txfile.Change, convert converter) (kept []txfile.Change, err error) {
	for _, c := range block {
		converted, keep, err := convert(c)
		if err != nil {
			return nil, err
		}
		if keep {
			kept = append(kept, converted)
		}
	}
	return kept, nil
}

// convert passes a transaction's changes through a function such as lostSchema.translate.
func (tx *Transaction) convert(convert func(txfile.Change) txfile.Change) {
	if tx.Stream != nil {
		tx.Stream = convertChanges(tx.Stream, func(c txfile.Change) (txfile.Change, bool, error) {
			return convert(c), true, nil
		})
		return
	}
	tx.Memory = slices.Clone(tx.Memory)
	for i, c := range tx.Memory {
		tx.Memory[i] = convert(c)
	}
}
