package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// A node may lack a row because the row was deleted in the lost past, or because it has reached that
// node only since. This file finds the arrivals that do not show the latter.

// isUnrelatedArrival reports whether an edit is an arrival at another node than the survivor's, or at a
// node that has been admitted since, to which all its rows seem to come.
func (r *review) isUnrelatedArrival(f comparison, e history.Edit) bool {
	node := r.nodes[f.Node]
	if e.Kind != history.Arrived || node == nil {
		return false
	}
	admitted := !f.Branch.Unconfirmed && !ledger.SameHolder(node.KeyID, node.InheritedKey)
	return admitted || e.Writer.Node != 0 && e.Writer.Node != node.ID
}

// withoutRepeatedArrivals returns edits of a finding's row, less the arrivals that were in the lost past
// too: those in whose cycle only work that came again has moved the row, or a row that it follows.
func (r *review) withoutRepeatedArrivals(f comparison, edits []history.Edit) (kept []history.Edit, err error) {
	for _, e := range edits {
		var moves []history.Edit
		if e.Kind == history.Arrived {
			moves, err = r.routingEdits(f.table, f.row, e.Cycle)
			if err != nil {
				return nil, err
			}
		}
		isNew := func(move history.Edit) bool { return !r.isResentEdit(f, move) && !bySurvivor(move) }
		if len(moves) == 0 || slices.ContainsFunc(moves, isNew) {
			kept = append(kept, e)
		}
	}
	return kept, nil
}

// routingEdits returns a cycle's edits of the columns that route a row, and the rows that it follows.
func (r *review) routingEdits(t *table, moved *row, cycle uint64) ([]history.Edit, error) {
	edits, err := r.session.editsAfter(t, moved.pick(t.Key), cycle-1, nil)
	if err != nil {
		return nil, err
	}
	routing := t.mask(t.Routing)
	moves := slices.DeleteFunc(edits, func(e history.Edit) bool {
		return e.Cycle != cycle || e.Kind != history.Inserted && e.Changed.Mask&routing == 0
	})
	for _, rule := range t.Rules {
		parent := r.catalog.tables[rule.Via]
		if !rule.Follow || parent == nil || parent == t {
			continue
		}
		var parents []*row
		selection := engine.Selection{
			Table: parent.Table.Table, Columns: parent.Routing, By: rule.Theirs, Values: [][]any{moved.pick(rule.By)},
		}
		err := r.ledger.Tx.Select(selection, func(selected []any) error {
			parents = append(parents, parent.rowFrom(parent.Routing, selected))
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, p := range parents {
			more, err := r.routingEdits(parent, p, cycle)
			if err != nil {
				return nil, err
			}
			moves = append(moves, more...)
		}
	}
	return moves, nil
}
