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

// Many applications save a row by deleting it and inserting it again. At the node its
// children stay, and the hub's omitted columns mean nothing there. So the hub makes an
// update of the two, in the place of the insert.
//
// The node may have needed the row gone meanwhile, as to swap unique values. If the
// update fails for that, the transaction starts again, and really removes the rows that
// nothing refers to, until it puts them back whole.

// findReinserts numbers the deletes and inserts of the transaction in hand that save a row.
func (a *attempt) findReinserts() error {
	if a.reinserts != nil {
		return nil
	}
	a.reinserts = map[int]bool{}
	deletes := map[schema.Row]int{}
	// replaced has the keys that it gives to new rows.
	replaced := map[schema.Row]bool{}
	return a.work.eachChange(a.tx, func(number int, c txfile.Change) error {
		t := a.catalog.tables[c.Table]
		if t == nil || len(c.Key) != len(t.Key) || !wellFormed(c) || slices.Contains(c.Key, nil) {
			return nil
		}
		if c.Op == txfile.Delete {
			deletes[t.Row(c.Key)] = number
			return nil
		}
		if len(deletes) == 0 || !t.Writes(c, t.Key) {
			return nil
		}
		key, _ := t.After(c, t.Key)
		deleted, found := deletes[t.Row(key)]
		another := c.KeyChosen || t.mayBeAnother(c) && a.tx.correction.Renumber
		if found && c.Op == txfile.Insert && !another && !t.belongsTo(c, replaced) {
			a.reinserts[deleted], a.reinserts[number] = true, true
		} else if found {
			replaced[t.Row(key)] = true
		}
		delete(deletes, t.Row(key))
		return nil
	})
}

// mayBeAnother reports whether the node has not said who chose the key of an insert, as
// one of format 1 does not.
func (t *table) mayBeAnother(insert txfile.Change) bool {
	return !insert.KeyNamed && history.GeneratesKeys(t.Table.Table)
}

// checkReinsert fails a save that may be a new row under a key that SQLite chose again, if
// that row would so inherit omitted columns, or rows that refer to the old one.
func (a *attempt) checkReinsert(t *table, key []any, insert txfile.Change) error {
	if !t.mayBeAnother(insert) {
		return nil
	}
	r, err := a.getRow(t, key, t.columnIDs())
	if r == nil {
		return err
	}
	if err := a.flush(); err != nil {
		return err
	}
	referred, err := a.isReferredTo(t, r)
	if err != nil || !referred && !t.omits {
		return err
	}
	f := t.fail(rejects.Conflict, key, "it was deleted and inserted again, by a release that does not say if it is the same row")
	f.detail = "retry it with --approve if it is the same row, and with --renumber if it is a new one"
	return a.tx.unlessApproved(f)
}

// belongsTo reports whether the key of an insert holds that of one of the rows.
func (t *table) belongsTo(c txfile.Change, rows map[schema.Row]bool) bool {
	return len(rows) > 0 && slices.ContainsFunc(t.parents, func(l parentLink) bool {
		key, _ := t.After(c, l.Columns)
		return l.Identifies() && rows[l.Parent.Row(key)]
	})
}

// beginReinsert takes the delete of a row that is being saved.
func (a *attempt) beginReinsert(t *table, key []any, c txfile.Change) error {
	if a.reinserting == nil {
		a.reinserting, a.removed = map[schema.Row]txfile.Change{}, map[schema.Row]*row{}
	}
	a.reinserting[t.Row(key)] = c
	if !a.tx.revision.removes || !t.removable() {
		return nil
	}
	r, err := a.getRow(t, key, t.columnIDs())
	if r == nil {
		return err
	}
	holds, err := a.authority.Holds(t.Table, key, t.routed(r), rules.Delete)
	if !holds {
		return err
	}
	if referred, err := a.isReferredTo(t, r); referred || err != nil {
		return err
	}
	a.authority.RecordPastRow(t.Table, t.routed(r))
	a.expectDelete(t, key)
	a.removed[t.Row(key)] = r
	return a.write(t, key, engine.Write{Op: txfile.Delete, Key: key})
}

// removable reports whether a row can be deleted and put back as it was.
func (t *table) removable() bool {
	both := rules.Insert | rules.Delete
	return t.Accept&both == both && len(t.Instead) == 0 &&
		!slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Unusable != "" })
}

// isReferredTo reports whether any row has a foreign key to this one.
func (a *attempt) isReferredTo(t *table, r *row) (referred bool, err error) {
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
		s := engine.Selection{Table: l.child.Table.Table, Columns: l.columns, By: l.columns, Collations: t.Collations(l.targets)}
		s.Values = [][]any{r.pick(l.targets)}
		err := a.ledger.Tx.Select(s, func([]any) error {
			referred = true
			return nil
		})
		if referred || err != nil {
			return referred, err
		}
	}
	return false, nil
}

// endReinsert takes the insert of a row that is being saved.
func (a *attempt) endReinsert(t *table, key []any, insert txfile.Change) error {
	name := t.Row(key)
	update, err := a.reinsertAsUpdate(t, a.reinserting[name], insert)
	if err != nil {
		return err
	}
	key, err = a.catalog.canonicalKey(t, update.Key)
	if err != nil {
		return refused(err, t, update.Key)
	}
	if len(update.Columns) > 0 {
		if err := a.checkAccept(t, update); err != nil {
			return err
		}
		if err := a.checkReinsert(t, key, insert); err != nil {
			return err
		}
		if err := a.update(t, key, update); err != nil {
			return err
		}
	}
	delete(a.reinserting, name)
	if r := a.removed[name]; r != nil {
		return a.putBack(t, key, r)
	}
	return nil
}

// reinsertAsUpdate returns the update that does what a delete and an insert did. A column that
// nodes may not set, and that the insert left to its default, stays as it is.
func (a *attempt) reinsertAsUpdate(t *table, deleted, inserted txfile.Change) (txfile.Change, error) {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: deleted.Key}
	add := func(id txfile.ColumnID, old, now any) {
		if !value.Same(old, now) || a.tx.patch.Sets(a.number, id) {
			update.Columns, update.Old, update.New = append(update.Columns, id), append(update.Old, old), append(update.New, now)
		}
	}
	for i, column := range t.Key {
		add(t.Columns[column].ID, deleted.Key[i], inserted.Key[i])
	}
	for i, id := range inserted.Columns {
		f := t.field(id)
		if f != nil && (f.Column < 0 || t.Columns[f.Column].Generated || slices.Contains(t.Key, f.Column)) {
			continue
		}
		if f != nil && f.Readonly && !a.tx.patch.Sets(a.number, id) {
			if unset, err := t.isDefault(f.Column, inserted.New[i]); err != nil {
				return update, err
			} else if unset {
				continue
			}
		}
		var old any = correct.Unseen{}
		if at := slices.Index(deleted.Columns, id); at >= 0 {
			old = deleted.Old[at]
		}
		add(id, old, inserted.New[i])
	}
	return update, nil
}

// putBack inserts a row that was removed, with all its columns.
func (a *attempt) putBack(t *table, key []any, r *row) error {
	delete(a.removed, t.Row(key))
	columns := slices.DeleteFunc(slices.Clone(r.has), func(column int) bool { return t.Columns[column].Generated })
	insert := engine.Write{Op: txfile.Insert, Columns: columns, Values: r.pick(columns), AsIs: true}
	return a.withFlags(history.Saved, func() error { return a.write(t, key, insert) })
}
