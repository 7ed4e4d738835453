package apply

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/txfile"
)

// hasInstead reports whether the table has SQL of its own that runs in place of that kind of change.
func (t *table) hasInstead(op txfile.Op) bool {
	_, has := t.Instead[op]
	return has
}

// insertInstead runs the table's `instead` in place of the insert of r.
func (a *attempt) insertInstead(t *table, key []any, r *row) error {
	if err := a.reserveKey(t, key, engine.Write{Op: txfile.Insert, Columns: t.Key, Values: key}); err != nil {
		return err
	}
	if err := a.flushAndDropRows(); err != nil {
		return err
	}
	args := a.insteadArgs(t, t.emptyRow(), r)
	// A row that has the key is no failure yet, since the SQL may well mean to merge the two.
	var collision error
	if a.stepwise {
		collision = a.checkKeyIsFree(t, key, nil)
		if collision != nil && asFailure(collision) == nil {
			return collision
		}
	}
	err := a.runSQL(history.Replaced, func() error {
		_, err := a.ledger.Tx.Run(t.Instead[txfile.Insert], args, nil)
		refusal, isRefusal := errors.AsType[*engine.Refusal](err)
		if collision != nil && isRefusal && refusal.Cause == engine.Unique {
			return collision
		}
		return wrapRefusal(err, t, key)
	})
	if err != nil {
		return err
	}
	return a.claimInserted(t, key)
}

// changeInstead runs the table's `instead` in place of an update or a delete. In its SQL, :old is the
// hub's row, and :new is that row with the changed columns of r.
func (a *attempt) changeInstead(t *table, op txfile.Op, key []any, changed []int, r *row) error {
	if err := a.flushAndDropRows(); err != nil {
		return err
	}
	before, err := a.wholeRow(t, key)
	if err != nil {
		return err
	}
	after := before.afterWrite(engine.Write{Columns: changed, Values: r.pick(changed)})
	args := a.insteadArgs(t, before, after)
	return a.runSQL(history.Replaced, func() error {
		_, err := a.ledger.Tx.Run(t.Instead[op], args, nil)
		return wrapRefusal(err, t, key)
	})
}

// insteadArgs returns the parameters of an `instead`: :node, and :old and :new for each column.
func (a *attempt) insteadArgs(t *table, before, after *row) map[string]any {
	args := map[string]any{"node": a.node.Name}
	for i, c := range t.Columns {
		args["old."+c.Name] = before.values[i]
		args["new."+c.Name] = after.values[i]
	}
	return args
}

// claimInserted gives a node the row with the key that it inserted, if the SQL that ran in place of the
// insert has just made that row. Other rows that the SQL made are not the node's.
func (a *attempt) claimInserted(t *table, key []any) error {
	recent, err := a.searchLog(t, [][]any{key})
	if err != nil {
		return err
	}
	insteadWriter := engine.Writer{Node: a.node.ID, Stamp: a.stamp | history.Replaced}
	madeByInstead := func(e history.Edit) bool { return e.Kind == history.Inserted && e.Writer == insteadWriter }
	if !slices.ContainsFunc(recent[t.Row(key).Key], madeByInstead) {
		return nil
	}
	a.authority.RecordInsert(t.Table, key)
	// The node may change the row until it learns that the row is not its own.
	own := ledger.Loss{
		Subject: access.TableSubject(t.ID), Key: t.Row(key).Key,
		Nodes: &access.Audience{Nodes: []engine.NodeID{a.node.ID}}, Rights: rules.All,
	}
	return a.ledger.Access().SaveLosses(a.session.State.Cycle+1, []ledger.Loss{own})
}
