package apply

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Work that a lost hub had applied may come back as a reject. The hub then lacks its rows, but the reject has them,
// so that much of a survivor is no loss.

// rejectedWrite is a change to a row, which a lost hub had applied, and which has come back in a reject.
type rejectedWrite struct {
	reject *ledger.Reject
	// wholeRow is set if the change inserted the row, deleted it, or changed its key.
	wholeRow bool
	// update is any other change. Its old values equal its new values if the hub has its sums again.
	update txfile.Change
}

// rejectedWrites has the rejected writes to one row.
type rejectedWrites []rejectedWrite

func (writes rejectedWrites) coverWholeRow() bool {
	return slices.ContainsFunc(writes, func(w rejectedWrite) bool { return w.wholeRow })
}

// rejectedIn returns the rejected writes to a survivor's row that the survivor's past had.
func (r *review) rejectedIn(s comparedSurvivor) rejectedWrites {
	writes := slices.Clone(r.rejectedWrites[r.catalog.rowOf(s.Change)])
	return slices.DeleteFunc(writes, func(w rejectedWrite) bool { return !r.hadApplied(s, w.reject) })
}

// hadApplied reports whether a survivor's past had the work of a reject.
func (r *review) hadApplied(s comparedSurvivor, reject *ledger.Reject) bool {
	if writer := r.writerOfReject(reject); writer != nil && r.lacksWorkOf(s, writer) {
		return false
	}
	return reject.AppliedInPastOf(cmp.Or(s.Parting.Epoch, r.session.State.Epoch()))
}

// loadOnceApplied loads the rejects whose work a lost hub had applied, and indexes their changes.
func (r *review) loadOnceApplied() error {
	all, err := r.ledger.Rejects().Select(rejects.Filter{Closed: true})
	if err != nil {
		return err
	}
	byNode := map[string][]*ledger.Reject{}
	for _, reject := range all {
		if reject.WasApplied {
			byNode[reject.Node] = append(byNode[reject.Node], reject)
			r.onceApplied[reject.Writer.Tx] = append(r.onceApplied[reject.Writer.Tx], reject)
		}
	}
	for name, ofNode := range byNode {
		node, err := r.ledger.Nodes().ByName(name)
		if err != nil {
			return err
		}
		w := r.session.newWork(node)
		if err := w.loadNewKeys(0); err != nil {
			return err
		}
		for _, reject := range ofNode {
			if err := r.indexOnceApplied(w, reject); err != nil {
				return err
			}
		}
	}
	return nil
}

// indexOnceApplied records the changes and requests of a reject, as the lost hub had applied them.
func (r *review) indexOnceApplied(w *nodeWork, reject *ledger.Reject) error {
	tx := w.transactionOf(reject)
	if reject.Corrected != nil {
		// A correction that no longer fits is left out.
		tx.patch, _ = correct.Resolve(*reject.Corrected, r.catalog.dependencies, r.catalog, tx.Stream)
	}
	return w.eachChange(tx, func(number int, c txfile.Change) error {
		switch {
		case wasLeftOut(reject, number):
		case c.Op == txfile.Request:
			r.rejectedRequests = append(r.rejectedRequests, reject)
		case wellFormed(c):
			r.indexRejectedChange(reject, c)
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

func (r *review) indexRejectedChange(reject *ledger.Reject, c txfile.Change) {
	t := r.catalog.tables[c.Table]
	switch {
	case c.Op != txfile.Update:
		r.addRejectedWrite(c, rejectedWrite{reject: reject, wholeRow: true})
	case t != nil && t.Writes(c, t.Key): // It ends the row under one key, and makes it under another.
		r.addRejectedWrite(c, rejectedWrite{reject: reject, wholeRow: true})
		c.Key, _ = t.After(c, t.Key)
		r.addRejectedWrite(c, rejectedWrite{reject: reject, wholeRow: true})
	case reject.State == rejects.Applied, reject.State == rejects.Split:
		c.Old = c.New
		r.addRejectedWrite(c, rejectedWrite{reject: reject, update: c})
	default:
		r.addRejectedWrite(c, rejectedWrite{reject: reject, update: c})
	}
}

func (r *review) addRejectedWrite(c txfile.Change, w rejectedWrite) {
	name := r.catalog.rowOf(c)
	r.rejectedWrites[name] = append(r.rejectedWrites[name], w)
}

// removeFrom returns a survivor as it would be without the writes. Its sums lose what they added, and the other
// values that they wrote give way to the hub's. hub is nil if the hub lacks the row, and those values then stay.
func (writes rejectedWrites) removeFrom(t *table, survivor txfile.Change, hub *row) txfile.Change {
	survivor.New = slices.Clone(survivor.New)
	for _, w := range writes {
		for i, id := range w.update.Columns {
			if at := slices.Index(survivor.Columns, id); at >= 0 {
				survivor.New[at] = valueWithoutWrite(t, w.update, i, survivor.New[at], hub)
			}
		}
	}
	return survivor
}

// valueWithoutWrite is removeFrom for the i-th column of one update.
func valueWithoutWrite(t *table, update txfile.Change, i int, survived any, hub *row) any {
	id := update.Columns[i]
	if t.isSum(id) {
		reversed := addition{from: update.New[i], to: update.Old[i]}
		if sum, err := reversed.addTo(survived); err == nil {
			return sum
		}
	}
	if hub == nil || !value.Same(survived, update.New[i]) {
		return survived
	}
	if column := t.writableColumn(id); column >= 0 {
		return hub.values[column]
	}
	return nil
}

// requireReviewIfReapplied has the survivors reviewed if the pass has applied work that the lost hub had applied
// too. That work may explain more of the survivors than its changes showed.
func (p *orderPass) requireReviewIfReapplied(all []*ledger.Reject) error {
	appliedAgain := func(r *ledger.Reject) bool { return r.WasApplied && p.newStates[r.ID] == rejects.Applied }
	if !slices.ContainsFunc(all, appliedAgain) {
		return nil
	}
	return p.ledger.Survivors().RequireReview()
}

// requireApprovalOfRequests follows the return of some survivors. They may hold what a request wrote, which the lost
// hub ran and which has come back in a reject. So that reject now needs approval.
func (r *review) requireApprovalOfRequests() error {
	for _, reject := range r.rejectedRequests {
		if reject.State.Closed() || reject.NeedsApproval {
			continue
		}
		reject.NeedsApproval = true
		reject.Message += "; its request ran before the hub was restored, " +
			"and survivors may have brought back what that wrote"
		if err := r.ledger.Rejects().Save(reject); err != nil {
			return err
		}
	}
	return nil
}
