package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file works out what the hub lacks of one survivor.

// isResentEdit reports whether an edit is a node's work that the survivor's past had too.
func (r *review) isResentEdit(s comparedSurvivor, e history.Edit) bool {
	stamp := e.Writer.Stamp
	first, _ := history.Transactions(stamp)
	if history.HasFlag(stamp, history.Retried) {
		return slices.ContainsFunc(r.onceApplied[first], func(reject *ledger.Reject) bool {
			return history.IsOfIncarnation(stamp, reject.Writer.Incarnation) && r.hadApplied(s, reject)
		})
	}
	return stamp != 0 && slices.ContainsFunc(r.incarnations[e.Writer.Node], func(i *ledger.Incarnation) bool {
		survivorHadIt := first <= i.Recovery.Verdicts && i.Recovery.Cycle <= s.Seen && !r.lacksWorkOf(s, i)
		return survivorHadIt && history.IsOfIncarnation(stamp, uint64(i.ID))
	})
}

// isNewer reports whether the survivor's past may have lacked an edit. Such an edit explains a difference.
func (r *review) isNewer(s comparedSurvivor, e history.Edit) bool {
	mayBeShared := e.Cycle != 0 && e.Cycle <= s.Parting.MaybeShared
	return !mayBeShared && !r.isUnrelatedArrival(s, e) && !r.isResentEdit(s, e) && !bySurvivor(e)
}

// newerEdits returns the edits of a survivor's row for which isNewer holds.
func (r *review) newerEdits(s comparedSurvivor) []history.Edit {
	return slices.DeleteFunc(slices.Clone(s.edits), func(e history.Edit) bool { return !r.isNewer(s, e) })
}

// missingChange reports whether the hub lacks anything of a survivor, and returns the change that would restore it.
func (r *review) missingChange(s comparedSurvivor) (c txfile.Change, lacks bool, err error) {
	rejected := r.rejectedIn(s)
	switch {
	case rejected.coverWholeRow():
		return s.Change, false, nil
	case s.table == nil:
		return s.Change, s.Change.Op == txfile.Insert, nil
	}
	newer := r.newerEdits(s)
	switch {
	case s.Change.Op == txfile.Delete:
		return r.missingDelete(s, newer)
	case s.row != nil:
		return r.missingValues(s, rejected, newer)
	}
	insert := rejected.removeFrom(s.table, s.Change, nil)
	if slices.ContainsFunc(newer, history.Edit.Ends) {
		return insert, false, nil
	}
	hasTwin := r.takeTwinUnderNewKey(s)
	return insert, !hasTwin, nil
}

// missingValues is missingChange for a surviving row under whose key the hub has a row too.
func (r *review) missingValues(
	s comparedSurvivor, rejected rejectedWrites, newer []history.Edit,
) (c txfile.Change, lacks bool, err error) {
	insert := s.Change
	// From here on, s is the row as the hub would have it now, if nothing had been lost.
	expected := *s.Survivor
	expected.Change = rejected.removeFrom(s.table, insert, s.row)
	s.Survivor = &expected
	r.addNewerAdditions(s)

	differences, err := r.updateTo(s, func(int) bool { return true })
	if err != nil {
		return insert, false, err
	}
	respelled, err := r.lostSpelling(s, newer)
	if err != nil || len(differences.Columns)+len(respelled.Columns) == 0 {
		return insert, false, err
	}
	if isAnotherRow(s, newer) {
		hasTwin := r.takeTwinUnderNewKey(s)
		return insert, !hasTwin, nil
	}
	update, err := r.updateTo(s, func(at int) bool {
		return slices.Contains(s.Certain, at) || !r.isExplained(s, newer, insert.Columns[at], insert.New[at])
	})
	for i, id := range respelled.Columns {
		appendUpdated(&update, id, respelled.Old[i], respelled.New[i])
	}
	return update, len(update.Columns) > 0, err
}

// lostSpelling returns the update of the key's columns that the survivor spells otherwise than the hub's row, as it
// may under a collation. It leaves out those that a newer edit has written.
func (r *review) lostSpelling(s comparedSurvivor, newer []history.Edit) (update txfile.Change, err error) {
	for i, column := range s.table.Key {
		survived, err := r.catalog.baseValue(s.table, &plan.Field{Column: column}, s.Change.Key[i])
		if err != nil {
			return update, err
		}
		id, hubValue := s.table.Columns[column].ID, s.row.values[column]
		if !value.Same(survived, hubValue) && !r.isExplained(s, newer, id, survived) {
			appendUpdated(&update, id, hubValue, survived)
		}
	}
	return update, nil
}

