package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
)

// What a trigger at the hub deletes cannot be foreseen, so it is found afterwards. If the node may not have
// seen those rows, its transaction starts again. The rows are then judged before the change that deletes
// them, like the rows of a cascade.

// deleteWatch notes what an attempt's writes delete, beside the rows that the attempt has judged.
type deleteWatch struct {
	source engine.DeleteWatch
	// expectedCounts has the number of judged deletes in each table, and expectedRows has their rows
	// in listed tables.
	expectedCounts map[string]int
	expectedRows   map[schema.Row]bool
	// number, table and key are those of the last write.
	number int
	table  *table
	key    []any
	// unchecked is set until checkTriggers has judged the last write.
	unchecked bool
}

func (w *deleteWatch) noteWrite(number int, t *table, key []any) {
	w.number, w.table, w.key = number, t, key
	w.unchecked = true
}

// watchDeletes starts a watch. It forgets what was deleted before.
func (a *attempt) watchDeletes() error {
	a.watch = nil
	source, err := a.ledger.Tx.WatchDeletes(a.session.capture)
	if err != nil || source == nil {
		return err
	}
	a.watch = &deleteWatch{source: source, expectedCounts: map[string]int{}, expectedRows: map[schema.Row]bool{}}
	return nil
}

// expectDelete notes a row that has been judged, and is about to be deleted.
func (a *attempt) expectDelete(t *table, key []any) {
	if a.watch == nil {
		return
	}
	a.watch.expectedCounts[t.FullName()]++
	if !t.unlisted {
		a.watch.expectedRows[t.Row(key)] = true
	}
}

// checkTriggers judges what triggers have deleted since it was last called. In sets it cannot know which
// change caused a delete, nor which change made up for it, and so fails if triggers have deleted anything.
func (a *attempt) checkTriggers() error {
	w := a.watch
	if w == nil || !w.unchecked || len(a.writes.postponed) > 0 {
		return nil
	}
	if err := a.flush(); err != nil {
		return err
	}
	deleted, err := w.source.Unforeseen(w.expectedCounts)
	if err != nil {
		a.number = 0 // only a deferred trigger can refuse here, and it names no change
		return wrapRefusal(err, nil, nil)
	}
	if len(deleted) > 0 && !a.stepwise {
		return startAgain()
	}
	current := a.number
	a.number = w.number
	err = a.judgeLastWrite(deleted)
	a.number = current
	return err
}

// judgeLastWrite judges what triggers have deleted with the attempt's last write.
func (a *attempt) judgeLastWrite(deleted []engine.Deleted) error {
	w := a.watch
	var losses []loss
	for _, d := range deleted {
		at := slices.IndexFunc(a.session.Plan.Tables, func(t *plan.Table) bool { return t.FullName() == d.Table })
		switch {
		case at >= 0:
			t := a.catalog.tables[a.session.Plan.Tables[at].ID]
			if err := a.noteTriggerDeleted(t, d.Entries); err != nil {
				return err
			}
		case d.Count != 0:
			losses = append(losses, w.unlistedLoss(d))
			if err := a.queueUnlistedOrphanChecks(w.table, w.key, d.Table); err != nil {
				return err
			}
		}
	}
	w.unchecked = false
	clear(w.expectedCounts)
	clear(w.expectedRows)
	_, err := a.decideLosses(w.table, w.key, losses)
	return inChange(w.number, err)
}

// checkAllTriggers is checkTriggers at the end of a transaction, when deferred triggers can run too.
func (a *attempt) checkAllTriggers() error {
	if a.watch == nil || a.watch.table == nil {
		return nil
	}
	if deferred, defers := a.watch.source.(engine.DeferredWatch); defers {
		if err := a.flush(); err != nil {
			return err
		}
		if err := deferred.RunDeferred(); err != nil {
			return wrapRefusal(err, nil, nil)
		}
		a.watch.unchecked = true
	}
	return a.checkTriggers()
}

const triggerDeletes = "a trigger at the hub would delete"

// unlistedLoss returns the loss of the rows that triggers have deleted from an unlisted table.
func (w *deleteWatch) unlistedLoss(d engine.Deleted) loss {
	t := &table{Table: &plan.Table{Table: &schema.Table{Name: d.Table}, Label: d.Table}, unlisted: true}
	return loss{table: t, count: d.Count, why: w.table.failUnseen(w.key, triggerDeletes, t)}
}

// deletedRows are rows of one table that a trigger will delete.
type deletedRows struct {
	table *table
	keys  [][]any
}

