package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file reads who has edited a row, and so makes the row's news. The edits of past cycles are in the
// ledger's history. Recent edits, which no cycle has distributed yet, are still in the log.

// tableHistory is what a session has read of a table's history.
type tableHistory struct {
	// all has every edit, and ends has only the edits with which a row may have ended.
	all, ends pastEdits
	purged    *history.PurgeSummary
	// folded has the news of the rows with many recent edits, as the last reject that was tried has found them.
	folded map[value.Key]*foldedEdits
}

// pastEdits holds what has been read of one table's edits in past cycles.
type pastEdits struct {
	rows *history.Index
	// after is the cycle after which rows is complete.
	after txfile.Cycle
	// last is the latest cycle in rows.
	last txfile.Cycle
}

// readPastEdits returns at least a table's edits after a cycle: all, or only those with which a row may have ended.
func (s *Session) readPastEdits(t *table, onlyEnds bool, after txfile.Cycle) (*pastEdits, error) {
	past := &t.history.all
	if onlyEnds {
		past = &t.history.ends
	}
	if past.rows == nil {
		past.after = s.State.Cycle
		past.rows = &history.Index{}
	}
	if after >= past.after {
		return past, nil
	}
	err := s.ledger.History().Edits(t.ID, onlyEnds, after, past.after, func(key value.Key, e history.Edit) {
		past.rows.Add(key, e)
		past.last = max(past.last, e.Cycle)
	})
	if err != nil {
		past.rows.Close()
		*past = pastEdits{}
		return nil, err
	}
	past.after = after
	return past, nil
}

// pastEditsOf is readPastEdits for one row. Its edits come oldest first.
func (s *Session) pastEditsOf(t *table, key value.Key, onlyEnds bool, after txfile.Cycle) ([]history.Edit, error) {
	past, err := s.readPastEdits(t, onlyEnds, after)
	if err != nil {
		return nil, err
	}
	return past.rows.Find(key)
}

// purgedSince returns the news that purged history may have held for any row of a table, after a cycle.
func (s *Session) purgedSince(t *table, after txfile.Cycle) (news, error) {
	if after >= s.State.Horizon {
		return news{}, nil
	}
	if t.history.purged == nil {
		forgotten, err := s.ledger.History().Purged(t.ID)
		if err != nil {
			return news{}, err
		}
		t.history.purged = forgotten
	}
	purged := t.history.purged
	return news{
		mayHaveEnded: purged.Ended > after,
		mayBeNew:     purged.Edited > after,
		purged:       purged.ChangedAfter(after),
	}, nil
}

// editsByKey has some rows' edits, oldest first.
type editsByKey = map[value.Key][]history.Edit

// editsAfter returns a row's edits in the cycles after one, followed by its recent edits.
func (s *Session) editsAfter(t *table, key []any, cycle txfile.Cycle, recent editsByKey) ([]history.Edit, error) {
	id := t.Row(key).Key
	past, err := s.pastEditsOf(t, id, false, cycle)
	if err != nil {
		return nil, err
	}
	edits := slices.DeleteFunc(past, func(e history.Edit) bool { return e.Cycle <= cycle })
	return append(edits, recent[id]...), nil
}

// searchLog returns the recent edits of some rows, the attempt's own among them.
func (a *attempt) searchLog(t *table, keys [][]any) (editsByKey, error) {
	if err := a.flush(); err != nil {
		return nil, err
	}
	return a.session.router.Undistributed(t.Table, keys)
}

// searchNews returns the news of some rows for the current transaction.
func (a *attempt) searchNews(t *table, keys [][]any) ([]news, error) {
	recent, err := a.searchLog(t, keys)
	if err != nil {
		return nil, err
	}
	return a.newsOfRows(a.tx, t, keys, recent)
}

