package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file has the first steps for every change. They lead to insert.go, update.go, delete.go,
// reinsert.go or request.go.

// applyChange applies the current change. In a stepwise attempt, it then judges what triggers have deleted with it.
// The change reaches dispatchChange through applyAndCompare, which deals with triggers that both ends have.
func (a *attempt) applyChange(c txfile.Change) error {
	if err := a.applyAndCompare(c); err != nil {
		return err
	}
	if !a.stepwise {
		return nil
	}
	return a.checkTriggers()
}

// dispatchChange applies the current change according to its kind. It fails a change that fits no table.
func (a *attempt) dispatchChange(c txfile.Change) error {
	if c.Op == txfile.Request && len(c.Key) == 1 && len(c.New) == 2 {
		return a.runRequest(c)
	}
	t := a.catalog.tables[c.Table]
	switch {
	case !wellFormed(c):
		return &failure{kind: rejects.Schema, message: rejects.CauseMalformed, cause: rejects.CauseMalformed}
	case t == nil || len(c.Key) != len(t.Key):
		return &failure{kind: rejects.Schema, message: rejects.CauseTableGone, cause: rejects.CauseTableGone}
	case t.Query != nil:
		return t.fail(rejects.Denied, c.Key, causeNotAccepted, c.Op)
	case isSurvivor(a.tx.writer):
		return a.applySurvivor(t, c)
	}
	return a.applyRowChange(t, c)
}

// applyRowChange applies a node's insert, update or delete, which is well formed and fits its table.
func (a *attempt) applyRowChange(t *table, c txfile.Change) error {
	if c.Op == txfile.Delete {
		if err := a.findReinserts(); err != nil {
			return err
		}
	}
	isReinsert := a.reinserts.numbers[a.number]
	if !isReinsert { // a reinsert is checked as the update that it comes to
		if err := a.checkAccept(t, c); err != nil {
			return err
		}
	}
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return wrapRefusal(err, t, c.Key)
	}
	leftOut, err := a.judgeTriggerDeleted(t, key, c.Op == txfile.Delete)
	if err != nil || leftOut {
		return err
	}
	switch {
	case isReinsert && c.Op == txfile.Delete:
		return a.beginReinsert(t, key, c)
	case isReinsert:
		return a.endReinsert(t, key, c)
	case c.Op == txfile.Insert:
		return a.insert(t, key, c)
	case c.Op == txfile.Update:
		return a.update(t, key, c)
	}
	return a.delete(t, key, c)
}

// rightFor has the right that each kind of change needs.
var rightFor = [...]rules.Accept{txfile.Insert: rules.Insert, txfile.Update: rules.Update, txfile.Delete: rules.Delete}

const (
	causeNotAccepted = "nodes may not %s rows of this table"
	causeNotSettable = "nodes may not set %s"
)

// checkAccept fails a kind of change that the table accepts from no node.
func (a *attempt) checkAccept(t *table, c txfile.Change) error {
	if t.Accept&rightFor[c.Op] != 0 {
		return nil
	}
	return a.deny(t, c.Key, causeNotAccepted, c.Op)
}

// heldRow returns the hub's row for an update or a delete, or nil if there is none. It fails unless the node
// has the right to make that change, so a node without the right does not learn whether the row exists.
func (a *attempt) heldRow(t *table, key []any, c txfile.Change) (*row, error) {
	r, err := a.getRow(t, key, c.Columns)
	if err != nil {
		return nil, err
	}
	holds, err := a.authority.Holds(t.Table, key, t.routed(r), rightFor[c.Op])
	if err != nil {
		return nil, err
	}
	if !holds {
		if err := a.deny(t, key, "this node may not %s that row", c.Op); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// fieldOf is table.field for the current change, in which an operator may have set a column that nodes lack.
func (a *attempt) fieldOf(t *table, id txfile.ColumnID) *plan.Field {
	f := t.field(id)
	if f == nil && a.tx.patch.Sets(a.number, id) {
		column := t.ColumnByID(id)
		f = &plan.Field{ID: id, Name: t.Columns[column].Name, Column: column, Merge: rules.Merge{Rule: merge.Reject}}
	}
	return f
}

// canonicalValue returns a node's value as the hub's column holds it, or fails if the column cannot hold it.
func (a *attempt) canonicalValue(t *table, key []any, column int, v any) (any, error) {
	canonical, err := a.session.DB.Canonical(&t.Columns[column], v)
	if engine.IgnoreRefusal(err) != nil {
		return nil, err
	}
	if err != nil {
		return nil, t.failValue(key, column, err)
	}
	return canonical, nil
}

// noteAgreement notes a change that another writer has made already. That is agreement only if the
// transaction as a whole changes nothing. Otherwise the transaction did more because of what it saw,
// as when two sites honour one voucher, and checkTransaction fails it with f.
func (a *attempt) noteAgreement(f *failure) {
	if a.progress.agreement == nil && a.tx.correction.Prefer == "" {
		f.change = a.number
		a.progress.agreement = f
	}
}
