package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Many applications save a row by deleting it and inserting it again, which is called a reinsert here. At
// the node the row's children stay, and the hub's omitted columns mean nothing there. So the hub makes one
// update of the two changes, in the place of the insert.
//
// The node may have needed the row gone meanwhile, as when it swaps unique values. If the update fails for
// that reason, the transaction starts again. It then really removes the rows that nothing refers to, and
// puts them back whole.

// reinsertState is what an attempt knows of the reinserts in its current transaction.
type reinsertState struct {
	// numbers has the numbers of the deletes and the inserts. It is nil until findReinserts has run.
	numbers map[int]bool
	// deletes has the deletes whose insert is yet to come.
	deletes map[schema.Row]txfile.Change
	// removed has those of their rows that the hub has really deleted.
	removed map[schema.Row]*row
}

// findReinserts finds the deletes and inserts of the current transaction that are reinserts, once.
func (a *attempt) findReinserts() error {
	if a.reinserts.numbers != nil {
		return nil
	}
	a.reinserts.numbers = map[int]bool{}
	deleteNumbers := map[schema.Row]int{}
	// replaced has the keys that the transaction deletes, and then gives to other rows.
	replaced := map[schema.Row]bool{}
	return a.work.eachChange(a.tx, func(number int, c txfile.Change) error {
		t := a.catalog.tableOf(c)
		if t == nil || slices.Contains(c.Key, nil) {
			return nil
		}
		if c.Op == txfile.Delete {
			deleteNumbers[t.Row(c.Key)] = number
			return nil
		}
		if len(deleteNumbers) == 0 || !t.Writes(c, t.Key) {
			return nil
		}
		key, _ := t.After(c, t.Key)
		name := t.Row(key)
		deleteNumber, wasDeleted := deleteNumbers[name]
		if !wasDeleted {
			return nil
		}
		delete(deleteNumbers, name)
		if a.insertsSameRow(t, c, replaced) {
			a.reinserts.numbers[deleteNumber] = true
			a.reinserts.numbers[number] = true
		} else {
			replaced[name] = true
		}
		return nil
	})
}

// insertsSameRow reports whether a change that uses the key of a deleted row inserts that same row again.
func (a *attempt) insertsSameRow(t *table, c txfile.Change, replaced map[schema.Row]bool) bool {
	isNew := c.KeyChosen || t.keyMayBeGenerated(c) && a.tx.correction.Renumber
	return c.Op == txfile.Insert && !isNew && !t.keyContainsAny(c, replaced)
}

// keyMayBeGenerated reports whether a node's database may have chosen the key of an insert, though the
// change does not say so. A file of format 1 does not say who chose a key.
func (t *table) keyMayBeGenerated(insert txfile.Change) bool {
	return !insert.KeyNamed && history.GeneratesKeys(t.Table.Table)
}

// keyContainsAny reports whether the key of an insert contains the key of one of the parents.
func (t *table) keyContainsAny(insert txfile.Change, parents map[schema.Row]bool) bool {
	return len(parents) > 0 && slices.ContainsFunc(t.parents, func(l parentLink) bool {
		key, _ := t.After(insert, l.Columns)
		return l.Identifies() && parents[l.Parent.Row(key)]
	})
}

// beginReinsert handles the delete of a reinsert. It only notes the delete, unless the row must really go.
func (a *attempt) beginReinsert(t *table, key []any, c txfile.Change) error {
	if a.reinserts.deletes == nil {
		a.reinserts.deletes = map[schema.Row]txfile.Change{}
		a.reinserts.removed = map[schema.Row]*row{}
	}
	a.reinserts.deletes[t.Row(key)] = c
	if !a.tx.revision.deletesForReal || !t.removable() {
		return nil
	}
	r, err := a.getRow(t, key, t.columnIDs())
	if err != nil || r == nil {
		return err
	}
	holds, err := a.authority.Holds(t.Table, key, t.routed(r), rules.Delete)
	if err != nil || !holds {
		return err
	}
	referred, err := a.isReferredTo(t, r)
	if err != nil || referred {
		return err
	}
	a.authority.RecordPastRow(t.Table, t.routed(r))
	a.expectDelete(t, key)
	a.reinserts.removed[t.Row(key)] = r
	return a.write(t, key, engine.Write{Op: txfile.Delete, Key: key})
}

// removable reports whether a row can be deleted and put back as it was.
func (t *table) removable() bool {
	both := rules.Insert | rules.Delete
	unreadable := func(c schema.Column) bool { return c.Unusable != "" }
	return t.Accept&both == both && len(t.Instead) == 0 && !slices.ContainsFunc(t.Columns, unreadable)
}

