package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/txfile"
)

// A node may lack a row because the row was deleted in the lost past, or because the row has entered the node's
// subset only since. This file finds the arrivals that are no evidence of the latter.

// isUnrelatedArrival reports whether an edit is an arrival at another node than the survivor's, or at a
// node that has been admitted since, to which all its rows seem to come.
func (r *review) isUnrelatedArrival(s comparedSurvivor, e history.Edit) bool {
	node := r.nodes[s.Node]
	if e.Kind != history.Arrived || node == nil {
		return false
	}
	admittedSince := !s.Parting.Unconfirmed && !ledger.SameHolder(node.KeyID, node.InheritedKey)
	atAnotherNode := e.Writer.Node != 0 && e.Writer.Node != node.ID
	return admittedSince || atAnotherNode
}

// withoutRepeatedArrivals returns edits of a survivor's row without the arrivals that the lost past had too.
// In the cycle of such an arrival, only resent work has moved the row, or a row that it follows.
func (r *review) withoutRepeatedArrivals(s comparedSurvivor, edits []history.Edit) (kept []history.Edit, err error) {
	isNew := func(move history.Edit) bool { return !r.isResentEdit(s, move) && !bySurvivor(move) }
	for _, e := range edits {
		var moves []history.Edit
		if e.Kind == history.Arrived {
			moves, err = r.routingEdits(s.table, s.row, e.Cycle)
			if err != nil {
				return nil, err
			}
		}
		if len(moves) == 0 || slices.ContainsFunc(moves, isNew) {
			kept = append(kept, e)
		}
	}
	return kept, nil
}

// routingEdits returns a cycle's edits of the columns that route a row, and that route the rows which it follows.
func (r *review) routingEdits(t *table, moved *row, cycle txfile.Cycle) ([]history.Edit, error) {
	edits, err := r.session.editsAfter(t, moved.pick(t.Key), cycle-1, nil)
	if err != nil {
		return nil, err
	}
	routingColumns := t.mask(t.Routing)
	moves := slices.DeleteFunc(edits, func(e history.Edit) bool {
		reroutes := e.Kind == history.Inserted || e.Changed.Mask&routingColumns != 0
		return e.Cycle != cycle || !reroutes
	})
	for _, rule := range t.Rules {
		parent := r.catalog.tables[rule.Via]
		if !rule.Follow || parent == nil || parent == t {
			continue
		}
		parents, err := r.readFollowed(parent, rule, moved)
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

// readFollowed returns the rows of a parent table that a row follows under a rule, in the columns that route them.
func (r *review) readFollowed(parent *table, rule plan.Rule, child *row) (parents []*row, err error) {
	selection := engine.Selection{
		Table: parent.Table.Table, Columns: parent.Routing, By: rule.Theirs, Values: [][]any{child.pick(rule.By)},
	}
	err = r.ledger.Tx.Select(selection, func(selected []any) error {
		parents = append(parents, parent.rowFrom(parent.Routing, selected))
		return nil
	})
	return parents, err
}
