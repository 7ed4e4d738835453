package apply

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// errRolledBack says that all since the last commit was rolled back because of one transaction.
var errRolledBack = errors.New("a transaction took others with it")

// Job is one node's work, which may share commits with others' and be done again.
type Job interface {
	// Node names the node.
	Node() string
	// Do does what is left of the work. Undone says that some of that was rolled back.
	Do(s *Session, c *Caution) error
	Undone()
}

// maxStalled is how many nodes' work may fail before it is the hub itself that has.
const maxStalled = 8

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
			if !q.requeue(undone, err, s.ctx.Err() == nil) {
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

// requeue follows a rollback of the pending jobs from first to last, and reports whether
// it is worth going on.
func (q *queue) requeue(u uncommitted, err error, running bool) bool {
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
	redo, locked := errors.Is(err, errRolledBack), errors.Is(err, engine.ErrLocked)
	switch {
	case redo && errors.Is(err, engine.ErrEnded): // its Caution knows where
	case redo && (len(undone) > 1 || culprit.policy.level < commitPerTransaction):
		for _, job := range undone {
			job.policy.level = min(job.policy.level+1, commitPerTransaction)
		}
	case locked:
		q.locked[culprit.job.Node()] = engine.ErrLocked
	case u.inJob && !redo && !errors.Is(err, engine.ErrTransient) && running && len(q.stalled) < maxStalled:
		q.stalled = append(q.stalled, &StalledError{culprit.job.Node(), err})
		q.pending = slices.DeleteFunc(q.pending, func(job *pendingJob) bool { return job.job.Node() == culprit.job.Node() })
	default:
		return false
	}
	return true
}

type pendingJob struct {
	job    Job
	policy Caution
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
		followsUnshared := i > 0 && q.pending[open.last].policy.level >= commitPerJob
		unshared := job.policy.level >= commitPerJob || followsUnshared
		if unshared || s.commitIsDue() || i-open.first >= q.perCommit {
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
		err := job.job.Do(s, &job.policy)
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
