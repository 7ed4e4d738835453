package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A row ends when it is deleted or gets another key. A row that has its key afterwards is another row than
// the node meant, and must not get the node's work. This file checks that for the row which a change writes,
// and identity_references.go for the rows which it refers to.

const causeHistoryUnknown = "the hub's history cannot tell what has happened to %s since this node saw it"

// checkSameRow fails a change to the row with that key, unless the news shows that it is the row which the node knew.
func (tx *Transaction) checkSameRow(t *table, key []any, n news) error {
	fail := func(cause string) *failure { return t.fail(rejects.Conflict, key, cause, "the row") }
	return tx.checkSameRowWith(t, key, n, fail)
}

// checkSameRowWith is checkSameRow for any use of the row. fail makes the failure, from a cause that has
// a %s for the row. An operator's approval of a reused key covers only that one row.
func (tx *Transaction) checkSameRowWith(t *table, key []any, n news, fail func(cause string) *failure) error {
	switch {
	case n.ended:
		f := fail("%s " + rejects.CauseKeyReused)
		f.approval = fmt.Sprintf("the same row: %d %x", t.ID, t.Row(key).Key.Bytes())
		return tx.unlessApproved(f)
	case n.mayHaveEnded:
		f := fail(causeHistoryUnknown)
		f.approval = approvalOfDoubt
		return tx.unlessApproved(f)
	}
	return nil
}

// failUnknown returns the failure of a change that history does not reach far enough to judge.
func (t *table) failUnknown(key []any, what string) *failure {
	return t.fail(rejects.Conflict, key, causeHistoryUnknown, what)
}

// newsIfEnded returns the news of a row if any row of its table may have ended, and otherwise no news.
func (a *attempt) newsIfEnded(t *table, key []any) (news, error) {
	withEnds, err := a.tablesWithEnds(a.tx.writer.HadAll(t.ID), []*table{t})
	if err != nil || len(withEnds) == 0 {
		return news{}, err
	}
	all, err := a.searchNews(t, [][]any{key})
	if err != nil {
		return news{}, err
	}
	return all[0], nil
}

// tablesWithEnds returns those of the tables in which a row may have ended after a cycle.
func (a *attempt) tablesWithEnds(base txfile.Cycle, tables []*table) ([]*table, error) {
	var found []*table
	var undecided []txfile.TableID
	for _, t := range tables {
		ends, err := a.session.readPastEdits(t, true, base)
		if err != nil {
			return nil, err
		}
		purged, err := a.session.purgedSince(t, base)
		if err != nil {
			return nil, err
		}
		if ends.last > base || purged.mayHaveEnded || a.mayBeFromLostPast(base) {
			found = append(found, t)
		} else {
			undecided = append(undecided, t.ID)
		}
	}
	if len(undecided) == 0 {
		return found, nil
	}
	if err := a.flush(); err != nil {
		return nil, err
	}
	logged, err := a.ledger.Tx.WithDeletes(undecided)
	if err != nil {
		return nil, err
	}
	for _, id := range logged {
		found = append(found, a.catalog.tables[id])
	}
	return found, nil
}

// mayBeFromLostPast reports whether work with that base may build on cycles that a restore of the hub has lost.
func (a *attempt) mayBeFromLostPast(base txfile.Cycle) bool {
	lost := func(i *ledger.Incarnation) bool { return i.LostBefore != 0 && base <= i.LostTo }
	return a.tx.writer.Lost || a.work.uploadPredatesEpoch() || slices.ContainsFunc(a.work.incarnations, lost)
}

// rowMayHaveEnded reports whether a row's news must be read to know that the row has not ended. That saves
// reading the table's whole history.
func (a *attempt) rowMayHaveEnded(tx *Transaction, t *table, key value.Key, recent []history.Edit) (bool, error) {
	base := tx.writer.HadAll(t.ID)
	ends, err := a.session.pastEditsOf(t, key, true, base)
	if err != nil {
		return false, err
	}
	return len(ends) > 0 ||
		base < a.session.State.Horizon ||
		tx.writer.Lost ||
		a.work.uploadPredatesEpoch() ||
		slices.ContainsFunc(recent, history.Edit.MayEnd), nil
}

// lostReuseOf returns the first cycle of a transaction's lost past in which a key may have gone to a second row, or 0.
func (a *attempt) lostReuseOf(tx *Transaction, t *table, key value.Key) txfile.Cycle {
	if !tx.writer.Lost {
		return 0
	}
	number, isNumber := key.Value().(int64)
	if !isNumber {
		return 0
	}
	return a.session.State.Reused.LostSince(t.ID, number, tx.writer.Base)
}

// mayMeanSecondRow reports whether a transaction may know a key as that of a row which a lost hub had put in the place
// of this hub's. A reject does not keep how much of the lost past it had seen.
func (a *attempt) mayMeanSecondRow(tx *Transaction, t *table, key value.Key) bool {
	since := a.lostReuseOf(tx, t, key)
	return since != 0 && (tx.Base == 0 || tx.Base >= since)
}
