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
// the node the hub's rows in its place. Where the application's transactions began and ended is not
// known, so a person decides.
func (in *intake) rejectUnlogged(tx *Transaction, u *protocol.Unlogged) error {
	completed := spool.NewChanges()
	defer completed.Close()
	if err := in.findOldValues(tx, completed); err != nil {
		return err
	}
	const format = "the node's application made these changes while capture had lapsed (changes: %d)"
	f := &failure{kind: rejects.Conflict, cause: rejects.CauseDiffered, message: fmt.Sprintf(format, tx.Count)}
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

// findOldValues passes a transaction's changes through withOldValues into a spool, from which the transaction
// reads them afterwards.
func (in *intake) findOldValues(tx *Transaction, completed *spool.Changes) error {
	in.work.authority.Base = max(tx.writer.Base, tx.writer.Floor)
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		c, err := in.withOldValues(c)
		if err != nil {
			return err
		}
		return completed.Write(c)
	})
	if err != nil {
		return err
	}
	tx.Stream = completed.Read
	return nil
}

// withOldValues completes an unlogged change, which has only checksums of its old values. Where the hub's value has
// that checksum, it is the old value. The other columns have been changed at the hub too.
func (in *intake) withOldValues(c txfile.Change) (txfile.Change, error) {
	t, atNode := in.catalog.tableOf(c), in.session.Plan.Node.Table(c.Table)
	if t == nil || atNode == nil || c.Op == txfile.Insert {
		return c, nil
	}
	hub, err := in.readIfAuthorised(t, c)
	if err != nil || hub == nil {
		return c, err
	}
	c.Old = slices.Clone(c.Old)
	for i, id := range c.Columns {
		checksum, unknown := protocol.UnknownSum(c.Old[i])
		f, nodeColumn := t.field(id), atNode.ColumnByID(id)
		if !unknown || f == nil || f.Column < 0 || nodeColumn < 0 {
			continue
		}
		sent, hubValue := &atNode.Columns[nodeColumn], hub.values[f.Column]
		if protocol.Checksum(sent, sent.InForm(hubValue)) == checksum {
			c.Old[i] = hubValue
		}
	}
	return c, nil
}

// readIfAuthorised returns the hub's row of a change, or nil if there is none or the node may not make that change.
// A node can read its rejects, so they must not get the values of other rows.
func (in *intake) readIfAuthorised(t *table, c txfile.Change) (*row, error) {
	key, err := in.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return nil, engine.IgnoreRefusal(err)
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
		return nil, err
	}
	holds, err := in.work.authority.Holds(t.Table, key, t.routed(found), rightFor[c.Op])
	if err != nil || !holds {
		return nil, err
	}
	return found, nil
}
