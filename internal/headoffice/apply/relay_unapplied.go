package apply

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Some transactions fail at a branch only because of what has come from above: they build on one that was rejected
// there, or they change a row that has left the branch's subset. Those are not the branch's to settle, so it relays
// them unapplied. The hub above judges them by what their writer had seen, and holds them behind its own rejects.

// isUnapplied reports whether the branch that sent the transaction has not applied it.
func (tx *Transaction) isUnapplied() bool { return tx.Origin != nil && tx.Origin.Unapplied }

// placeAmongUnapplied completes a transaction's writer, as far as unapplied transactions bear on it.
func (in *intake) placeAmongUnapplied(tx *Transaction) {
	i := in.incarnation
	switch {
	case tx.isUnapplied():
		// Its writer was behind the branch, and still had the work that the branch has since taken back.
		tx.writer.Floor = 0
		tx.writer.Out = nil
	case tx.writer.Base < i.Unapplied.Until:
		tx.writer.Out = sortedUnion(tx.writer.Out, i.Unapplied.Txs)
	}
	if tx.writer.Base < i.PassedUpUntil {
		tx.metAbove = true
	}
}

// visibilityAmongUnapplied corrects the visibility of an edit by the transaction's own node. The branch has made sure
// that an unapplied transaction clashes with none that it has applied, but could not compare it with the others.
func (w *nodeWork) visibilityAmongUnapplied(tx *Transaction, stamp engine.Stamp, v visibility) visibility {
	if v != seen || !tx.isUnapplied() {
		return v
	}
	first, _ := history.Transactions(stamp)
	wasUnapplied := func(i *ledger.Incarnation) bool { return slices.Contains(i.Unapplied.Txs, first) }
	if history.HasFlag(stamp, history.Retried) || slices.ContainsFunc(w.incarnations, wasUnapplied) {
		return seenInPart
	}
	return seen
}

// mayNotHaveSeen is news.anyIn for a row that the transaction reaches without naming it, as by a cascade. A branch
// compares only the rows that an unapplied transaction names, so the branch's other work on this row is news too.
func (tx *Transaction) mayNotHaveSeen(n news, columns engine.Mask) bool {
	return n.anyIn(columns) || tx.isUnapplied() && n.own.Mask&columns != 0
}

// mayHaveSeenBeforeRestore reports whether a transaction may know of an edit by a way that the restore of a branch has
// hidden. At that branch, the edit has come from above for the second time. Above it, the edit was relayed before the
// restore, and the branch has had the same work again since.
func (w *nodeWork) mayHaveSeenBeforeRestore(tx *Transaction, e history.Edit) bool {
	if e.Writer == engine.Above {
		return tx.writer.Lost && !e.Ends()
	}
	stamp := e.Writer.Stamp
	if e.Writer.Node != w.node.ID || history.IsOfIncarnation(stamp, tx.writer.Incarnation) {
		return false
	}
	isBranch := func(i *ledger.Incarnation) bool { return i.IsBranch }
	return !history.HasFlag(stamp, history.Retried) && slices.ContainsFunc(w.incarnations, isBranch)
}

// noteEditAbove notes that a transaction has not seen an edit, if that came from above. It reports whether the
// attempt leaves the edit out of its news.
func (a *attempt) noteEditAbove(tx *Transaction, e history.Edit) (ignored bool) {
	if e.Writer != engine.Above {
		return false
	}
	tx.metAbove = true
	return a.ignoresAbove
}

// lookForCauseAbove reads the news of the rows that a failed attempt may have stumbled on. That sets metAbove if
// the hub above has changed any of them.
func (a *attempt) lookForCauseAbove() error {
	if a.branch == nil || !a.stepwise || a.uncorrected == nil {
		return nil
	}
	if err := a.checkReferences(); err != nil && asFailure(err) == nil {
		return err
	}
	_, _, err := a.newsOfChange(a.work.corrected(a.tx, a.number, *a.uncorrected))
	return err
}

// newsOfChange returns the table and the news of a change's row. The table is nil if the change names no row.
func (a *attempt) newsOfChange(c txfile.Change) (*table, news, error) {
	t := a.catalog.tableOf(c)
	if t == nil {
		return nil, news{}, nil
	}
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return nil, news{}, engine.IgnoreRefusal(err)
	}
	found, err := a.searchNews(t, [][]any{key})
	if err != nil {
		return nil, news{}, err
	}
	return t, found[0], nil
}

// errStaysHere ends the reading of a transaction that cannot be relayed unapplied.
var errStaysHere = errors.New("the transaction is the branch's to settle")

