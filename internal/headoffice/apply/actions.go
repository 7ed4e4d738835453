package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// action is a plan.Action, ready for applying.
type action struct {
	child *table
	// columns are the child's, and targets the parent's.
	columns, targets   []int
	onDelete, onUpdate string
	// cleared has those of columns that onDelete sets, if it is not CASCADE.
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
	indexes := func(t *table, names []string) (columns []int) {
		for _, name := range names {
			columns = append(columns, t.Column(name))
		}
		return columns
	}
	for _, planned := range p.Actions {
		l := action{child: listed[planned.Child], onDelete: planned.OnDelete, onUpdate: planned.OnUpdate}
		if l.child == nil || slices.Contains(indexes(l.child, planned.Columns), -1) {
			l.child = unlisted[planned.Child]
		}
		l.columns, l.cleared = indexes(l.child, planned.Columns), indexes(l.child, planned.Sets)
		if l.cleared == nil && l.onDelete != cascade {
			l.cleared = l.columns
		}
		for _, parent := range []*table{listed[planned.Parent], unlisted[planned.Parent]} {
			if parent == nil {
				continue
			}
			l.targets = indexes(parent, planned.To)
			if !slices.Contains(l.targets, -1) {
				parent.actions, parent.alwaysRead = append(parent.actions, l), withColumns(parent.alwaysRead, l.targets...)
			}
		}
	}
}

// effect is what a change does to one row. after is nil if it deletes the row.
type effect struct{ before, after *row }

// actionWalk follows the foreign keys' actions from one change of a node's.
type actionWalk struct {
	attempt *attempt
	// root and key name the row that the node changes, and verb says how.
	root *table
	key  []any
	verb string
	// visited has the rows that are deleted, and with an action, those that it changes.
	visited map[visit]bool
	losses  []loss
	// orphans are the rows that it deletes, and that the node had seen and left.
	orphans []loss
	// unseenIn has the failure for each table that loses rows.
	unseenIn map[*table]*failure
}

type visit struct {
	table  *table
	key    value.Key
	action *action
}

// judgeActions judges a change to a row, and all that foreign keys will make of it, before
// it is written. changed lists the columns of an update, and losses what the change
// itself would destroy. It reports whether an operator wants the change left out.
//
// With foreign keys on, the node's own changes to the children came first, so any that
// are left are news to it. With them off, it may have seen them all.
func (a *attempt) judgeActions(t *table, key []any, e effect, changed []int, losses []loss) (kept bool, err error) {
	var orphans []loss
	if len(t.actions) > 0 {
		w := a.newWalk(t, key, e.after == nil)
		w.losses = losses
		if err := w.follow(t, []effect{e}, changed); err != nil {
			return false, err
		}
		losses, orphans = w.losses, w.orphans
	}
	kept, err = a.decideLosses(t, key, losses)
	if kept || err != nil {
		return kept, err
	}
	if e.after == nil {
		a.expectDelete(t, key)
	}
	return false, a.logOrphans(t, orphans)
}

// newWalk starts from a change to the row with that key.
func (a *attempt) newWalk(t *table, key []any, deletes bool) *actionWalk {
	w := &actionWalk{attempt: a, root: t, key: key, verb: "changing", visited: map[visit]bool{}}
	if deletes {
		w.verb = "deleting"
		w.visited[visit{table: t, key: t.Row(key).Key}] = true
	}
	return w
}

// follow judges what the effects on some rows of a table do to the rows that refer to
// them. With no changed columns, the rows are deleted.
func (w *actionWalk) follow(t *table, effects []effect, changed []int) error {
	if err := w.attempt.lockAgainstReferrers(t, effects, changed); err != nil {
		return err
	}
	for i := range t.actions {
		l := &t.actions[i]
		does, sets := l.onDelete, l.cleared
		if changed != nil {
			does, sets = l.onUpdate, l.columns
		}
		if does == "" || changed != nil && !overlaps(changed, l.targets) {
			continue
		}
		children, err := w.children(t, l, effects, does, sets)
		if err != nil {
			return err
		}
		if len(children) == 0 {
			continue
		}
		if err := w.judgeChildren(t, l, children, sets); err != nil {
			return err
		}
		if err := w.noteAllVacated(l.child, children, sets); err != nil {
			return err
		}
		if err := w.follow(l.child, children, sets); err != nil {
			return err
		}
	}
	return nil
}

// children reads the rows that an action reaches from some parents, and has not yet.
// sets is nil if it deletes them.
func (w *actionWalk) children(t *table, l *action, parents []effect, does string, sets []int) (children []effect, err error) {
	child := l.child
	if child.unlisted && child.Unusable != "" {
		w.addLoss(loss{table: child, parent: t, why: w.failUnseen(child)}) // its rows cannot even be counted
		return nil, nil
	}
	columns := withColumns(slices.Clone(child.alwaysRead), l.columns...)
	s := child.selection(columns)
	s.By, s.Collations, s.Lock = l.columns, t.Collations(l.targets), !child.unlisted
	follows := map[value.Key]*row{}
	for _, parent := range parents {
		if values := parent.before.pick(l.targets); !slices.Contains(values, nil) {
			s.Values = append(s.Values, values)
			if does == cascade && sets != nil {
				follows[t.Identify(l.targets, values)] = parent.after
			}
		}
	}
	if err := w.attempt.flush(); err != nil || len(s.Values) == 0 {
		return nil, err
	}
	var reached []visit
	err = w.attempt.ledger.Tx.Select(s, func(selected []any) error {
		e := effect{before: child.rowFrom(columns, selected)}
		v := visit{table: child, key: child.identify(e.before, columns)}
		if w.visited[v] {
			return nil
		}
		if sets != nil {
			v.action = l
			e.after = e.before.withValues(sets, follows[t.Identify(l.targets, e.before.pick(l.columns))], l.targets)
		}
		if !w.visited[v] {
			children, reached = append(children, e), append(reached, v)
		}
		return nil
	})
	for _, v := range reached {
		w.visited[v] = true
	}
	return children, err
}