// isExplained reports whether the hub's edits account for a column that does not have the survivor's value: a newer
// edit has written the column, or a node's work has had the hub fill it in again.
func (r *review) isExplained(s comparedSurvivor, newer []history.Edit, id txfile.ColumnID, survived any) bool {
	writes := func(e history.Edit) bool { return isInsertEdit(e) || e.Changed.Has(id) }
	replaces := func(e history.Edit) bool { return writes(e) && !r.isUnansweredInsert(s, newer, e) }
	if slices.ContainsFunc(newer, replaces) {
		return true
	}
	writesForNode := func(e history.Edit) bool { return e.Writer.Node != 0 && writes(e) }
	isFilled := s.table.writableColumn(id) >= 0 && r.isFilledText(s.table, id, survived)
	return isFilled && slices.ContainsFunc(s.edits, writesForNode)
}

// isUnansweredInsert reports whether one of the newer edits is an insert that its node had packed before it knew of
// the restore, and had no verdict for. The survivor's past had a row under that key, so the insert is no later write:
// either that past had it too, or it is of another row.
func (r *review) isUnansweredInsert(s comparedSurvivor, newer []history.Edit, e history.Edit) bool {
	return isInsertEdit(e) && r.mayBeResentEdit(s, e) && !slices.ContainsFunc(newer, history.Edit.MayEnd)
}

// missingDelete is missingChange for a survivor which says that a row was gone.
func (r *review) missingDelete(s comparedSurvivor, newer []history.Edit) (c txfile.Change, lacks bool, err error) {
	c = txfile.Change{Op: txfile.Delete, Table: s.table.ID, Key: s.Change.Key}
	if s.row == nil {
		return c, false, nil
	}
	newer, err = r.withoutRepeatedArrivals(s, newer)
	if err != nil {
		return c, false, err
	}
	// A row that was changed since may have been moved to the node. An old hub had all rows.
	mayHaveArrived := len(newer) > 0 && s.Node != OldHub
	if mayHaveArrived || slices.ContainsFunc(newer, isInsertEdit) {
		return c, false, nil
	}
	if hasTwin := r.takeTwinUnderOldKey(s); hasTwin {
		return c, false, nil
	}
	for _, id := range s.Change.Columns {
		if column := s.table.writableColumn(id); column >= 0 {
			c.Columns = append(c.Columns, id)
			c.Old = append(c.Old, s.row.values[column])
		}
	}
	return c, true, nil
}

// isAnotherRow reports whether the hub's row is not the survivor, and only has its generated key.
func isAnotherRow(s comparedSurvivor, newer []history.Edit) bool {
	if !history.GeneratesKeys(s.table.Table.Table) || slices.ContainsFunc(newer, history.Edit.Ends) {
		return false
	}
	insertedByHub := false
	for _, e := range s.edits {
		if !isInsertEdit(e) {
			continue
		}
		if e.Writer.Node != 0 && !history.HasFlag(e.Writer.Stamp, history.BySQL) {
			return false // A node has sent the row under this key, which is the key that it always had.
		}
		insertedByHub = true
	}
	return insertedByHub || slices.ContainsFunc(newer, isInsertEdit)
}

// updateTo returns the update from the hub's row to the survivor. It has the columns that differ, and for whose
// place in the survivor's change wanted is true.
func (r *review) updateTo(s comparedSurvivor, wanted func(at int) bool) (txfile.Change, error) {
	t, c := s.table, s.Change
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: c.Key}
	for at, id := range c.Columns {
		var hubValue any
		survived := c.New[at]
		if column := t.writableColumn(id); column >= 0 {
			var err error
			survived, err = r.catalog.baseValue(t, &plan.Field{Column: column}, survived)
			if err != nil {
				return update, err
			}
			hubValue = s.row.values[column]
		} else if !isColumnPlaceholder(id) {
			continue
		}
		if !value.Same(survived, hubValue) && wanted(at) {
			appendUpdated(&update, id, hubValue, survived)
		}
	}
	return update, nil
}
