package apply

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/rejects"
)

// Settle carries out an order on some of one node's rejects, oldest first, and
// then lets go of what they held. The caller finishes the session, or after a
// dry run closes it. The outcomes that come with an error have taken effect.
func (s *Session) Settle(node string, ids []int64, order Order) ([]Outcome, error) {
	job := &orderJob{name: node, order: order, chosen: map[int64]bool{}}
	for _, id := range ids {
		job.chosen[id] = true
	}
	if order.DryRun {
		err := job.Do(s, &Caution{})
		return job.outcomes, err
	}
	stalled, err := s.Run([]Job{job}, 1)
	if len(stalled) > 0 {
		err = stalled[0]
	}
	return job.outcomes, err
}

// orderJob is an order on one node's rejects, as a Job.
type orderJob struct {
	name  string
	order Order
	// chosen has the rejects that are still to do, and outcomes those of the rest.
	chosen   map[int64]bool
	outcomes []Outcome
	// approved has the causes that the order has set aside so far.
	approved []string
}

func (j *orderJob) Node() string { return j.name }

// Undone has nothing to take back, since Do keeps only the outcomes that are committed.
func (j *orderJob) Undone() {}

// Do makes a pass over the node's rejects. They share commits until one has taken
// others with it.
func (j *orderJob) Do(s *Session, caution *Caution) error {
	if *caution != (Caution{}) {
		caution.level = byTransaction
	}
	t := &settling{
		session: s, catalog: s.catalog, ledger: s.ledger, tracer: &s.tracer,
		job: j, order: &j.order, moved: map[int64]rejects.State{},
	}
	err := t.pass(caution)
	for i, o := range t.outcomes {
		if err == nil || t.commits[i] < s.Commits {
			j.outcomes = append(j.outcomes, o)
			delete(j.chosen, o.Reject.ID)
		}
	}
	return err
}

// settling is one pass over a node's rejects.
type settling struct {
	work    *Work
	session *Session
	catalog *catalog
	job     *orderJob
	ledger  *ledger.Ledger
	tracer  *tracer
	order   *Order

	// moved has the new state of each reject that others may have waited behind.
	moved map[int64]rejects.State
	// commits has, for each of outcomes, how many commits came before it.
	outcomes []Outcome
	commits  []int
}

func (t *settling) add(o Outcome) {
	t.outcomes, t.commits = append(t.outcomes, o), append(t.commits, t.session.Commits)
}

func (t *settling) pass(caution *Caution) (err error) {
	node := t.job.name
	t.work, err = t.session.openIn(t.modeUnder(caution), node)
	if err != nil {
		return err
	}
	if t.work == nil {
		return fmt.Errorf("node %s is missing from satchel_nodes; restore the hub from a backup", node)
	}
	t.work.caution = caution
	// Until the pass has ended, the ledger says so, in case the process dies.
	t.work.saveJob = func() error { return errors.Join(t.work.save(), t.ledger.BeginSettling(node)) }
	all, err := t.load()
	if err != nil {
		return err
	}
	for _, r := range all {
		err := t.visit(r)
		if stoppedAtLock(err) && !t.order.DryRun {
			return cmp.Or(t.work.commit(), fmt.Errorf("reject %d: %w; try again when that has ended", r.ID, err))
		}
		if err != nil {
			return err
		}
		if t.session.Due() && !t.order.DryRun {
			if err := t.work.commit(); err != nil {
				return err
			}
		}
	}
	askReview := func() error { return t.askReviewAfter(all) }
	err = steps.Run(t.proceed, t.work.save, askReview, func() error { return t.ledger.EndSettling(node) })
	if err != nil || t.order.DryRun {
		return err
	}
	return t.session.Commit()
}

func (t *settling) modeUnder(caution *Caution) engine.Mode {
	if caution.level == byTransaction || t.order.DryRun {
		return deferring // foreign keys are checked last
	}
	return engine.ReadWrite
}

// proceed makes sure of a transaction.
func (t *settling) proceed() error { return t.work.resume(t.modeUnder(t.work.caution)) }
