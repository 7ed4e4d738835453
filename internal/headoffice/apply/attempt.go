package apply

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Transaction is one of a node's.
type Transaction struct {
	txfile.Tx
	Number uint64
	// Count is that of its changes. They are in Memory, or if there are too many,
	// come from Stream.
	Count  int
	Memory []txfile.Change
	Stream ledger.Changes

	writer     depend.Writer
	correction rejects.Correction
	patch      *correct.Patch
	// retried is set if it is a reject, and until is then the reject's Until.
	retried bool
	until   uint64
	// approved has the causes that an operator sets aside.
	approved []string
	revision revision
	// repeats has the effects of the node's triggers that the hub's make in their place.
	repeats repeats
	// adopted is set if its values are those of another database, and not made from the hub's.
	adopted bool
	// probe is set if it will not be committed, and doomed if a commit has refused it.
	probe         bool
	commitRefusal *failure
}

func (tx *Transaction) changes(yield func([]txfile.Change, error) bool) {
	if tx.Stream != nil {
		tx.Stream(yield)
	} else {
		yield(tx.Memory, nil)
	}
}

// attempt is one try at applying some transactions, all or none.
//
// In sets, it reads ahead, merges in memory and writes late. That is right
// whenever it succeeds, but a failure may be its own fault, and names no row.
// Step by step, it reads and writes each row in turn, and its failure is final.
type attempt struct {
	work      *nodeWork
	session   *Session
	catalog   *catalog
	ledger    *ledger.Ledger
	node      *ledger.Node
	authority *routing.Authority
	tracer    *tracer

	stepwise bool
	rows     map[schema.Row]*row
	writes   []engine.Write
	// postponed are writes that came too early for a foreign key, and stale their rows.
	postponed []postponedWrite
	stale     map[schema.Row]bool
	// stamp marks its writes in the log.
	stamp engine.Stamp
	// assumed is for checkAssumptions, pointers for checkReferences, and watch, if there
	// is one, for checkTriggers.
	assumed    map[*table][]assumption
	references []rowReference
	watch      *deleteWatch
	// foundUntouched lists the rows that it has added to nodeWork.untouched.
	foundUntouched []schema.Row
	// needsCheck has the rows that checkQueuedLinks must look at.
	needsCheck []linkCheck
	// results counts the bytes that its requests have returned.
	results int
	// conflicts are the entries for the conflict log.
	conflicts []ledger.Conflict

	tx *Transaction
	// number is that of the change in hand, from 1.
	number int
	// uncorrected is that change as its node wrote it.
	uncorrected *txfile.Change
	// rowChecks has the rows of the transaction in hand that are checked at its end.
	rowChecks []rowCheck
	// makes has the rows that it inserts or gives a key, once that is needed, and
	// credited counts the debts that they will pay.
	makes          map[schema.Row]bool
	forwardChecked int
	// skippedCascades numbers its changes that only followed from a delete that is not applied.
	skippedCascades map[int]bool
	// observed has, by the number of a change, the repeats to look for in the log of what it sets off, and
	// compared those to compare with the rows that it leaves.
	observed, compared map[int][]*repeat
	// cascadedBy numbers the delete that took each row with it, and late has the deletes
	// that wait for its end.
	cascadedBy map[schema.Row]int
	late       []numberedChange
	// changed is set once it has written, and agreed is its first change that another
	// writer had made already.
	changed bool
	agreed  *failure
	// reinserts numbers its changes that save a row, once that is needed. saving has the
	// deletes whose insert is yet to come, and removed those of their rows that are really gone.
	reinserts   map[int]bool
	reinserting map[schema.Row]txfile.Change
	removed     map[schema.Row]*row
}

// newAttempt returns an attempt on the node as it is now loaded, with no transaction in hand.
func (w *nodeWork) newAttempt() *attempt {
	return &attempt{
		work: w, session: w.session, catalog: w.catalog, ledger: w.ledger,
		node: w.node, authority: w.authority, tracer: &w.session.tracer,
	}
}