// belongsAbove reports whether a transaction that fails so is to be relayed unapplied.
func (w *nodeWork) belongsAbove(tx *Transaction, f *failure) (bool, error) {
	if w.branch() == nil || tx.retried || f.blocker != nil {
		return false, nil
	}
	mayComeOfNews := f.kind == rejects.Conflict || f.kind == rejects.Constraint || f.kind == rejects.Collision
	needsHubAbove := f.forAbove || tx.metAbove && mayComeOfNews || w.isDecidedAbove(f)
	if !needsHubAbove {
		return false, nil
	}
	reader := w.newAttempt()
	reader.tx = tx
	reader.ignoresAbove = true
	err := w.eachChange(tx, func(_ int, c txfile.Change) error { return reader.checkMayGoUnapplied(c) })
	if errors.Is(err, errStaysHere) {
		return false, nil
	}
	return err == nil, err
}

// isDecidedAbove reports whether a failure is a clash in a column whose merge rule only a hub above can run.
func (w *nodeWork) isDecidedAbove(f *failure) bool {
	t := w.session.Plan.Named(f.table)
	if t == nil || f.kind != rejects.Conflict {
		return false
	}
	return slices.ContainsFunc(t.Fields, func(field plan.Field) bool {
		return field.DecidedAbove && slices.Contains(f.columns, t.Columns[field.Column].Name)
	})
}

// checkMayGoUnapplied returns errStaysHere unless the hub above can judge a change alone. It cannot enforce the
// branch's own rules, and does not know which of the branch's nodes has seen whose work.
func (a *attempt) checkMayGoUnapplied(c txfile.Change) error {
	if c.Op == txfile.Request {
		return a.checkRequestMayGoUnapplied(c)
	}
	t, n, err := a.newsOfChange(c)
	if err != nil {
		return err
	}
	if t == nil || t.Narrowed || !wellFormed(c) || t.clashesAtBranch(c, n) {
		return errStaysHere
	}
	return nil
}

func (a *attempt) checkRequestMayGoUnapplied(c txfile.Change) error {
	if len(c.Key) != 1 || len(c.New) != 2 {
		return errStaysHere
	}
	request, _, err := a.work.bindRequest(a.tx, c)
	if err != nil || !request.Above {
		return errStaysHere
	}
	for _, table := range request.Holds {
		if a.catalog.tables[table].Narrowed {
			return errStaysHere
		}
	}
	return nil
}

// clashesAtBranch reports whether a change may overwrite another writer's, given the news that is not from above.
func (t *table) clashesAtBranch(c txfile.Change, n news) bool {
	if n.ended || n.inserted {
		return true
	}
	if c.Op != txfile.Update {
		return n.changed.Mask != 0
	}
	return slices.ContainsFunc(c.Columns, func(id txfile.ColumnID) bool {
		f := t.field(id)
		mergesAbove := f != nil && (f.DecidedAbove || merge.Commutes(f.Merge.Rule))
		return n.changed.Has(id) && !mergesAbove || slices.ContainsFunc(t.partners[id], n.changed.Has)
	})
}

// checkAgreement fails a transaction that another writer has made in part. It also fails one that changes nothing,
// if that may be only because the work which it builds on is not in the branch's tables.
func (a *attempt) checkAgreement() error {
	f := a.progress.agreement
	if f == nil {
		return nil
	}
	if a.progress.wrote {
		return f
	}
	if a.work.upload == nil || a.tx.writer.Part != 0 {
		return nil
	}
	above, err := a.work.belongsAbove(a.tx, f)
	if err != nil || !above {
		return err
	}
	return f
}

// rejectOrPassUp keeps a transaction that has failed: in a reject, or in the queue for the hub above.
func (in *intake) rejectOrPassUp(tx *Transaction, f *failure) error {
	above, err := in.work.belongsAbove(tx, f)
	if err != nil {
		return err
	}
	if above {
		return in.passUp(tx)
	}
	_, err = in.reject(tx, f, nil)
	return err
}

// passUp relays a transaction unapplied.
func (in *intake) passUp(tx *Transaction) error {
	branch := in.work.branch()
	r := in.work.relayOf(tx)
	r.Origin.Unapplied = true
	seen, err := in.ledger.Cycles().ByNumber(tx.writer.Base)
	if err != nil {
		return err
	}
	if seen != nil {
		r.Base = seen.Above
	}
	if err := branch.BeginRelay(r); err != nil {
		return err
	}
	err = in.work.eachChange(tx.asWritten(), func(_ int, c txfile.Change) error { return branch.Append(c) })
	if err != nil {
		return err
	}
	in.incarnation.RecordPassedUp(r.Cycle)
	return branch.EndRelay()
}

// asWritten returns a copy of the transaction that has the effects which the hub would leave to its own triggers.
func (tx *Transaction) asWritten() *Transaction {
	written := *tx
	written.repeats = nil
	return &written
}
