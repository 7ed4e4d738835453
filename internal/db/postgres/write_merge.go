package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Each update of a row leaves a version that every later statement of the transaction must step over, so
// a row that is updated n times costs the square of n. Where nothing can refuse or see the values between,
// one update stands for a run of them.

// scheduledUpdate is the last update of a row, in a shape whose updates can be merged.
type scheduledUpdate struct {
	// place is that of its batch in the schedule, and index its own in that batch.
	place, index int
}

// mayMerge reports whether nothing in the database depends on the values that the shape's updates give.
func (s *writeShape) mayMerge(traits *writeTraits) bool {
	isConstrained := func(c int) bool { return !slices.Contains(traits.Unconstrained, s.table.Columns[c].Name) }
	return s.op == txfile.Update && s.expects && s.batching == movable && !slices.ContainsFunc(s.columns, isConstrained)
}

// merge folds an update into the last write of its row, if it can, and reports whether it has.
// earliest is the earliest place that the update may take.
func (s *schedule) merge(w *engine.Write, shape *writeShape, row dependency, earliest int) bool {
	last, found := s.lastUpdates[row]
	isAdjacent := found && earliest == last.place+1 && s.after[row] == earliest && s.floor <= last.place
	if !isAdjacent || s.batches[last.place].shape != shape {
		return false
	}
	writes := s.batches[last.place].writes
	merged := *writes[last.index]
	for i, v := range w.Values {
		between := merged.Values[i]
		// The log must show a column that is changed and changed back, and NOT NULL must see a NULL.
		if value.Same(v, merged.Expect[i]) || between == nil || !value.Same(between, w.Expect[i]) {
			return false
		}
	}
	merged.Values = w.Values
	writes[last.index] = &merged
	return true
}
