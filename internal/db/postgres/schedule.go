package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// group is the writes of one statement.
type group struct {
	*shape
	writes []*engine.Write
}

// schedule gathers writes into few statements that have the outcome of one each.
// A write joins the earliest statement of its shape that comes after all that it
// depends on: the last write of its row, the insert of each row that it refers
// to, and if it is an insert, each write that referred to its row too soon. So
// a row that is updated twice is in two statements, and is checked each time.
type schedule struct {
	groups []group
	// floor is the first group that a movable write may join.
	floor int
	// last has the last group that used each mark, plus one.
	last  map[mark]int
	marks []mark
}

// mark is a row of a table, or one end of a reference.
type mark struct {
	table     *schema.Table
	reference *schema.Reference
	parent    bool
	key       value.Key
}

func identify(values []any, places []int) value.Key {
	if len(places) == 1 {
		return value.Kind{}.Key(values[places[0]])
	}
	return value.Join(mapped(places, func(place int) value.Key { return value.Kind{}.Key(values[place]) }))
}

func (s *schedule) add(w *engine.Write, shape *shape) {
	if shape.freedom == alone || w.Op != txfile.Insert && slices.Contains(w.Key, nil) {
		s.groups = append(s.groups, group{shape, []*engine.Write{w}})
		s.floor = len(s.groups)
		return
	}
	row := mark{table: w.Table}
	if w.Op == txfile.Insert {
		row.key = w.Table.Identify(w.Table.Key, mapped(shape.key, func(place int) any { return w.Values[place] }))
	} else {
		row.key = w.Table.Identify(w.Table.Key, w.Key)
	}
	earliest := max(s.floor, s.last[row])
	if shape.freedom == adjacent {
		earliest = max(len(s.groups)-1, s.last[row])
	}
	s.marks = append(s.marks[:0], row)
	for _, l := range shape.links {
		other := mark{reference: l.reference, parent: !l.parent, key: identify(w.Values, l.places)}
		after := s.last[other]
		if !l.parent && after > 0 && s.groups[after-1].shape == shape {
			after-- // a statement checks its references when it has all its rows
		}
		earliest = max(earliest, after)
		other.parent = l.parent
		s.marks = append(s.marks, other)
	}
	i, _ := slices.BinarySearch(shape.groups, earliest)
	if i == len(shape.groups) {
		shape.groups = append(shape.groups, len(s.groups))
		s.groups = append(s.groups, group{shape: shape})
	}
	place := shape.groups[i]
	s.groups[place].writes = append(s.groups[place].writes, w)
	for _, m := range s.marks {
		s.last[m] = max(s.last[m], place+1)
	}
	if shape.freedom == adjacent {
		s.floor = len(s.groups)
	}
}
