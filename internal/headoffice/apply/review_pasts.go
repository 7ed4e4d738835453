package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// After several restores, nodes may come back from different lost epochs. That one node had a verdict in its past
// then does not show that another node's past had the work, whatever the numbers of their cycles.

// lacksWorkOf reports whether a survivor's past is known to have lacked the work that an incarnation has sent again:
// the copy from which that epoch began did not have the work, and the incarnation took no part in the epoch.
func (r *review) lacksWorkOf(s comparedSurvivor, i *ledger.Incarnation) bool {
	return i.Skipped(s.Past) && r.session.State.HasStartOf(s.Past)
}

// mayUndoUnseenWork reports whether the change that restores a survivor rests on the guess that the survivor had work
// whose verdict came in another past.
func (r *review) mayUndoUnseenWork(s comparedSurvivor, c txfile.Change) bool {
	isOfAnotherPast := func(i *ledger.Incarnation) bool { return i != nil && i.Recovery.Past != s.Past }
	for _, e := range s.edits {
		isUndone := c.Op != txfile.Update || isInsertEdit(e) || slices.ContainsFunc(c.Columns, e.Changed.Has)
		isAfterParting := e.Cycle == 0 || e.Cycle > s.Parting.MaybeShared
		if isUndone && isAfterParting && r.isResentEdit(s, e) && isOfAnotherPast(r.writerOfEdit(e)) {
			return true
		}
	}
	return slices.ContainsFunc(r.rejectedIn(s), func(w rejectedWrite) bool {
		return isOfAnotherPast(r.writerOfReject(w.reject))
	})
}

// writerOfEdit returns the incarnation whose work made an edit, or nil.
func (r *review) writerOfEdit(e history.Edit) *ledger.Incarnation {
	for _, i := range r.incarnations[e.Writer.Node] {
		if history.IsOfIncarnation(e.Writer.Stamp, uint64(i.ID)) {
			return i
		}
	}
	return nil
}

// writerOfReject returns the incarnation whose work a reject holds, or nil.
func (r *review) writerOfReject(reject *ledger.Reject) *ledger.Incarnation {
	node := r.nodes[reject.Node]
	if node == nil {
		return nil
	}
	for _, i := range r.incarnations[node.ID] {
		if uint64(i.ID) == reject.Writer.Incarnation {
			return i
		}
	}
	return nil
}
