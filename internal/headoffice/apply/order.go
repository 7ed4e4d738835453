package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/rejects"
)

// This file runs an operator's order over a node's rejects. order_retry.go has what is done with each reject.

// Order is what an operator wants done with some rejects.
type Order struct {
	// Discard closes the rejects. Otherwise they are tried again, with the Correction.
	Discard    bool
	Correction rejects.Correction
	// Split takes each reject apart at its pauses, and tries the parts with the general part of the Correction.
	Split bool
	// WithHeld extends the order to the rejects that are held behind the chosen ones: they are discarded
	// too, or released with the general part of the Correction.
	WithHeld bool
	// By and Note go into each reject's history.
	By, Note string
	DryRun   bool
	// Tried has the Digest of each outcome of a dry run, if the order confirms that dry run. A reject
	// for which the order would now do anything else is left alone.
	Tried map[string]bool
}

// Outcome is what became of a reject, or in a dry run would become of it.
type Outcome struct {
	// Reject is as the order leaves it. A reject that fails again is shown here with the new
	// reason, but is stored unchanged unless Uncovered is set.
	Reject rejects.Reject `json:"reject"`
	// Action is "applied", "discarded", "sent again" (to the node that refused it) or "failed". For a reject
	// that was held, it is "released" or "opened". A reject that is "split" comes after its parts, each of which
	// is "part applied", "part rejected", "part held" or "part discarded". A reject is left alone if it was
	// "closed" already, or has "changed" since its trial.
	Action string `json:"action"`
	// Origin is the reject that the order chose: this one, or one that it was held behind or is a part of.
	Origin int64 `json:"origin,omitempty"`
	// Effects are what a dry run has found that the reject does to the hub's rows. A large order has only
	// the first effects, and those that a correction or a rule decides.
	Effects []rejects.Effect `json:"effects,omitempty"`
	// Faults are what else is wrong with a reject that failed, beside the reason that Reject gives.
	Faults []rejects.Fault `json:"further_faults,omitempty"`
	// Digest stands for what an operator confirms of the outcome. It starts with a reject's id and a colon.
	Digest string `json:"-"`
	// Uncovered is set if the reject failed for a cause that had not been shown, and that can be
	// approved. The stored reject then has that cause.
	Uncovered bool `json:"uncovered,omitempty"`
	// Decided places the node's transaction, if the order itself has closed one.
	Decided depend.Mark `json:"-"`
}

// Failed reports whether the reject was to be applied, and was not.
func (o Outcome) Failed() bool { return o.Action == "failed" }

// Settle carries out an order on some of one node's rejects, oldest first, and releases the rejects that were
// held behind them. The caller finishes the session, or after a dry run closes it. The outcomes that come
// with an error have taken effect.
func (s *Session) Settle(node string, ids []int64, order Order) ([]Outcome, error) {
	job := &orderJob{node: node, order: order, chosen: map[int64]bool{}}
	for _, id := range ids {
		job.chosen[id] = true
	}
	if order.DryRun {
		err := job.Do(s, &Caution{})
		return job.outcomes, err
	}
	stalled, err := s.Run([]Job{job}, 1)
	if len(stalled) > 0 {
		return job.outcomes, stalled[0]
	}
	return job.outcomes, err
}

// orderJob is an order on one node's rejects, as a Job.
type orderJob struct {
	node  string
	order Order
	// chosen has the ids of the rejects that are still to do, and outcomes has what became of the rest.
	chosen   map[int64]bool
	outcomes []Outcome
	// approved has the causes that the order has set aside so far.
	approved []string
}

func (j *orderJob) Node() string { return j.node }

// Undone has nothing to take back, since Do keeps only the outcomes that are committed.
func (j *orderJob) Undone() {}

