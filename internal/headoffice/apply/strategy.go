package apply

import (
	"cmp"
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// Applying is fastest where transactions share statements and commits, but a failure there does not say
// which transaction caused it. So work that fails is done again with less sharing, until the failure is
// that of one transaction. These are the steps:
//
//	A group of transactions, in sets      intake.applyGroup, in smaller groups as they fail
//	One transaction, in sets              applyTransaction
//	One transaction, step by step         applyTransaction; its failure is final, except for the next line
//	One transaction in its own commit     applyTransaction, if a foreign key may pass at the transaction's end
//
// A failure that takes the whole commit with it has Session.Run do all that commit's work again,
// with a Caution that starts the work at a later step.
//
// Work that needs a row which an application has locked is no failure. Its node stops
// there, and Session.Run comes back to it once the other nodes are done.

// commitLevel is how far a job is kept from sharing a commit that may be refused. A refusal
// names no transaction, so each refusal raises the level of every job in the commit.
type commitLevel int

// A job starts at level zero. Each of these levels includes those before it.
const (
	// checkDeferredEarly checks the deferred foreign keys between listed tables before the commit.
	checkDeferredEarly commitLevel = iota + 1
	// commitPerJob shares no commit with other jobs.
	commitPerJob
	// commitPerTransaction commits each transaction by itself.
	commitPerTransaction
)

// Caution keeps a job's transactions from taking other work with them when they fail. It lasts from one
// run of the job to the next. The zero value shares all that it can.
type Caution struct {
	level commitLevel
	// The transactions from first to last, around the latest rollback, each commit by themselves.
	first, last txfile.TxNumber
	rollbacks   int
}

// needsOwnCommit reports whether a transaction must share its commit with no other.
func (c *Caution) needsOwnCommit(tx *Transaction) bool {
	return c.level == commitPerTransaction || c.rollbacks > 0 && c.first <= tx.Number && tx.Number <= c.last
}

// noteRollback notes that one of the transactions has rolled back the whole database transaction, and
// returns the error that has the work done again. Each call isolates twice as many of the transactions
// that follow, so that a file full of such transactions is read only a few times.
func (c *Caution) noteRollback(txs ...*Transaction) error {
	following := txfile.TxNumber(1) << min(c.rollbacks, 32)
	c.first = txs[0].Number
	c.last = txs[len(txs)-1].Number + following
	c.rollbacks++
	return errors.Join(errRolledBack, engine.ErrRolledBack)
}

// strategy is a way to try one transaction.
type strategy int

const (
	inSets strategy = iota
	stepByStep
	// ownCommit goes step by step, checks foreign keys at the end, and takes no other work with a rollback.
	ownCommit
	// locateRefusal looks for the row that has made such a commit fail.
	locateRefusal
	// trial is ownCommit for a dry run. It does not commit, but looks for what a commit would refuse.
	trial
)

// sharesCommit reports whether the strategy works in a database transaction that has other work too.
func (s strategy) sharesCommit() bool { return s == inSets || s == stepByStep }

// probes reports whether the strategy looks for what a commit would refuse.
func (s strategy) probes() bool { return s == locateRefusal || s == trial }

// smallTransaction is the number of changes up to which going step by step costs no more than
// another try in sets.
const smallTransaction = 16

// firstStrategy returns the strategy to start with, for a transaction that is not tried in a group.
func (w *nodeWork) firstStrategy(tx *Transaction) strategy {
	switch {
	case w.caution.needsOwnCommit(tx):
		return ownCommit
	case tx.Count > smallTransaction:
		return inSets
	case tx.retried && tx.Count > 1: // it is expected to pass
		return inSets
	}
	return stepByStep
}

// applyTransaction applies one transaction, and calls record to store the outcome: nil, or why the
// transaction cannot be applied. It calls record again if a commit then takes the first outcome back.
func (w *nodeWork) applyTransaction(tx *Transaction, first strategy, record func(*failure) error) error {
	blocker, err := w.findBlocker(tx)
	if err != nil {
		return err
	}
	if blocker != nil {
		return record(blocker)
	}
	start := w.checkpoint()
	tries := escalation{strategy: first}
	for {
		f, err := w.tryUntilFinal(tx, &tries)
		if err != nil {
			return err
		}
		if err := record(f); err != nil {
			return err
		}
		if tries.strategy.sharesCommit() || tries.strategy == trial {
			return nil
		}
		err = w.commit()
		refusal := asFailure(wrapRefusal(err, nil, nil))
		if refusal == nil || f != nil {
			return err
		}
		w.rewind(start)
		if err := w.restart(); err != nil {
			return err
		}
		if !refusal.mayPassDeferred {
			return w.recordAndCommit(refusal, record)
		}
		tries.strategy = locateRefusal
		tries.commitRefusal = refusal
	}
}

func (w *nodeWork) recordAndCommit(f *failure, record func(*failure) error) error {
	if err := record(f); err != nil {
		return err
	}
	return w.commit()
}

// escalation is how far the tries at one transaction have got.
type escalation struct {
	strategy strategy
	// writeRefusal is a foreign key's refusal of a write, step by step, which led to ownCommit.
	writeRefusal *failure
	// commitRefusal is the refusal of that commit, which led to locateRefusal.
	commitRefusal *failure
}

// advance chooses the strategy that follows a failed try, and returns nil. If no further try can help, it
// returns the transaction's final failure. revised says whether the try has added to the revision.
func (e *escalation) advance(tx *Transaction, f *failure, revised bool) (final *failure) {
	switch {
	case revised:
		if e.strategy == inSets && tx.revision.deletesForReal {
			e.strategy = stepByStep
		}
	case e.strategy == inSets:
		e.strategy = stepByStep
	case e.strategy == stepByStep && f.mayPassDeferred:
		e.strategy = ownCommit
		e.writeRefusal = f
	case e.strategy == locateRefusal && f.columns == nil:
		return cmp.Or(e.writeRefusal, e.commitRefusal) // the first at least names the change
	default:
		return f
	}
	return nil
}

// tryUntilFinal tries a transaction until it is applied, and then returns nil, or until its failure is final.
func (w *nodeWork) tryUntilFinal(tx *Transaction, tries *escalation) (*failure, error) {
	for {
		findings := tx.revision.count
		f, err := w.tryWith(tries.strategy, tx, tries.commitRefusal)
		switch {
		case err != nil || f == nil:
			return nil, err
		case f.rolledBackAll && tries.strategy.sharesCommit():
			return nil, w.caution.noteRollback(tx)
		case f.locked != nil:
			return nil, lockStop{f.locked}
		}
		revised := tx.revision.count > findings
		if !revised && tries.strategy == stepByStep && f.mayPassDeferred {
			f, err = w.confirmForeignKeyFailure(tx, f)
			if err != nil {
				return nil, err
			}
		}
		if final := tries.advance(tx, f, revised); final != nil {
			return final, nil
		}
	}
}

// tryWith tries a transaction once, and returns its failure or nil. commitRefusal is for locateRefusal.
func (w *nodeWork) tryWith(s strategy, tx *Transaction, commitRefusal *failure) (*failure, error) {
	if s == ownCommit && w.ledger.Tx != nil {
		if err := w.commit(); err != nil {
			return nil, err
		}
	}
	mode := deferredMode
	if s.sharesCommit() {
		mode = engine.ReadWrite
	}
	if err := w.resume(mode); err != nil {
		return nil, err
	}
	tx.probe = s.probes()
	tx.commitRefusal = commitRefusal
	renumber := tx.correction.Renumber || w.session.renumbersByRule()
	err := w.attemptAll([]*Transaction{tx}, s != inSets, renumber)
	f := asFailure(err)
	if f == nil {
		return nil, err
	}
	if f.rolledBackAll && !s.sharesCommit() {
		if err := w.restart(); err != nil { // a trial goes on without the work that came before
			return nil, err
		}
	}
	return f, nil
}
