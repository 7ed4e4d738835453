package apply

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// errRolledBack says that all work since the last commit was rolled back because of one transaction.
var errRolledBack = errors.New("a transaction took others with it")

// Job is some of one node's work, which may share commits with other jobs and be done again.
type Job interface {
	// Node names the node.
	Node() string
	// Do does what is left of the work.
	Do(s *Session, c *Caution) error
	// Undone tells the job that some of its work was rolled back.
	Undone()
}

// maxStalled is how many nodes' work may fail before the fault is taken to be the hub's own.
const maxStalled = 8

// lockedPauses has the pause before each further try at the work that has met a lock.
var lockedPauses = []time.Duration{0, 20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond}

// StalledError says why a node's work is left for a later cycle.
type StalledError struct {
	Node string
	Err  error
}

func (e *StalledError) Error() string { return e.Err.Error() }
func (e *StalledError) Unwrap() error { return e.Err }

// lockStop is the error of a job that has stopped at a lock, with all its work before that lock saved.
type lockStop struct{ cause error }

func (e lockStop) Error() string { return e.cause.Error() }
func (e lockStop) Unwrap() error { return e.cause }

func stoppedAtLock(err error) bool { return errors.As(err, new(lockStop)) }

// Run does the jobs in order, at most perCommit to a commit, and commits. If a job meets a lock that lasts, or fails
// for a reason that lies with the hub, its node's jobs are left, and the other nodes' jobs go on.
func (s *Session) Run(jobs []Job, perCommit int) ([]*StalledError, error) {
	q := newJobQueue(jobs, perCommit)
	pauses := lockedPauses
	for {
		undone, err := s.runUntilFailure(q)
		switch {
		case err != nil:
			s.Close()
			canContinue := q.requeue(undone, err, s.ctx.Err() != nil)
			if !canContinue {
				return q.stalled, err
			}
		case len(q.locked) > 0 && len(pauses) > 0:
			time.Sleep(pauses[0])
			pauses = pauses[1:]
			q.retryLocked()
		default:
			q.stallLocked()
			return q.stalled, nil
		}
	}
}

// runUntilFailure does the pending jobs and commits. Beside an error it returns the jobs that must be done again.
func (s *Session) runUntilFailure(q *jobQueue) (uncommittedJobs, error) {
	var open uncommittedJobs
	for i, job := range q.pending {
		followsUnshared := i > 0 && q.pending[open.last].needsOwnCommit()
		if job.needsOwnCommit() || followsUnshared || s.commitIsDue() || i-open.first >= q.perCommit {
			if err := s.Commit(); err != nil {
				return open, err
			}
			open.first = i
		}
		open.last = i
		if q.locked[job.node()] != nil {
			q.waiting = append(q.waiting, job)
			continue
		}
		commitsBefore := s.Commits
		err := job.job.Do(s, &job.caution)
		if s.Commits != commitsBefore {
			open.first = i
		}
		if stoppedAtLock(err) {
			q.locked[job.node()] = err
			q.waiting = append(q.waiting, job)
		} else if err != nil {
			open.lastFailed = true
			return open, err
		}
	}
	return open, s.Commit()
}

// queuedJob is a job with what its earlier tries have shown.
type queuedJob struct {
	job     Job
	caution Caution
}

func (j *queuedJob) node() string { return j.job.Node() }

func (j *queuedJob) needsOwnCommit() bool { return j.caution.level >= commitPerJob }

// uncommittedJobs is the range of pending jobs, from first to last, whose work an error has rolled back.
type uncommittedJobs struct {
	first, last int
	// lastFailed is set if the error came from the last job itself, and not from a commit between two jobs.
	lastFailed bool
}

// jobQueue holds the jobs of one Run.
type jobQueue struct {
	perCommit int
	// pending has the jobs of the present pass.
	pending []*queuedJob
	// locked has, by node, the error of the lock at which the node has stopped.
	locked map[string]error
	// waiting has the jobs of the locked nodes, from the job that stopped on.
	waiting []*queuedJob
	// stalled has the nodes whose jobs are given up.
	stalled []*StalledError
}

func newJobQueue(jobs []Job, perCommit int) *jobQueue {
	q := &jobQueue{perCommit: perCommit, locked: map[string]error{}}
	for _, job := range jobs {
		q.pending = append(q.pending, &queuedJob{job: job})
	}
	return q
}

// retryLocked makes the waiting jobs the next pass.
func (q *jobQueue) retryLocked() {
	q.pending = q.waiting
	q.waiting = nil
	clear(q.locked)
}

// stallLocked gives up on the nodes that are still locked.
func (q *jobQueue) stallLocked() {
	for _, node := range slices.Sorted(maps.Keys(q.locked)) {
		q.stalled = append(q.stalled, &StalledError{node, q.locked[node]})
	}
}

// requeue readies the queue for another pass after err has rolled back some jobs. It reports whether
// another pass is worth making.
func (q *jobQueue) requeue(u uncommittedJobs, err error, cancelled bool) bool {
	undone := q.pending[u.first : u.last+1]
	for _, job := range undone {
		job.job.Undone()
		q.stopWaiting(job)
	}
	culprit := q.pending[u.last]
	q.pending = q.pending[u.first:]

	rolledBack := errors.Is(err, errRolledBack)
	canShareLess := len(undone) > 1 || culprit.caution.level < commitPerTransaction
	failedAlone := u.lastFailed && !rolledBack && !errors.Is(err, engine.ErrTransient) && !cancelled
	switch {
	case rolledBack && errors.Is(err, engine.ErrRolledBack):
		// The culprit's Caution has recorded which transactions need commits of their own.
	case rolledBack && canShareLess:
		for _, job := range undone {
			job.caution.level = min(job.caution.level+1, commitPerTransaction)
		}
	case errors.Is(err, engine.ErrLocked):
		q.locked[culprit.node()] = engine.ErrLocked
	case failedAlone && len(q.stalled) < maxStalled:
		q.stall(culprit.node(), err)
	default:
		return false
	}
	return true
}

// stopWaiting takes a job that was rolled back off the waiting list. If the job had stopped at a lock, it has lost
// what it did before that lock, and must run again in its turn.
func (q *jobQueue) stopWaiting(job *queuedJob) {
	at := slices.Index(q.waiting, job)
	if at < 0 {
		return
	}
	q.waiting = slices.Delete(q.waiting, at, at+1)
	hasSameNode := func(other *queuedJob) bool { return other.node() == job.node() }
	if !slices.ContainsFunc(q.waiting, hasSameNode) {
		delete(q.locked, job.node())
	}
}

// stall gives up a node's pending jobs.
func (q *jobQueue) stall(node string, err error) {
	q.stalled = append(q.stalled, &StalledError{node, err})
	q.pending = slices.DeleteFunc(q.pending, func(job *queuedJob) bool { return job.node() == node })
}
