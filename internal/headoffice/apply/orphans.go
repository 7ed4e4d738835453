package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// With foreign keys off, a node's delete leaves the rows that refer to the deleted one, and the hub's
// ON DELETE CASCADE deletes these orphans. That is what the schema asks for, unless the node goes on to
// give them another parent. Where its waiting files show that, the delete is a reject. Since such work
// may also be yet to come, the conflict log keeps the orphans.

const causeMovedLater = "deleting it would take rows of %s that this node moves later; retry it once they have moved"

// judgeOrphan judges a row that the node holds, and that its delete cascades to.
func (w *actionWalk) judgeOrphan(step actionStep, r *row) error {
	child := step.action.child
	moved, err := w.attempt.updatedLater(child, r.pick(child.Key), step.action.columns)
	if err != nil {
		return err
	}
	if moved {
		why := w.root.fail(rejects.Conflict, w.key, causeMovedLater, child.nodeName)
		w.losses = append(w.losses, loss{table: child, row: r, why: why})
	} else {
		w.orphans = append(w.orphans, loss{table: child, parent: step.parent, row: r})
	}
	return nil
}

// logOrphans keeps orphans whole in the conflict log, except those that a table's `cascade` lets go.
func (a *attempt) logOrphans(root *table, orphans []loss) error {
	for _, orphan := range orphans {
		t := orphan.table
		if t.mayCascadeFrom(root, orphan.parent) {
			continue
		}
		if err := a.logRow(t, orphan.row.pick(t.Key), ruleCascade); err != nil {
			return err
		}
	}
	return nil
}

// rowColumn is one column of a row.
type rowColumn struct {
	row    schema.Row
	column txfile.ColumnID
}

// laterUpdates indexes the updates that change a reference, in an incarnation's waiting files.
type laterUpdates struct {
	incarnation txfile.Incarnation
	// firstFile is the number of the first file that was read.
	firstFile uint64
	// last has the last transaction that makes such an update of each column.
	last map[rowColumn]txfile.TxNumber
}

// updatedLater reports whether a transaction after the current one updates any of those columns of a row.
// A reject that is retried has no later transactions.
func (a *attempt) updatedLater(t *table, key []any, columns []int) (bool, error) {
	u := a.work.upload
	if u == nil {
		return false, nil
	}
	updates := a.session.laterUpdates
	if updates == nil || updates.incarnation != u.Incarnation || updates.firstFile > u.Position.Number {
		var err error
		updates, err = a.catalog.readLaterUpdates(u)
		if err != nil {
			return false, err
		}
		a.session.laterUpdates = updates
	}
	return slices.ContainsFunc(columns, func(column int) bool {
		return updates.last[rowColumn{t.Row(key), t.Columns[column].ID}] > a.tx.Number
	}), nil
}

// readLaterUpdates reads an upload, and the files that have arrived after it without a gap.
func (cat *catalog) readLaterUpdates(u *Upload) (*laterUpdates, error) {
	updates := &laterUpdates{
		incarnation: u.Incarnation, firstFile: u.Position.Number,
		last: map[rowColumn]txfile.TxNumber{},
	}
	for ; u != nil; u = u.following() {
		number := u.Txs
		for group, err := range u.Groups {
			if err != nil {
				return nil, err
			}
			for _, tx := range group {
				number++
				err := txfile.Each(tx.changes, func(c txfile.Change) error { return updates.add(cat, number, c) })
				if err != nil {
					return nil, err
				}
			}
		}
	}
	return updates, nil
}

// add notes a change of the transaction with that number, if it updates a reference.
func (updates *laterUpdates) add(cat *catalog, tx txfile.TxNumber, c txfile.Change) error {
	t := cat.tableOf(c)
	if t == nil || c.Op != txfile.Update {
		return nil
	}
	if !slices.ContainsFunc(t.parents, func(l parentLink) bool { return t.Writes(c, l.Columns) }) {
		return nil
	}
	key, err := cat.canonicalKey(t, c.Key)
	if err != nil {
		return engine.IgnoreRefusal(err)
	}
	for _, id := range c.Columns {
		updates.last[rowColumn{t.Row(key), id}] = tx
	}
	return nil
}

// following returns the file that continues this one, or nil if that has not arrived.
func (u *Upload) following() *Upload {
	if u.Next == nil {
		return nil
	}
	next := u.Next()
	if next == nil || next.Address != u.Address || next.Previous != u.Position {
		return nil
	}
	return next
}
