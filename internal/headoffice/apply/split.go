package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Several commits of a node may travel as one transaction. A split takes the reject of such
// a transaction apart at its pauses, and tries each part in turn like a transaction of its own.
// A part that fails, or builds on a part that has failed, becomes a reject. The reject records how far its
// split has got in the commit of each part, so a split that is cut off goes on from there.

// splitter is one split under way.
type splitter struct {
	work    *nodeWork
	session *Session
	ledger  *ledger.Ledger
	// whole is the reject that is being split.
	whole *ledger.Reject
	// try is nodeWork.applyTransaction, with the strategy that suits the caller.
	try func(part *Transaction, record func(*failure) error) error
	// report, if set, is told what has become of each part.
	report func(part rejects.Reject)
	// store holds the changes of the parts, since a reject cannot be read across a commit.
	store spool.Spool
}

// newSplitter returns a splitter whose try the caller must set.
func (w *nodeWork) newSplitter(whole *ledger.Reject) *splitter {
	return &splitter{work: w, session: w.session, ledger: w.ledger, whole: whole}
}

// run tries the parts that are still to do, and closes the reject.
func (s *splitter) run() error {
	defer s.store.Close()
	r := s.whole
	s.work.node.EndPauseBy(r.ID)
	s.work.rejectUntil[depend.Mark{Incarnation: r.Writer.Incarnation, Tx: r.Writer.Tx}] = r.Until
	parts, err := s.readParts()
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := s.work.ensureTransaction(); err != nil {
			return err
		}
		if err := s.tryPart(part); err != nil {
			return err
		}
	}
	if err := s.work.ensureTransaction(); err != nil {
		return err
	}
	return s.closeWhole()
}

// readParts copies the changes that are still to do into the store, and returns them as parts.
func (s *splitter) readParts() (parts []*Transaction, err error) {
	r := s.whole
	encoder := txfile.NewEncoder(&s.store)
	// offsets has where each part starts in the store, and at last where the last part ends.
	var offsets []int64
	number := 0
	err = txfile.Each(s.session.changesOf(r), func(c txfile.Change) error {
		number++
		if number <= r.Splitting.Done {
			return nil
		}
		if parts == nil || c.Pause >= r.SplitAt {
			if err := encoder.Flush(); err != nil {
				return err
			}
			parts = append(parts, s.newPart(number))
			offsets = append(offsets, s.store.Size())
		}
		parts[len(parts)-1].Count++
		return encoder.Write(c)
	})
	if err != nil {
		return nil, err
	}
	if err := encoder.Flush(); err != nil {
		return nil, err
	}
	offsets = append(offsets, s.store.Size())
	for i, part := range parts {
		part.Stream = func(yield func([]txfile.Change, error) bool) {
			txfile.Read(s.store.Section(offsets[i], offsets[i+1]-offsets[i]))(yield)
		}
	}
	return parts, nil
}

// newPart returns an empty part that starts at the reject's change with the given number.
func (s *splitter) newPart(number int) *Transaction {
	r := s.whole
	part := s.work.transactionOf(r)
	part.Count = 0
	part.writer.Part = max(r.Writer.Part, 1) + number - 1
	// A split by the rules is no retry: the node gets the verdict together with the parts' rows, so it never
	// writes without that work.
	order := r.Splitting.Order
	part.retried = order != nil
	if order != nil && order.Correction != nil {
		part.correction = *order.Correction
		part.approved = approvals(r, part.correction)
	}
	return part
}

// tryPart applies or rejects a part, and saves how far the split has got.
func (s *splitter) tryPart(tx *Transaction) error {
	r := s.whole
	part := rejects.Part{Of: r.ID, First: tx.writer.Part, Last: tx.writer.Part + tx.Count - 1}
	if r.Part != nil {
		part.Of = r.Part.Of
	}
	past := pastState(r.PastParts, part)
	// record is called again if a commit takes its work back, so it starts from the progress before this part.
	before := *r.Splitting
	var outcome rejects.Reject
	record := func(f *failure) error {
		outcome = rejects.Reject{
			ID: r.ID, Node: r.Node, State: rejects.Applied, Site: r.Site, Changes: tx.Count, Part: &part,
		}
		r.Splitting.Done = before.Done + tx.Count
		r.Splitting.Left = before.Left
		if f != nil {
			rejected, err := s.rejectPart(tx, f, part, past)
			if err != nil {
				return err
			}
			outcome = rejected.Reject
			r.Splitting.Left++
		}
		return s.ledger.Rejects().Save(r)
	}
	if err := s.decidePart(tx, past, record); err != nil {
		return err
	}
	if s.report != nil {
		s.report(outcome)
	}
	return nil
}

// decidePart tries a part, unless it was a reject before a restore, or an earlier part has paused the node.
func (s *splitter) decidePart(tx *Transaction, past rejects.State, record func(*failure) error) error {
	r := s.whole
	switch pausedBy := s.work.node.PausedBy; {
	case past != "":
		const cause = rejects.CauseRejectedBefore
		return record(&failure{kind: r.Kind, table: r.Table, cause: cause, message: cause})
	case pausedBy > r.ID && r.Splitting.Order == nil:
		return record(failBlocked(&depend.Blocker{ID: pausedBy, Kind: r.Kind}, r.Table))
	}
	return s.try(tx, record)
}

// pastState returns the state that a part had as a reject before a restore of the hub, or "" if it was no reject,
// or was only held. A part that only overlaps a past reject counts as open.
func pastState(past []protocol.PastPart, part rejects.Part) (state rejects.State) {
	for _, p := range past {
		if !overlapsPart(p, part) || p.State == string(rejects.Held) {
			continue
		}
		if p.First == part.First && p.Last == part.Last {
			return rejects.State(p.State)
		}
		state = rejects.Open
	}
	return state
}

