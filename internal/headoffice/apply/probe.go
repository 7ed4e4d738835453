package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A commit that is refused names no row, and a dry run has no commit. In both cases a probe looks for what
// the commit would find. A probe never decides whether work is applied, since the hub's role may be
// barred from rows that a foreign key can see.

// endProbe returns the refusal of the commit, or what a commit would refuse.
func (a *attempt) endProbe() error {
	if a.tx.commitRefusal != nil {
		return a.tx.commitRefusal
	}
	return wrapRefusal(a.ledger.Tx.CheckDeferred(), nil, nil)
}

// unlistedReferences returns the foreign keys that a change writes, and that lead to tables which the
// rules do not list.
func (t *table) unlistedReferences(c txfile.Change) (references []schema.Reference) {
	for _, r := range t.References {
		listed := slices.ContainsFunc(t.parents, func(l parentLink) bool { return l.Table == r.Table })
		if !listed && !r.Undeclared && t.Writes(c, r.Columns) {
			references = append(references, r)
		}
	}
	return references
}

// checkUnlistedParent fails if a written row refers to a row that an unlisted table lacks.
func (a *attempt) checkUnlistedParent(check rowCheck, r schema.Reference) error {
	t := check.table
	lacks, err := engine.LacksParent(a.ledger.Tx, t.Table.Table, check.key, r)
	if err != nil || !lacks {
		return wrapRefusal(err, t, check.key)
	}
	f := t.fail(rejects.Constraint, check.key, "%s", refusalMessages[engine.ForeignKey])
	f.columns = t.Names(r.Columns)
	f.cause = fmt.Sprintf("%s has no row that %s refers to", r.Table, strings.Join(f.columns, ", "))
	f.detail = f.cause
	return f
}

// removedTarget is the values that a foreign key may refer to, in a row that was deleted or updated.
type removedTarget struct {
	referrer engine.Referrer
	// parent names the row's table.
	parent string
	// values is nil if the values are not known.
	values []any
}

// queueOrphanChecks has a probe check, at its end, that nothing refers to a row of t as it was before.
// The row has gone or changed with the node's change to the row of root with that key. changed lists the
// row's updated columns, and is nil if the row is deleted.
func (a *attempt) queueOrphanChecks(root *table, key []any, t *table, before *row, changed []int) error {
	referrers, err := a.referrersToProbe(t.Name)
	if err != nil {
		return err
	}
	var removed []removedTarget
	for _, r := range referrers {
		targets := t.columnsNamed(r.To)
		unread := slices.ContainsFunc(targets, func(column int) bool { return !slices.Contains(before.known, column) })
		if !unread && len(targets) == len(r.Columns) && (changed == nil || overlaps(changed, targets)) {
			removed = append(removed, removedTarget{r, t.Name, before.pick(targets)})
		}
	}
	a.queueRemovedTargets(root, key, removed)
	return nil
}

// queueOrphanChecks is that of attempt, for the rows that an action or a trigger deletes or changes.
func (w *actionWalk) queueOrphanChecks(t *table, rows []transition, changed []int) error {
	for _, r := range rows {
		if err := w.attempt.queueOrphanChecks(w.root, w.key, t, r.before, changed); err != nil {
			return err
		}
	}
	return nil
}

// queueUnlistedOrphanChecks is queueOrphanChecks for the rows that a trigger has deleted from an unlisted
// table. Those rows are only counted, so any row that lacks its parent in that table fails the check.
func (a *attempt) queueUnlistedOrphanChecks(root *table, key []any, parent string) error {
	referrers, err := a.referrersToProbe(parent)
	if err != nil {
		return err
	}
	var removed []removedTarget
	for _, r := range referrers {
		if len(r.To) == len(r.Columns) {
			removed = append(removed, removedTarget{referrer: r, parent: parent})
		}
	}
	a.queueRemovedTargets(root, key, removed)
	return nil
}

func (a *attempt) queueRemovedTargets(root *table, key []any, removed []removedTarget) {
	if len(removed) > 0 {
		check := rowCheck{table: root, key: key, number: a.number, deleted: true, removedTargets: removed}
		a.progress.rowChecks = append(a.progress.rowChecks, check)
	}
}

// referrersToProbe returns the foreign keys to a table that the attempt must check itself.
// There are none unless it is a probe.
func (a *attempt) referrersToProbe(table string) ([]engine.Referrer, error) {
	if !a.tx.probe {
		return nil, nil
	}
	if referrers, known := a.tracer.referrers[table]; known {
		return referrers, nil
	}
	referrers, err := a.ledger.Tx.Referrers(table)
	if err != nil {
		return nil, err
	}
	if a.tracer.referrers == nil {
		a.tracer.referrers = map[string][]engine.Referrer{}
	}
	a.tracer.referrers[table] = referrers
	return referrers, nil
}

// checkNoOrphans fails if a row refers to values that no row has any more.
func (a *attempt) checkNoOrphans(check rowCheck, removed removedTarget) error {
	t, child := check.table, removed.referrer.Table
	orphaned, err := engine.HasOrphans(a.ledger.Tx, removed.referrer, removed.parent, removed.values)
	if err != nil || !orphaned {
		return wrapRefusal(err, t, check.key)
	}
	f := t.fail(rejects.Constraint, check.key, "%s", refusalMessages[engine.ForeignKey])
	f.detail = fmt.Sprintf("rows of %s still refer to it", child)
	if removed.parent != t.Name {
		f.detail = fmt.Sprintf("rows of %s still refer to rows of %s that go with it", child, removed.parent)
	}
	return f
}
