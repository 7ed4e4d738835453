package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// applySurvivor applies the change of a survivor's reject. The hub's own applications wrote it, so it is
// not merged, and needs no right to write. But a node can speak only of rows that it holds.
func (a *attempt) applySurvivor(t *table, c txfile.Change) error {
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return refused(err, t, c.Key)
	}
	if c.Op == txfile.Insert {
		c, err = a.asUpdateOfTriggerRow(t, key, c)
		if err != nil {
			return err
		}
	}
	if c.Op == txfile.Insert {
		return a.insertSurvivor(t, key, c)
	}
	before, err := a.getRow(t, key, c.Columns)
	switch {
	case err != nil || before == nil && c.Op == txfile.Delete:
		return err
	case before == nil:
		return t.failDeleted(key)
	}
	c, err = a.mergeOverNewer(t, key, c, before)
	if err != nil {
		return err
	}
	if err := a.checkHeld(t, key); err != nil {
		return err
	}
	write := engine.Write{Op: c.Op, Key: key}
	if c.Op == txfile.Delete {
		err = a.checkChildless(t, key, before)
	} else {
		write.Columns, write.Values, err = a.restoredValues(t, key, c)
		a.noteReferences(t, key, before.afterWrite(write), write.Columns)
	}
	if err != nil || c.Op == txfile.Update && len(write.Columns) == 0 {
		return err
	}
	return a.write(t, key, write)
}

// asUpdateOfTriggerRow turns a survivor's insert into an update, if its key names the row, and a trigger has
// made that row again for another survivor.
func (a *attempt) asUpdateOfTriggerRow(t *table, key []any, c txfile.Change) (txfile.Change, error) {
	if history.GeneratesKeys(t.Table.Table) {
		return c, nil
	}
	made, err := a.getRow(t, key, c.Columns)
	if err != nil || made == nil {
		return c, err
	}
	edits, err := a.editsSinceReject(t, key)
	byOthers := func(e history.Edit) bool { return e.Kind != history.Arrived && !bySurvivor(e) }
	if err != nil || !slices.ContainsFunc(edits, insertedForSurvivor) || slices.ContainsFunc(edits, byOthers) {
		return c, err
	}
	c.Op, c.Old = txfile.Update, make([]any, len(c.Columns))
	for i, id := range c.Columns {
		if column := t.writableColumn(id); column >= 0 {
			c.Old[i] = made.values[column]
		}
	}
	return c, nil
}

// editsSinceReject returns a row's since the reject in hand was made.
func (a *attempt) editsSinceReject(t *table, key []any) ([]history.Edit, error) {
	recent, err := a.searchLog(t, [][]any{key})
	if err != nil {
		return nil, err
	}
	return a.session.editsAfter(t, key, a.tx.until-1, recent)
}

func (a *attempt) insertSurvivor(t *table, key []any, c txfile.Change) error {
	if err := a.checkFree(t, key, nil); err != nil {
		return err
	}
	columns, values, err := a.restoredValues(t, key, c)
	if err != nil {
		return err
	}
	write := engine.Write{Op: txfile.Insert, Columns: slices.Concat(t.Key, columns), Values: slices.Concat(key, values)}
	write.AsIs = true
	if err := a.write(t, key, write); err != nil {
		return err
	}
	a.noteReferences(t, key, t.rowFrom(write.Columns, write.Values), write.Columns)
	a.authority.DropCachedRows()
	return a.checkHeld(t, key)
}

func (a *attempt) restoredValues(t *table, key []any, c txfile.Change) (columns []int, values []any, err error) {
	for i, id := range c.Columns {
		column := t.writableColumn(id)
		if column < 0 && c.New[i] != nil && t.ColumnByID(id) < 0 && t.field(id) == nil {
			err = a.checkGone(t, key, id, c.New[i])
		} else if column >= 0 {
			var v any
			v, err = a.session.DB.Canonical(&t.Columns[column], c.New[i])
			columns, values = append(columns, column), append(values, v)
		}
		if err != nil {
			return nil, nil, refused(err, t, key)
		}
	}
	return columns, values, nil
}

func (a *attempt) checkHeld(t *table, key []any) error {
	if a.node.Name == OldHub {
		return nil
	}
	holds, err := a.authority.HoldsKey(t.Table, key, false)
	if holds || err != nil {
		return err
	}
	return a.deny(t, key, "the rules do not give this row to the node that had it")
}

// mergeOverNewer returns a survivor's change as it goes on top of what has been written since its reject
// was made. A sum takes its difference. Any other clash fails, unless the operator prefers the node.
func (a *attempt) mergeOverNewer(t *table, key []any, c txfile.Change, before *row) (txfile.Change, error) {
	edits, err := a.editsSinceReject(t, key)
	if err != nil {
		return c, err
	}
	c.New = slices.Clone(c.New)
	for i, id := range c.Columns {
		column := t.writableColumn(id)
		if column < 0 {
			continue
		}
		values := merge.Values{Base: c.Old[i], Hub: before.values[column]}
		if c.Op == txfile.Update {
			values.Incoming = c.New[i]
		}
		changes := func(e history.Edit) bool { return !bySurvivor(e) && (e.Kind == history.Inserted || e.Changed.Has(id)) }
		clashes := !value.Same(values.Hub, values.Base) && (a.tx.until <= a.session.State.Horizon || slices.ContainsFunc(edits, changes))
		sum, noSum := values.Decide(merge.Add, nil)
		switch {
		case a.tx.patch.Sets(a.number, id): // the operator's value stands
		case a.tx.correction.Prefer == rejects.PreferNode:
			a.logConflict(t, key, t.Columns[column].Name, "prefer node", values, values.Incoming)
		case !clashes:
		case t.isSum(id) && noSum == nil:
			c.New[i] = sum
		default:
			f := t.fail(rejects.Conflict, key, "the hub has changed it since; to overwrite that, prefer the node")
			f.columns = []string{t.Columns[column].Name}
			return c, f
		}
	}
	return c, nil
}

// checkChildless fails a delete that would take other rows with it. Those that were deleted
// with it before have rejects of their own.
func (a *attempt) checkChildless(t *table, key []any, r *row) error {
	if a.tx.correction.Prefer == rejects.PreferNode {
		return nil
	}
	for _, l := range t.children {
		child, targets := a.catalog.tables[l.Child.ID], r.pick(l.Targets)
		if slices.Contains(targets, nil) || l.Undeclared && len(child.Rules) == 0 {
			continue
		}
		children := engine.Selection{Table: child.Table.Table, Columns: child.Key, By: l.Columns, Values: [][]any{targets}}
		err := a.ledger.Tx.Select(children, func(childKey []any) error {
			if child.Row(childKey) == t.Row(key) {
				return nil
			}
			return t.fail(rejects.Conflict, key, "rows of %s refer to it", child.nodeName)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
