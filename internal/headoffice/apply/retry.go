package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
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
	Decided rejects.Mark `json:"-"`
}

// Failed reports whether the reject was ordered applied, and was not.
func (o Outcome) Failed() bool { return o.Action == "failed" }

// load returns the node's rejects that are not closed, and the closed ones that
// those may have been written on top of.
func (t *settling) load() ([]*ledger.Reject, error) {
	unclosed, err := t.ledger.Rejects(rejects.Filter{Node: t.work.node.Name})
	if err != nil {
		return nil, err
	}
	base, waiting := t.session.State.Cycle, map[int64]bool{}
	for _, r := range unclosed {
		base, waiting[r.ID] = min(base, r.Writer.Base), true
		if r.State == rejects.Held && !waiting[*r.HeldBy] { // an earlier pass was cut off
			blocker, err := t.ledger.Reject(*r.HeldBy)
			if err != nil {
				return nil, err
			}
			if blocker != nil && blocker.State.Closed() {
				t.moved[blocker.ID] = blocker.State
			}
		}
	}
	unseen, err := t.ledger.RejectsUnseen(t.work.node.Name, base)
	if err != nil {
		return nil, err
	}
	all := append(unclosed, slices.DeleteFunc(unseen, func(r *ledger.Reject) bool { return !r.State.Closed() })...)
	slices.SortFunc(all, inNodeOrder)
	return all, t.work.recall(base)
}

func (t *settling) visit(r *ledger.Reject) (err error) {
	if err := t.proceed(); err != nil {
		return err
	}
	tx := t.work.transactionOf(r)
	event := rejects.Event{By: t.order.By, Note: t.order.Note}
	chosen, freed := t.job.chosen[r.ID] && !r.State.Closed(), r.State == rejects.Held && t.moved[*r.HeldBy] != ""
	earlier := len(t.outcomes)
	t.beginReject(r, chosen)
	defer func() { t.tracer.inHand = nil }()
	switch {
	case t.splits(r, chosen):
		err = t.split(r, event)
	case t.order.Discard && (chosen || freed && t.order.WithHeld):
		err = t.work.close(r, rejects.Discarded, event)
		t.report(r, "discarded")
	case chosen && r.Site == rejects.AtNode:
		err = t.sendAgain(r, event)
	case chosen:
		err = t.retry(r, tx, event)
	case freed:
		err = t.release(r, tx)
	}
	if err == nil {
		err = t.proceed()
	}
	if err == nil {
		err = t.endReject(t.outcomes[earlier:], r.Reject)
	}
	if err != nil {
		return err
	}
	return t.work.remember(r, tx)
}

func (t *settling) report(r *ledger.Reject, action string) {
	o := Outcome{Reject: r.Reject, Action: action}
	if r.State.Closed() && !r.Apart && action != "released" {
		o.Decided = r.Mark()
	}
	t.add(o)
	if r.State.Closed() {
		t.moved[r.ID] = r.State
	}
}

// retry applies a reject as corrected. If it fails again, nothing changes.
func (t *settling) retry(r *ledger.Reject, tx *Transaction, event rejects.Event) (err error) {
	tx.correction = withRecalled(r, t.order.Correction)
	tx.patch, err = tx.correction.Resolve(t.catalog.shape, t.catalog, tx.Stream)
	if err != nil {
		return fmt.Errorf("reject %d: %w", r.ID, err)
	}
	if r.Oversized && !tx.patch.Correction.Particular() {
		return t.refuse(r, "give them smaller values with --set or --null, or --skip their rows")
	}
	if r.Cause == rejects.CauseSurvivedClash && tx.correction.Prefer != rejects.PreferNode {
		return t.refuse(r, "to overwrite those, retry it with --prefer node")
	}
	doubtful := r.Doubtful && (r.Survivor || tx.correction.Empty())
	if (r.Cause == rejects.CauseAfterRevocation || doubtful) && !tx.correction.Approve {
		return t.refuse(r, "if you trust it, retry it with --approve")
	}
	tx.approved = approvals(r, tx.correction)
	t.job.approved = joinApprovals(t.job.approved, tx.approved)
	if !tx.correction.Empty() {
		event.Correction = &tx.patch.Correction
	}
	return t.run(r, tx, event, "applied", func(r *ledger.Reject, f *failure) (string, error) {
		if f.approval != "" && !slices.Contains(shownCauses(r), f.approval) {
			return "", t.uncover(r, tx, f, event)
		}
		shown := *r
		describe(&shown, f)
		t.add(Outcome{Reject: shown.Reject, Action: "failed"})
		return "", nil
	})
}

// refuse fails a retry that lacks something, without trying it.
func (t *settling) refuse(r *ledger.Reject, remedy string) error {
	shown := r.Reject
	shown.Message += "; " + remedy
	t.add(Outcome{Reject: shown, Action: "failed"})
	return nil
}

// uncover gives a reject the further cause at which its retry failed, so that this can be
// approved in its turn. What has been approved so far stays so.
func (t *settling) uncover(r *ledger.Reject, tx *Transaction, f *failure, event rejects.Event) error {
	r.Approved = joinApprovals(r.Approved, tx.approved)
	event.At, event.Action = t.session.Now(), "rejected again"
	r.History = append(slices.Clip(r.History), event)
	describe(r, f)
	t.add(Outcome{Reject: r.Reject, Action: "failed", Uncovered: true})
	if err := t.ledger.SaveReject(r); err != nil {
		return err
	}
	return t.work.announce(r, tx)
}