// newsOfRows is newsOfRow for each of the keys.
func (a *attempt) newsOfRows(tx *Transaction, t *table, keys [][]any, recent editsByKey) ([]news, error) {
	all := make([]news, len(keys))
	for i, key := range keys {
		id := t.Row(key).Key
		n, err := a.newsOfRow(tx, t, id, recent[id])
		if err != nil {
			return nil, err
		}
		all[i] = n
	}
	return all, nil
}

// newsOfRow returns the news of a row for a transaction, from history and the row's recent edits.
func (a *attempt) newsOfRow(tx *Transaction, t *table, key value.Key, recent []history.Edit) (news, error) {
	base := tx.writer.HadAll(t.ID)
	past, err := a.session.pastEditsOf(t, key, false, base)
	if err != nil {
		return news{}, err
	}
	upToDate := base
	if base == tx.writer.Base {
		upToDate = max(base, tx.writer.Quiet)
	}
	n, err := a.session.purgedSince(t, upToDate)
	if err != nil {
		return news{}, err
	}
	reloaded := a.session.State.Reloaded[t.ID]
	n.unlogged = base < reloaded
	for _, e := range past {
		reachedAnother := e.Kind == history.Arrived && e.Writer.Node != 0 && e.Writer.Node != a.node.ID
		if !tx.writer.Had(t.ID, e.Cycle) && !reachedAnother {
			a.addEdit(&n, tx, t, e)
			n.unlogged = n.unlogged || e.Cycle <= reloaded
		}
	}
	a.addRecentEdits(&n, tx, t, key, recent)
	if !n.inserted && !n.insertedByOwnWork && a.mayMeanSecondRow(tx, t, key) {
		n.ended = true
	}
	return n, nil
}

// addEdit adds an edit to the news for a transaction.
func (a *attempt) addEdit(n *news, tx *Transaction, t *table, e history.Edit) {
	if a.noteEditAbove(tx, e) {
		return
	}
	visibility := a.visibilityOf(tx, e.Writer)
	if visibility == unseen && a.work.mayHaveSeenBeforeRestore(tx, e) {
		visibility = unsure
	}
	n.add(e, visibility)
	if visibility == unseen {
		a.addDoubtsOfRestore(n, tx, t, e)
	}
}

// addDoubtsOfRestore completes addEdit for an edit that the transaction has not seen. The transaction may have been
// written in a past that a restore of the hub has lost.
func (a *attempt) addDoubtsOfRestore(n *news, tx *Transaction, t *table, e history.Edit) {
	// A key that the hub has generated since the restore names another row than any of the lost past.
	byHub := e.Writer.Node == 0 || history.HasFlag(e.Writer.Stamp, history.BySQL)
	if tx.writer.Lost && e.Kind == history.Inserted && byHub && history.GeneratesKeys(t.Table.Table) {
		n.ended = true
	}
	if !bySurvivor(e) {
		return
	}
	// A row that was brought back from a node may hold this very work already.
	wroteSum := slices.ContainsFunc(t.columnIDs(), func(id txfile.ColumnID) bool {
		return t.isSum(id) && (e.Kind != history.Updated || e.Changed.Has(id))
	})
	if tx.writer.Resent && (e.Kind == history.Updated || wroteSum) || wroteSum && a.work.uploadPredatesEpoch() {
		n.mayHaveEnded = true
	}
}

// maxUntouched bounds the size of nodeWork.untouched.
const maxUntouched = 1 << 16

// rowNews returns the news of a row that has been read and locked, or with r nil, of a key that no row has.
// Unless withOwn is set, the news may leave out the node's own work.
func (a *attempt) rowNews(t *table, key []any, r *row, withOwn bool) (news, error) {
	name := t.Row(key)
	if r != nil && !withOwn && a.work.untouched[name] {
		return news{}, nil
	}
	recent, err := a.recentEdits(t, key, r)
	if err != nil {
		return news{}, err
	}
	n, err := a.newsOfRow(a.tx, t, name.Key, recent)
	if err != nil {
		return news{}, err
	}
	isUntouched := r != nil && !n.any() && !n.reloaded && a.lostReuseOf(a.tx, t, name.Key) == 0
	if isUntouched && !a.work.untouched[name] && len(a.work.untouched) < maxUntouched {
		a.work.untouched[name] = true
		a.foundUntouched = append(a.foundUntouched, name)
	}
	return n, nil
}

