package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// rejectUnlogged keeps what a node's application wrote while capture had lapsed, and sends
// the node the hub's rows in its place. Where its transactions began and ended is not
// known, so a person decides.
func (in *intake) rejectUnlogged(tx *Transaction, u *protocol.Unlogged) error {
	known := spool.NewChanges()
	defer known.Close()
	if err := in.findOldValues(tx, known); err != nil {
		return err
	}
	f := &failure{kind: rejects.Conflict, cause: rejects.CauseDiffered}
	f.message = fmt.Sprintf("the node's application made these changes while capture had lapsed (changes: %d)", tx.Count)
	if u.Emptied {
		f.message = "whole columns or tables were emptied at the node while capture had lapsed; " +
			"if they were only dropped and put back, discard this"
	}
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		if t := in.catalog.tables[c.Table]; t != nil && f.table == "" {
			f.table = t.Label
		}
		return nil
	})
	if err != nil {
		return err
	}
	in.incarnation.PlanReload(in.knownReloads(u.Scope, protocol.Overwrite))
	_, err = in.reject(tx, f, nil)
	return err
}

// findOldValues has a transaction read its changes from known, after withOldValues.
func (in *intake) findOldValues(tx *Transaction, known *spool.Changes) error {
	in.work.authority.Base = max(tx.writer.Base, tx.writer.Floor)
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		c, err := in.withOldValues(c)
		if err != nil {
			return err
		}
		return known.Write(c)
	})
	tx.Stream = known.Read
	return err
}

// withOldValues puts the hub's values in the place of the unknown old ones that they
// match. The rest have been changed at the hub too. A node reads its rejects, so this
// is done only for a row that it may change.
func (in *intake) withOldValues(c txfile.Change) (txfile.Change, error) {
	t, atNode := in.catalog.tables[c.Table], in.session.Plan.Node.Table(c.Table)
	if t == nil || atNode == nil || c.Op == txfile.Insert || !wellFormed(c) || len(c.Key) != len(t.Key) {
		return c, nil
	}
	key, err := in.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return c, engine.Trouble(err)
	}
	columns := slices.Clone(t.alwaysRead)
	for _, id := range c.Columns {
		columns = withColumns(columns, t.ColumnByID(id))
	}
	var found *row
	err = in.work.newAttempt().readRows(t, columns, t.Key, [][]any{key}, func(r *row) error {
		found = r
		return nil
	})
	if err != nil || found == nil {
		return c, err
	}
	if holds, err := in.work.authority.Holds(t.Table, key, t.routed(found), rights[c.Op]); err != nil || !holds {
		return c, err
	}
	c.Old = slices.Clone(c.Old)
	for i, id := range c.Columns {
		sum, unknown := protocol.UnknownSum(c.Old[i])
		f, column := t.field(id), atNode.ColumnByID(id)
		if !unknown || f == nil || f.Column < 0 || column < 0 {
			continue
		}
		if sent := &atNode.Columns[column]; protocol.Checksum(sent, sent.InForm(found.values[f.Column])) == sum {
			c.Old[i] = found.values[f.Column]
		}
	}
	return c, nil
}
