package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

// Each update of a row leaves a version that every later statement of the transaction must step over, so
// a row that is updated n times costs the square of n. Where nothing can refuse or see the values between,
// one update stands for a run of them.

// scheduledUpdate is the last update of a row, in a shape whose updates can be merged.
type scheduledUpdate struct {
	// place is that of its batch in the schedule, and index its own in that batch.
	place, index int
	// earliest is the earliest place that it could have taken.
	earliest int
}

// completeUpdate sets merges and unconstrained.
func (s *writeShape) completeUpdate(traits *writeTraits) {
	isConstrained := func(c int) bool { return !slices.Contains(traits.Unconstrained, s.table.Columns[c].Name) }
	s.merges = s.expects && s.batching == movable
	s.unconstrained = !slices.ContainsFunc(s.columns, isConstrained)
}

// foldsInto reports whether an update of another shape can do the work of one of this shape too.
func (s *writeShape) foldsInto(other *writeShape) bool {
	isMissing := func(c int) bool { return !slices.Contains(other.columns, c) }
	return s.unconstrained && !slices.ContainsFunc(s.columns, isMissing)
}

// merge joins an update with the last write of its row, if it can. It returns what is left to schedule: nil if
// the last write now does both, a write that does both in place of the last, or else w.
func (s *schedule) merge(w *engine.Write, shape *writeShape) *engine.Write {
	row := rowOf(w.Table, w.Key)
	last, found := s.lastUpdates[row]
	if !found || s.after[row] != last.place+1 || s.floor > last.place {
		return w
	}
	batch := s.batches[last.place]
	earlier := batch.writes[last.index]
	switch {
	case !mayLeaveOutBetween(earlier, w):
		return w
	case shape.foldsInto(batch.shape):
		both := *earlier
		both.Values = overlaid(earlier.Columns, earlier.Values, w.Columns, w.Values)
		batch.writes[last.index] = &both
		return nil
	case batch.shape.foldsInto(shape):
		both := *w
		both.Expect = overlaid(w.Columns, w.Expect, earlier.Columns, earlier.Expect)
		s.withdraw(row, last)
		return &both
	}
	return w
}

// mayLeaveOutBetween reports whether the values that one update gives, and the next overwrites, need not be written.
func mayLeaveOutBetween(earlier, later *engine.Write) bool {
	for i, column := range later.Columns {
		at := slices.Index(earlier.Columns, column)
		if at < 0 {
			continue
		}
		between := earlier.Values[at]
		// The log must show a column that is changed and changed back, and NOT NULL must see a NULL.
		if value.Same(later.Values[i], earlier.Expect[at]) || between == nil || !value.Same(between, later.Expect[i]) {
			return false
		}
	}
	return true
}

// overlaid returns the values of some columns, with other values for some of those columns.
func overlaid(columns []int, values []any, some []int, others []any) []any {
	values = slices.Clone(values)
	for i, column := range some {
		values[slices.Index(columns, column)] = others[i]
	}
	return values
}

// withdraw takes a row's last update out of its batch. The batch's last write takes its index.
func (s *schedule) withdraw(row dependency, update scheduledUpdate) {
	batch := &s.batches[update.place]
	end := len(batch.writes) - 1
	moved := batch.writes[end]
	batch.writes[update.index] = moved
	batch.writes = batch.writes[:end]
	movedRow := rowOf(moved.Table, moved.Key)
	if last, found := s.lastUpdates[movedRow]; found && last.place == update.place {
		last.index = update.index
		s.lastUpdates[movedRow] = last
	}
	delete(s.lastUpdates, row)
	s.after[row] = update.earliest
}