// attemptAll applies the transactions within a savepoint. With renumber, it first gives
// their colliding rows new keys. A *failure leaves no trace.
func (w *nodeWork) attemptAll(txs []*Transaction, stepwise, renumber bool) error {
	if err := w.ledger.Tx.Savepoint(); err != nil {
		return err
	}
	made, renumbered := w.authority.Mark(), w.renumbering.Len()
	a := w.newAttempt()
	a.stepwise = stepwise
	a.rows = map[schema.Row]*row{}
	a.stamp = stampOf(txs)
	a.references = w.session.referenceBuffer
	// What one transaction has seen, the next has too, unless some work is out of order.
	if first := txs[0]; w.untouched == nil || first.retried || len(first.writer.Out) > 0 {
		w.untouched = map[schema.Row]bool{}
	}
	err := a.run(txs, renumber)
	w.session.referenceBuffer = a.references[:0]
	if err == nil {
		return w.ledger.Tx.Release()
	}
	for _, name := range a.foundUntouched {
		delete(w.untouched, name) // its lock is released
	}
	w.authority.Rewind(made)
	w.renumbering.Truncate(renumbered)
	f := asFailure(refused(err, nil, nil))
	if errors.Is(err, engine.ErrLocked) {
		f = &failure{locked: err}
	} else if f == nil {
		return err
	}
	if f.change == 0 {
		f.change = a.number
	}
	if stepwise && f.mayNeedRemoval && len(a.reinserts) > 0 && !a.tx.revision.removes {
		a.tx.revise().removes = true
	}
	err = w.ledger.Tx.Undo()
	f.rolledBackAll = errors.Is(err, engine.ErrEnded)
	if f.rolledBackAll || err == nil {
		return f
	}
	return err
}

func (a *attempt) run(txs []*Transaction, renumber bool) error {
	if err := a.attribute(0); err != nil {
		return err
	}
	if err := a.watchDeletes(); err != nil {
		return err
	}
	if err := a.readAhead(txs, nil); err != nil {
		return err
	}
	for _, tx := range txs {
		a.tx, a.authority.Base = tx, max(tx.writer.Base, tx.writer.Floor)
		a.beginTrace()
		if err := a.beginRepeats(); err != nil {
			return err
		}
		if err := a.giveKeys(renumber); err != nil {
			return err
		}
		if err := a.readBefore(); err != nil {
			return err
		}
		if err := a.applyChanges(); err != nil {
			return err
		}
	}
	err := steps.Run(a.flush, a.checkAllTriggers, a.checkReferences, a.checkAssumptions, a.checkQueuedLinks, a.endTrace)
	if err != nil {
		return err
	}
	return a.ledger.Conflicts().Add(a.conflicts)
}

func (a *attempt) applyChanges() error {
	a.rowChecks, a.makes, a.forwardChecked = a.rowChecks[:0], nil, 0
	a.changed, a.agreed, a.reinserts = false, nil, nil
	findings := a.tx.revision.count
	a.late, a.cascadedBy = nil, nil
	if err := steps.Run(a.findSkippedCascades, a.checkLeftOut); err != nil {
		return err
	}
	a.number = 0
	for block, err := range a.tx.changes {
		if err == nil && a.tx.Stream != nil {
			err = a.readAhead(nil, block)
		}
		if err == nil {
			err = a.applyBlock(block)
		}
		if err != nil {
			return err
		}
	}
	for _, late := range a.late {
		a.number = late.number
		if err := a.applyChange(late.change); err != nil {
			return err
		}
	}
	if err := a.writePostponed(); err != nil {
		return err
	}
	if a.stepwise {
		if err := a.checkAllTriggers(); err != nil {
			return err
		}
	}
	a.number = 0
	switch {
	case a.tx.revision.count > findings:
		return startAgain()
	case a.agreed != nil && a.changed:
		return a.agreed
	}
	for _, debt := range a.authority.TakeUnresolved() {
		if err := a.denyForwardReference(debt); err != nil {
			return err
		}
	}
	if a.stepwise {
		if err := a.checkReferences(); err != nil {
			return err
		}
	}
	return a.checkWritten()
}

