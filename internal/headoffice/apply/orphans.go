package apply

import (
	"github.com/satchel/satchel/rejects"
)

// With foreign keys off, a node's delete leaves the rows that refer to the deleted one,
// and the hub's ON DELETE CASCADE takes these orphans. That is what the schema asks for,
// unless the node goes on to give them another parent. Where its waiting files show
// that, the delete is a reject. Since such work may also be yet to come, the orphans
// are kept in the conflict log.

// judgeOrphan judges a row that the node holds, and that its delete cascades to.
func (w *actionWalk) judgeOrphan(parent *table, l *action, r *row) error {
	child, key := l.child, r.pick(l.child.Key)
	moved, err := w.attempt.movedLater(child, key, l.columns)
	if err != nil {
		return err
	}
	if !moved {
		w.orphans = append(w.orphans, loss{table: child, parent: parent, row: r})
		return nil
	}
	const cause = "deleting it would take rows of %s that this node moves later; retry it once they have moved"
	w.addLoss(loss{table: child, row: r, why: w.root.fail(rejects.Conflict, w.key, cause, child.nodeName)})
	return nil
}

// logOrphans keeps them whole in the conflict log, unless the rules say what may just go.
func (a *attempt) logOrphans(root *table, orphans []loss) error {
	for _, l := range orphans {
		if l.table.goesWith(root, l.parent) {
			continue
		}
		if err := a.logRow(l.table, l.row.pick(l.table.Key), "cascade"); err != nil {
			return err
		}
	}
	return nil
}
