package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A deferred foreign key fails only the commit, which many transactions share. The checks in this file
// find what the commit would refuse, while it is still known which transaction is at fault.

// foreignKeyCheck has rows that may have broken one foreign key: children that were written, or else
// parents that were deleted.
type foreignKeyCheck struct {
	link    schema.Link
	deleted bool
	keys    [][]any
}

// deferredLinks returns the foreign keys that a change may break, and that the database checks only at the commit.
func (a *attempt) deferredLinks(t *table, c txfile.Change) (deferred []schema.Link) {
	deleted := c.Op == txfile.Delete
	links := t.children
	if !deleted {
		links = t.links()
	}
	for _, l := range links {
		isDeferred := !l.Undeclared && (l.Deferred || a.session.mode == deferredMode)
		if isDeferred && (deleted && l.ToKey || t.Writes(c, l.Columns)) {
			deferred = append(deferred, l)
		}
	}
	return deferred
}

// checkForeignKey fails if one row has broken a foreign key.
func (a *attempt) checkForeignKey(check rowCheck, l schema.Link) error {
	referred, found, err := a.countReferred(foreignKeyCheck{l, check.deleted, [][]any{check.key}})
	if err != nil || referred == 0 || found > 0 {
		return err
	}
	if check.deleted {
		child := a.catalog.tables[l.Child.ID].nodeName
		return check.table.fail(rejects.Constraint, check.key, "rows of %s at the hub still refer to it", child)
	}
	return a.catalog.failDangling(l, check.key)
}

// failDangling returns the failure of a child, with that key, whose parent the hub lacks.
func (cat *catalog) failDangling(l schema.Link, key []any) *failure {
	child, parent := cat.tables[l.Child.ID], cat.tables[l.Parent.ID]
	f := child.fail(rejects.Constraint, key, "it refers to a row of %s that the hub does not have", parent.nodeName)
	f.columns = child.Names(l.Columns)
	return f
}

// queueForeignKeyCheck leaves one row's foreign key to checkQueuedForeignKeys.
func (a *attempt) queueForeignKeyCheck(l schema.Link, deleted bool, key []any) {
	for i := range a.checks.foreignKeys {
		check := &a.checks.foreignKeys[i]
		sameTables := check.link.Child == l.Child && check.link.Parent == l.Parent
		if check.deleted == deleted && sameTables && slices.Equal(check.link.Columns, l.Columns) {
			check.keys = append(check.keys, key)
			return
		}
	}
	a.checks.foreignKeys = append(a.checks.foreignKeys, foreignKeyCheck{l, deleted, [][]any{key}})
}

// checkQueuedForeignKeys fails an attempt in sets if any of its rows may have broken a foreign key.
func (a *attempt) checkQueuedForeignKeys() error {
	for _, check := range a.checks.foreignKeys {
		referred, found, err := a.countReferred(check)
		if err != nil {
			return err
		}
		if found < referred {
			return startAgain()
		}
	}
	return nil
}

// countReferred counts the distinct parents that the check's children refer to, or those of its deleted
// parents that any child refers to. It also counts how many of those parents the hub has.
func (a *attempt) countReferred(check foreignKeyCheck) (referred, found int, err error) {
	l := check.link
	child := a.catalog.tables[l.Child.ID]
	children := engine.Selection{Table: child.Table.Table, Columns: l.Columns, By: l.Child.Key, Values: check.keys}
	if check.deleted {
		children.By = l.Columns
	}
	var parents [][]any
	listed := map[value.Key]bool{}
	err = a.ledger.Tx.Select(children, func(values []any) error {
		if parent := l.Parent.Identify(l.Targets, values); !slices.Contains(values, nil) && !listed[parent] {
			listed[parent] = true
			parents = append(parents, values)
		}
		return nil
	})
	if err != nil || len(parents) == 0 {
		return 0, 0, err
	}
	found, err = a.session.countParents(l, parents)
	return len(parents), found, err
}

// countParents counts the rows that a foreign key finds by these tuples of values.
func (s *Session) countParents(l schema.Link, values [][]any) (found int, err error) {
	parent := s.catalog.tables[l.Parent.ID]
	selection := engine.Selection{Table: parent.Table.Table, Columns: l.Targets, By: l.Targets, Values: values}
	err = s.ledger.Tx.Select(selection, func([]any) error {
		found++
		return nil
	})
	return found, err
}

// confirmForeignKeyFailure saves a transaction that a foreign key has refused from a try in its own commit.
// It returns a final failure if the failed change refers to a missing row, and no other change could make
// that row. Otherwise it returns the refusal as it is.
func (w *nodeWork) confirmForeignKeyFailure(tx *Transaction, refusal *failure) (*failure, error) {
	failed, written, err := w.findWrittenTables(tx, refusal.change)
	if err != nil {
		return nil, err
	}
	t := w.catalog.tables[failed.Table]
	if written == nil || t == nil || failed.Op == txfile.Delete {
		return refusal, nil
	}
	for _, l := range t.parents {
		values, known := t.After(failed, l.Columns)
		refers := known && t.Writes(failed, l.Columns) && !slices.Contains(values, nil)
		if !refers || l.Undeclared || written[l.Parent.ID] {
			continue
		}
		found, err := w.session.countParents(l.Link, [][]any{values})
		if err != nil {
			return nil, err
		}
		if found == 0 {
			f := w.catalog.failDangling(l.Link, failed.Key)
			f.change, f.detail = refusal.change, refusal.detail
			return f, nil
		}
	}
	return refusal, nil
}

// findWrittenTables returns the change with that number, and the tables that its transaction writes.
// The set of tables is nil if the transaction runs SQL of the user's, which may write to any table.
func (w *nodeWork) findWrittenTables(tx *Transaction, wanted int) (txfile.Change, map[txfile.TableID]bool, error) {
	var change txfile.Change
	written := map[txfile.TableID]bool{}
	runsSQL := false
	err := w.eachChange(tx, func(number int, c txfile.Change) error {
		if number == wanted {
			change = c
		}
		if t := w.catalog.tables[c.Table]; c.Op == txfile.Request || t == nil || len(t.Instead) > 0 {
			runsSQL = true
		}
		written[c.Table] = true
		return nil
	})
	if err != nil || runsSQL {
		return change, nil, err
	}
	return change, written, nil
}
