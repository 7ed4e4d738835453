package apply

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Several commits of a node's may travel as one transaction. A split takes the reject of such
// a transaction apart at its pauses, and tries each part in turn like a transaction of its own.
// Those that fail, or build on one that has, become rejects. The reject records how far its
// split has got in the commit of each part, so one that is cut off goes on from there.

// splitter is one split under way.
type splitter struct {
	work    *nodeWork
	session *Session
	ledger  *ledger.Ledger
	whole   *ledger.Reject
	// try is applyTransaction, with the strategy that suits the job.
	try func(*Transaction, func(*failure) error) error
	// report is told what has become of a part.
	report func(part rejects.Reject)
	// store holds the changes of the parts, since a reject cannot be read across a commit.
	store spool.Spool
}

// newSplitter returns a splitter whose try and report the caller must set.
func (w *nodeWork) newSplitter(whole *ledger.Reject) *splitter {
	return &splitter{work: w, session: w.session, ledger: w.ledger, whole: whole}
}

func (s *splitter) run() error {
	defer s.store.Close()
	r := s.whole
	if s.work.node.PausedBy == r.ID {
		s.work.node.PausedBy = 0
	}
	s.work.verdicts[depend.Mark{Incarnation: r.Writer.Incarnation, Tx: r.Writer.Tx}] = r.Until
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

// readParts returns those that are still to do.
func (s *splitter) readParts() (parts []*Transaction, err error) {
	r, encoder := s.whole, txfile.NewEncoder(&s.store)
	var starts []int64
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
			parts, starts = append(parts, s.newPart(number)), append(starts, s.store.Size())
		}
		parts[len(parts)-1].Count++
		return encoder.Write(c)
	})
	err = cmp.Or(err, encoder.Flush())
	if err != nil {
		return nil, err
	}
	starts = append(starts, s.store.Size())
	for i, part := range parts {
		part.Stream = func(yield func([]txfile.Change, error) bool) {
			txfile.Read(s.store.Section(starts[i], starts[i+1]-starts[i]))(yield)
		}
	}
	return parts, nil
}

// newPart returns an empty one that starts at that change of the reject.
func (s *splitter) newPart(number int) *Transaction {
	r := s.whole
	part := s.work.transactionOf(r)
	part.Count, part.Label = 0, r.Label
	part.writer.Part = max(r.Writer.Part, 1) + number - 1
	// Under the rules, the node hears of the verdict with the effects, and never takes the work back alone.
	order := r.Splitting.Order
	part.retried = order != nil
	if order != nil && order.Correction != nil {
		part.correction = *order.Correction
		part.approved = approvals(r, part.correction)
	}
	return part
}

func (s *splitter) tryPart(tx *Transaction) error {
	r, before := s.whole, *s.whole.Splitting
	part := rejects.Part{Of: r.ID, First: tx.writer.Part, Last: tx.writer.Part + tx.Count - 1}
	if r.Part != nil {
		part.Of = r.Part.Of
	}
	past := pastState(r.PastParts, part)
	var outcome rejects.Reject
	record := func(f *failure) error {
		outcome = rejects.Reject{
			ID: r.ID, Node: r.Node, State: rejects.Applied, Site: r.Site, Changes: tx.Count, Part: &part,
		}
		r.Splitting.Done, r.Splitting.Left = before.Done+tx.Count, before.Left
		if f != nil {
			left, err := s.rejectPart(tx, f, part, past)
			if err != nil {
				return err
			}
			outcome = left.Reject
			r.Splitting.Left++
		}
		return s.ledger.Rejects().Save(r)
	}
	var err error
	switch {
	case past != "":
		const cause = rejects.CauseRejectedBefore
		err = record(&failure{kind: r.Kind, table: r.Table, cause: cause, message: cause})
	case s.work.node.PausedBy > r.ID && r.Splitting.Order == nil:
		err = record(blocked(&depend.Blocker{ID: s.work.node.PausedBy, Kind: r.Kind}, r.Table))
	default:
		err = s.try(tx, record)
	}
	if err == nil {
		s.report(outcome)
	}
	return err
}

