package apply

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/steps"
)

// Applying is fastest where transactions share statements and commits, and a failure
// there names no culprit. So work that fails is done again with less sharing, until
// the failure is that of one transaction. This file has all the steps:
//
//	A group of transactions, in sets      intake.group, in smaller groups as they fail
//	One transaction, in sets              Work.climb
//	One transaction, step by step         Work.climb; its failure is final, but for:
//	One transaction in its own commit     Work.climb, if a foreign key may pass at its end
//
// A failure that takes the whole commit with it has Session.Run do all its work again,
// with a Caution that starts that work further down.
//
// Work that needs a row which an application has locked is no failure. Its node stops
// there, and Session.Run comes back to it once the other nodes are done.

// errRedo says that all since the last commit was rolled back because of one transaction.
var errRedo = errors.New("a transaction took others with it")

// Job is one node's work, which may share commits with others' and be done again.
type Job interface {
	// Node names the node.
	Node() string
	// Do does what is left of the work. Undone says that some of that was rolled back.
	Do(s *Session, c *Caution) error
	Undone()
}

// maxSkipped is how many nodes' work may fail before it is the hub itself that has.
const maxSkipped = 8

// lockedPauses are those before each further try at the work that has met a lock.
var lockedPauses = []time.Duration{0, 20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond}

// StalledError says why a node's work is left for a later cycle.
type StalledError struct {
	Node string
	Err  error
}

func (e *StalledError) Error() string { return e.Err.Error() }
func (e *StalledError) Unwrap() error { return e.Err }

// Run does the jobs in order, at most perCommit to a commit, and commits. If one meets a
// lock that lasts, or fails for a reason that lies with the hub, its node's jobs are left,
// and the others go on.
func (s *Session) Run(jobs []Job, perCommit int) ([]*StalledError, error) {
	q := &queue{perCommit: perCommit, locked: map[string]error{}}
	for _, job := range jobs {
		q.pending = append(q.pending, &pendingJob{job: job})
	}
	for pauses := lockedPauses; ; {
		undone, err := s.runUntilFailure(q)
		switch {
		case err != nil:
			s.Close()
			if !q.takeBack(undone, err, s.ctx.Err() == nil) {
				return q.stalled, err
			}
		case len(q.locked) > 0 && len(pauses) > 0:
			time.Sleep(pauses[0])
			pauses = pauses[1:]
			q.pending, q.waiting = q.waiting, nil
			clear(q.locked)
		default:
			for _, node := range slices.Sorted(maps.Keys(q.locked)) {
				q.stalled = append(q.stalled, &StalledError{node, q.locked[node]})
			}
			return q.stalled, nil
		}
	}
}

// queue is the jobs of one Run.
type queue struct {
	perCommit int
	pending   []*pendingJob
	// locked has why some nodes have stopped, and waiting their jobs from there on.
	locked  map[string]error
	waiting []*pendingJob
	stalled []*StalledError
}

// takeBack follows a rollback of the pending jobs from first to last, and reports whether
// it is worth going on.
func (q *queue) takeBack(u uncommitted, err error, running bool) bool {
	undone := q.pending[u.first : u.last+1]
	for _, job := range undone {
		job.job.Undone()
		// A job that had stopped at a lock has lost what it did before that.
		if at := slices.Index(q.waiting, job); at >= 0 {
			q.waiting = slices.Delete(q.waiting, at, at+1)
			if !slices.ContainsFunc(q.waiting, func(other *pendingJob) bool { return other.job.Node() == job.job.Node() }) {
				delete(q.locked, job.job.Node())
			}
		}
	}
	culprit := q.pending[u.last]
	q.pending = q.pending[u.first:]
	redo, locked := errors.Is(err, errRedo), errors.Is(err, engine.ErrLocked)
	switch {
	case redo && errors.Is(err, engine.ErrEnded): // its Caution knows where
	case redo && (len(undone) > 1 || culprit.caution.level < byTransaction):
		for _, job := range undone {
			job.caution.level = min(job.caution.level+1, byTransaction)
		}
	case locked:
		q.locked[culprit.job.Node()] = engine.ErrLocked
	case u.inJob && !redo && !errors.Is(err, engine.ErrTransient) && running && len(q.stalled) < maxSkipped:
		q.stalled = append(q.stalled, &StalledError{culprit.job.Node(), err})
		q.pending = slices.DeleteFunc(q.pending, func(job *pendingJob) bool { return job.job.Node() == culprit.job.Node() })
	default:
		return false
	}
	return true
}

type pendingJob struct {
	job     Job
	caution Caution
}

