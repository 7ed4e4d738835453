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

// runInstead runs the table's own SQL in place of a change. :old is the hub's row.
// :new is the inserted row r, or the hub's with the changed columns of r.
func (a *attempt) runInstead(t *table, op txfile.Op, key []any, changed []int, r *row) error {
	if err := a.flushAndDropRows(); err != nil {
		return err
	}
	before, after := &row{values: make([]any, len(t.Columns))}, r
	if op != txfile.Insert {
		var err error
		before, err = a.wholeRow(t, key)
		if err != nil {
			return err
		}
		after = &row{values: slices.Clone(before.values)}
		for _, column := range changed {
			after.values[column] = r.values[column]
		}
	}
	args := map[string]any{"node": a.node.Name}
	for i, c := range t.Columns {
		args["old."+c.Name], args["new."+c.Name] = before.values[i], after.values[i]
	}
	var collision error
	if op == txfile.Insert && a.stepwise {
		// The SQL may well mean to merge the row into the one that has its key.
		collision = a.checkFree(t, key, nil)
		if collision != nil && asFailure(collision) == nil {
			return collision
		}
	}
	err := a.runSQL(history.Replaced, func() error {
		_, err := a.ledger.Tx.Run(t.Instead[op], args, nil)
		if refusal := new(engine.Refusal); collision != nil && errors.As(err, &refusal) && refusal.Cause == engine.Unique {
			return collision
		}
		return refused(err, t, key)
	})
	if err != nil || op != txfile.Insert {
		return err
	}
	return a.claimInserted(t, key)
}

// claimInserted gives a node the row with the key that it inserted, if the SQL that
// stood in for the insert has just made that row. Others that the SQL made are not the node's.
func (a *attempt) claimInserted(t *table, key []any) error {
	recent, err := a.searchLog(t, [][]any{key})
	made := func(e history.Edit) bool {
		return e.Kind == history.Inserted && e.Writer == engine.Writer{Node: a.node.ID, Stamp: a.stamp | history.Replaced}
	}
	if err != nil || !slices.ContainsFunc(recent[t.Row(key).Key], made) {
		return err
	}
	a.authority.RecordInsert(t.Table, key)
	// It may change the row until it hears that the row is not its own.
	own := ledger.Loss{
		Subject: access.TableSubject(t.ID), Key: t.Row(key).Key,
		Nodes: &access.Audience{Nodes: []int64{a.node.ID}}, Rights: rules.All,
	}
	return a.ledger.Access().SaveLosses(a.session.State.Cycle+1, []ledger.Loss{own})
}

// wholeRow returns every column of the hub's row that can be read.
func (a *attempt) wholeRow(t *table, key []any) (*row, error) {
	r, err := a.getRow(t, key, t.columnIDs())
	if r == nil {
		r = &row{values: make([]any, len(t.Columns))}
	}
	return r, err
}