// isReferredTo reports whether any row has, or may have, a foreign key to this one.
func (a *attempt) isReferredTo(t *table, r *row) (bool, error) {
	links := slices.Clone(t.actions)
	for _, l := range t.children {
		if !l.Undeclared {
			links = append(links, action{child: a.catalog.tables[l.Child.ID], columns: l.Columns, targets: l.Targets})
		}
	}
	for _, l := range links {
		if l.child.Unusable != "" {
			return true, nil
		}
		children := engine.Selection{
			Table: l.child.Table.Table, Columns: l.columns,
			By: l.columns, Values: [][]any{r.pick(l.targets)}, Collations: t.Collations(l.targets),
		}
		referred := false
		err := a.ledger.Tx.Select(children, func([]any) error {
			referred = true
			return nil
		})
		if err != nil || referred {
			return referred, err
		}
	}
	return false, nil
}

// endReinsert handles the insert of a reinsert.
func (a *attempt) endReinsert(t *table, key []any, insert txfile.Change) error {
	name := t.Row(key)
	update, err := a.reinsertAsUpdate(t, a.reinserts.deletes[name], insert)
	if err != nil {
		return err
	}
	key, err = a.catalog.canonicalKey(t, update.Key)
	if err != nil {
		return wrapRefusal(err, t, update.Key)
	}
	if len(update.Columns) > 0 {
		if err := a.checkAccept(t, update); err != nil {
			return err
		}
		if err := a.checkReinsertIsSameRow(t, key, insert); err != nil {
			return err
		}
		if err := a.update(t, key, update); err != nil {
			return err
		}
	}
	delete(a.reinserts.deletes, name)
	if r := a.reinserts.removed[name]; r != nil {
		return a.putBack(t, key, r)
	}
	return nil
}

// checkReinsertIsSameRow fails a reinsert that may be a new row under a key that the node's database chose
// again, if the new row would inherit omitted columns, or rows that refer to the old one.
func (a *attempt) checkReinsertIsSameRow(t *table, key []any, insert txfile.Change) error {
	if !t.keyMayBeGenerated(insert) {
		return nil
	}
	r, err := a.getRow(t, key, t.columnIDs())
	if err != nil || r == nil {
		return err
	}
	if err := a.flush(); err != nil {
		return err
	}
	referred, err := a.isReferredTo(t, r)
	if err != nil {
		return err
	}
	if !referred && !t.omits {
		return nil
	}
	const cause = "it was deleted and inserted again, by a release that does not say if it is the same row"
	f := t.fail(rejects.Conflict, key, cause)
	f.detail = "retry it with --approve if it is the same row, and with --renumber if it is a new one"
	return a.tx.unlessApproved(f)
}

// reinsertAsUpdate returns the update that does what a delete and an insert did. A column that
// nodes may not set, and that the insert left to its default, stays as it is.
func (a *attempt) reinsertAsUpdate(t *table, deleted, inserted txfile.Change) (txfile.Change, error) {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: deleted.Key}
	addColumn := func(id txfile.ColumnID, before, after any) {
		if !value.Same(before, after) || a.tx.patch.Sets(a.number, id) {
			update.Columns = append(update.Columns, id)
			update.Old = append(update.Old, before)
			update.New = append(update.New, after)
		}
	}
	for i, column := range t.Key {
		addColumn(t.Columns[column].ID, deleted.Key[i], inserted.Key[i])
	}
	for i, id := range inserted.Columns {
		f := t.field(id)
		if f != nil && (t.isComputed(f) || slices.Contains(t.Key, f.Column)) {
			continue
		}
		if f != nil && f.Readonly && !a.tx.patch.Sets(a.number, id) {
			unset, err := t.isDefault(f.Column, inserted.New[i])
			if err != nil {
				return txfile.Change{}, err
			}
			if unset {
				continue
			}
		}
		var before any = correct.Unseen{}
		if at := slices.Index(deleted.Columns, id); at >= 0 {
			before = deleted.Old[at]
		}
		addColumn(id, before, inserted.New[i])
	}
	return update, nil
}

// putBack inserts a row that was removed, with all its columns.
func (a *attempt) putBack(t *table, key []any, r *row) error {
	delete(a.reinserts.removed, t.Row(key))
	columns := slices.DeleteFunc(slices.Clone(r.known), func(column int) bool { return t.Columns[column].Generated })
	insert := engine.Write{Op: txfile.Insert, Columns: columns, Values: r.pick(columns), AsIs: true}
	return a.withFlags(history.Saved, func() error { return a.write(t, key, insert) })
}
