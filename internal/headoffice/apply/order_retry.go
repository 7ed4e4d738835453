package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// visitReject does with a reject what the order calls for, which may be nothing, and then indexes the
// reject for those that follow.
func (p *orderPass) visitReject(r *ledger.Reject) error {
	if err := p.ensureTransaction(); err != nil {
		return err
	}
	tx := p.work.transactionOf(r)
	chosen := p.job.chosen[r.ID] && !r.State.Closed()
	earlier := len(p.outcomes)
	p.beginReject(r, chosen)
	defer func() { p.tracer.current = nil }()
	if err := p.carryOut(r, tx, chosen); err != nil {
		return err
	}
	if err := p.ensureTransaction(); err != nil {
		return err
	}
	if err := p.endReject(p.outcomes[earlier:], r.Reject); err != nil {
		return err
	}
	return p.work.indexReject(r, tx)
}

// carryOut acts on a reject that is chosen, or that was held behind a reject which is now closed.
func (p *orderPass) carryOut(r *ledger.Reject, tx *Transaction, chosen bool) error {
	event := rejects.Event{By: p.order.By, Note: p.order.Note}
	unblocked := r.State == rejects.Held && p.newStates[*r.HeldBy] != ""
	switch {
	case p.splits(r, chosen):
		return p.split(r, event)
	case p.order.Discard && (chosen || unblocked && p.order.WithHeld):
		return p.discard(r, event)
	case chosen && r.Site == rejects.AtNode:
		return p.sendAgain(r, event)
	case chosen:
		return p.retry(r, tx, event)
	case unblocked:
		return p.release(r, tx)
	}
	return nil
}

func (p *orderPass) discard(r *ledger.Reject, event rejects.Event) error {
	if err := p.work.closeReject(r, rejects.Discarded, event); err != nil {
		return err
	}
	p.addOutcomeOf(r, "discarded")
	return nil
}

// sendAgain has the next cycle send the rows that a node has refused, as they are by then.
func (p *orderPass) sendAgain(r *ledger.Reject, event rejects.Event) error {
	at := slices.IndexFunc(p.work.incarnations, func(i *ledger.Incarnation) bool { return i.RefusalID == r.ID })
	if at < 0 {
		return fmt.Errorf("reject %d: its node's database has been revoked or replaced; discard it", r.ID)
	}
	p.work.incarnations[at].PlanRetry(r.Scope)
	event.At = p.session.Now()
	event.Action = "sent again"
	r.History = append(r.History, event)
	p.addOutcomeOf(r, event.Action)
	return p.ledger.Rejects().Save(r)
}

// retry applies a reject as corrected. If it fails again, the stored reject changes only to show a new cause
// that can be approved.
func (p *orderPass) retry(r *ledger.Reject, tx *Transaction, event rejects.Event) error {
	tx.correction = withRecalledCorrection(r, p.order.Correction)
	patch, err := correct.Resolve(tx.correction, p.catalog.dependencies, p.catalog, tx.Stream)
	if err != nil {
		return fmt.Errorf("reject %d: %w", r.ID, err)
	}
	tx.patch = patch
	if remedy := missingRemedy(r, tx); remedy != "" {
		return p.refuseRetry(r, remedy)
	}
	tx.approved = approvals(r, tx.correction)
	p.job.approved = sortedUnion(p.job.approved, tx.approved)
	if !tx.correction.Empty() {
		event.Correction = &tx.patch.Correction
	}
	return p.tryReject(r, tx, event, "applied", func(f *failure) error {
		if f.approval != "" && !slices.Contains(shownCauses(r), f.approval) {
			return p.recordFurtherCause(r, tx, f, event)
		}
		shown := *r
		setFailure(&shown, f)
		p.addOutcome(Outcome{Reject: shown.Reject, Action: "failed"})
		return nil
	})
}

// missingRemedy returns what an operator must add to a retry before it is even tried, or "".
func missingRemedy(r *ledger.Reject, tx *Transaction) string {
	doubtful := r.NeedsApproval && (r.Survivor || tx.correction.Empty())
	switch {
	case r.Oversized && !tx.patch.Correction.Particular():
		return "give them smaller values with --set or --null, or --skip their rows"
	case r.Cause == rejects.CauseSurvivedClash && tx.correction.Prefer != rejects.PreferNode:
		return "to overwrite those, retry it with --prefer node"
	case (r.Cause == rejects.CauseAfterRevocation || doubtful) && !tx.correction.Approve:
		return "if you trust it, retry it with --approve"
	}
	return ""
}

// refuseRetry fails a retry without trying it, and tells the operator the remedy.
func (p *orderPass) refuseRetry(r *ledger.Reject, remedy string) error {
	shown := r.Reject
	shown.Message += "; " + remedy
	p.addOutcome(Outcome{Reject: shown, Action: "failed"})
	return nil
}

// recordFurtherCause gives a reject the further cause at which its retry failed, so that this cause can be
// approved in its turn. What has been approved so far stays approved.
func (p *orderPass) recordFurtherCause(r *ledger.Reject, tx *Transaction, f *failure, event rejects.Event) error {
	r.Approved = sortedUnion(r.Approved, tx.approved)
	event.At = p.session.Now()
	event.Action = "rejected again"
	r.History = append(slices.Clip(r.History), event)
	setFailure(r, f)
	p.addOutcome(Outcome{Reject: r.Reject, Action: "failed", Uncovered: true})
	return p.work.saveAndNotify(r, tx)
}