func overlapsPart(past protocol.PastPart, part rejects.Part) bool {
	return past.First <= part.Last && part.First <= past.Last
}

// wasAppliedWithWhole reports whether a lost hub had applied a part of a reject that is being split, without ever
// making that part a reject. Survivors then hold the part's work.
func wasAppliedWithWhole(whole *ledger.Reject, part rejects.Part) bool {
	wasReject := slices.ContainsFunc(whole.PastParts, func(p protocol.PastPart) bool { return overlapsPart(p, part) })
	return (whole.WasApplied || whole.Splitting.WasApplied) && !wasReject
}

// rejectPart stores a part as a reject. past is the result of pastState.
func (s *splitter) rejectPart(
	tx *Transaction, f *failure, part rejects.Part, past rejects.State,
) (*ledger.Reject, error) {
	whole := s.whole
	r, err := s.work.storeReject(lostSchema{s.session.Plan, whole.LostNames()}, tx, f, func(r *ledger.Reject) {
		r.Part = &part
		r.Until = whole.Until
		r.Recalled = past != "" || whole.Recalled && tx.retried
		r.WasApplied = past == rejects.Applied
		recallCorrection(r, nil)
		if wasAppliedWithWhole(whole, part) {
			r.WasApplied, r.OutdatedBy = true, whole.OutdatedBy
		}
		if past == rejects.Discarded {
			s.session.markDiscarded(r, discardedBefore)
		}
	})
	if err != nil || !r.State.Closed() {
		return r, err
	}
	return r, s.ledger.Rejects().Save(r)
}

// closeWhole closes the reject once all its parts are decided.
func (s *splitter) closeWhole() error {
	r := s.whole
	event := rejects.Event{By: bySatchel, Note: "on_reject: split"}
	if r.Splitting.Order != nil {
		event = *r.Splitting.Order
	}
	r.Message = fmt.Sprintf("it was split into %d parts, of which %d could not be applied", r.Parts, r.Splitting.Left)
	r.Splitting = nil
	r.HeldBy = nil
	return s.work.closeReject(r, rejects.Split, event)
}

// splitsByRule reports whether the rules have a new reject split. The rule of the table in which the reject failed
// decides or, where that table is not known, the rule of any table that it changes.
func (w *nodeWork) splitsByRule(r *ledger.Reject, tx *Transaction) (splits bool, err error) {
	doubtful := r.Kind == rejects.Fork || r.Recalled && !r.WasSplit
	if w.upload == nil || r.Parts < 2 || r.Part != nil || r.State.Closed() || doubtful {
		return false, nil
	}
	if t := w.session.Plan.Named(r.Table); t != nil && !r.WasSplit {
		return t.Split, nil
	}
	err = txfile.Each(tx.changes, func(c txfile.Change) error {
		if t := w.catalog.tables[c.Table]; t != nil && t.Split {
			splits = true
		}
		return nil
	})
	return splits, err
}

// finishSplit carries out the split that is due, if any. It must come before any later work of the node.
func (in *intake) finishSplit() error {
	if in.work.dueSplit == nil {
		return nil
	}
	s := in.work.newSplitter(in.work.dueSplit)
	s.try = in.tryPart
	in.work.dueSplit = nil
	if err := in.work.ensureTransaction(); err != nil {
		return err
	}
	return s.run()
}

// tryPart is splitter.try for a split by the rules.
func (in *intake) tryPart(part *Transaction, record func(*failure) error) error {
	if err := in.commitIfDue(); err != nil {
		return err
	}
	if err := in.work.ensureTransaction(); err != nil {
		return err
	}
	return in.work.applyTransaction(part, in.work.firstStrategy(part), record)
}

// partActions has the Action of a part's Outcome, by the part's state.
var partActions = map[rejects.State]string{
	rejects.Applied:   "part applied",
	rejects.Open:      "part rejected",
	rejects.Held:      "part held",
	rejects.Discarded: "part discarded",
}

// splits reports whether the pass begins to split a reject, or goes on splitting it.
func (p *orderPass) splits(r *ledger.Reject, chosen bool) bool {
	return r.Splitting != nil || chosen && p.order.Split && !p.order.Discard && r.Parts > 1
}

// split carries out an order to split.
func (p *orderPass) split(r *ledger.Reject, event rejects.Event) error {
	if r.Splitting == nil {
		correction := p.order.Correction
		doubtful := r.NeedsApproval || r.Kind == rejects.Fork || r.Cause == rejects.CauseAfterRevocation
		switch {
		case correction.Particular():
			return p.refuseRetry(r, "split it first, and then correct the parts that are left")
		case doubtful && !correction.Approve:
			return p.refuseRetry(r, "if you trust it, split it with --approve")
		case !correction.Empty():
			event.Correction = &correction
		}
		p.job.approved = sortedUnion(p.job.approved, approvals(r, correction))
		r.Splitting = &ledger.Splitting{Order: &event}
	}
	s := p.work.newSplitter(r)
	s.try = p.tryTransaction
	s.report = func(part rejects.Reject) { p.addOutcome(Outcome{Reject: part, Action: partActions[part.State]}) }
	if err := s.run(); err != nil {
		return err
	}
	p.addOutcomeOf(r, "split")
	return nil
}

// inNodeOrder compares two rejects of a node by the order in which the node wrote them. A part has the place of
// the transaction that it came from.
func inNodeOrder(a, b *ledger.Reject) int {
	place := func(r *ledger.Reject) []int64 {
		if r.Part == nil {
			return []int64{r.ID}
		}
		return []int64{r.Part.Of, int64(r.Part.First), r.ID}
	}
	return slices.Compare(place(a), place(b))
}
