package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// pastEdits holds what has been read of one table's edits in past cycles.
type pastEdits struct {
	// after is the cycle after which rows is complete.
	after uint64
	rows  map[value.Key][]history.Edit
	// last is the latest cycle in rows.
	last uint64
}

// tableHistory is what a session has read of a table's history.
type tableHistory struct {
	all, ends pastEdits
	purged    *history.PurgeSummary
}

// readPastEdits returns a table's edits since a cycle: all, or those with which a row may have ended.
func (s *Session) readPastEdits(t *table, onlyEnds bool, after uint64) (*pastEdits, error) {
	past := &t.history.all
	if onlyEnds {
		past = &t.history.ends
	}
	if past.rows == nil {
		past.after, past.rows = s.State.Cycle, map[value.Key][]history.Edit{}
	}
	if after >= past.after {
		return past, nil
	}
	older := map[value.Key][]history.Edit{}
	err := s.ledger.History().Edits(t.ID, onlyEnds, after, past.after, func(key value.Key, e history.Edit) {
		older[key] = append(older[key], e)
		past.last = max(past.last, e.Cycle)
	})
	if err != nil {
		return nil, err
	}
	if len(past.rows) == 0 {
		past.rows = older
	} else {
		for key, edits := range older {
			past.rows[key] = append(edits, past.rows[key]...)
		}
	}
	past.after = after
	return past, nil
}

// purgedSince returns what purged history may have held of a table after the cycle that was seen.
func (s *Session) purgedSince(t *table, seen uint64) (n news, err error) {
	if seen >= s.State.Horizon {
		return n, nil
	}
	if t.history.purged == nil {
		forgotten, err := s.ledger.History().Purged(t.ID)
		if err != nil {
			return n, err
		}
		t.history.purged = forgotten
	}
	f := t.history.purged
	return news{mayHaveEnded: f.Ended > seen, mayBeNew: f.Edited > seen, purged: f.ChangedAfter(seen)}, nil
}

