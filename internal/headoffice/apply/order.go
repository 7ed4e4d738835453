package apply

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/rejects"
)

// Order is what an operator wants done with some rejects.
type Order struct {
	// Discard closes them; otherwise they are tried again, with the Correction.
	Discard    bool
	Correction rejects.Correction
	// Split takes each apart at its pauses, and tries the parts with the general part of the Correction.
	Split bool
	// WithHeld extends the order to all that is held behind them: it is discarded
	// too, or released with the general part of the Correction.
	WithHeld bool
	By, Note string
	DryRun   bool
	// Tried has the Digest of each outcome of a dry run, if the order confirms that. A reject
	// for which it would now do anything else is left alone.
	Tried map[string]bool
}

// Outcome is what became, or in a dry run would become, of a reject.
type Outcome struct {
	// Reject is as the order leaves it. One that fails again is shown here with the new
	// reason, but unless that is Uncovered, is stored unchanged.
	Reject rejects.Reject `json:"reject"`
	// Action is "applied", "discarded", "sent again" (to the node that refused it)
	// or "failed"; and for one that was held, "released" or "opened". One that is
	// "split" follows its parts: each "part applied", "part rejected", "part held" or "part discarded".
	// A reject is left alone if it was "closed" already, or has "changed" since its trial.
	Action string `json:"action"`
	// Origin is the reject that the order chose: this one, or one that it was held behind or is a part of.
	Origin int64 `json:"origin,omitempty"`
	// Effects are what a dry run has found that it does to the hub's rows. A large order has only
	// the first, and those that a correction or a rule decides.
	Effects []rejects.Effect `json:"effects,omitempty"`
	// Faults are what else is wrong with one that failed, beside the reason that Reject gives.
	Faults []rejects.Fault `json:"further_faults,omitempty"`
	// Digest stands for what an operator confirms of it, and starts with a reject's id and a colon.
	Digest string `json:"-"`
	// Uncovered is set if it failed for a cause that had not been shown, and that can be
	// approved. The reject then has that cause.
	Uncovered bool `json:"uncovered,omitempty"`
	// Decided places the node's transaction, if the order itself has closed one.
	Decided depend.Mark `json:"-"`
}

// Failed reports whether the reject was ordered applied, and was not.
func (o Outcome) Failed() bool { return o.Action == "failed" }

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
func (j *orderJob) Do(s *Session, policy *Caution) error {
	if *policy != (Caution{}) {
		policy.level = commitPerTransaction
	}
	p := &orderPass{
		session: s, catalog: s.catalog, ledger: s.ledger, tracer: &s.tracer,
		job: j, order: &j.order, newStates: map[int64]rejects.State{},
	}
	err := p.run(policy)
	for i, o := range p.outcomes {
		if err == nil || p.commits[i] < s.Commits {
			j.outcomes = append(j.outcomes, o)
			delete(j.chosen, o.Reject.ID)
		}
	}
	return err
}

// orderPass is one pass over a node's rejects.
type orderPass struct {
	work    *nodeWork
	session *Session
	catalog *catalog
	job     *orderJob
	ledger  *ledger.Ledger
	tracer  *tracer
	order   *Order

	// newStates has the new state of each reject that others may have waited behind.
	newStates map[int64]rejects.State
	// commits has, for each of outcomes, how many commits came before it.
	outcomes []Outcome
	commits  []int
}

func (p *orderPass) addOutcome(o Outcome) {
	p.outcomes, p.commits = append(p.outcomes, o), append(p.commits, p.session.Commits)
}

func (p *orderPass) run(policy *Caution) (err error) {
	node := p.job.name
	p.work, err = p.session.openNodeIn(p.modeUnder(policy), node)
	if err != nil {
		return err
	}
	if p.work == nil {
		return fmt.Errorf("node %s is missing from satchel_nodes; restore the hub from a backup", node)
	}
	p.work.policy = policy
	// Until the pass has ended, the ledger says so, in case the process dies.
	p.work.saveJob = func() error { return errors.Join(p.work.save(), p.ledger.Rejects().BeginRelease(node)) }
	all, err := p.loadRejects()
	if err != nil {
		return err
	}
	for _, r := range all {
		err := p.visitReject(r)
		if stoppedAtLock(err) && !p.order.DryRun {
			return cmp.Or(p.work.commit(), fmt.Errorf("reject %d: %w; try again when that has ended", r.ID, err))
		}
		if err != nil {
			return err
		}
		if p.session.commitIsDue() && !p.order.DryRun {
			if err := p.work.commit(); err != nil {
				return err
			}
		}
	}
	askReview := func() error { return p.askReviewAfter(all) }
	err = steps.Run(p.ensureTransaction, p.work.save, askReview, func() error { return p.ledger.Rejects().EndRelease(node) })
	if err != nil || p.order.DryRun {
		return err
	}
	return p.session.Commit()
}

func (p *orderPass) modeUnder(policy *Caution) engine.Mode {
	if policy.level == commitPerTransaction || p.order.DryRun {
		return deferredMode // foreign keys are checked last
	}
	return engine.ReadWrite
}

// ensureTransaction makes sure of a transaction.
func (p *orderPass) ensureTransaction() error { return p.work.resume(p.modeUnder(p.work.policy)) }
