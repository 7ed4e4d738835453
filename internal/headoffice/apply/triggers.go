package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/steps"
)

// What a trigger of the hub's deletes cannot be foreseen, so it is found afterwards. If
// the node may not have seen those rows, its transaction starts again, and they are judged
// before the change that takes them, like the rows of a cascade.

// deleteWatch notes what an attempt's writes delete beside the rows that it has judged.
type deleteWatch struct {
	source engine.DeleteWatch
	// counts has the rows that are foreseen by table, and rows those of listed tables.
	counts map[string]int
	rows   map[schema.Row]bool
	// number, table and key are those of the last write, and unchecked is set until that is judged.
	number    int
	table     *table
	key       []any
	unchecked bool
}

// watchDeletes starts a watch, or starts it anew after SQL that is not to be judged.
func (a *attempt) watchDeletes() error {
	watch, err := a.ledger.Tx.WatchDeletes(a.session.capture)
	a.watch = nil
	if watch != nil {
		a.watch = &deleteWatch{source: watch, counts: map[string]int{}, rows: map[schema.Row]bool{}}
	}
	return err
}

// expectDelete notes a row that has been judged, and is about to be deleted.
func (a *attempt) expectDelete(t *table, key []any) {
	if a.watch == nil {
		return
	}
	a.watch.counts[t.FullName()]++
	if !t.unlisted {
		a.watch.rows[t.Row(key)] = true
	}
}

// checkTriggers judges what triggers have deleted since it was last called. In sets it
// cannot know which change did that, nor which made up for it, and so fails if there is anything.
func (a *attempt) checkTriggers() error {
	w := a.watch
	if w == nil || !w.unchecked || len(a.postponed) > 0 {
		return nil
	}
	if err := a.flush(); err != nil {
		return err
	}
	deleted, err := w.source.Unforeseen(w.counts)
	if err != nil {
		a.number = 0 // only a deferred trigger can refuse here, and it names no change
		return refused(err, nil, nil)
	}
	if len(deleted) > 0 && !a.stepwise {
		return startAgain()
	}
	defer func(number int) { a.number = number }(a.number)
	a.number = w.number
	var losses []loss
	for _, d := range deleted {
		some, err := a.lossesIn(d)
		if err != nil {
			return err
		}
		losses = append(losses, some...)
	}
	w.unchecked = false
	clear(w.counts)
	clear(w.rows)
	_, err = a.decideLosses(w.table, w.key, losses)
	if f := asFailure(err); f != nil {
		f.change = w.number
	}
	return err
}

// checkAllTriggers is checkTriggers at the end of a transaction, when those that wait
// for the commit can run too.
func (a *attempt) checkAllTriggers() error {
	if a.watch == nil || a.watch.table == nil {
		return nil
	}
	if deferred, defers := a.watch.source.(engine.DeferredWatch); defers {
		if err := a.flush(); err != nil {
			return err
		}
		if err := deferred.RunDeferred(); err != nil {
			return refused(err, nil, nil)
		}
		a.watch.unchecked = true
	}
	return a.checkTriggers()
}

const triggerDeletes = "a trigger at the hub would delete"

// deletedRows are some of one table's that a trigger will delete.
type deletedRows struct {
	table *table
	keys  [][]any
}

// lossesIn returns what triggers deleted of an unlisted table. Of a listed one, it notes
// the rows that the next try must judge.
func (a *attempt) lossesIn(d engine.Deleted) ([]loss, error) {
	w := a.watch
	at := slices.IndexFunc(a.session.Plan.Tables, func(t *plan.Table) bool { return t.FullName() == d.Table })
	if at < 0 && d.Count == 0 {
		return nil, nil
	}
	if at < 0 {
		t := &table{Table: &plan.Table{Table: &schema.Table{Name: d.Table}, Label: d.Table}, unlisted: true}
		losses := []loss{{table: t, count: d.Count, why: w.table.failUnseen(w.key, triggerDeletes, t)}}
		return losses, a.noteUnreadVacated(w.table, w.key, d.Table)
	}
	t := a.catalog.tables[a.session.Plan.Tables[at].ID]
	rows, err := a.goneRows(t, d.Entries)
	switch {
	case err != nil || len(rows) == 0:
		return nil, err
	case len(a.removed) > 0: // a row that is only being saved takes nothing with it at the node
		return nil, w.table.failUnseen(w.key, triggerDeletes, t)
	}
	for _, r := range rows {
		if err := a.noteVacated(w.table, w.key, t, r, nil); err != nil {
			return nil, err
		}
	}
	if len(t.actions) == 0 { // else what they set off is judged too
		rows, err = a.unseenRows(t, rows)
		if err != nil || len(rows) == 0 {
			return nil, err
		}
	}
	doomed := deletedRows{table: t}
	for _, r := range rows {
		doomed.keys = append(doomed.keys, r.pick(t.Key))
	}
	revision := a.tx.revise()
	revision.triggerDeleted[a.number] = append(revision.triggerDeleted[a.number], doomed)
	return nil, nil
}