// pastState returns the state that a part had as a reject before a restore of the hub, or ""
// if it was none, or was only held.
func pastState(past []protocol.PastPart, part rejects.Part) (state rejects.State) {
	for _, p := range past {
		switch {
		case p.Last < part.First || part.Last < p.First || p.State == string(rejects.Held):
		case p.First == part.First && p.Last == part.Last:
			return rejects.State(p.State)
		default:
			state = rejects.Open
		}
	}
	return state
}

func (s *splitter) rejectPart(
	tx *Transaction, f *failure, part rejects.Part, past rejects.State,
) (*ledger.Reject, error) {
	whole := s.whole
	r, err := s.work.storeReject(lostSchema{s.session.Plan, whole.Names}, tx, f, func(r *ledger.Reject) {
		r.Part, r.Until, r.Recalled = &part, whole.Until, past != "" || whole.Recalled && tx.retried
		r.WasApplied = past == rejects.Applied
		recallCorrection(r, nil)
		if past == rejects.Discarded {
			s.session.markDiscarded(r, discardedBefore)
		}
	})
	if err != nil || !r.State.Closed() {
		return r, err
	}
	return r, s.ledger.Rejects().Save(r)
}

func (s *splitter) closeWhole() error {
	r, event := s.whole, rejects.Event{By: bySatchel, Note: "on_reject: split"}
	if r.Splitting.Order != nil {
		event = *r.Splitting.Order
	}
	r.Message = fmt.Sprintf("it was split into %d parts, of which %d could not be applied", r.Parts, r.Splitting.Left)
	r.Splitting, r.HeldBy = nil, nil
	return s.work.closeReject(r, rejects.Split, event)
}

// splitsByRule reports whether the rules have a new reject split: by the table in which it failed
// or, where that is not known, by any that it changes.
func (w *nodeWork) splitsByRule(r *ledger.Reject, tx *Transaction) (splits bool, err error) {
	doubtful := r.Kind == rejects.Fork || r.Recalled && !r.WasSplit
	if w.upload == nil || r.Parts < 2 || r.Part != nil || r.State.Closed() || doubtful {
		return false, nil
	}
	if t := w.session.Plan.Named(r.Table); t != nil && !r.WasSplit {
		return t.Split, nil
	}
	err = txfile.Each(tx.changes, func(c txfile.Change) error {
		splits = splits || w.catalog.tables[c.Table] != nil && w.catalog.tables[c.Table].Split
		return nil
	})
	return splits, err
}

// finishSplit carries out the one that is due, before any later work of the node's.
func (in *intake) finishSplit() error {
	if in.work.dueSplit == nil {
		return nil
	}
	s := in.work.newSplitter(in.work.dueSplit)
	s.report = func(rejects.Reject) {}
	in.work.dueSplit = nil
	s.try = func(tx *Transaction, record func(*failure) error) error {
		if in.session.commitIsDue() {
			if err := in.work.commit(); err != nil {
				return err
			}
		}
		if err := in.work.ensureTransaction(); err != nil {
			return err
		}
		return in.work.applyTransaction(tx, in.work.firstStrategy(tx), record)
	}
	if err := in.work.ensureTransaction(); err != nil {
		return err
	}
	return s.run()
}

// partActions has the Action of a part's Outcome, by its state.
var partActions = map[rejects.State]string{
	rejects.Applied: "part applied", rejects.Open: "part rejected",
	rejects.Held: "part held", rejects.Discarded: "part discarded",
}

// splits reports whether the pass takes a reject apart, or goes on with that.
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
		p.job.approved = joinApprovals(p.job.approved, approvals(r, correction))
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

// inNodeOrder compares two rejects of a node. A part has the place of the transaction that it came of.
func inNodeOrder(a, b *ledger.Reject) int {
	place := func(r *ledger.Reject) []int64 {
		if r.Part == nil {
			return []int64{r.ID}
		}
		return []int64{r.Part.Of, int64(r.Part.First), r.ID}
	}
	return slices.Compare(place(a), place(b))
}
