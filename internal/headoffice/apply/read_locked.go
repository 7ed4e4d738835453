package apply

import (
	"errors"
	"iter"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Rejects are made and retried one transaction at a time, and each would read its rows and search the log by
// itself. So the rows of the next few are locked and read together, with their edits. Nobody else can change
// those rows before the commit, and the attempts that use them write no rows but their own.

// lockedRows are the rows that have been read ahead for transactions that go one by one. The zero value has none.
type lockedRows struct {
	// rows are as they are stored, with their edits.
	rows map[schema.Row]*row
	// window is how many transactions the last reading was for, and left how many of those are yet to come.
	window, left int
}

// The window doubles from minWindow for as long as transactions go one by one.
const (
	minWindow = 8
	maxWindow = 128
)

// lockAhead comes before a transaction that is tried by itself. upcoming yields that transaction, and then
// those that may follow. It only saves time.
func (w *nodeWork) lockAhead(upcoming iter.Seq[*Transaction]) error {
	if w.ledger.Tx == nil || w.session.mode != engine.ReadWrite || w.metLock {
		return nil
	}
	if w.locked.left > 0 {
		w.locked.left--
		return nil
	}
	window := min(max(2*w.locked.window, minWindow), maxWindow)
	w.locked = lockedRows{}
	txs, err := w.firstSelfContained(upcoming, window)
	if err != nil || len(txs) < minWindow/2 {
		return err
	}
	if err := w.ledger.Tx.Savepoint(); err != nil {
		return err
	}
	rows, err := w.readWithEdits(txs)
	w.metLock = errors.Is(err, engine.ErrLocked)
	switch {
	case w.metLock:
		return w.ledger.Tx.Undo()
	case asFailure(wrapRefusal(err, nil, nil)) != nil: // the transaction at fault fails in its turn
		w.locked.left = len(txs) - 1
		return w.ledger.Tx.Undo()
	case err != nil:
		return err
	}
	w.locked = lockedRows{rows: rows, window: window, left: len(txs) - 1}
	return w.ledger.Tx.Release()
}

// firstSelfContained returns up to limit of the first transactions, as far as they are self-contained.
func (w *nodeWork) firstSelfContained(upcoming iter.Seq[*Transaction], limit int) (txs []*Transaction, err error) {
	for tx := range upcoming {
		if len(txs) == limit || w.caution.needsOwnCommit(tx) {
			break
		}
		contained, err := w.isSelfContained(tx)
		if err != nil || !contained {
			return txs, err
		}
		txs = append(txs, tx)
	}
	return txs, nil
}

// isSelfContained reports whether a transaction is small, and each of its changes writes only its own row.
func (w *nodeWork) isSelfContained(tx *Transaction) (bool, error) {
	if tx.Count > smallTransaction || isSurvivor(tx.writer) {
		return false, nil
	}
	if err := w.readTriggers(); err != nil {
		return false, err
	}
	contained := true
	number := 0
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		number++
		t := w.catalog.tableOf(c)
		contained = contained && t != nil && w.session.writesOnlyItsRow(t, tx.patch.Apply(number, c))
		return nil
	})
	return contained, err
}

// readWithEdits locks and returns the rows that some transactions update.
func (w *nodeWork) readWithEdits(txs []*Transaction) (map[schema.Row]*row, error) {
	a := w.newAttempt()
	a.rows = map[schema.Row]*row{}
	sets := map[*table]*readAheadSet{}
	for _, tx := range txs {
		err := txfile.Each(tx.changes, func(c txfile.Change) error {
			t := w.catalog.tables[c.Table]
			if c.Op != txfile.Update || t.KeyUndeclared || slices.Contains(c.Key, nil) {
				return nil // only a key that names one row will do
			}
			if sets[t] == nil {
				sets[t] = &readAheadSet{columns: slices.Clone(t.alwaysRead)}
			}
			a.addToReadAhead(t, sets[t], w.renumbering.Apply(tx.writer, c), nil)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	rows := map[schema.Row]*row{}
	for _, planned := range w.session.Plan.Tables {
		t := w.catalog.tables[planned.ID]
		if sets[t] == nil {
			continue
		}
		if err := a.readSetWithEdits(t, sets[t], rows); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// readSetWithEdits adds the rows of one table's set to rows.
func (a *attempt) readSetWithEdits(t *table, set *readAheadSet, rows map[schema.Row]*row) error {
	var keys [][]any
	err := a.readRows(t, set.columns, t.Key, set.keys, func(r *row) error {
		rows[t.nameOf(r)] = r
		keys = append(keys, r.pick(t.Key))
		return nil
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	recent, err := a.searchLog(t, keys)
	if err != nil {
		return err
	}
	for _, key := range keys {
		name := t.Row(key)
		rows[name].edits = recent[name.Key]
		rows[name].editsRead = true
	}
	return nil
}

// keepLockedFor drops the locked rows before an attempt that might write them unnoticed.
func (w *nodeWork) keepLockedFor(txs []*Transaction) (err error) {
	keep := false
	if len(w.locked.rows) > 0 && len(txs) == 1 {
		keep, err = w.isSelfContained(txs[0])
	}
	if !keep {
		w.locked.rows = nil
	}
	if len(txs) > 1 {
		w.locked = lockedRows{}
	}
	return err
}

// takeLocked returns a row that has been read ahead with the given columns, or nil. An attempt gets each row
// only once, since it may then write the row.
func (a *attempt) takeLocked(t *table, name schema.Row, ids []txfile.ColumnID) *row {
	r := a.work.locked.rows[name]
	delete(a.work.locked.rows, name)
	if r == nil || !t.hasColumns(r, ids) {
		return nil
	}
	if a.session.storesAsWritten(t) {
		a.taken[name] = r
	}
	return r
}

// dropLocked drops the copy that was read ahead of a row which the attempt has read again, and may write.
func (a *attempt) dropLocked(t *table, r *row) {
	if a.work.locked.rows == nil {
		return
	}
	name := t.nameOf(r)
	delete(a.work.locked.rows, name)
	delete(a.taken, name)
}

// storesAsWritten reports whether an update leaves a table's row, and its edits, just as the attempt has them
// in memory. The session must have read the hub's triggers.
func (s *Session) storesAsWritten(t *table) bool {
	isGenerated := func(c schema.Column) bool { return c.Generated }
	update := schema.Write{Namespace: t.Namespace, Table: t.Name, Op: txfile.Update}
	hasTrigger := slices.ContainsFunc(s.triggers.events, update.Overlaps)
	return !hasTrigger && len(t.Tests) == 0 && !slices.ContainsFunc(t.Columns, isGenerated)
}
