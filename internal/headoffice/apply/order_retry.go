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

// loadRejects returns the node's rejects that are not closed, and the closed ones that
// those may have been written on top of.
func (p *orderPass) loadRejects() ([]*ledger.Reject, error) {
	unclosed, err := p.ledger.Rejects().Select(rejects.Filter{Node: p.work.node.Name})
	if err != nil {
		return nil, err
	}
	base, waiting := p.session.State.Cycle, map[int64]bool{}
	for _, r := range unclosed {
		base, waiting[r.ID] = min(base, r.Writer.Base), true
		if r.State == rejects.Held && !waiting[*r.HeldBy] { // an earlier pass was cut off
			blocker, err := p.ledger.Rejects().ByID(*r.HeldBy)
			if err != nil {
				return nil, err
			}
			if blocker != nil && blocker.State.Closed() {
				p.newStates[blocker.ID] = blocker.State
			}
		}
	}
	unseen, err := p.ledger.Rejects().UnseenAt(p.work.node.Name, base)
	if err != nil {
		return nil, err
	}
	all := append(unclosed, slices.DeleteFunc(unseen, func(r *ledger.Reject) bool { return !r.State.Closed() })...)
	slices.SortFunc(all, inNodeOrder)
	return all, p.work.loadNewKeys(base)
}

func (p *orderPass) visitReject(r *ledger.Reject) (err error) {
	if err := p.ensureTransaction(); err != nil {
		return err
	}
	tx := p.work.transactionOf(r)
	event := rejects.Event{By: p.order.By, Note: p.order.Note}
	chosen, freed := p.job.chosen[r.ID] && !r.State.Closed(), r.State == rejects.Held && p.newStates[*r.HeldBy] != ""
	earlier := len(p.outcomes)
	p.beginReject(r, chosen)
	defer func() { p.tracer.current = nil }()
	switch {
	case p.splits(r, chosen):
		err = p.split(r, event)
	case p.order.Discard && (chosen || freed && p.order.WithHeld):
		err = p.work.closeReject(r, rejects.Discarded, event)
		p.addOutcomeOf(r, "discarded")
	case chosen && r.Site == rejects.AtNode:
		err = p.sendAgain(r, event)
	case chosen:
		err = p.retry(r, tx, event)
	case freed:
		err = p.release(r, tx)
	}
	if err == nil {
		err = p.ensureTransaction()
	}
	if err == nil {
		err = p.endReject(p.outcomes[earlier:], r.Reject)
	}
	if err != nil {
		return err
	}
	return p.work.indexReject(r, tx)
}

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

// retry applies a reject as corrected. If it fails again, nothing changes.
func (p *orderPass) retry(r *ledger.Reject, tx *Transaction, event rejects.Event) (err error) {
	tx.correction = withRecalled(r, p.order.Correction)
	tx.patch, err = correct.Resolve(tx.correction, p.catalog.shape, p.catalog, tx.Stream)
	if err != nil {
		return fmt.Errorf("reject %d: %w", r.ID, err)
	}
	if r.Oversized && !tx.patch.Correction.Particular() {
		return p.refuseRetry(r, "give them smaller values with --set or --null, or --skip their rows")
	}
	if r.Cause == rejects.CauseSurvivedClash && tx.correction.Prefer != rejects.PreferNode {
		return p.refuseRetry(r, "to overwrite those, retry it with --prefer node")
	}
	doubtful := r.NeedsApproval && (r.Survivor || tx.correction.Empty())
	if (r.Cause == rejects.CauseAfterRevocation || doubtful) && !tx.correction.Approve {
		return p.refuseRetry(r, "if you trust it, retry it with --approve")
	}
	tx.approved = approvals(r, tx.correction)
	p.job.approved = joinApprovals(p.job.approved, tx.approved)
	if !tx.correction.Empty() {
		event.Correction = &tx.patch.Correction
	}
	return p.tryReject(r, tx, event, "applied", func(r *ledger.Reject, f *failure) (string, error) {
		if f.approval != "" && !slices.Contains(shownCauses(r), f.approval) {
			return "", p.recordFurtherCause(r, tx, f, event)
		}
		shown := *r
		setFailure(&shown, f)
		p.addOutcome(Outcome{Reject: shown.Reject, Action: "failed"})
		return "", nil
	})
}

// refuseRetry fails a retry that lacks something, without trying it.
func (p *orderPass) refuseRetry(r *ledger.Reject, remedy string) error {
	shown := r.Reject
	shown.Message += "; " + remedy
	p.addOutcome(Outcome{Reject: shown, Action: "failed"})
	return nil
}