// identify tells a row from others by its key, or if the table has none, by the columns read.
func (t *table) identify(r *row, columns []int) value.Key {
	if len(t.Key) > 0 {
		columns = t.Key
	}
	return t.Identify(columns, r.pick(columns))
}

// withValues returns the row with some columns set as the targets of another, or with
// no other, to NULL.
func (r *row) withValues(columns []int, from *row, targets []int) *row {
	after := &row{values: slices.Clone(r.values), has: r.has, tests: r.tests}
	for i, column := range columns {
		after.values[column] = nil
		if from != nil {
			after.values[column] = from.values[targets[i]]
		}
	}
	return after
}

// judgeChildren checks the rows that one action reaches against the node's rights, and against
// what it had seen.
func (w *actionWalk) judgeChildren(parent *table, l *action, children []effect, sets []int) error {
	child := l.child
	keys := make([][]any, len(children))
	for i, e := range children {
		keys[i] = e.before.pick(child.Key)
		if sets == nil {
			w.attempt.expectDelete(child, keys[i])
		}
		if child.unlisted {
			w.addLoss(loss{table: child, parent: parent, row: e.before, why: w.failUnseen(child)})
			continue
		}
		if _, saving := w.attempt.reinserting[child.Row(keys[i])]; saving && sets == nil {
			return child.failDeleted(keys[i])
		}
		delete(w.attempt.rows, child.Row(keys[i]))
		if sets == nil {
			if w.attempt.cascadedBy == nil {
				w.attempt.cascadedBy = map[schema.Row]int{}
			}
			w.attempt.cascadedBy[child.Row(keys[i])] = w.attempt.number
		}
	}
	if child.unlisted {
		return nil
	}
	all, err := w.attempt.assumeNews(child, keys)
	for i := 0; err == nil && i < len(children); i++ {
		err = w.judgeRow(parent, l, children[i], sets, all[i])
	}
	return err
}

func (w *actionWalk) judgeRow(parent *table, l *action, e effect, sets []int, n news) error {
	child, key := l.child, e.before.pick(l.child.Key)
	needs, columns := rules.Delete, engine.Every
	if sets != nil {
		needs, columns = rules.Update, child.mask(sets)
	}
	entitled, err := w.attempt.authority.Holds(child.Table, key, child.routed(e.before), needs)
	holds := entitled
	if err == nil && !entitled {
		holds, err = w.attempt.authority.Holds(child.Table, key, child.routed(e.before), 0)
	}
	if err != nil {
		return err
	}
	if entitled && sets == nil {
		w.attempt.authority.RecordInsert(child.Table, key) // so that the node's own delete of it may follow
	}
	expendable := child.goesWith(w.root, parent)
	if !expendable {
		if err := w.checkRights(parent, l, e, sets, holds, entitled && child.Accept&needs != 0); err != nil {
			return err
		}
	}
	if holds && n.anyIn(columns) || !holds && (w.verb == "deleting" || expendable) {
		w.addLoss(loss{table: child, parent: parent, row: e.before, why: w.failUnseen(child)})
	} else if sets == nil {
		return w.judgeOrphan(parent, l, e.before)
	}
	return nil
}

// checkRights fails if an action does to a row what the node could not do itself. A row
// that it does not hold makes its delete a conflict, which an operator can read.
func (w *actionWalk) checkRights(parent *table, l *action, e effect, sets []int, holds, entitled bool) error {
	child := l.child
	needs := rules.Update
	if sets == nil {
		needs = rules.Delete
	}
	readonly := slices.ContainsFunc(sets, func(column int) bool {
		f := child.field(child.Columns[column].ID)
		return f != nil && f.Readonly
	})
	switch {
	case child.Accept&needs == 0, holds && !entitled, readonly:
		return w.attempt.deny(w.root, w.key, "%s it would change rows of %s, which nodes may not", w.verb, child.nodeName)
	case !holds && w.verb != "deleting":
		return w.attempt.deny(w.root, w.key, "changing it would change rows of %s that this node does not hold", child.nodeName)
	}
	// A row that follows its parent goes wherever that does.
	rerouted := slices.ContainsFunc(child.Rules, func(r plan.Rule) bool {
		return overlaps(r.By, sets) && (!r.Follow || r.Via != parent.ID)
	})
	if !holds || !rerouted {
		return nil
	}
	return w.attempt.checkMove(child, e.before.pick(child.Key), sets, e.before, e.after)
}

func (w *actionWalk) addLoss(l loss) { w.losses = append(w.losses, l) }

func (w *actionWalk) failUnseen(of *table) *failure {
	if w.unseenIn[of] == nil {
		if w.unseenIn == nil {
			w.unseenIn = map[*table]*failure{}
		}
		does := "take"
		if w.verb != "deleting" {
			does = "change"
		}
		w.unseenIn[of] = w.root.failUnseen(w.key, w.verb+" it would "+does, of)
	}
	return w.unseenIn[of]
}
