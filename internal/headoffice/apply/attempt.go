package apply

import (
	"cmp"
	"errors"
	"maps"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// attempt is one try at applying some of a node's transactions, all or none. It works in one of two ways.
//
// In sets, it reads ahead, merges in memory and writes late. The result is right whenever the attempt
// succeeds, but a failure may come of the method itself, and names no row.
//
// Step by step, it reads and writes each row in turn, and a failure is the transaction's own.
type attempt struct {
	work      *nodeWork
	session   *Session
	catalog   *catalog
	ledger    *ledger.Ledger
	node      *ledger.Node
	authority *routing.Authority
	tracer    *tracer
	// branch is nil unless the hub is a branch.
	branch engine.Branch

	// stepwise is set for an attempt step by step, and unset for one in sets.
	stepwise bool
	// ignoresAbove leaves out of all news what the hub above a branch has changed.
	ignoresAbove bool
	// stamp marks the attempt's writes in the log.
	stamp engine.Stamp
	// rows caches the hub's rows, with the attempt's writes. A nil row stands for a key that no row has.
	rows map[schema.Row]*row
	// taken has the rows from nodeWork.locked that go back there if the attempt passes.
	taken  map[schema.Row]*row
	writes pendingWrites
	checks pendingChecks
	// watch notes what triggers delete. It is nil if no trigger can delete anything.
	watch *deleteWatch
	// foundUntouched lists the rows that the attempt has added to nodeWork.untouched.
	foundUntouched []schema.Row
	// results counts the bytes that requests have returned.
	results int
	// conflicts are the new entries for the conflict log.
	conflicts []ledger.Conflict

	// tx is the current transaction, and number counts its changes from 1 up to the current change.
	tx     *Transaction
	number int
	// uncorrected is the current change as its node wrote it.
	uncorrected *txfile.Change
	progress    txProgress
	reinserts   reinsertState
	// observed has, by the number of a change, the repeats to look for in what the change adds to the log.
	// compared has the repeats to compare with the rows that the change leaves.
	observed, compared map[int][]*repeat
}

// pendingChecks are the checks that an attempt puts off, so as to make them for many rows at once.
type pendingChecks struct {
	// assumptions are for checkAssumptions.
	assumptions map[*table][]assumption
	// references are for checkReferences.
	references []rowReference
	// foreignKeys are for checkQueuedForeignKeys.
	foreignKeys []foreignKeyCheck
	// unchecked is for runQueuedTableChecks.
	unchecked []*uncheckedRows
}

// txProgress is what an attempt remembers about its current transaction, from one change to the next.
type txProgress struct {
	// rowChecks has the rows that are checked at the end of the transaction.
	rowChecks []rowCheck
	// newKeys has the rows that the transaction inserts or gives a key. It is nil until it is needed.
	newKeys map[schema.Row]bool
	// forwardChecked counts the forward references that have been looked up in newKeys.
	forwardChecked int
	// skippedCascades has the numbers of the changes that the node's foreign keys made, and that are not applied.
	skippedCascades map[int]bool
	// cascadedBy has, for each row that a cascade has deleted, the number of the delete that caused it.
	cascadedBy map[schema.Row]int
	// lateDeletes wait for the end of the transaction.
	lateDeletes []numberedChange
	// wrote is set once the transaction has written anything.
	wrote bool
	// deleted is set, at a branch, once the transaction has had a delete.
	deleted bool
	// agreement is the failure for the first change that another writer had made already. See noteAgreement.
	agreement *failure
}

// numberedChange is a change with its number in its transaction.
type numberedChange struct {
	number int
	change txfile.Change
}

// newAttempt returns an attempt on the node as it is now loaded, with no current transaction.
func (w *nodeWork) newAttempt() *attempt {
	return &attempt{
		work: w, session: w.session, catalog: w.catalog, ledger: w.ledger,
		node: w.node, authority: w.authority, tracer: &w.session.tracer, branch: w.branch(),
	}
}

// attemptAll applies the transactions within a savepoint. With renumber, it first gives their colliding
// rows new keys. If it returns a *failure, it has changed nothing.
func (w *nodeWork) attemptAll(txs []*Transaction, stepwise, renumber bool) error {
	if err := w.keepLockedFor(txs); err != nil {
		return err
	}
	if err := w.ledger.Tx.Savepoint(); err != nil {
		return err
	}
	start := w.checkpoint()
	a := w.newAttempt()
	a.stepwise = stepwise
	a.rows = map[schema.Row]*row{}
	a.taken = map[schema.Row]*row{}
	a.stamp = stampOf(txs)
	a.checks.references = w.session.referenceBuffer
	a.writes.queued = w.session.writeBuffer
	// A transaction has seen all that the one before it had, unless some work is out of order.
	if first := txs[0]; w.untouched == nil || first.retried || first.isUnapplied() || len(first.writer.Out) > 0 {
		w.untouched = map[schema.Row]bool{}
	}
	err := a.run(txs, renumber)
	w.session.referenceBuffer = a.checks.references[:0]
	w.session.writeBuffer = a.writes.queued[:0]
	if err != nil {
		w.rewind(start)
		return a.rollBack(err)
	}
	maps.Copy(w.locked.rows, a.taken)
	return w.ledger.Tx.Release()
}

// rollBack undoes an attempt that has ended with an error, and returns the *failure that the error amounts to.
// An error that says nothing about the transactions is returned as it is, and leaves the savepoint open.
func (a *attempt) rollBack(cause error) error {
	for _, name := range a.foundUntouched {
		delete(a.work.untouched, name) // the rollback releases the row's lock
	}
	f := asFailure(wrapRefusal(cause, nil, nil))
	if errors.Is(cause, engine.ErrLocked) {
		f = &failure{locked: cause}
	}
	if f == nil {
		return cause
	}
	if f.change == 0 {
		f.change = a.number
	}
	if a.stepwise && f.mayNeedRemoval && len(a.reinserts.numbers) > 0 && !a.tx.revision.deletesForReal {
		a.tx.revise().deletesForReal = true
	}
	err := a.ledger.Tx.Undo()
	f.rolledBackAll = errors.Is(err, engine.ErrRolledBack)
	if err != nil && !f.rolledBackAll {
		return err
	}
	if f.rolledBackAll || f.locked != nil {
		return f
	}
	return cmp.Or(a.lookForCauseAbove(), error(f))
}

// run is the work of attemptAll, within its savepoint.
func (a *attempt) run(txs []*Transaction, renumber bool) error {
	if err := a.attribute(0); err != nil {
		return err
	}
	if err := a.watchDeletes(); err != nil {
		return err
	}
	if err := a.renumberGroup(txs); err != nil {
		return err
	}
	if err := a.readAhead(txs, nil); err != nil {
		return err
	}
	for _, tx := range txs {
		if err := a.runTableChecksBefore(tx); err != nil {
			return err
		}
		if err := a.beginTransaction(tx, renumber); err != nil {
			return err
		}
		if err := a.applyChanges(); err != nil {
			return err
		}
	}
	return a.finish()
}

// beginTransaction makes tx the current transaction, and does what must come before its first change.
func (a *attempt) beginTransaction(tx *Transaction, renumber bool) error {
	a.tx = tx
	a.authority.Base = max(tx.writer.Base, tx.writer.Floor)
	a.beginTrace()
	if err := a.beginRelay(); err != nil {
		return err
	}
	if err := a.beginRepeats(); err != nil {
		return err
	}
	if err := a.assignNewKeys(renumber); err != nil {
		return err
	}
	return a.traceRowsBefore()
}

// finish makes the writes and the checks that were put off, and saves the entries for the conflict log.
func (a *attempt) finish() error {
	if err := a.flush(); err != nil {
		return err
	}
	if err := a.runQueuedTableChecks(); err != nil {
		return err
	}
	if err := a.checkAllTriggers(); err != nil {
		return err
	}
	if err := a.checkReferences(); err != nil {
		return err
	}
	if err := a.checkAssumptions(); err != nil {
		return err
	}
	if err := a.checkQueuedForeignKeys(); err != nil {
		return err
	}
	if err := a.endRelay(); err != nil {
		return err
	}
	if err := a.endTrace(); err != nil {
		return err
	}
	return a.ledger.Conflicts().Add(a.conflicts)
}

// applyChanges applies all the changes of the current transaction.
func (a *attempt) applyChanges() error {
	a.progress = txProgress{rowChecks: a.progress.rowChecks[:0]}
	a.reinserts.numbers = nil
	findings := a.tx.revision.count
	if err := a.findSkippedCascades(); err != nil {
		return err
	}
	if err := a.checkLeftOut(); err != nil {
		return err
	}
	a.number = 0
	for block, err := range a.tx.changes {
		if err != nil {
			return err
		}
		if err := a.applyBlock(block); err != nil {
			return err
		}
	}
	if err := a.applyLateChanges(); err != nil {
		return err
	}
	a.number = 0
	if a.tx.revision.count > findings {
		return startAgain()
	}
	return a.checkTransaction()
}

// applyBlock applies the next changes of the current transaction.
func (a *attempt) applyBlock(changes []txfile.Change) error {
	if a.tx.Stream != nil { // run has read ahead only for changes in memory
		if err := a.readAhead(nil, changes); err != nil {
			return err
		}
	}
	for i := range changes {
		a.number++
		if err := a.dropRepeatRow(); err != nil {
			return err
		}
		if err := a.relayPause(&changes[i]); err != nil {
			return err
		}
		if a.tx.skips(a.number) || a.progress.skippedCascades[a.number] || a.tx.revision.overruled[a.number] {
			continue
		}
		a.uncorrected = &changes[i]
		c := a.work.corrected(a.tx, a.number, changes[i])
		if a.tx.revision.lateDeletes[a.number] {
			a.progress.lateDeletes = append(a.progress.lateDeletes, numberedChange{a.number, c})
			continue
		}
		if err := a.applyWithMarks(c); err != nil {
			return err
		}
	}
	if len(a.checks.references) < maxReferences {
		return nil
	}
	return a.checkReferences()
}

// applyLateChanges applies what has waited for the end of the current transaction: late deletes,
// postponed writes and, step by step, deferred triggers.
func (a *attempt) applyLateChanges() error {
	for _, late := range a.progress.lateDeletes {
		a.number = late.number
		if err := a.applyWithMarks(late.change); err != nil {
			return err
		}
	}
	if err := a.writePostponed(); err != nil {
		return err
	}
	if !a.stepwise {
		return nil
	}
	return a.checkAllTriggers()
}

// checkTransaction judges the current transaction as a whole, once all its changes are applied.
func (a *attempt) checkTransaction() error {
	if err := a.checkAgreement(); err != nil {
		return err
	}
	for _, unmet := range a.authority.TakeUnresolved() {
		if err := a.denyForwardReference(unmet); err != nil {
			return err
		}
	}
	if a.stepwise {
		if err := a.checkReferences(); err != nil {
			return err
		}
	}
	return a.checkWrittenRows()
}
