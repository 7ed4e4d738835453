package apply

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// rejectedWrite is a change to a row, which a lost hub had applied, and which has come back in a reject.
type rejectedWrite struct {
	reject *ledger.Reject
	// whole is set if it made the row, or ended it.
	whole bool
	// update is any other change. It adds nothing if the hub has its sums again.
	update txfile.Change
}

// rejectedRow has such changes to one row. That much of a survivor is no loss.
type rejectedRow []rejectedWrite

func (writes rejectedRow) isWhole() bool {
	return slices.ContainsFunc(writes, func(w rejectedWrite) bool { return w.whole })
}

// rejectedIn returns those that a survivor's past had.
func (r *review) rejectedIn(f comparison) rejectedRow {
	return slices.DeleteFunc(slices.Clone(r.rejected[r.catalog.rowOf(f.Change)]), func(w rejectedWrite) bool {
		return !r.hadApplied(f, w.reject)
	})
}

// hadApplied reports whether a survivor's past had the work of a reject.
func (r *review) hadApplied(f comparison, reject *ledger.Reject) bool {
	return reject.AppliedInPastOf(cmp.Or(f.Branch.Epoch, r.session.State.Epoch()))
}

func (r *review) loadRejected() error {
	all, err := r.ledger.Rejects().Select(rejects.Filter{Closed: true})
	if err != nil {
		return err
	}
	byNode := map[string][]*ledger.Reject{}
	for _, reject := range all {
		if reject.WasApplied {
			byNode[reject.Node] = append(byNode[reject.Node], reject)
			r.reapplied[reject.Writer.Tx] = append(r.reapplied[reject.Writer.Tx], reject)
		}
	}
	for name, theirs := range byNode {
		node, err := r.ledger.Nodes().ByName(name)
		if err != nil {
			return err
		}
		w := r.session.newWork(node)
		if err := w.loadNewKeys(0); err != nil {
			return err
		}
		for _, reject := range theirs {
			if err := r.noteRejected(w, reject); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *review) noteRejected(w *nodeWork, reject *ledger.Reject) error {
	tx := w.transactionOf(reject)
	if reject.Corrected != nil {
		tx.patch, _ = correct.Resolve(*reject.Corrected, r.catalog.shape, r.catalog, tx.Stream) // one that no longer fits is left out
	}
	return w.eachChange(tx, func(number int, c txfile.Change) error {
		if c.Op == txfile.Request && !wasLeftOut(reject, number) {
			r.requests = append(r.requests, reject)
		}
		if !wellFormed(c) || wasLeftOut(reject, number) {
			return nil
		}
		switch t := r.catalog.tables[c.Table]; {
		case c.Op != txfile.Update:
			r.noteWrite(c, rejectedWrite{reject: reject, whole: true})
		case t != nil && t.Writes(c, t.Key):
			r.noteWrite(c, rejectedWrite{reject: reject, whole: true})
			c.Key, _ = t.After(c, t.Key)
			r.noteWrite(c, rejectedWrite{reject: reject, whole: true})
		case reject.State == rejects.Applied, reject.State == rejects.Split:
			c.Old = c.New
			r.noteWrite(c, rejectedWrite{reject: reject, update: c})
		default:
			r.noteWrite(c, rejectedWrite{reject: reject, update: c})
		}
		return nil
	})
}

// wasLeftOut reports whether a change is in a part that the lost hub had not applied, or that is a reject again.
func wasLeftOut(reject *ledger.Reject, number int) bool {
	return slices.ContainsFunc(reject.PastParts, func(p protocol.PastPart) bool {
		return p.Has(number) && (p.State != string(rejects.Applied) || reject.State == rejects.Split)
	})
}

func (r *review) noteWrite(c txfile.Change, w rejectedWrite) {
	name := r.catalog.rowOf(c)
	r.rejected[name] = append(r.rejected[name], w)
}

// without returns a survivor as it would be without the work: less what that added, and with the
// hub's values for those that it wrote, if the hub has the row.
func (writes rejectedRow) without(t *table, survivor txfile.Change, hubs *row) txfile.Change {
	survivor.New = slices.Clone(survivor.New)
	for _, w := range writes {
		c := w.update
		for i, id := range c.Columns {
			at := slices.Index(survivor.Columns, id)
			if at < 0 {
				continue
			}
			less, noSum := merge.Values{Base: c.New[i], Hub: survivor.New[at], Incoming: c.Old[i]}.Decide(merge.Add, nil)
			switch column := t.writableColumn(id); {
			case t.isSum(id) && noSum == nil:
				survivor.New[at] = less
			case hubs == nil || !value.Same(survivor.New[at], c.New[i]):
			case column >= 0:
				survivor.New[at] = hubs.values[column]
			default:
				survivor.New[at] = nil
			}
		}
	}
	return survivor
}

// askReviewAfter has the survivors reviewed if the pass has applied work that the lost hub had applied
// too. That work may explain more of them than its changes showed.
func (p *orderPass) askReviewAfter(all []*ledger.Reject) error {
	again := func(r *ledger.Reject) bool { return r.WasApplied && p.newStates[r.ID] == rejects.Applied }
	if !slices.ContainsFunc(all, again) {
		return nil
	}
	return p.ledger.Survivors().RequireReview()
}

// requireApprovalOfRequests follows the return of some survivors. They may hold what a request wrote, which the lost
// hub ran and which has come back in a reject. So that reject now needs approval.
func (r *review) requireApprovalOfRequests() error {
	for _, reject := range r.requests {
		if reject.State.Closed() || reject.NeedsApproval {
			continue
		}
		reject.NeedsApproval = true
		reject.Message += "; its request ran before the hub was restored, and survivors may have brought back what that wrote"
		if err := r.ledger.Rejects().Save(reject); err != nil {
			return err
		}
	}
	return nil
}