// Do makes a pass over the node's rejects. They share commits, unless one has taken others with it before.
func (j *orderJob) Do(s *Session, caution *Caution) error {
	if *caution != (Caution{}) {
		caution.level = commitPerTransaction
	}
	p := &orderPass{
		session: s, catalog: s.catalog, ledger: s.ledger, tracer: &s.tracer,
		job: j, order: &j.order, newStates: map[int64]rejects.State{},
	}
	err := p.run(caution)
	for i, o := range p.outcomes {
		committed := p.commits[i] < s.Commits
		if err == nil || committed {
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
	ledger  *ledger.Ledger
	tracer  *tracer
	job     *orderJob
	order   *Order

	// remaining has the current reject, and those that are yet to be visited.
	remaining []*ledger.Reject
	// newStates has the state of each reject that has been closed, and that others may be held behind.
	newStates map[int64]rejects.State
	outcomes  []Outcome
	// commits has, for each of outcomes, how many commits came before it.
	commits []int
}

func (p *orderPass) addOutcome(o Outcome) {
	p.outcomes = append(p.outcomes, o)
	p.commits = append(p.commits, p.session.Commits)
}

// addOutcomeOf adds the outcome of a reject as it now stands.
func (p *orderPass) addOutcomeOf(r *ledger.Reject, action string) {
	o := Outcome{Reject: r.Reject, Action: action}
	if r.State.Closed() && !r.Apart && action != "released" {
		o.Decided = r.Mark()
	}
	p.addOutcome(o)
	if r.State.Closed() {
		p.newStates[r.ID] = r.State
	}
}

func (p *orderPass) run(caution *Caution) error {
	if err := p.openNode(caution); err != nil {
		return err
	}
	all, err := p.loadRejects()
	if err != nil {
		return err
	}
	for i, r := range all {
		p.remaining = all[i:]
		err := p.visitReject(r)
		if stoppedAtLock(err) && !p.order.DryRun {
			return p.stopAtLock(r, err)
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
	return p.finish(all)
}

func (p *orderPass) openNode(caution *Caution) error {
	work, err := p.session.openNodeIn(p.modeUnder(caution), p.job.node)
	if err != nil {
		return err
	}
	if work == nil {
		return fmt.Errorf("node %s is missing from satchel_nodes; restore the hub from a backup", p.job.node)
	}
	work.caution = caution
	work.saveJob = p.saveUnfinished
	p.work = work
	return nil
}

// saveUnfinished saves the node before a commit, and records that the pass has not ended, in case the process dies.
func (p *orderPass) saveUnfinished() error {
	if err := p.work.save(); err != nil {
		return err
	}
	return p.ledger.Rejects().BeginRelease(p.job.node)
}

// stopAtLock commits what the pass has done before a reject that needs a locked row, and returns the error to show.
func (p *orderPass) stopAtLock(r *ledger.Reject, locked error) error {
	if err := p.work.commit(); err != nil {
		return err
	}
	return fmt.Errorf("reject %d: %w; try again when that has ended", r.ID, locked)
}

// finish ends a pass that has visited all the rejects, and commits unless it is a dry run.
func (p *orderPass) finish(visited []*ledger.Reject) error {
	if err := p.ensureTransaction(); err != nil {
		return err
	}
	if err := p.work.save(); err != nil {
		return err
	}
	if err := p.requireReviewIfReapplied(visited); err != nil {
		return err
	}
	if err := p.ledger.Rejects().EndRelease(p.job.node); err != nil {
		return err
	}
	if p.order.DryRun {
		return nil
	}
	return p.session.Commit()
}

// modeUnder returns the mode of the pass's database transactions.
func (p *orderPass) modeUnder(caution *Caution) engine.Mode {
	if caution.level == commitPerTransaction || p.order.DryRun {
		return deferredMode
	}
	return engine.ReadWrite
}

// ensureTransaction makes sure that a database transaction is open, in the pass's mode.
func (p *orderPass) ensureTransaction() error { return p.work.resume(p.modeUnder(p.work.caution)) }

// loadRejects returns, in the node's order, its rejects that are not closed, and the closed ones that
// those may have been written on top of.
func (p *orderPass) loadRejects() ([]*ledger.Reject, error) {
	unclosed, err := p.ledger.Rejects().Select(rejects.Filter{Node: p.work.node.Name})
	if err != nil {
		return nil, err
	}
	base := p.session.State.Cycle
	isUnclosed := map[int64]bool{}
	for _, r := range unclosed {
		base = min(base, r.Writer.Base)
		isUnclosed[r.ID] = true
		if r.State == rejects.Held && !isUnclosed[*r.HeldBy] { // an earlier pass was interrupted
			if err := p.noteIfClosed(*r.HeldBy); err != nil {
				return nil, err
			}
		}
	}
	unseen, err := p.ledger.Rejects().UnseenAt(p.work.node.Name, base)
	if err != nil {
		return nil, err
	}
	if err := p.work.loadNewKeys(base); err != nil {
		return nil, err
	}
	closed := slices.DeleteFunc(unseen, func(r *ledger.Reject) bool { return !r.State.Closed() })
	all := append(unclosed, closed...)
	slices.SortFunc(all, inNodeOrder)
	return all, nil
}

// noteIfClosed has the pass release what is held behind a reject, if that reject is closed.
func (p *orderPass) noteIfClosed(id int64) error {
	r, err := p.ledger.Rejects().ByID(id)
	if err != nil {
		return err
	}
	if r != nil && r.State.Closed() {
		p.newStates[r.ID] = r.State
	}
	return nil
}
