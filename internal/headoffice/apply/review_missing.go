package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file works out what the hub lacks of one survivor.

// isResentEdit reports whether an edit is a node's work that the survivor's past had too.
func (r *review) isResentEdit(f comparison, e history.Edit) bool {
	first, _ := history.Transactions(e.Writer.Stamp)
	isOf := func(incarnation uint64) bool { return history.IsOfIncarnation(e.Writer.Stamp, incarnation) }
	if history.HasFlag(e.Writer.Stamp, history.Retried) {
		return slices.ContainsFunc(r.reapplied[first], func(reject *ledger.Reject) bool {
			return isOf(reject.Writer.Incarnation) && r.hadApplied(f, reject)
		})
	}
	return e.Writer.Stamp != 0 && slices.ContainsFunc(r.incarnations[e.Writer.Node], func(i *ledger.Incarnation) bool {
		return isOf(uint64(i.ID)) && first <= i.Recovery.Verdicts && i.Recovery.Cycle <= f.Seen
	})
}

// newerEdits returns the edits that the survivor's past may have lacked. They explain a difference.
func (r *review) newerEdits(f comparison) []history.Edit {
	return slices.DeleteFunc(slices.Clone(f.edits), func(e history.Edit) bool { return !r.isNewer(f, e) })
}

func (r *review) isNewer(f comparison, e history.Edit) bool {
	shared := e.Cycle != 0 && e.Cycle <= f.Branch.MaybeShared
	return !shared && !r.isUnrelatedArrival(f, e) && !r.isResentEdit(f, e) && !bySurvivor(e)
}

// noteValues records a survivor's values, by which others may turn out to be the same row under another key.
func (r *review) noteValues(f comparison) error {
	if f.table == nil {
		return nil
	}
	if c := f.Change; c.Op == txfile.Insert && f.row == nil && len(c.Columns) > 0 {
		r.missing[r.fingerprint(f.table, c.Columns, c.New)] = true
	}
	r.countRenumbered(f)
	return nil
}

// mayHaveMoved reports whether a row that nodes lack is just like one that the hub lacks.
func (r *review) mayHaveMoved(f comparison) bool {
	return f.Change.Op == txfile.Delete && r.missing[r.fingerprint(f.table, f.Change.Columns, f.Change.Old)]
}

// countRenumbered counts the rows that may be twins: one that the survivors lack and work which came again
// has made, or a survivor that the hub lacks.
func (r *review) countRenumbered(f comparison) {
	if !history.GeneratesKeys(f.table.Table.Table) {
		return
	}
	made := func(e history.Edit) bool { return e.Kind == history.Inserted && r.isResentEdit(f, e) }
	switch c := f.Change; {
	case c.Op == txfile.Delete && f.row != nil && slices.ContainsFunc(f.edits, made):
		r.renumbered[r.fingerprint(f.table, c.Columns, c.Old)]++
	case c.Op == txfile.Insert && (f.row == nil || r.isAnotherRow(f, r.newerEdits(f))):
		r.originals[r.fingerprint(f.table, c.Columns, c.New)]++
	}
}

// fingerprint stands for the values of a row that nodes have, and that do not change from one try to the next.
func (r *review) fingerprint(t *table, ids []txfile.ColumnID, values []any) string {
	kept := map[txfile.ColumnID]any{}
	for i, id := range ids {
		if t.field(id) != nil && t.writableColumn(id) >= 0 && !r.isFilledText(t, id, values[i]) {
			kept[id] = values[i]
		}
	}
	return fmt.Sprintf("%#v", kept)
}

// isFilledText reports whether a value is text that the hub fills in, such as the time of a write.
func (r *review) isFilledText(t *table, id txfile.ColumnID, v any) bool {
	_, isText := v.(string)
	described := r.hubSchema.Table(t.FullName())
	return isText && described != nil && slices.Contains(described.Filled, t.Columns[t.ColumnByID(id)].Name)
}