// release tries a held reject, now that the reject which it waited behind is closed. If that one was
// discarded, the held reject is not applied unasked, but opened.
func (p *orderPass) release(r *ledger.Reject, tx *Transaction) error {
	if p.newStates[*r.HeldBy] == rejects.Discarded {
		return p.openAfterDiscard(r, tx)
	}
	event := rejects.Event{By: p.order.By, Action: "released"}
	if general := p.order.Correction.General(); p.order.WithHeld && !general.Empty() {
		tx.correction = general
		tx.approved = p.job.approved
		event.Correction = &general
	}
	return p.tryReject(r, tx, event, "released", func(f *failure) error { return p.failHeld(r, tx, f) })
}

// openAfterDiscard opens a reject that was held behind one which has been discarded.
func (p *orderPass) openAfterDiscard(r *ledger.Reject, tx *Transaction) error {
	f, err := p.work.findBlocker(tx)
	if err != nil {
		return err
	}
	if f == nil || !f.blocker.Final {
		f = &failure{
			kind: rejects.Conflict, table: r.Table, change: r.Failed,
			cause:   "it builds on changes that were discarded",
			message: fmt.Sprintf("it builds on changes in reject %d, which was discarded", *r.HeldBy),
		}
	}
	return p.failHeld(r, tx, f)
}

// failHeld gives a held reject a failure of its own. That opens the reject, unless it is now held behind another.
func (p *orderPass) failHeld(r *ledger.Reject, tx *Transaction, f *failure) error {
	setFailure(r, f)
	opened := r.State == rejects.Open
	if opened {
		r.History = append(r.History, rejects.Event{At: p.session.Now(), By: p.order.By, Action: "opened"})
	}
	if err := p.work.saveAndNotify(r, tx); err != nil {
		return err
	}
	if opened {
		p.addOutcomeOf(r, "opened")
	}
	return nil
}

// tryReject tries a reject's transaction. If that is applied, it closes the reject, with action as the
// outcome. Otherwise it calls onFailure.
func (p *orderPass) tryReject(
	r *ledger.Reject, tx *Transaction, event rejects.Event, action string, onFailure func(*failure) error,
) error {
	original, earlier := *r, len(p.outcomes)
	tried := tx
	record := func(f *failure) error {
		// A refused commit has this called again, so it starts by taking back what it did before.
		*r = original
		p.outcomes, p.commits = p.outcomes[:earlier], p.commits[:earlier]
		delete(p.newStates, r.ID)
		if f != nil {
			return onFailure(f)
		}
		return p.closeApplied(r, tried, event, action)
	}
	if r.Adopted {
		decided, f, err := p.decideAdopted(tx, p.job.chosen[r.ID])
		if err != nil {
			return err
		}
		if f != nil {
			return record(f)
		}
		tried = decided
	}
	return p.tryTransaction(tried, record)
}

// closeApplied closes a reject whose transaction has passed. If the correction left out all of it, it is discarded.
func (p *orderPass) closeApplied(r *ledger.Reject, tx *Transaction, event rejects.Event, action string) error {
	passed := p.session.lastTrace()
	if passed.emptied {
		return p.discard(r, event)
	}
	r.NewKeys = passed.newKeys
	if err := p.dropSkipped(r, tx); err != nil {
		return err
	}
	if err := p.work.closeReject(r, rejects.Applied, event); err != nil {
		return err
	}
	p.addOutcomeOf(r, action)
	return nil
}

// tryTransaction is applyTransaction, with the strategy that suits the order.
func (p *orderPass) tryTransaction(tx *Transaction, record func(*failure) error) error {
	if !p.order.DryRun {
		if err := p.work.lockAhead(p.upcoming); err != nil {
			return err
		}
		differsFromTrial := false
		err := p.work.applyTransaction(tx, p.work.firstStrategy(tx), func(f *failure) error {
			differsFromTrial = f != nil && f.cause == causeChanged
			if differsFromTrial {
				return nil
			}
			return record(f)
		})
		if err != nil || !differsFromTrial {
			return err
		}
		// The trial may have failed for what only a commit would find, so a new trial gives the outcome.
		if err := p.work.resume(deferredMode); err != nil {
			return err
		}
	}
	if err := p.work.save(); err != nil {
		return err
	}
	return p.work.applyTransaction(tx, trial, record)
}

// maxWeightAhead bounds the Weight of a reject that is read before its turn.
const maxWeightAhead = 64 << 10

// upcoming yields the transactions of the remaining rejects, up to one that is large or will not be tried.
func (p *orderPass) upcoming(yield func(*Transaction) bool) {
	for _, r := range p.remaining {
		mayBeTried := p.job.chosen[r.ID] && r.State == rejects.Open || r.State == rejects.Held
		if !mayBeTried || r.Site != rejects.AtHub || r.Weight > maxWeightAhead || !yield(p.work.transactionOf(r)) {
			return
		}
	}
}

// dropSkipped records which changes a correction left out, and refuses the requests among them.
func (p *orderPass) dropSkipped(r *ledger.Reject, tx *Transaction) error {
	r.Dropped = slices.Collect(maps.Keys(tx.revision.overruled))
	if tx.patch != nil {
		r.Dropped = append(r.Dropped, tx.patch.Dropped...)
	}
	if len(r.Dropped) == 0 {
		return nil
	}
	slices.Sort(r.Dropped)
	return p.work.eachChange(p.work.transactionOf(r), func(number int, c txfile.Change) error {
		if c.Op == txfile.Request && tx.patch.Skips(number) {
			return p.work.refuseRequest(tx, c, "an operator left it out")
		}
		return nil
	})
}
