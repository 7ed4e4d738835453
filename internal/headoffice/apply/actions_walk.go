package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// transition is a row before and after a change. after is nil if the change deletes the row.
type transition struct{ before, after *row }

// actionWalk follows the foreign keys' actions from one change of a node's, and collects what they would destroy.
type actionWalk struct {
	attempt *attempt
	// root and key name the row that the node changes.
	root *table
	key  []any
	// deletes is set if the walk starts from a delete, and unset if it starts from an update.
	deletes bool
	visited map[visitedRow]bool
	losses  []loss
	// orphans are the rows that the actions delete, and that the node had seen and left. See orphans.go.
	orphans []loss
	// failures has the one failure that all the losses in a table share.
	failures map[*table]*failure
}

// visitedRow is a row that a walk has reached. action is nil if the row is deleted, and else is what changes it.
type visitedRow struct {
	table  *table
	key    value.Key
	action *action
}

// judgeActions judges a change to a row, and all that foreign keys will make of it, before it is written.
// changed lists the columns of an update, and losses has what the change itself would destroy.
// It reports whether an operator wants the change left out.
//
// If the node had foreign keys on, its own changes to the children came first, so any children that
// are left are news to it. If it had them off, it may have seen them all.
func (a *attempt) judgeActions(t *table, key []any, r transition, changed []int, losses []loss) (bool, error) {
	var orphans []loss
	if len(t.actions) > 0 {
		w := a.newWalk(t, key, r.after == nil)
		w.losses = losses
		if err := w.follow(t, []transition{r}, changed); err != nil {
			return false, err
		}
		losses, orphans = w.losses, w.orphans
	}
	leftOut, err := a.decideLosses(t, key, losses)
	if err != nil || leftOut {
		return leftOut, err
	}
	if r.after == nil {
		a.expectDelete(t, key)
	}
	return false, a.logOrphans(t, orphans)
}

// newWalk returns a walk that starts from a change to the row with that key.
func (a *attempt) newWalk(t *table, key []any, deletes bool) *actionWalk {
	w := &actionWalk{attempt: a, root: t, key: key, deletes: deletes, visited: map[visitedRow]bool{}}
	if deletes {
		w.markDeleted(t, key)
	}
	return w
}

// markDeleted keeps the walk from judging a row whose delete is judged elsewhere.
func (w *actionWalk) markDeleted(t *table, key []any) {
	w.visited[visitedRow{table: t, key: t.Row(key).Key}] = true
}

// follow judges what the transitions of some rows of a table do to the rows that refer to them, and so on
// down. changed lists the columns that change, and is nil if the rows are deleted.
func (w *actionWalk) follow(t *table, rows []transition, changed []int) error {
	if err := w.attempt.lockAgainstReferrers(t, rows, changed); err != nil {
		return err
	}
	for i := range t.actions {
		act := &t.actions[i]
		step := actionStep{parent: t, action: act, sets: act.cleared}
		clause := act.onDelete
		if changed != nil {
			step.sets = act.columns
			clause = act.onUpdate
		}
		if clause == "" || changed != nil && !overlaps(changed, act.targets) {
			continue
		}
		step.copiesParent = clause == cascade && step.sets != nil
		if err := w.followStep(step, rows); err != nil {
			return err
		}
	}
	return nil
}

// actionStep is what one action does to its child table, for one kind of change to its parent table.
type actionStep struct {
	parent *table
	action *action
	// sets lists the child's columns that the action sets. It is nil if the action deletes the children.
	sets []int
	// copiesParent is set if those columns get the parent's new values. Otherwise they are taken to become NULL.
	copiesParent bool
}

// right returns the right that a node would need, to do to the children itself what the action does.
func (s actionStep) right() rules.Accept {
	if s.sets == nil {
		return rules.Delete
	}
	return rules.Update
}

// followStep is follow for one action.
func (w *actionWalk) followStep(step actionStep, parents []transition) error {
	child := step.action.child
	if child.unlisted && child.Unusable != "" {
		w.addUnseen(step, nil) // its rows cannot even be counted
		return nil
	}
	children, err := w.readChildren(step, parents)
	if err != nil || len(children) == 0 {
		return err
	}
	if err := w.judgeChildren(step, children); err != nil {
		return err
	}
	if err := w.queueOrphanChecks(child, children, step.sets); err != nil {
		return err
	}
	return w.follow(child, children, step.sets)
}