// recordFurtherCause gives a reject the further cause at which its retry failed, so that this can be
// approved in its turn. What has been approved so far stays so.
func (p *orderPass) recordFurtherCause(r *ledger.Reject, tx *Transaction, f *failure, event rejects.Event) error {
	r.Approved = joinApprovals(r.Approved, tx.approved)
	event.At, event.Action = p.session.Now(), "rejected again"
	r.History = append(slices.Clip(r.History), event)
	setFailure(r, f)
	p.addOutcome(Outcome{Reject: r.Reject, Action: "failed", Uncovered: true})
	if err := p.ledger.Rejects().Save(r); err != nil {
		return err
	}
	return p.work.notifyOfReject(r, tx)
}

// release lets a held reject go on, now that what it waited behind is closed.
// Behind a discarded one it is not applied unasked.
func (p *orderPass) release(r *ledger.Reject, tx *Transaction) error {
	reopen := func(r *ledger.Reject, f *failure) (action string, err error) {
		setFailure(r, f)
		if r.State == rejects.Open {
			action = "opened"
			r.History = append(r.History, rejects.Event{At: p.session.Now(), By: p.order.By, Action: action})
		}
		err = p.ledger.Rejects().Save(r)
		if err == nil {
			err = p.work.notifyOfReject(r, tx)
		}
		return action, err
	}
	if p.newStates[*r.HeldBy] != rejects.Discarded {
		event := rejects.Event{By: p.order.By, Action: "released"}
		if general := p.order.Correction.General(); p.order.WithHeld && !general.Empty() {
			tx.correction, tx.approved, event.Correction = general, p.job.approved, &general
		}
		return p.tryReject(r, tx, event, "released", reopen)
	}
	f, err := p.work.findBlocker(tx)
	if err != nil {
		return err
	}
	if f == nil || !f.blocker.Final {
		f = &failure{kind: rejects.Conflict, table: r.Table, change: r.Failed, cause: "it builds on changes that were discarded"}
		f.message = fmt.Sprintf("it builds on changes in reject %d, which was discarded", *r.HeldBy)
	}
	action, err := reopen(r, f)
	p.addOutcomeOf(r, action)
	return err
}

// tryReject tries a reject's transaction, and closes the reject or calls failed.
func (p *orderPass) tryReject(r *ledger.Reject, tx *Transaction, event rejects.Event, applied string,
	failed func(*ledger.Reject, *failure) (string, error),
) error {
	original, outcomes := *r, len(p.outcomes)
	record := func(f *failure) (err error) {
		*r, p.outcomes, p.commits = original, p.outcomes[:outcomes], p.commits[:outcomes]
		delete(p.newStates, r.ID)
		action := applied
		switch {
		case f != nil:
			action, err = failed(r, f)
		case p.session.lastTrace().emptied:
			action, err = "discarded", p.work.closeReject(r, rejects.Discarded, event)
		default:
			r.NewKeys = p.session.lastTrace().newKeys
			err = p.dropSkipped(r, tx)
			if err == nil {
				err = p.work.closeReject(r, rejects.Applied, event)
			}
		}
		if err != nil {
			return err
		}
		if action != "" {
			p.addOutcomeOf(r, action)
		}
		return nil
	}
	if r.Adopted {
		decided, f, err := p.asDecided(tx, p.job.chosen[r.ID])
		if err != nil {
			return err
		}
		if f != nil {
			return record(f)
		}
		tx = decided
	}
	return p.tryTransaction(tx, record)
}

// tryTransaction is applyTransaction, with the strategy that suits the order.
func (p *orderPass) tryTransaction(tx *Transaction, record func(*failure) error) error {
	if !p.order.DryRun {
		untried := false
		err := p.work.applyTransaction(tx, p.work.firstStrategy(tx), func(f *failure) error {
			untried = f != nil && f.cause == causeChanged
			if untried {
				return nil
			}
			return record(f)
		})
		if err != nil || !untried {
			return err
		}
		// Its trial may have failed for what only a commit would find, so a trial says why it is not applied.
		if err := p.work.resume(deferredMode); err != nil {
			return err
		}
	}
	if err := p.work.save(); err != nil {
		return err
	}
	return p.work.applyTransaction(tx, trial, record)
}

// dropSkipped records what a correction left out, and refuses the requests among it.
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

// sendAgain has the next cycle send the rows that a node set aside, as they then are.
func (p *orderPass) sendAgain(r *ledger.Reject, event rejects.Event) error {
	at := slices.IndexFunc(p.work.incarnations, func(i *ledger.Incarnation) bool { return i.RefusalID == r.ID })
	if at < 0 {
		return fmt.Errorf("reject %d: its node's database has been revoked or replaced; discard it", r.ID)
	}
	p.work.incarnations[at].PlanRetry(r.Scope)
	event.At, event.Action = p.session.Now(), "sent again"
	r.History = append(r.History, event)
	p.addOutcomeOf(r, event.Action)
	return p.ledger.Rejects().Save(r)
}