// unseenRows returns those of some rows that the node neither holds nor caused, or of
// which there is news.
func (a *attempt) unseenRows(t *table, rows []*row) (unseen []*row, err error) {
	keys := make([][]any, len(rows))
	for i, r := range rows {
		keys[i] = r.pick(t.Key)
	}
	all, err := a.searchNews(t, keys)
	if err != nil {
		return nil, err
	}
	for i, r := range rows {
		holds, err := a.authority.Holds(t.Table, keys[i], t.routed(r), 0)
		if err != nil {
			return nil, err
		}
		if !holds && !all[i].made || all[i].any() {
			unseen = append(unseen, r)
		}
	}
	return unseen, nil
}

// judgeTriggerDeleted judges the rows that an earlier try saw triggers delete with the change in
// hand, which is to the row with that key. It reports whether an operator wants that left out.
func (a *attempt) judgeTriggerDeleted(t *table, key []any, deletes bool) (kept bool, err error) {
	doomed := a.tx.revision.triggerDeleted[a.number]
	if len(doomed) == 0 {
		return false, nil
	}
	w := a.newWalk(t, key, deletes)
	w.verb = "deleting"
	for _, d := range doomed {
		for _, key := range d.keys {
			w.visited[visit{table: d.table, key: d.table.Row(key).Key}] = true
		}
	}
	for _, d := range doomed {
		if err := w.followTriggerDeleted(d); err != nil {
			return false, err
		}
	}
	return a.decideLosses(t, key, w.losses)
}

func (w *actionWalk) followTriggerDeleted(d deletedRows) error {
	var rows []*row
	var effects []effect
	err := w.attempt.readRows(d.table, d.table.alwaysRead, d.table.Key, d.keys, func(r *row) error {
		rows, effects = append(rows, r), append(effects, effect{before: r})
		return nil
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	if err := w.noteAllVacated(d.table, effects, nil); err != nil {
		return err
	}
	unseen, err := w.attempt.unseenRows(d.table, rows)
	if err != nil {
		return err
	}
	why := w.root.failUnseen(w.key, triggerDeletes, d.table)
	for _, r := range unseen {
		w.addLoss(loss{table: d.table, row: r, why: why})
	}
	return w.follow(d.table, effects, nil)
}

// goneRows returns, as they were, the rows of some Deletes that were not foreseen and
// have not been put back.
func (a *attempt) goneRows(t *table, deletes []engine.Entry) (rows []*row, err error) {
	var keys [][]any
	candidates := map[schema.Row]bool{}
	for _, d := range a.tx.revision.triggerDeleted[a.number] {
		for _, key := range d.keys {
			a.watch.rows[d.table.Row(key)] = true // they have been judged
		}
	}
	logged := t.CapturedWithSums().Columns
	for _, e := range deletes {
		r := t.rowFrom(logged, e.Row)
		key := r.pick(t.Key)
		if name := t.Row(key); !e.Moved && !a.watch.rows[name] && !candidates[name] {
			candidates[name] = true
			rows, keys = append(rows, r), append(keys, key)
		}
	}
	err = a.readRows(t, t.Key, t.Key, keys, func(r *row) error {
		delete(candidates, t.Row(r.pick(t.Key)))
		return nil
	})
	rows = slices.DeleteFunc(rows, func(r *row) bool { return !candidates[t.Row(r.pick(t.Key))] })
	return rows, err
}

// runSQL runs SQL that the rules give, with flags that say so in the log. What it deletes
// is the rules' decision.
func (a *attempt) runSQL(flags engine.Stamp, run func() error) error {
	if err := steps.Run(a.flushAndDropRows, a.checkTriggers, a.checkReferences); err != nil {
		return err
	}
	if err := a.withFlags(flags, run); err != nil {
		return err
	}
	a.changed = true
	clear(a.rows)
	clear(a.work.untouched)
	return a.watchDeletes()
}