// noteTriggerDeleted reads the Deletes that the last write logged in a listed table, and adds the rows that
// the next try must judge to the transaction's revision.
func (a *attempt) noteTriggerDeleted(t *table, entries []engine.Entry) error {
	w := a.watch
	rows, err := a.unexpectedDeletes(t, entries)
	if err != nil || len(rows) == 0 {
		return err
	}
	if len(a.reinserts.removed) > 0 { // at the node, a reinsert takes no other rows with it
		return w.table.failUnseen(w.key, triggerDeletes, t)
	}
	for _, r := range rows {
		if err := a.queueOrphanChecks(w.table, w.key, t, r, nil); err != nil {
			return err
		}
	}
	// In a table with actions, even the rows that the node had seen are judged, for what they set off.
	if len(t.actions) == 0 {
		rows, err = a.unseenRows(t, rows)
		if err != nil || len(rows) == 0 {
			return err
		}
	}
	revision := a.tx.revise()
	revision.triggerDeleted[a.number] = append(revision.triggerDeleted[a.number], deletedRows{t, t.keysOf(rows)})
	return nil
}

// unexpectedDeletes returns, as they were, the rows of some Deletes that were not judged and have not been put back.
func (a *attempt) unexpectedDeletes(t *table, entries []engine.Entry) ([]*row, error) {
	for _, judged := range a.tx.revision.triggerDeleted[a.number] {
		for _, key := range judged.keys {
			a.watch.expectedRows[judged.table.Row(key)] = true
		}
	}
	var rows []*row
	gone := map[schema.Row]bool{}
	logged := t.CapturedWithSums().Columns
	for _, e := range entries {
		r := t.rowFrom(logged, e.Row)
		if name := t.nameOf(r); !e.Moved && !a.watch.expectedRows[name] && !gone[name] {
			gone[name] = true
			rows = append(rows, r)
		}
	}
	err := a.readRows(t, t.Key, t.Key, t.keysOf(rows), func(r *row) error {
		delete(gone, t.nameOf(r))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(rows, func(r *row) bool { return !gone[t.nameOf(r)] }), nil
}

// keysOf returns the key of each row.
func (t *table) keysOf(rows []*row) [][]any {
	keys := make([][]any, len(rows))
	for i, r := range rows {
		keys[i] = r.pick(t.Key)
	}
	return keys
}

// unseenRows returns those of some rows that the node neither holds nor caused, or of which there is news.
func (a *attempt) unseenRows(t *table, rows []*row) ([]*row, error) {
	keys := t.keysOf(rows)
	allNews, err := a.searchNews(t, keys)
	if err != nil {
		return nil, err
	}
	var unseen []*row
	for i, r := range rows {
		holds, err := a.authority.Holds(t.Table, keys[i], t.routed(r), 0)
		if err != nil {
			return nil, err
		}
		if !holds && !allNews[i].insertedByOwnWork || a.tx.mayNotHaveSeen(allNews[i], engine.Every) {
			unseen = append(unseen, r)
		}
	}
	return unseen, nil
}

// judgeTriggerDeleted judges the rows that an earlier try saw triggers delete with the current change,
// which is to the row with that key. It reports whether an operator wants the change left out.
func (a *attempt) judgeTriggerDeleted(t *table, key []any, isDelete bool) (leftOut bool, err error) {
	deleted := a.tx.revision.triggerDeleted[a.number]
	if len(deleted) == 0 {
		return false, nil
	}
	w := a.newWalk(t, key, true)
	if !isDelete {
		clear(w.visited) // the row itself stays, so a cascade that reaches it must be judged
	}
	for _, d := range deleted {
		for _, key := range d.keys {
			w.markDeleted(d.table, key)
		}
	}
	for _, d := range deleted {
		if err := w.followTriggerDeleted(d); err != nil {
			return false, err
		}
	}
	return a.decideLosses(t, key, w.losses)
}

// followTriggerDeleted adds the losses among the rows that a trigger will delete, and among what cascades from them.
func (w *actionWalk) followTriggerDeleted(d deletedRows) error {
	var rows []*row
	var transitions []transition
	err := w.attempt.readRows(d.table, d.table.alwaysRead, d.table.Key, d.keys, func(r *row) error {
		rows = append(rows, r)
		transitions = append(transitions, transition{before: r})
		return nil
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	if err := w.queueOrphanChecks(d.table, transitions, nil); err != nil {
		return err
	}
	unseen, err := w.attempt.unseenRows(d.table, rows)
	if err != nil {
		return err
	}
	why := w.root.failUnseen(w.key, triggerDeletes, d.table)
	for _, r := range unseen {
		w.losses = append(w.losses, loss{table: d.table, row: r, why: why})
	}
	return w.follow(d.table, transitions, nil)
}

// runSQL runs SQL from the rules, a request's or an `instead`, with flags that say so in the log.
// What that SQL deletes is not judged, so the checks of earlier changes come first.
func (a *attempt) runSQL(flags engine.Stamp, run func() error) error {
	if err := a.flushAndDropRows(); err != nil {
		return err
	}
	if err := a.checkTriggers(); err != nil {
		return err
	}
	if err := a.checkReferences(); err != nil {
		return err
	}
	if err := a.withFlags(flags, run); err != nil {
		return err
	}
	a.progress.wrote = true
	clear(a.rows)
	clear(a.work.untouched)
	return a.watchDeletes()
}