// missingChange returns the change that would give the hub what it lacks of a survivor, if there is any.
func (r *review) missingChange(f comparison) (c txfile.Change, lacks bool, err error) {
	c = f.Change
	rejected := r.rejectedIn(f)
	switch {
	case rejected.isWhole():
		return c, false, nil
	case f.table == nil:
		return c, c.Op == txfile.Insert, nil
	}
	newer := r.newerEdits(f)
	if c.Op == txfile.Delete {
		return r.missingDelete(f, newer)
	}
	if f.row == nil {
		c = rejected.without(f.table, c, nil)
		return c, !slices.ContainsFunc(newer, history.Edit.Ends) && !r.matchRenumbered(f), nil
	}
	survivor := *f.Survivor
	survivor.Change = rejected.without(f.table, c, f.row)
	f.Survivor = &survivor
	r.addNewerAdditions(f)
	update, err := r.updateTo(f, func(int) bool { return true })
	if err != nil || len(update.Columns) == 0 {
		return c, false, err
	}
	if r.isAnotherRow(f, newer) {
		return c, !r.matchRenumbered(f), nil
	}
	update, err = r.updateTo(f, func(at int) bool {
		id := c.Columns[at]
		changes := func(e history.Edit) bool { return e.Kind == history.Inserted || e.Changed.Has(id) }
		byNode := func(e history.Edit) bool { return e.Writer.Node != 0 && changes(e) }
		switch {
		case slices.Contains(f.Certain, at):
			return true
		case slices.ContainsFunc(newer, changes):
			return false
		}
		return f.table.writableColumn(id) < 0 || !r.isFilledText(f.table, id, c.New[at]) || !slices.ContainsFunc(f.edits, byNode)
	})
	return update, len(update.Columns) > 0, err
}

func (r *review) missingDelete(f comparison, newer []history.Edit) (txfile.Change, bool, error) {
	c := txfile.Change{Op: txfile.Delete, Table: f.table.ID, Key: f.Change.Key}
	inserts := func(e history.Edit) bool { return e.Kind == history.Inserted }
	if f.row == nil {
		return c, false, nil
	}
	newer, err := r.withoutRepeatedArrivals(f, newer)
	// A row that was changed since may have been moved to the node.
	if err != nil || len(newer) > 0 && f.Node != OldHub || slices.ContainsFunc(newer, inserts) {
		return c, false, err
	}
	content := r.fingerprint(f.table, f.Change.Columns, f.Change.Old)
	if r.originals[content] > 0 && slices.ContainsFunc(f.edits, inserts) {
		r.originals[content]--
		return c, false, nil
	}
	for _, id := range f.Change.Columns {
		if column := f.table.writableColumn(id); column >= 0 {
			c.Columns, c.Old = append(c.Columns, id), append(c.Old, f.row.values[column])
		}
	}
	return c, true, nil
}

// isAnotherRow reports whether the hub's row is another than the survivor, and has only its key.
func (r *review) isAnotherRow(f comparison, newer []history.Edit) bool {
	inserts := func(e history.Edit) bool { return e.Kind == history.Inserted }
	byHub := func(e history.Edit) bool {
		return inserts(e) && (e.Writer.Node == 0 || history.HasFlag(e.Writer.Stamp, history.BySQL))
	}
	byNodeThatHadIt := func(e history.Edit) bool {
		return inserts(e) && e.Writer.Node != 0 && !history.HasFlag(e.Writer.Stamp, history.BySQL)
	}
	if !history.GeneratesKeys(f.table.Table.Table) || slices.ContainsFunc(newer, history.Edit.Ends) ||
		slices.ContainsFunc(f.edits, byNodeThatHadIt) {
		return false
	}
	return slices.ContainsFunc(f.edits, byHub) || slices.ContainsFunc(newer, inserts)
}

func (r *review) matchRenumbered(f comparison) bool {
	content := r.fingerprint(f.table, f.Change.Columns, f.Change.New)
	r.renumbered[content]--
	return r.renumbered[content] >= 0
}

// updateTo returns the update from the hub's row to the survivor, in the columns at the wanted places.
func (r *review) updateTo(f comparison, wanted func(at int) bool) (txfile.Change, error) {
	t, c := f.table, f.Change
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: c.Key}
	for at, id := range c.Columns {
		var hubs any
		v := c.New[at]
		if column := t.writableColumn(id); column >= 0 {
			var err error
			v, err = r.catalog.baseValue(t, &plan.Field{Column: column}, v)
			if err != nil {
				return update, err
			}
			hubs = f.row.values[column]
		} else if id&columnPlaceholder == 0 {
			continue
		}
		if !value.Same(v, hubs) && wanted(at) {
			update.Columns = append(update.Columns, id)
			update.Old, update.New = append(update.Old, hubs), append(update.New, v)
		}
	}
	return update, nil
}
