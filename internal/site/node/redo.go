package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// errUnfit says that a pending transaction no longer fits the node's tables.
var errUnfit = errors.New("the transaction no longer fits")

// redoer puts pending work back on top of the hub's rows.
type redoer struct {
	node   *Node
	db     store.DB
	post   *postComms
	writer *writer
	// blockers has the transactions that are not in the tables, to find those that build on them.
	blockers    *depend.Index
	renumbering *renumber.Map
	links       []schema.Link
	// checks are the references that the transaction in hand must leave whole.
	checks []referenceCheck
	// tx is the number of the transaction in hand, and number that of its change in hand.
	tx     txfile.TxNumber
	number int
}

func newRedoer(p *postComms) *redoer {
	tables := p.node.schema.Tables
	dependencies := depend.NewSchema(tables)
	return &redoer{
		node:        p.node,
		db:          p.db,
		post:        p,
		writer:      p.writer,
		blockers:    depend.NewIndex(dependencies),
		renumbering: renumber.NewMap(dependencies),
		links:       schema.Links(tables),
	}
}

// redo redoes the transactions that have no verdict, and forgets those that are no longer needed.
// A transaction that no longer fits stays out of the tables, with all that builds on it.
func (p *postComms) redo() error {
	s := p.node.state
	txs, err := p.db.Txs(0)
	if err != nil {
		return err
	}
	r := newRedoer(p)
	rejected, err := r.loadHistory(oldestPendingBase(txs, s))
	if err != nil {
		return err
	}
	s.Invalidated = slices.DeleteFunc(s.Invalidated, s.hasVerdict)
	forgetThrough, err := p.node.lastFinalTx()
	if err != nil {
		return err
	}
	out := []txfile.TxNumber{}
	for _, tx := range txs {
		switch {
		case tx.State == store.TxReport:
		case !s.hasVerdict(tx.Number):
			fits, err := r.redoTx(tx)
			if err != nil {
				return err
			}
			if !fits {
				out = append(out, tx.Number)
			}
		case len(rejected[tx.Number]) > 0:
			// A reject is kept for as long as pending work may have been written on top of it.
			forgetThrough = min(forgetThrough, tx.Number-1)
			if err := r.leaveOut(tx, rejected[tx.Number]...); err != nil {
				return err
			}
		}
	}
	if err := p.db.ForgetTxs(forgetThrough); err != nil {
		return err
	}
	p.leftOut = out
	return p.reportOutSet(out)
}

// oldestPendingBase returns the base of the first transaction without a verdict, or else the node's cycle.
func oldestPendingBase(txs []store.Tx, s *state) txfile.Cycle {
	for _, tx := range txs {
		if !s.hasVerdict(tx.Number) {
			return tx.Base
		}
	}
	return s.cycle()
}

// loadHistory loads the new keys that work written after a cycle may need, and
// returns the rejects that such work may build on, by transaction.
func (r *redoer) loadHistory(base txfile.Cycle) (map[txfile.TxNumber][]store.RejectedSpan, error) {
	if base == r.node.state.cycle() {
		return nil, nil
	}
	keys, err := r.db.NewKeysAfter(base)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		addNewKey(r.renumbering, key)
	}
	rejected, err := r.db.RejectedSpans(base + 1)
	if err != nil {
		return nil, err
	}
	for tx, spans := range rejected {
		rejected[tx] = slices.DeleteFunc(spans, func(s store.RejectedSpan) bool { return s.State == rejects.Applied })
	}
	return rejected, nil
}

// positionOf places a transaction in the node's history.
func (r *redoer) positionOf(tx store.Tx) depend.Writer {
	w := depend.Writer{Tx: tx.Number, Base: tx.Base}
	for _, o := range r.node.state.OutSets {
		if o.After < tx.Number {
			w.Out = o.Txs
		}
	}
	return w
}

// eachChange gives a transaction's changes to rows, with new keys for old, and in the schema's present forms.
func (r *redoer) eachChange(tx store.Tx, each func(txfile.Change) error) error {
	position := r.positionOf(tx)
	r.number = 0
	return r.db.IntactChanges(tx, func(c txfile.Change) error {
		r.number++
		if c.Op == txfile.Request || isMigrated(c) {
			return nil
		}
		return each(r.node.schema.InForms(r.renumbering.Apply(position, c)))
	})
}

// isUnapplied reports whether a branch has relayed a transaction that it never had in its tables.
func isUnapplied(tx store.Tx) bool { return tx.Origin != nil && tx.Origin.Unapplied }