// readChildren returns the rows that an action reaches from some parents, other than those already visited.
func (w *actionWalk) readChildren(step actionStep, parents []transition) ([]transition, error) {
	t, act, child := step.parent, step.action, step.action.child
	columns := withColumns(slices.Clone(child.alwaysRead), act.columns...)
	s := child.selection(columns)
	s.By = act.columns
	s.Collations = t.Collations(act.targets)
	s.Lock = !child.unlisted
	newParents := map[value.Key]*row{} // by the values that their children have now
	for _, parent := range parents {
		values := parent.before.pick(act.targets)
		if slices.Contains(values, nil) {
			continue
		}
		s.Values = append(s.Values, values)
		if step.copiesParent {
			newParents[t.Identify(act.targets, values)] = parent.after
		}
	}
	if err := w.attempt.flush(); err != nil {
		return nil, err
	}
	if len(s.Values) == 0 {
		return nil, nil
	}
	var children []transition
	var reached []visitedRow
	err := w.attempt.ledger.Tx.Select(s, func(selected []any) error {
		r := transition{before: child.rowFrom(columns, selected)}
		visit := visitedRow{table: child, key: child.identify(r.before, columns)}
		if w.visited[visit] {
			return nil // the row is deleted already
		}
		if step.sets != nil {
			visit.action = act
			parent := newParents[t.Identify(act.targets, r.before.pick(act.columns))]
			r.after = r.before.referringTo(parent, step.sets, act.targets)
		}
		if !w.visited[visit] {
			children = append(children, r)
			reached = append(reached, visit)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Rows are marked only now, since those of a table with no key may look alike.
	for _, visit := range reached {
		w.visited[visit] = true
	}
	return children, nil
}

// identify tells a row from others by its key, or if the table has no key, by the columns that were read.
func (t *table) identify(r *row, columns []int) value.Key {
	if len(t.Key) > 0 {
		columns = t.Key
	}
	return t.Identify(columns, r.pick(columns))
}

// referringTo returns a copy of the row whose columns have the values of a parent's targets, or NULL for no parent.
func (r *row) referringTo(parent *row, columns, targets []int) *row {
	after := &row{values: slices.Clone(r.values), known: r.known, tests: r.tests}
	for i, column := range columns {
		after.values[column] = nil
		if parent != nil {
			after.values[column] = parent.values[targets[i]]
		}
	}
	return after
}

// judgeChildren checks the rows that one action reaches against the node's rights, and against what it had seen.
func (w *actionWalk) judgeChildren(step actionStep, children []transition) error {
	a, child := w.attempt, step.action.child
	deleted := step.sets == nil
	keys := make([][]any, len(children))
	for i, r := range children {
		keys[i] = r.before.pick(child.Key)
		if deleted {
			a.expectDelete(child, keys[i])
		}
		if child.unlisted {
			w.addUnseen(step, r.before)
			continue
		}
		name := child.Row(keys[i])
		if _, reinserted := a.reinserts.deletes[name]; reinserted && deleted {
			return child.failDeleted(keys[i])
		}
		delete(a.rows, name)
		if deleted {
			a.noteCascaded(name)
		}
	}
	if child.unlisted {
		return nil
	}
	allNews, err := a.assumeNews(child, keys)
	if err != nil {
		return err
	}
	for i, r := range children {
		if err := w.judgeChild(step, r, allNews[i]); err != nil {
			return err
		}
	}
	return nil
}

// noteCascaded notes that the current change deletes a row by a cascade.
func (a *attempt) noteCascaded(name schema.Row) {
	if a.progress.cascadedBy == nil {
		a.progress.cascadedBy = map[schema.Row]int{}
	}
	a.progress.cascadedBy[name] = a.number
}

// judgeChild is judgeChildren for one row of a listed table, with its news.
func (w *actionWalk) judgeChild(step actionStep, r transition, n news) error {
	child := step.action.child
	key := r.before.pick(child.Key)
	deleted := step.sets == nil
	holds, entitled, err := w.attempt.holdsWithRight(child, key, r.before, step.right())
	if err != nil {
		return err
	}
	if entitled && deleted {
		w.attempt.authority.RecordInsert(child.Table, key) // so that the node's own delete of the row may follow
	}
	expendable := child.mayCascadeFrom(w.root, step.parent)
	if !expendable {
		if err := w.checkRights(step, r, holds, entitled); err != nil {
			return err
		}
	}
	overwritten := engine.Every
	if !deleted {
		overwritten = child.mask(step.sets)
	}
	switch {
	case holds && w.attempt.tx.mayNotHaveSeen(n, overwritten), !holds && (w.deletes || expendable):
		w.addUnseen(step, r.before)
	case deleted:
		return w.judgeOrphan(step, r.before)
	}
	return nil
}

// holdsWithRight reports whether the node holds a row at all, and whether it holds the row with that right.
func (a *attempt) holdsWithRight(t *table, key []any, r *row, right rules.Accept) (holds, entitled bool, err error) {
	entitled, err = a.authority.Holds(t.Table, key, t.routed(r), right)
	if err != nil || entitled {
		return entitled, entitled, err
	}
	holds, err = a.authority.Holds(t.Table, key, t.routed(r), 0)
	return holds, false, err
}

// checkRights fails if an action does to a row what the node could not do itself. But a delete that reaches
// a row which the node does not hold passes here: it becomes a conflict, which an operator can read.
func (w *actionWalk) checkRights(step actionStep, r transition, holds, entitled bool) error {
	a, child := w.attempt, step.action.child
	readonly := slices.ContainsFunc(step.sets, func(column int) bool {
		f := child.fieldAt(column)
		return f != nil && f.Readonly
	})
	switch {
	case child.Accept&step.right() == 0, holds && !entitled, readonly:
		verb := "changing"
		if w.deletes {
			verb = "deleting"
		}
		return a.deny(w.root, w.key, "%s it would change rows of %s, which nodes may not", verb, child.nodeName)
	case !holds && !w.deletes:
		return a.deny(w.root, w.key, "changing it would change rows of %s that this node does not hold", child.nodeName)
	}
	// A row that follows its parent goes wherever the parent does.
	rerouted := slices.ContainsFunc(child.Rules, func(rule plan.Rule) bool {
		return overlaps(rule.By, step.sets) && (!rule.Follow || rule.Via != step.parent.ID)
	})
	if !holds || !rerouted {
		return nil
	}
	return a.checkMove(child, r.before.pick(child.Key), step.sets, r.before, r.after)
}

// addUnseen adds the loss of a row that an action reaches, and that the node had not seen.
// r is nil if the rows are not known.
func (w *actionWalk) addUnseen(step actionStep, r *row) {
	child := step.action.child
	if w.failures == nil {
		w.failures = map[*table]*failure{}
	}
	if w.failures[child] == nil {
		does := "changing it would change"
		if w.deletes {
			does = "deleting it would take"
		}
		w.failures[child] = w.root.failUnseen(w.key, does, child)
	}
	w.losses = append(w.losses, loss{table: child, parent: step.parent, row: r, why: w.failures[child]})
}