// recentEdits returns a row's edits in the log. In sets, it searches for all the table's cached rows at once.
// Those are locked, so only this attempt adds to their edits, and noteOwnEdit keeps track of that.
func (a *attempt) recentEdits(t *table, key []any, r *row) ([]history.Edit, error) {
	if r != nil && r.editsRead {
		return r.edits, nil
	}
	keys := [][]any{key}
	cached := map[value.Key]*row{}
	if r != nil && !a.stepwise {
		cached[t.Row(key).Key] = r
		for name, other := range a.rows {
			if name.Table == t.ID && other != nil && other != r && !other.editsRead && !a.work.untouched[name] {
				cached[name.Key] = other
				keys = append(keys, other.pick(t.Key))
			}
		}
	}
	recent, err := a.searchLog(t, keys)
	if err != nil {
		return nil, err
	}
	for id, r := range cached {
		r.edits = recent[id]
		r.editsRead = true
	}
	return recent[t.Row(key).Key], nil
}

// noteOwnEdit adds one of the attempt's writes to the edits of a cached row.
func (a *attempt) noteOwnEdit(t *table, r *row, kind history.Kind, columns []int) {
	if !r.editsRead && kind != history.Inserted {
		return
	}
	e := history.Edit{Kind: kind, Writer: engine.Writer{Node: a.node.ID, Stamp: a.stamp}}
	if kind == history.Updated {
		ids := make([]txfile.ColumnID, len(columns))
		for i, column := range columns {
			ids[i] = t.Columns[column].ID
		}
		e.Changed = engine.ColumnsOf(ids...)
	}
	if last := len(r.edits) - 1; last >= 0 && r.edits[last].Kind == kind && r.edits[last].Writer == e.Writer {
		r.edits[last].Changed = r.edits[last].Changed.Union(e.Changed)
		return
	}
	r.edits = append(r.edits, e)
	r.editsRead = true
}

// assumption says that the log has no news of some rows for a transaction.
type assumption struct {
	tx   *Transaction
	keys [][]any
}

// assumeNews is searchNews for rows that a foreign key's action reaches. A search for each change would be
// slow, so an attempt in sets assumes that the log has no news, and checkAssumptions makes sure later.
func (a *attempt) assumeNews(t *table, keys [][]any) ([]news, error) {
	if a.stepwise || a.tx.correction.Prefer != "" {
		return a.searchNews(t, keys)
	}
	if a.checks.assumptions == nil {
		a.checks.assumptions = map[*table][]assumption{}
	}
	a.checks.assumptions[t] = append(a.checks.assumptions[t], assumption{a.tx, keys})
	return a.newsOfRows(a.tx, t, keys, nil)
}

// checkAssumptions fails an attempt in sets if assumeNews may have been wrong.
func (a *attempt) checkAssumptions() error {
	for t, assumptions := range a.checks.assumptions {
		var keys [][]any
		for _, assumed := range assumptions {
			keys = append(keys, assumed.keys...)
		}
		recent, err := a.searchLog(t, keys)
		if err != nil {
			return err
		}
		// A later transaction of this attempt may have reused a key, which would hide the old row's news.
		for key, edits := range recent {
			recent[key] = slices.DeleteFunc(edits, a.isOwnEdit)
		}
		for _, assumed := range assumptions {
			all, err := a.newsOfRows(assumed.tx, t, assumed.keys, recent)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(all, news.any) {
				return startAgain()
			}
		}
	}
	return nil
}
