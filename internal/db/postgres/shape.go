package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// freedom is how far a write may leave its place among the others.
type freedom int

const (
	// alone is for a write whose effects cannot be foreseen: it gets a statement
	// of its own, and nothing passes it.
	alone freedom = iota
	// adjacent writes share a statement with their neighbours of the same shape.
	adjacent
	// movable writes may go ahead of any that they have no row or reference in common with.
	movable
)

// shape is what writes have in common when one statement can make them all.
type shape struct {
	op      txfile.Op
	table   *schema.Table
	columns []int
	expects bool
	asIs    bool
	freedom freedom

	// keyTypes and types are those of the table's key, and of columns.
	keyTypes, types []*pgvalue.Type
	// defaulted has the places in columns where NULL stands for the default.
	defaulted []int
	// key has, for an Insert, the places of the key in columns.
	key []int
	// links are the references that the writes make, or can be the end of.
	links []link
	// groups has the places in the schedule of the statements of this shape.
	groups []int
}

// link is one end of a reference: the places in a write's Values that it joins by.
type link struct {
	reference *schema.Reference
	places    []int
	parent    bool
}

// shapes finds the shape of each write of a list.
type shapes struct {
	tx *transaction
	// inserted has the tables that the list inserts into, and all has every one.
	inserted, all []*schema.Table
	byTable       map[*schema.Table][]*shape
	// small is set if any of the tables is.
	small bool
}

func newShapes(tx *transaction, writes []engine.Write) *shapes {
	s := &shapes{tx: tx, byTable: map[*schema.Table][]*shape{}}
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

func (s *shapes) of(w *engine.Write) (*shape, error) {
	columns := w.Columns
	if w.Op == txfile.Delete {
		columns = nil
	}
	for _, known := range s.byTable[w.Table] {
		if known.op == w.Op && known.expects == (w.Expect != nil) && known.asIs == w.AsIs &&
			slices.Equal(known.columns, columns) {
			return known, nil
		}
	}
	t := w.Table
	target, err := s.tx.target(t)
	if err != nil {
		return nil, err
	}
	made := &shape{op: w.Op, table: t, columns: columns, expects: w.Expect != nil, asIs: w.AsIs}
	made.keyTypes, err = s.tx.typesOf(t, t.Key)
	if err != nil {
		return nil, err
	}
	made.types, err = s.tx.typesOf(t, columns)
	if err != nil {
		return nil, err
	}
	made.freedom, s.small = made.judge(target), s.small || target.Small
	if w.Op == txfile.Insert {
		for place, c := range columns {
			if column := &t.Columns[c]; target.fills(column) && (!w.AsIs || slices.Contains(target.Required, column.Name)) {
				made.defaulted = append(made.defaulted, place)
			}
		}
		made.key = made.places(t.Key)
		if slices.Contains(made.key, -1) {
			made.freedom = alone
		}
	}
	s.link(made)
	s.byTable[t] = append(s.byTable[t], made)
	return made, nil
}

func (s *shape) judge(target *target) freedom {
	identifies := func(c int) bool {
		return slices.Contains(s.table.Key, c) || slices.Contains(target.Unique, s.table.Columns[c].Name)
	}
	switch {
	case target.Reactive || s.table.KeyUndeclared && s.op != txfile.Insert:
		return alone
	case s.op == txfile.Update && slices.ContainsFunc(s.columns, identifies), s.op == txfile.Delete && target.Tangled:
		return alone
	case s.op == txfile.Delete && (target.Referred || target.Contended):
		return adjacent
	}
	return movable
}

// places finds columns of the table among those of the shape. One that is not there is -1.
func (s *shape) places(columns []int) []int {
	return mapped(columns, func(c int) int { return slices.Index(s.columns, c) })
}

// link notes the shape's part in each reference to a table that gains rows.
func (s *shapes) link(made *shape) {
	for _, child := range s.all {
		for i := range child.References {
			reference := &child.References[i]
			if !slices.ContainsFunc(s.inserted, func(t *schema.Table) bool { return t.FullName() == reference.Table }) {
				continue
			}
			if child == made.table {
				made.join(link{reference, made.places(reference.Columns), false})
			}
			if made.op == txfile.Insert && made.table.FullName() == reference.Table {
				made.join(link{reference, made.places(mapped(reference.To, made.table.Column)), true})
			}
		}
	}
}

func (s *shape) join(l link) {
	switch {
	case !slices.Contains(l.places, -1):
		s.links = append(s.links, l)
	case slices.Max(l.places) >= 0: // the write shows only a part of what it refers to
		s.freedom = alone
	}
}