// uncommitted is the range of pending jobs, from first to last, whose work an error has taken back.
type uncommitted struct {
	first, last int
	// inJob is set if the error came from the last job itself, and not from a commit between two jobs.
	inJob bool
}

// lockStop is the error of a job that has stopped at a lock, with all its work before that saved.
type lockStop struct{ cause error }

func (e lockStop) Error() string { return e.cause.Error() }
func (e lockStop) Unwrap() error { return e.cause }

func stoppedAtLock(err error) bool { return errors.As(err, new(lockStop)) }

// runUntilFailure does the pending jobs and commits. Beside an error it returns the jobs that must be done again.
func (s *Session) runUntilFailure(q *queue) (uncommitted, error) {
	var open uncommitted
	for i, job := range q.pending {
		followsUnshared := i > 0 && q.pending[open.last].caution.level >= byJob
		unshared := job.caution.level >= byJob || followsUnshared
		if unshared || s.Due() || i-open.first >= q.perCommit {
			if err := s.Commit(); err != nil {
				return open, err
			}
			open.first = i
		}
		open.last = i
		if q.locked[job.job.Node()] != nil {
			q.waiting = append(q.waiting, job)
			continue
		}
		commits := s.Commits
		err := job.job.Do(s, &job.caution)
		if s.Commits != commits {
			open.first = i
		}
		if stoppedAtLock(err) {
			q.locked[job.job.Node()] = err
			q.waiting = append(q.waiting, job)
		} else if err != nil {
			open.inJob = true
			return open, err
		}
	}
	return open, s.Commit()
}

// level is how far a job is kept from sharing a commit that may be refused. A refusal
// names no transaction, so each one raises the level of all that it took.
type level int

// The levels above zero, where a job starts. Each includes those before it.
const (
	// wary checks the deferred foreign keys between listed tables as it goes.
	wary level = iota + 1
	// byJob shares no commit with other jobs.
	byJob
	// byTransaction commits each by itself.
	byTransaction
)

// Caution keeps a job's transactions from taking others with them. It lasts from one
// doing of the job to the next.
type Caution struct {
	level level
	// Those from first to last, around the latest rollback, commit by themselves.
	first, last uint64
	rollbacks   int
}

func (c *Caution) alone(tx *Transaction) bool {
	return c.level == byTransaction || c.rollbacks > 0 && c.first <= tx.Number && tx.Number <= c.last
}

// ended notes that one of the transactions rolled back the database's own, and
// returns the error that has them done again. Each time it takes in twice as many
// of those that follow, so that a file full of such is read only a few times.
func (c *Caution) ended(txs ...*Transaction) error {
	c.first, c.last = txs[0].Number, txs[len(txs)-1].Number+1<<min(c.rollbacks, 32)
	c.rollbacks++
	return errors.Join(errRedo, engine.ErrEnded)
}

// rung is a way to try one transaction.
type rung int

const (
	inSets rung = iota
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

// firstRung returns where a transaction starts that is not tried in a group.
func (w *Work) firstRung(tx *Transaction) rung {
	switch {
	case w.caution.alone(tx):
		return ownCommit
	case tx.Count > smallTransaction:
		return inSets
	}
	return stepByStep
}

// climb applies one transaction, and has record store the outcome: nil, or why it
// cannot be applied. record is called again if a commit then takes its work back.
func (w *Work) climb(tx *Transaction, at rung, record func(*failure) error) error {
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
		f, err := w.tryAt(at, tx, late)
		if err != nil {
			return err
		}
		switch {
		case f == nil:
		case f.ended && at < ownCommit:
			return w.caution.ended(tx)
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
		case at == stepByStep && f.order:
			f, err = w.hopeless(tx, f)
			if err != nil {
				return err
			}
			if f.order {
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
		if !late.order {
			return steps.Run(func() error { return record(late) }, w.commit)
		}
		at = locating
	}
}

// tryAt tries a transaction once. late is the commit's refusal that it is locating.
func (w *Work) tryAt(at rung, tx *Transaction, late *failure) (*failure, error) {
	mode := deferring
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
	tx.probe, tx.doomed = at >= locating, late
	renumber := tx.correction.Renumber || slices.ContainsFunc(w.session.Plan.Tables, renumbers)
	err := w.try([]*Transaction{tx}, at != inSets, renumber)
	f := asFailure(err)
	switch {
	case f == nil:
		return nil, err
	case f.ended && at >= ownCommit:
		return f, w.restart() // a trial goes on without what came before
	}
	return f, nil
}

// restart goes on from the last commit, in a transaction like those of ownCommit.
func (w *Work) restart() error {
	w.session.Close()
	if err := w.session.begin(deferring); err != nil {
		return err
	}
	return w.reload()
}
