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

// applySurvivor applies the change of a survivor's reject. The hub's own applications wrote that change, so it is
// not merged, and needs no right to write. But a node can bring back only rows that it holds.
func (a *attempt) applySurvivor(t *table, c txfile.Change) error {
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return wrapRefusal(err, t, c.Key)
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
	if err != nil {
		return err
	}
	switch {
	case before == nil && c.Op == txfile.Delete:
		return nil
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
	if c.Op == txfile.Update {
		return a.updateSurvivor(t, key, c, before)
	}
	if err := a.checkChildless(t, key, before); err != nil {
		return err
	}
	return a.write(t, key, engine.Write{Op: txfile.Delete, Key: key})
}

// asUpdateOfTriggerRow turns a survivor's insert into an update, if its key is not generated, and a trigger has
// made that row again for another survivor.
func (a *attempt) asUpdateOfTriggerRow(t *table, key []any, c txfile.Change) (txfile.Change, error) {
	if history.GeneratesKeys(t.Table.Table) {
		return c, nil
	}
	existing, err := a.getRow(t, key, c.Columns)
	if err != nil || existing == nil {
		return c, err
	}
	edits, err := a.editsSinceReject(t, key)
	if err != nil {
		return c, err
	}
	if !slices.ContainsFunc(edits, insertedForSurvivor) || slices.ContainsFunc(edits, isOthersWork) {
		return c, nil
	}
	c.Op = txfile.Update
	c.Old = make([]any, len(c.Columns))
	for i, id := range c.Columns {
		if column := t.writableColumn(id); column >= 0 {
			c.Old[i] = existing.values[column]
		}
	}
	return c, nil
}

// editsSinceReject returns the edits of a row since the current reject was made.
func (a *attempt) editsSinceReject(t *table, key []any) ([]history.Edit, error) {
	recent, err := a.searchLog(t, [][]any{key})
	if err != nil {
		return nil, err
	}
	return a.session.editsAfter(t, key, a.tx.until-1, recent)
}

func (a *attempt) insertSurvivor(t *table, key []any, c txfile.Change) error {
	if err := a.checkKeyIsFree(t, key, nil); err != nil {
		return err
	}
	columns, values, err := a.restoredValues(t, key, c)
	if err != nil {
		return err
	}
	write := engine.Write{
		Op: txfile.Insert, Columns: slices.Concat(t.Key, columns), Values: slices.Concat(key, values), AsIs: true,
	}
	if err := a.write(t, key, write); err != nil {
		return err
	}
	a.noteReferences(t, key, t.rowFrom(write.Columns, write.Values), write.Columns)
	a.authority.DropCachedRows()
	return a.checkHeld(t, key)
}

func (a *attempt) updateSurvivor(t *table, key []any, c txfile.Change, before *row) error {
	columns, values, err := a.restoredValues(t, key, c)
	if err != nil || len(columns) == 0 {
		return err
	}
	write := engine.Write{Op: txfile.Update, Key: key, Columns: columns, Values: values}
	a.noteReferences(t, key, before.afterWrite(write), columns)
	return a.write(t, key, write)
}

// restorableColumn is writableColumn for a column of a survivor's change. An update may also spell the key anew.
func (t *table) restorableColumn(c txfile.Change, id txfile.ColumnID) int {
	if column := t.ColumnByID(id); c.Op == txfile.Update && slices.Contains(t.Key, column) {
		return column
	}
	return t.writableColumn(id)
}

// restoredValues returns the columns of a survivor's change that the hub can write, and their canonical values.
// It fails if the change has a value for a column that is gone.
func (a *attempt) restoredValues(t *table, key []any, c txfile.Change) (columns []int, values []any, err error) {
	for i, id := range c.Columns {
		if isGone := t.ColumnByID(id) < 0 && t.field(id) == nil; isGone && c.New[i] != nil {
			if err := a.checkDroppedColumn(t, key, id, c.New[i]); err != nil {
				return nil, nil, wrapRefusal(err, t, key)
			}
		}
		column := t.restorableColumn(c, id)
		if column < 0 {
			continue
		}
		canonical, err := a.session.DB.Canonical(&t.Columns[column], c.New[i])
		if err != nil {
			return nil, nil, wrapRefusal(err, t, key)
		}
		columns = append(columns, column)
		values = append(values, canonical)
	}
	return columns, values, nil
}

// checkHeld fails a survivor whose row is not in the subset of the node that had it.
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
// was made. A sum takes the change's difference. Any other clash fails, unless the operator prefers the node.
func (a *attempt) mergeOverNewer(t *table, key []any, c txfile.Change, before *row) (txfile.Change, error) {
	edits, err := a.editsSinceReject(t, key)
	if err != nil {
		return c, err
	}
	c.New = slices.Clone(c.New)
	for i, id := range c.Columns {
		column := t.restorableColumn(c, id)
		if column < 0 || a.tx.patch.Sets(a.number, id) { // An operator's value stands.
			continue
		}
		values := merge.Values{Base: c.Old[i], Hub: before.values[column]}
		if c.Op == txfile.Update {
			values.Incoming = c.New[i]
		}
		if a.tx.correction.Prefer == rejects.PreferNode {
			a.logConflict(t, key, t.Columns[column].Name, rulePreferNode, values, values.Incoming)
			continue
		}
		if value.Same(values.Hub, values.Base) || !a.mayBeWrittenSinceReject(id, edits) {
			continue
		}
		sum, err := values.Decide(merge.Add, nil)
		if !t.isSum(id) || err != nil {
			f := t.fail(rejects.Conflict, key, "the hub has changed it since; to overwrite that, prefer the node")
			f.columns = []string{t.Columns[column].Name}
			return c, f
		}
		c.New[i] = sum
	}
	return c, nil
}

// mayBeWrittenSinceReject reports whether other work has written a column, by the edits of its row since the current
// reject was made. If that reject is older than history, the answer is yes.
func (a *attempt) mayBeWrittenSinceReject(id txfile.ColumnID, edits []history.Edit) bool {
	writes := func(e history.Edit) bool { return !bySurvivor(e) && (isInsertEdit(e) || e.Changed.Has(id)) }
	return a.tx.until <= a.session.State.Horizon || slices.ContainsFunc(edits, writes)
}

// checkChildless fails a survivor's delete that would take other rows with it. The rows that were deleted
// with it in the lost past have rejects of their own.
func (a *attempt) checkChildless(t *table, key []any, r *row) error {
	if a.tx.correction.Prefer == rejects.PreferNode {
		return nil
	}
	for _, l := range t.children {
		child, targets := a.catalog.tables[l.Child.ID], r.pick(l.Targets)
		if slices.Contains(targets, nil) || l.Undeclared && len(child.Rules) == 0 {
			continue
		}
		children := engine.Selection{
			Table: child.Table.Table, Columns: child.Key, By: l.Columns, Values: [][]any{targets},
		}
		err := a.ledger.Tx.Select(children, func(childKey []any) error {
			if child.Row(childKey) == t.Row(key) {
				return nil // The row refers to itself.
			}
			return t.fail(rejects.Conflict, key, "rows of %s refer to it", child.nodeName)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
