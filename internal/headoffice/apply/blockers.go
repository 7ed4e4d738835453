package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A transaction that builds on a reject must not be applied before that reject, and so is blocked by it.

// indexReject lets findBlocker find the changes of a reject that later transactions build on.
func (w *nodeWork) indexReject(r *ledger.Reject, tx *Transaction) error {
	whole := depend.Mark{Incarnation: r.Writer.Incarnation, Tx: r.Writer.Tx}
	if r.Salvaged {
		w.salvaged[whole] = r.Changes
		if r.Writer.Part > 0 {
			w.salvaged[whole] = salvagedInParts
		}
	}
	if r.Apart {
		return nil
	}
	w.rejectUntil[whole] = r.Until
	if r.Splitting != nil {
		w.dueSplit = r
		return nil
	}
	if r.State == rejects.Split || r.State == rejects.Applied && len(r.Dropped) == 0 {
		return nil
	}
	blocker := &depend.Blocker{Mark: r.Mark(), Part: r.Writer.Part, ID: r.ID, Kind: r.Kind, Final: r.State.Closed()}
	uncorrected := tx.withoutPatch()
	uncorrected.repeats = nil
	return w.eachChange(uncorrected, func(number int, c txfile.Change) error {
		_, dropped := slices.BinarySearch(r.Dropped, number)
		if wellFormed(c) && (r.State != rejects.Applied || dropped) {
			w.rejectIndex.Add(blocker, c)
		}
		return nil
	})
}

// findBlocker returns the failure of a transaction that builds on one which was not applied, or nil.
func (w *nodeWork) findBlocker(tx *Transaction) (*failure, error) {
	if w.rejectIndex.Empty() {
		return nil, nil
	}
	tx, err := w.withoutRepeats(tx)
	if err != nil {
		return nil, err
	}
	var blocker *depend.Blocker
	var blockedTable string
	var blockedChange int
	err = w.eachChange(tx, func(number int, c txfile.Change) error {
		byOperator := func(column txfile.ColumnID) bool { return tx.patch.Sets(number, column) }
		for _, use := range w.appendHeldRows([]txfile.Change{c}, tx, number, c) {
			if !wellFormed(use) {
				continue
			}
			found := w.rejectIndex.Find(tx.writer, use, byOperator)
			if found == nil || tx.overrides(found) {
				continue
			}
			if preferred := depend.Prefer(blocker, found); preferred != blocker {
				blocker = preferred
				blockedTable, blockedChange = w.catalog.tables[use.Table].Label, number
			}
		}
		return nil
	})
	if err != nil || blocker == nil {
		return nil, err
	}
	f := failBlocked(blocker, blockedTable)
	f.change = blockedChange
	if blocker.Final && blocker.Kind == rejects.Fork {
		f.approval = approvalOf(f.kind, f.table, f.cause)
	}
	return f, nil
}

// appendHeldRows appends, if c is a request, an empty update of each row that its `holds` names. It leaves out
// the arguments that an operator has set.
func (w *nodeWork) appendHeldRows(uses []txfile.Change, tx *Transaction, number int, c txfile.Change) []txfile.Change {
	if c.Op != txfile.Request || len(c.New) != 2 {
		return uses
	}
	request, args, err := w.bindRequest(tx, c)
	if err != nil {
		return uses // the request fails in its turn
	}
	for arg, table := range request.Holds {
		if !tx.patch.SetsArgument(number, arg) {
			uses = append(uses, txfile.Change{Op: txfile.Update, Table: table, Key: []any{args[arg]}})
		}
	}
	return uses
}

// overrides reports whether an operator's correction lets the transaction pass a blocker.
func (tx *Transaction) overrides(b *depend.Blocker) bool {
	// Only a fork's discarded transaction may have its rows at the hub all the same. After any other
	// discarded reject, a row with such a key is someone else's.
	if b.Final && b.Kind == rejects.Fork && tx.unlessApproved(failBlocked(b, "")) == nil {
		return true
	}
	return b.Values && tx.correction.Prefer == rejects.PreferNode
}