// redoTx redoes a transaction whole, or leaves it out.
func (r *redoer) redoTx(tx store.Tx) (fits bool, err error) {
	if isUnapplied(tx) {
		return false, nil
	}
	invalidated, err := r.checkInvalidated(tx)
	if err != nil {
		return false, err
	}
	if invalidated || r.post.exclusions.unfitTxs[tx.Number] {
		return false, r.leaveOut(tx)
	}
	r.tx = tx.Number
	r.writer.expect(r.post.saved.byTx[tx.Number])
	if err := r.db.Savepoint(); err != nil {
		return false, err
	}
	tablesBefore := len(r.writer.tables)
	redone, err := r.redoChanges(tx)
	switch {
	case err == nil:
		return true, r.keepRedone(tx)
	case redone == 0 && errors.Is(err, errUnfit):
		// Nothing was written. With capture suspended, a rollback would make the database read its schema again.
		err = r.db.ReleaseSavepoint()
	case errors.Is(err, errUnfit), errors.Is(err, engine.ErrNoRowChanged), isRefusal(err):
		err = r.rollBack(tx, tablesBefore)
	}
	if err != nil {
		return false, err
	}
	return false, r.leaveOut(tx)
}

// redoChanges makes a transaction's changes and checks its references. It counts the changes that it has made.
func (r *redoer) redoChanges(tx store.Tx) (redone int, err error) {
	position := r.positionOf(tx)
	r.checks = r.checks[:0]
	err = r.eachChange(tx, func(c txfile.Change) error {
		if !r.blockers.Empty() && r.blockers.Find(position, c, nil) != nil {
			return errUnfit
		}
		r.noteReferences(c)
		if err := r.redoChange(c); err != nil {
			return err
		}
		redone++
		return nil
	})
	if err != nil {
		return redone, err
	}
	for _, check := range r.checks {
		if err := r.checkReference(check, tx.State == store.TxOut); err != nil {
			return redone, err
		}
	}
	if tx.State == store.TxRedone {
		return redone, nil
	}
	return redone, r.db.SetTxState(tx.Number, store.TxRedone)
}

// keepRedone ends the savepoint of a transaction that is back in the tables.
func (r *redoer) keepRedone(tx store.Tx) error {
	if err := r.post.saved.dropTx(tx.Number); err != nil {
		return err
	}
	return r.db.ReleaseSavepoint()
}

// rollBack ends the savepoint of a transaction that does not fit. tablesBefore is how many tables
// the writer had opened at the savepoint.
func (r *redoer) rollBack(tx store.Tx, tablesBefore int) error {
	err := r.db.RollbackSavepoint()
	if errors.Is(err, engine.ErrRolledBack) {
		r.post.exclusions.unfitTxs[tx.Number] = true
		return errRestart
	}
	if err != nil {
		return err
	}
	if len(r.writer.tables) > tablesBefore {
		clear(r.writer.tables) // the rollback has put back capture triggers
	}
	return nil
}

// leaveOut records that a transaction is out of the tables, and keeps what builds on it from being redone.
// Of a transaction that has its verdict, only the rejected changes count.
func (r *redoer) leaveOut(tx store.Tx, rejected ...store.RejectedSpan) error {
	if isUnapplied(tx) {
		return nil
	}
	blocker := &depend.Blocker{Mark: depend.Mark{Tx: tx.Number}}
	if rejected != nil {
		blocker.Until = rejected[0].Until
	}
	err := r.eachChange(tx, func(c txfile.Change) error {
		if rejected == nil || stateOfChange(rejected, r.number) != "" {
			r.blockers.Add(blocker, c)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.db.SetTxState(tx.Number, store.TxOut)
}

// reportOutSet tells the hub when the set of transactions that are out of the tables has changed.
func (p *postComms) reportOutSet(out []txfile.TxNumber) error {
	s := p.node.state
	for len(s.OutSets) > 1 && s.OutSets[1].After < s.Verdicts {
		s.OutSets = s.OutSets[1:]
	}
	var reported []txfile.TxNumber
	if len(s.OutSets) > 0 {
		// A transaction that has its verdict is no concern of what is written from now on.
		latest := s.OutSets[len(s.OutSets)-1]
		reported = slices.DeleteFunc(slices.Clone(latest.Txs), s.hasVerdict)
	}
	if slices.Equal(out, reported) {
		return nil
	}
	last, err := p.db.LastTx()
	if err != nil {
		return err
	}
	s.OutSets = append(s.OutSets, outSet{After: last, Txs: out})
	return p.node.queueReport(protocol.Report{Out: &out})
}