// release lets a held reject go on, now that what it waited behind is closed.
// Behind a discarded one it is not applied unasked.
func (t *settling) release(r *ledger.Reject, tx *Transaction) error {
	reopen := func(r *ledger.Reject, f *failure) (action string, err error) {
		describe(r, f)
		if r.State == rejects.Open {
			action = "opened"
			r.History = append(r.History, rejects.Event{At: t.session.Now(), By: t.order.By, Action: action})
		}
		err = t.ledger.SaveReject(r)
		if err == nil {
			err = t.work.announce(r, tx)
		}
		return action, err
	}
	if t.moved[*r.HeldBy] != rejects.Discarded {
		event := rejects.Event{By: t.order.By, Action: "released"}
		if general := t.order.Correction.General(); t.order.WithHeld && !general.Empty() {
			tx.correction, tx.approved, event.Correction = general, t.job.approved, &general
		}
		return t.run(r, tx, event, "released", reopen)
	}
	f, err := t.work.findBlocker(tx)
	if err != nil {
		return err
	}
	if f == nil || !f.blocker.Final {
		f = &failure{kind: rejects.Conflict, table: r.Table, change: r.Failed, cause: "it builds on changes that were discarded"}
		f.message = fmt.Sprintf("it builds on changes in reject %d, which was discarded", *r.HeldBy)
	}
	action, err := reopen(r, f)
	t.report(r, action)
	return err
}

// run tries a reject's transaction, and closes the reject or calls failed.
func (t *settling) run(r *ledger.Reject, tx *Transaction, event rejects.Event, applied string,
	failed func(*ledger.Reject, *failure) (string, error),
) error {
	original, outcomes := *r, len(t.outcomes)
	record := func(f *failure) (err error) {
		*r, t.outcomes, t.commits = original, t.outcomes[:outcomes], t.commits[:outcomes]
		delete(t.moved, r.ID)
		action := applied
		switch {
		case f != nil:
			action, err = failed(r, f)
		case t.session.lastTrace().emptied:
			action, err = "discarded", t.work.close(r, rejects.Discarded, event)
		default:
			r.NewKeys = t.session.lastTrace().newKeys
			err = t.dropSkipped(r, tx)
			if err == nil {
				err = t.work.close(r, rejects.Applied, event)
			}
		}
		if err != nil {
			return err
		}
		if action != "" {
			t.report(r, action)
		}
		return nil
	}
	if r.Adopted {
		decided, f, err := t.asDecided(tx, t.job.chosen[r.ID])
		if err != nil {
			return err
		}
		if f != nil {
			return record(f)
		}
		tx = decided
	}
	return t.tryTransaction(tx, record)
}

// tryTransaction is climb, from the rung that suits the order.
func (t *settling) tryTransaction(tx *Transaction, record func(*failure) error) error {
	if !t.order.DryRun {
		untried := false
		err := t.work.climb(tx, t.work.firstRung(tx), func(f *failure) error {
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
		if err := t.work.resume(deferring); err != nil {
			return err
		}
	}
	if err := t.work.save(); err != nil {
		return err
	}
	return t.work.climb(tx, trial, record)
}

// dropSkipped records what a correction left out, and refuses the requests among it.
func (t *settling) dropSkipped(r *ledger.Reject, tx *Transaction) error {
	r.Dropped = slices.Collect(maps.Keys(tx.revision.kept))
	if tx.patch != nil {
		r.Dropped = append(r.Dropped, tx.patch.Dropped...)
	}
	if len(r.Dropped) == 0 {
		return nil
	}
	slices.Sort(r.Dropped)
	return t.work.each(t.work.transactionOf(r), func(number int, c txfile.Change) error {
		if c.Op == txfile.Request && tx.patch.Skips(number) {
			return t.work.refuseRequest(tx, c, "an operator left it out")
		}
		return nil
	})
}

// close ends a reject, and tells its node.
func (w *Work) close(r *ledger.Reject, state rejects.State, event rejects.Event) error {
	event.At = w.session.Now()
	if event.Action == "" {
		event.Action = string(state)
	}
	if r.HeldBy != nil {
		r.Message = fmt.Sprint(rejects.WasHeld, *r.HeldBy)
	}
	r.State, r.HeldBy, r.History = state, nil, append(slices.Clip(r.History), event)
	if err := w.ledger.SaveReject(r); err != nil {
		return err
	}
	return w.announce(r, w.transactionOf(r))
}

// sendAgain has the next cycle send the rows that a node set aside, as they then are.
func (t *settling) sendAgain(r *ledger.Reject, event rejects.Event) error {
	at := slices.IndexFunc(t.work.incarnations, func(i *ledger.Incarnation) bool { return i.Refusal == r.ID })
	if at < 0 {
		return fmt.Errorf("reject %d: its node's database has been revoked or replaced; discard it", r.ID)
	}
	t.work.incarnations[at].RetryRefused(r.Scope)
	event.At, event.Action = t.session.Now(), "sent again"
	r.History = append(r.History, event)
	t.report(r, event.Action)
	return t.ledger.SaveReject(r)
}