// applyBlock applies the next changes of the transaction in hand.
func (a *attempt) applyBlock(changes []txfile.Change) error {
	for i := range changes {
		a.number++
		if err := a.dropRepeatRow(); err != nil {
			return err
		}
		if a.tx.skips(a.number) || a.skippedCascades[a.number] || a.tx.revision.overruled[a.number] {
			continue
		}
		a.uncorrected = &changes[i]
		c := a.work.corrected(a.tx, a.number, changes[i])
		if a.tx.revision.late[a.number] {
			a.late = append(a.late, numberedChange{a.number, c})
		} else if err := a.applyChange(c); err != nil {
			return err
		}
	}
	if len(a.references) < maxReferences {
		return nil
	}
	return a.checkReferences()
}

// numberedChange is a change with its number.
type numberedChange struct {
	number int
	change txfile.Change
}

// applyChange applies the change in hand and, step by step, judges what triggers made of it.
func (a *attempt) applyChange(c txfile.Change) error {
	if err := a.changeCompared(c); err != nil || !a.stepwise {
		return err
	}
	return a.checkTriggers()
}

// corrected returns a change with new keys for old and the operator's edits, and without repeats.
func (w *nodeWork) corrected(tx *Transaction, number int, c txfile.Change) txfile.Change {
	return tx.repeats.trim(number, tx.patch.Apply(number, w.renumbering.Apply(tx.writer, c)))
}

// eachChange gives the changes of a transaction that are to be applied, corrected.
func (w *nodeWork) eachChange(tx *Transaction, visit func(number int, c txfile.Change) error) error {
	number := 0
	return txfile.Each(tx.changes, func(c txfile.Change) error {
		number++
		if tx.skips(number) {
			return nil
		}
		return visit(number, w.corrected(tx, number, c))
	})
}

func (a *attempt) dispatchChange(c txfile.Change) error {
	if c.Op == txfile.Request && len(c.Key) == 1 && len(c.New) == 2 {
		return a.runRequest(c)
	}
	t := a.catalog.tables[c.Table]
	switch {
	case !wellFormed(c):
		return &failure{kind: rejects.Schema, message: rejects.CauseMalformed, cause: rejects.CauseMalformed}
	case t == nil || len(c.Key) != len(t.Key):
		return &failure{kind: rejects.Schema, message: rejects.CauseTableGone, cause: rejects.CauseTableGone}
	case t.Query != nil:
		return t.fail(rejects.Denied, c.Key, causeNotAccepted, c.Op)
	case isSurvivor(a.tx.writer):
		return a.applySurvivor(t, c)
	}
	if c.Op == txfile.Delete {
		if err := a.findReinserts(); err != nil {
			return err
		}
	}
	saves := a.reinserts[a.number]
	if !saves {
		if err := a.checkAccept(t, c); err != nil {
			return err
		}
	}
	key, err := a.catalog.canonicalKey(t, c.Key)
	if err != nil {
		return refused(err, t, c.Key)
	}
	if kept, err := a.judgeTriggerDeleted(t, key, c.Op == txfile.Delete); kept || err != nil {
		return err
	}
	switch {
	case saves && c.Op == txfile.Delete:
		return a.beginReinsert(t, key, c)
	case saves:
		return a.endReinsert(t, key, c)
	case c.Op == txfile.Insert:
		return a.insert(t, key, c)
	case c.Op == txfile.Update:
		return a.update(t, key, c)
	}
	return a.delete(t, key, c)
}

const causeNotAccepted = "nodes may not %s rows of this table"

// checkAccept fails a kind of change that the table takes from no node.
func (a *attempt) checkAccept(t *table, c txfile.Change) error {
	if t.Accept&rights[c.Op] != 0 {
		return nil
	}
	return a.deny(t, c.Key, causeNotAccepted, c.Op)
}

// wellFormed reports whether a change to a row has the parts that its Op calls
// for. A node can forge any other.
func wellFormed(c txfile.Change) bool {
	n := len(c.Columns)
	for i, id := range c.Columns {
		if i > 0 && id <= c.Columns[i-1] {
			if len(slices.Compact(slices.Sorted(slices.Values(c.Columns)))) < n {
				return false
			}
			break
		}
	}
	return c.Op == txfile.Insert && len(c.New) == n || c.Op == txfile.Delete && len(c.Old) == n ||
		c.Op == txfile.Update && len(c.New) == n && len(c.Old) == n
}
