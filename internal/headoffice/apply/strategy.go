package apply

import (
	"cmp"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/steps"
)

// Applying is fastest where transactions share statements and commits, and a failure
// there names no culprit. So work that fails is done again with less sharing, until
// the failure is that of one transaction. This file has all the steps:
//
//	A group of transactions, in sets      intake.applyGroup, in smaller groups as they fail
//	One transaction, in sets              applyTransaction
//	One transaction, step by step         applyTransaction; its failure is final, but for:
//	One transaction in its own commit     applyTransaction, if a foreign key may pass at its end
//
// A failure that takes the whole commit with it has Session.Run do all its work again,
// with a Caution that starts that work further down.
//
// Work that needs a row which an application has locked is no failure. Its node stops
// there, and Session.Run comes back to it once the other nodes are done.

// commitLevel is how far a job is kept from sharing a commit that may be refused. A refusal
// names no transaction, so each one raises the level of all that it took.
type commitLevel int

// The levels above zero, where a job starts. Each includes those before it.
const (
	// checkDeferredEarly checks the deferred foreign keys between listed tables as it goes.
	checkDeferredEarly commitLevel = iota + 1
	// commitPerJob shares no commit with other jobs.
	commitPerJob
	// commitPerTransaction commits each by itself.
	commitPerTransaction
)

// Caution keeps a job's transactions from taking others with them. It lasts from one
// doing of the job to the next.
type Caution struct {
	level commitLevel
	// Those from first to last, around the latest rollback, commit by themselves.
	first, last uint64
	rollbacks   int
}

func (c *Caution) needsOwnCommit(tx *Transaction) bool {
	return c.level == commitPerTransaction || c.rollbacks > 0 && c.first <= tx.Number && tx.Number <= c.last
}

// noteRollback notes that one of the transactions rolled back the database's own, and
// returns the error that has them done again. Each time it takes in twice as many
// of those that follow, so that a file full of such is read only a few times.
func (c *Caution) noteRollback(txs ...*Transaction) error {
	c.first, c.last = txs[0].Number, txs[len(txs)-1].Number+1<<min(c.rollbacks, 32)
	c.rollbacks++
	return errors.Join(errRolledBack, engine.ErrEnded)
}

// strategy is a way to try one transaction.
type strategy int

const (
	inSets strategy = iota
	stepByStep
	// ownCommit checks foreign keys at the end, and takes nothing else with a rollback.
	ownCommit
	// locating looks for the row that has made such a commit fail.
	locating
	// trial is ownCommit for a dry run, which looks for what a commit would find.
	trial
)

// smallTransaction is the size up to which going step by step costs no more than
// another try in sets.
const smallTransaction = 16

// firstStrategy returns where a transaction starts that is not tried in a group.
func (w *nodeWork) firstStrategy(tx *Transaction) strategy {
	switch {
	case w.policy.needsOwnCommit(tx):
		return ownCommit
	case tx.Count > smallTransaction:
		return inSets
	}
	return stepByStep
}

// applyTransaction applies one transaction, and has record store the outcome: nil, or why it
// cannot be applied. record is called again if a commit then takes its work back.
func (w *nodeWork) applyTransaction(tx *Transaction, at strategy, record func(*failure) error) error {
	if f, err := w.findBlocker(tx); err != nil {
		return err
	} else if f != nil {
		return record(f)
	}
	// early is a foreign key's refusal in a shared commit, and late that of a commit.
	var early, late *failure
	made, renumbered := w.authority.Mark(), w.renumbering.Len()
	for {
		findings := tx.revision.count
		f, err := w.tryWith(at, tx, late)
		if err != nil {
			return err
		}
		switch {
		case f == nil:
		case f.rolledBackAll && at < ownCommit:
			return w.policy.noteRollback(tx)
		case f.locked != nil:
			return lockStop{f.locked}
		case tx.revision.count > findings:
			if at == inSets && tx.revision.removes {
				at = stepByStep
			}
			continue
		case at == inSets:
			at = stepByStep
			continue
		case at == stepByStep && f.mayPassDeferred:
			f, err = w.confirmForeignKeyFailure(tx, f)
			if err != nil {
				return err
			}
			if f.mayPassDeferred {
				at, early = ownCommit, f
				continue
			}
		case at == locating && f.columns == nil:
			f = cmp.Or(early, late) // early at least names the change
		}
		if err := record(f); err != nil || at < ownCommit || at == trial {
			return err
		}
		err = w.commit()
		late = asFailure(refused(err, nil, nil))
		if late == nil || f != nil {
			return err
		}
		w.authority.Rewind(made)
		w.renumbering.Truncate(renumbered)
		if err := w.restart(); err != nil {
			return err
		}
		if !late.mayPassDeferred {
			return steps.Run(func() error { return record(late) }, w.commit)
		}
		at = locating
	}
}

// tryWith tries a transaction once. late is the commit's refusal that it is locating.
func (w *nodeWork) tryWith(at strategy, tx *Transaction, late *failure) (*failure, error) {
	mode := deferredMode
	if at < ownCommit {
		mode = engine.ReadWrite
	}
	if at == ownCommit && w.ledger.Tx != nil {
		if err := w.commit(); err != nil {
			return nil, err
		}
	}
	if err := w.resume(mode); err != nil {
		return nil, err
	}
	tx.probe, tx.commitRefusal = at >= locating, late
	renumber := tx.correction.Renumber || slices.ContainsFunc(w.session.Plan.Tables, renumbers)
	err := w.attemptAll([]*Transaction{tx}, at != inSets, renumber)
	f := asFailure(err)
	switch {
	case f == nil:
		return nil, err
	case f.rolledBackAll && at >= ownCommit:
		return f, w.restart() // a trial goes on without what came before
	}
	return f, nil
}

// restart goes on from the last commit, in a transaction like those of ownCommit.
func (w *nodeWork) restart() error {
	w.session.Close()
	if err := w.session.begin(deferredMode); err != nil {
		return err
	}
	return w.reload()
}
