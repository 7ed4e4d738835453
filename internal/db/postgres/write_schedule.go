package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// writeBatch is the writes of one statement.
type writeBatch struct {
	shape  *writeShape
	writes []*engine.Write
}

// schedule gathers writes into few statements, with the same outcome as a statement for each.
// A write joins the earliest batch of its shape that comes after all that it
// depends on: the last write of its row, the insert of each row that it refers
// to, and if it is an insert, each write that referred to its row too soon. So
// a row that is updated twice is in two statements, and is checked each time, unless merge can join the two.
type schedule struct {
	batches []writeBatch
	// floor is the first batch that a movable write may join.
	floor int
	// after has, for each dependency, the place that follows the last batch which has it.
	after map[dependency]int
	// lastUpdates has the last update of each row in a shape that merges.
	lastUpdates map[dependency]scheduledUpdate
	// dependencies are those of the write that is being added, its row first. The slice is reused.
	dependencies []dependency
}

// dependency is what ties writes to an order: a row of a table, or the values at one end of a reference.
type dependency struct {
	table     *schema.Table
	reference *schema.Reference
	parent    bool
	key       value.Key
}

func rowOf(t *schema.Table, key []any) dependency {
	return dependency{table: t, key: t.Identify(t.Key, key)}
}

// identify returns the values at some places, as a key for a map.
func identify(values []any, places []int) value.Key {
	if len(places) == 1 {
		return value.Kind{}.Key(values[places[0]])
	}
	return value.Join(mapped(places, func(place int) value.Key { return value.Kind{}.Key(values[place]) }))
}

// add puts a write in a batch.
func (s *schedule) add(w *engine.Write, shape *writeShape) {
	if shape.batching == unbatched || w.Op != txfile.Insert && slices.Contains(w.Key, nil) {
		s.batches = append(s.batches, writeBatch{shape: shape, writes: []*engine.Write{w}})
		s.floor = len(s.batches)
		return
	}
	if shape.merges {
		w = s.merge(w, shape)
	}
	if w == nil {
		return
	}
	earliest := s.findDependencies(w, shape)
	i, _ := slices.BinarySearch(shape.batches, earliest)
	if i == len(shape.batches) {
		shape.batches = append(shape.batches, len(s.batches))
		s.batches = append(s.batches, writeBatch{shape: shape})
	}
	place := shape.batches[i]
	if shape.merges {
		s.lastUpdates[s.dependencies[0]] = scheduledUpdate{place, len(s.batches[place].writes), earliest}
	}
	s.batches[place].writes = append(s.batches[place].writes, w)
	for _, d := range s.dependencies {
		s.after[d] = max(s.after[d], place+1)
	}
	if shape.batching == adjacent {
		s.floor = len(s.batches)
	}
}

// findDependencies sets s.dependencies for a write, and returns the earliest place that it may take.
func (s *schedule) findDependencies(w *engine.Write, shape *writeShape) (earliest int) {
	key := w.Key
	if w.Op == txfile.Insert {
		key = mapped(shape.key, func(place int) any { return w.Values[place] })
	}
	row := rowOf(w.Table, key)
	s.dependencies = append(s.dependencies[:0], row)
	floor := s.floor
	if shape.batching == adjacent {
		floor = len(s.batches) - 1
	}
	earliest = max(floor, s.after[row])
	for _, end := range shape.ends {
		own := dependency{reference: end.reference, parent: end.parent, key: identify(w.Values, end.places)}
		s.dependencies = append(s.dependencies, own)
		opposite := own
		opposite.parent = !end.parent
		after := s.after[opposite]
		if !end.parent && after > 0 && s.batches[after-1].shape == shape {
			after-- // a statement checks its references when it has all its rows
		}
		earliest = max(earliest, after)
	}
	return earliest
}
