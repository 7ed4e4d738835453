package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// batching is how far a write may leave its place, to share a statement with others.
type batching int

const (
	// unbatched is for a write whose effects cannot be foreseen: it gets a statement
	// of its own, and nothing passes it.
	unbatched batching = iota
	// adjacent writes share a statement with their neighbours of the same shape.
	adjacent
	// movable writes may go ahead of any that they have no row or reference in common with.
	movable
)

// writeShape is what writes have in common when one statement can make them all.
type writeShape struct {
	op      txfile.Op
	table   *schema.Table
	columns []int
	// expects and asIs are set if the writes have Expect, and AsIs.
	expects, asIs bool
	batching      batching
	// merges is set if one update may stand for several of the same row.
	merges bool
	// unconstrained is set if nothing in the database depends on the values that the updates give.
	unconstrained bool

	// keyTypes and types are those of the table's key, and of columns.
	keyTypes, types []*pgvalue.Type
	// defaulted has the places in columns where NULL stands for the default.
	defaulted []int
	// key has, for an Insert, the places of the key in columns.
	key []int
	// ends are the references that the writes make, or can be the parents in.
	ends []referenceEnd
	// batches has the places in the schedule of the batches of this shape.
	batches []int
}

// referenceEnd is the child's or the parent's end of a reference.
type referenceEnd struct {
	reference *schema.Reference
	// places are those in a write's Values by which the ends are joined.
	places []int
	parent bool
}

// shapeFinder finds the shape of each write of a list.
type shapeFinder struct {
	tx *transaction
	// all has the tables of the list, and inserted those that it inserts into.
	all, inserted []*schema.Table
	byTable       map[*schema.Table][]*writeShape
	// small is set once a shape has been found whose table is Small.
	small bool
}

func newShapeFinder(tx *transaction, writes []engine.Write) *shapeFinder {
	s := &shapeFinder{tx: tx, byTable: map[*schema.Table][]*writeShape{}}
	for i := range writes {
		w := &writes[i]
		if !slices.Contains(s.all, w.Table) {
			s.all = append(s.all, w.Table)
		}
		if w.Op == txfile.Insert && !slices.Contains(s.inserted, w.Table) {
			s.inserted = append(s.inserted, w.Table)
		}
	}
	return s
}

// of returns the shape of a write. Writes of one shape get the same pointer.
func (s *shapeFinder) of(w *engine.Write) (*writeShape, error) {
	columns := w.Columns
	if w.Op == txfile.Delete {
		columns = nil
	}
	expects := w.Expect != nil
	for _, known := range s.byTable[w.Table] {
		sameKind := known.op == w.Op && known.expects == expects && known.asIs == w.AsIs
		if sameKind && slices.Equal(known.columns, columns) {
			return known, nil
		}
	}
	shape := &writeShape{op: w.Op, table: w.Table, columns: columns, expects: expects, asIs: w.AsIs}
	if err := s.complete(shape); err != nil {
		return nil, err
	}
	s.byTable[w.Table] = append(s.byTable[w.Table], shape)
	return shape, nil
}

// complete gives a new shape what the catalog, and the list's other tables, say of it.
func (s *shapeFinder) complete(shape *writeShape) error {
	t := shape.table
	traits, err := s.tx.writeTraits(t)
	if err != nil {
		return err
	}
	shape.keyTypes, err = s.tx.typesOf(t, t.Key)
	if err != nil {
		return err
	}
	shape.types, err = s.tx.typesOf(t, shape.columns)
	if err != nil {
		return err
	}
	s.small = s.small || traits.Small
	shape.batching = shape.chooseBatching(traits)
	if shape.op == txfile.Update {
		shape.completeUpdate(traits)
	}
	if shape.op == txfile.Insert {
		shape.completeInsert(traits)
	}
	s.addReferenceEnds(shape)
	return nil
}

// completeInsert sets defaulted and key.
func (s *writeShape) completeInsert(traits *writeTraits) {
	for place, c := range s.columns {
		column := &s.table.Columns[c]
		if traits.nullMeansDefault(column) && (!s.asIs || slices.Contains(traits.Required, column.Name)) {
			s.defaulted = append(s.defaulted, place)
		}
	}
	s.key = s.places(s.table.Key)
	if slices.Contains(s.key, -1) {
		s.batching = unbatched
	}
}

func (s *writeShape) chooseBatching(traits *writeTraits) batching {
	isUnique := func(c int) bool {
		return slices.Contains(s.table.Key, c) || slices.Contains(traits.Unique, s.table.Columns[c].Name)
	}
	switch {
	case traits.RunsUserCode,
		s.op != txfile.Insert && s.table.KeyUndeclared,
		s.op == txfile.Update && slices.ContainsFunc(s.columns, isUnique),
		s.op == txfile.Delete && traits.DeleteHasSideEffects:
		return unbatched
	case s.op == txfile.Delete && (traits.Referenced || traits.HasOtherUnique):
		return adjacent
	}
	return movable
}

// places finds columns of the table among those of the shape. One that is not there is -1.
func (s *writeShape) places(columns []int) []int {
	return mapped(columns, func(c int) int { return slices.Index(s.columns, c) })
}

// addReferenceEnds notes the shape's part in each reference to a table that gains rows.
func (s *shapeFinder) addReferenceEnds(shape *writeShape) {
	for _, child := range s.all {
		for i := range child.References {
			reference := &child.References[i]
			isParent := func(t *schema.Table) bool { return t.FullName() == reference.Table }
			if !slices.ContainsFunc(s.inserted, isParent) {
				continue
			}
			if child == shape.table {
				shape.addEnd(referenceEnd{reference: reference, places: shape.places(reference.Columns)})
			}
			if shape.op == txfile.Insert && isParent(shape.table) {
				places := shape.places(mapped(reference.To, shape.table.Column))
				shape.addEnd(referenceEnd{reference: reference, places: places, parent: true})
			}
		}
	}
}

// addEnd adds an end of a reference, unless the shape has none of its columns.
func (s *writeShape) addEnd(end referenceEnd) {
	switch {
	case !slices.Contains(end.places, -1):
		s.ends = append(s.ends, end)
	case slices.Max(end.places) >= 0: // the write shows only a part of what it refers to
		s.batching = unbatched
	}
}
