package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/txfile"
)

// An action is a foreign key's ON DELETE or ON UPDATE, by which a change to one row deletes or changes others.
// This file prepares the actions, and actions_walk.go judges what they would do.

// action is a plan.Action, with its tables and columns looked up.
type action struct {
	child *table
	// columns are the child's, and targets are the parent's columns that they refer to.
	columns, targets   []int
	onDelete, onUpdate string
	// cleared has those of columns that onDelete sets. It is nil if onDelete is CASCADE.
	cleared []int
}

const cascade = "CASCADE"

// prepareActions gives each table, listed or not, the actions that it sets off.
func prepareActions(p *plan.Plan, tables map[txfile.TableID]*table) {
	listed, unlisted := map[string]*table{}, map[string]*table{}
	for _, t := range tables {
		listed[t.FullName()] = t
	}
	for _, described := range p.Unlisted {
		planned := &plan.Table{Table: described, Label: described.FullName()}
		unlisted[planned.Label] = &table{Table: planned, unlisted: true, alwaysRead: slices.Clone(described.Key)}
	}
	for _, planned := range p.Actions {
		child := listed[planned.Child]
		if child == nil || slices.Contains(child.columnsNamed(planned.Columns), -1) {
			child = unlisted[planned.Child]
		}
		act := action{
			child: child, columns: child.columnsNamed(planned.Columns), cleared: child.columnsNamed(planned.Sets),
			onDelete: planned.OnDelete, onUpdate: planned.OnUpdate,
		}
		if act.cleared == nil && act.onDelete != cascade {
			act.cleared = act.columns
		}
		for _, parent := range []*table{listed[planned.Parent], unlisted[planned.Parent]} {
			if parent == nil {
				continue
			}
			act.targets = parent.columnsNamed(planned.To)
			if !slices.Contains(act.targets, -1) {
				parent.actions = append(parent.actions, act)
				parent.alwaysRead = withColumns(parent.alwaysRead, act.targets...)
			}
		}
	}
}

// columnsNamed returns the index of each named column, or -1 for a column that the table lacks.
func (t *table) columnsNamed(names []string) (columns []int) {
	for _, name := range names {
		columns = append(columns, t.Column(name))
	}
	return columns
}

// updateSetsOffActions reports whether an update of those columns sets off any ON UPDATE.
func (t *table) updateSetsOffActions(columns []int) bool {
	return slices.ContainsFunc(t.actions, func(act action) bool {
		return act.onUpdate != "" && overlaps(act.targets, columns)
	})
}

// lockAgainstReferrers keeps new rows from referring to rows whose referrers are about to be read, since an
// action would delete or change those new rows unjudged. The lock that getRow takes still lets such rows in.
// changed lists the columns of an update, and is nil for a delete.
func (a *attempt) lockAgainstReferrers(t *table, rows []transition, changed []int) error {
	applies := func(act action) bool { return changed == nil || overlaps(changed, act.targets) }
	if !a.session.DB.Traits().LocksRows || t.unlisted || !slices.ContainsFunc(t.actions, applies) {
		return nil
	}
	s := engine.Selection{Table: t.Table.Table, Columns: t.Key, By: t.Key, Lock: true}
	for _, r := range rows {
		s.Values = append(s.Values, r.before.pick(t.Key))
	}
	return a.ledger.Tx.Select(s, nil)
}