// newsOf returns the news of rows for a transaction. recent has their edits in the log.
func (a *attempt) newsOf(tx *Transaction, t *table, keys [][]any, recent map[value.Key][]history.Edit) ([]news, error) {
	all := make([]news, len(keys))
	for i, key := range keys {
		id := t.Row(key).Key
		var err error
		all[i], err = a.newsWith(tx, t, id, recent[id])
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (a *attempt) newsWith(tx *Transaction, t *table, key value.Key, recent []history.Edit) (news, error) {
	base := tx.writer.HadAll(t.ID)
	past, err := a.session.readPastEdits(t, false, base)
	if err != nil {
		return news{}, err
	}
	seen := base
	if base == tx.writer.Base {
		seen = max(base, tx.writer.Quiet)
	}
	n, err := a.session.purgedSince(t, seen)
	if err != nil {
		return news{}, err
	}
	reloaded := a.session.State.Reloaded[t.ID]
	n.unlogged = base < reloaded
	for _, e := range past.rows[key] {
		reachedAnother := e.Kind == history.Arrived && e.Writer.Node != 0 && e.Writer.Node != a.node.ID
		if !tx.writer.Had(t.ID, e.Cycle) && !reachedAnother {
			a.addEdit(&n, tx, t, e)
			n.unlogged = n.unlogged || e.Cycle <= reloaded
		}
	}
	for _, e := range recent {
		a.addEdit(&n, tx, t, e)
	}
	return n, nil
}

// searchNews is newsOf for the transaction in hand, with a search of the log.
func (a *attempt) searchNews(t *table, keys [][]any) ([]news, error) {
	recent, err := a.searchLog(t, keys)
	if err != nil {
		return nil, err
	}
	return a.newsOf(a.tx, t, keys, recent)
}

func (a *attempt) searchLog(t *table, keys [][]any) (map[value.Key][]history.Edit, error) {
	if err := a.flush(); err != nil {
		return nil, err
	}
	return a.session.router.Undistributed(t.Table, keys)
}

// maxUntouched bounds the memory of nodeWork.untouched.
const maxUntouched = 1 << 16

// rowNews returns the news of a row that has been read and locked, or with r nil, of
// a key that no row has. Unless withOwn is set, it may leave out the node's own work.
func (a *attempt) rowNews(t *table, key []any, r *row, withOwn bool) (news, error) {
	name := t.Row(key)
	if r != nil && !withOwn && a.work.untouched[name] {
		return news{}, nil
	}
	recent, err := a.recentEdits(t, key, r)
	if err != nil {
		return news{}, err
	}
	n, err := a.newsWith(a.tx, t, name.Key, recent)
	if err == nil && r != nil && !n.any() && !n.reloaded && !a.work.untouched[name] && len(a.work.untouched) < maxUntouched {
		a.work.untouched[name] = true
		a.foundUntouched = append(a.foundUntouched, name)
	}
	return n, err
}

// recentEdits returns a row's edits in the log. In sets, it searches for all rows of
// the table that were read ahead at once: they are locked, so only this attempt adds any.
func (a *attempt) recentEdits(t *table, key []any, r *row) ([]history.Edit, error) {
	if r != nil && r.searched {
		return r.edits, nil
	}
	keys, ahead := [][]any{key}, map[value.Key]*row{}
	if r != nil && !a.stepwise {
		ahead[t.Row(key).Key] = r
		for name, other := range a.rows {
			if name.Table == t.ID && other != nil && other != r && !other.searched && !a.work.untouched[name] {
				ahead[name.Key], keys = other, append(keys, other.pick(t.Key))
			}
		}
	}
	recent, err := a.searchLog(t, keys)
	if err != nil {
		return nil, err
	}
	for id, r := range ahead {
		r.edits, r.searched = recent[id], true
	}
	return recent[t.Row(key).Key], nil
}

// assumption is that the log has no news of some rows for a transaction.
type assumption struct {
	tx   *Transaction
	keys [][]any
}

// assumeNews is searchNews for rows that a foreign key's action reaches. A search for
// each would be slow, so an attempt in sets leaves the log to checkAssumptions.
func (a *attempt) assumeNews(t *table, keys [][]any) ([]news, error) {
	if a.stepwise || a.tx.correction.Prefer != "" {
		return a.searchNews(t, keys)
	}
	if a.assumed == nil {
		a.assumed = map[*table][]assumption{}
	}
	a.assumed[t] = append(a.assumed[t], assumption{a.tx, keys})
	return a.newsOf(a.tx, t, keys, nil)
}

// checkAssumptions fails an attempt in sets if assumeNews may have been wrong.
func (a *attempt) checkAssumptions() error {
	for t, assumptions := range a.assumed {
		var keys [][]any
		for _, assumed := range assumptions {
			keys = append(keys, assumed.keys...)
		}
		recent, err := a.searchLog(t, keys)
		if err != nil {
			return err
		}
		// A later transaction of this attempt may have made a new row of the key, which would hide the old one's news.
		for key, edits := range recent {
			recent[key] = slices.DeleteFunc(edits, a.isOwnEdit)
		}
		for _, assumed := range assumptions {
			all, err := a.newsOf(assumed.tx, t, assumed.keys, recent)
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

// editsAfter returns a row's edits in the cycles after one, and then those of the log.
func (s *Session) editsAfter(t *table, key []any, cycle uint64, recent map[value.Key][]history.Edit) ([]history.Edit, error) {
	past, err := s.readPastEdits(t, false, cycle)
	if err != nil {
		return nil, err
	}
	id := t.Row(key).Key
	edits := slices.DeleteFunc(slices.Clone(past.rows[id]), func(e history.Edit) bool { return e.Cycle <= cycle })
	return append(edits, recent[id]...), nil
}

// mayBeLost reports whether work with that base may be from a past that the hub has lost.
func (a *attempt) mayBeLost(base uint64) bool {
	lost := func(i *ledger.Incarnation) bool { return i.LostBefore != 0 && base <= i.LostTo }
	return a.tx.writer.Lost || a.work.uploadPredatesEpoch() || slices.ContainsFunc(a.work.incarnations, lost)
}

// addEdit adds one to the news for a transaction, which may have been written in a past that the hub
// has lost. A key that the hub has generated since names another row than any of that past. And a
// row that was brought back from a node may hold this very work already.
func (a *attempt) addEdit(n *news, tx *Transaction, t *table, e history.Edit) {
	s := a.visibilityOf(tx, e.Writer)
	n.add(e, s)
	if s != unseen {
		return
	}
	generated := e.Writer.Node == 0 || history.HasFlag(e.Writer.Stamp, history.BySQL)
	if tx.writer.Lost && e.Kind == history.Inserted && generated && history.GeneratesKeys(t.Table.Table) {
		n.ended = true
	}
	if !bySurvivor(e) {
		return
	}
	summed := slices.ContainsFunc(t.columnIDs(), func(id txfile.ColumnID) bool {
		return t.isSum(id) && (e.Kind != history.Updated || e.Changed.Has(id))
	})
	if tx.writer.Resent && (e.Kind == history.Updated || summed) || summed && a.work.uploadPredatesEpoch() {
		n.mayHaveEnded = true
	}
}
