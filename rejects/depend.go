package rejects

import (
	"slices"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Shape is what this package needs to know of the schema that nodes have.
type Shape struct {
	tables map[txfile.TableID]*schema.Table
	// from has each table's references, and to those that lead to it.
	from, to map[txfile.TableID][]schema.Link
	partners map[txfile.TableID]map[txfile.ColumnID][]txfile.ColumnID
}

// NewShape indexes the tables.
func NewShape(tables []*schema.Table) *Shape {
	s := &Shape{
		tables: map[txfile.TableID]*schema.Table{},
		from:   map[txfile.TableID][]schema.Link{}, to: map[txfile.TableID][]schema.Link{},
		partners: map[txfile.TableID]map[txfile.ColumnID][]txfile.ColumnID{},
	}
	for _, t := range tables {
		s.tables[t.ID] = t
	}
	for _, l := range schema.Links(tables) {
		s.from[l.Child.ID], s.to[l.Parent.ID] = append(s.from[l.Child.ID], l), append(s.to[l.Parent.ID], l)
	}
	return s
}

// SetPartners gives, for columns of a table, the others that go together with each. A
// change to one builds on earlier changes to those.
func (s *Shape) SetPartners(table txfile.TableID, partners map[txfile.ColumnID][]txfile.ColumnID) {
	s.partners[table] = partners
}

// table returns that of a change to a row, if the change still fits its key.
func (s *Shape) table(c txfile.Change) *schema.Table {
	if t := s.tables[c.Table]; t != nil && len(c.Key) == len(t.Key) {
		return t
	}
	return nil
}

// Blocker is a transaction that was not applied.
type Blocker struct {
	Mark
	// Part is as in its Writer.
	Part int
	ID   int64
	Kind Kind
	// Final is set if it never will be, so that nothing can wait for it.
	Final bool
	// Values is set on a final one of which only values count, that go together with later ones.
	Values bool
}

// precedes reports whether it was written before that transaction, or that part of one.
func (b *Blocker) precedes(tx uint64, part int) bool { return b.Tx < tx || b.Tx == tx && b.Part < part }

// thing is what one transaction can leave for another to build on: a row, found
// by its key or other unique columns, or one value of a row.
type thing struct {
	row schema.Row
	// by is 0 for the key, and else tells one set of unique columns from another.
	by value.Key
	// column is the id of the value's column plus 1, or 0 for the row itself.
	column int
	// partner is set for a value as the partner of that column.
	partner bool
}

// Index finds the blocker that a change depends on.
type Index struct {
	shape  *Shape
	things map[thing][]*Blocker
}

// NewIndex returns an empty index.
func NewIndex(shape *Shape) *Index { return &Index{shape, map[thing][]*Blocker{}} }

// Empty reports whether nothing can depend on anything.
func (x *Index) Empty() bool { return len(x.things) == 0 }

// Add records a change of a blocker. Of a final one, only the keys count: a
// value that it wrote just makes a conflict.
func (x *Index) Add(b *Blocker, c txfile.Change) {
	t := x.shape.table(c)
	if t == nil {
		return
	}
	add := func(th thing) {
		if list := x.things[th]; len(list) == 0 || list[len(list)-1] != b {
			x.things[th] = append(list, b)
		}
	}
	if t.Writes(c, t.Key) {
		key, _ := t.After(c, t.Key)
		add(thing{row: t.Row(key)})
	}
	for _, l := range x.shape.to[t.ID] {
		if values, ok := t.After(c, l.Targets); ok && !l.ToKey && t.Writes(c, l.Targets) {
			add(target(l, values))
		}
	}
	if c.Op == txfile.Update {
		x.addPartners(b, t, c)
	}
	switch {
	case b.Final:
	case c.Op == txfile.Delete, c.Op == txfile.Update && t.Writes(c, t.Key):
		add(thing{row: t.Row(c.Key)})
	case c.Op == txfile.Update:
		for _, th := range values(t, c) {
			add(th)
		}
	}
}

// addPartners records that changes to the partners of an update's columns build on it.
func (x *Index) addPartners(b *Blocker, t *schema.Table, c txfile.Change) {
	partners := x.shape.partners[t.ID]
	if len(partners) > 0 && b.Final {
		values := *b
		values.Values, b = true, &values
	}
	commutes := func(id txfile.ColumnID) bool {
		column := t.ColumnByID(id)
		return column >= 0 && merge.Commutes(t.Columns[column].Merge)
	}
	for _, id := range c.Columns {
		for _, partner := range partners[id] {
			if th := (thing{row: t.Row(c.Key), column: int(partner) + 1, partner: true}); !commutes(id) || !commutes(partner) {
				x.things[th] = append(x.things[th], b)
			}
		}
	}
}

// Find returns a blocker that the change builds on, or nil. One that can still
// be applied comes before a final one, and else the latest comes first. A
// reference builds on nothing if chosen says that an operator has set it.
func (x *Index) Find(w Writer, c txfile.Change, chosen func(txfile.ColumnID) bool) (found *Blocker) {
	t := x.shape.table(c)
	if t == nil {
		return nil
	}
	uses := []thing{{row: t.Row(c.Key)}}
	switch {
	case c.Op == txfile.Update && t.Writes(c, t.Key):
		// Once the row has another key, a retry would not find it, and later work would not be seen to build on it.
		for _, column := range t.Columns {
			uses = append(uses, thing{row: t.Row(c.Key), column: int(column.ID) + 1})
		}
	case c.Op != txfile.Insert:
		uses = append(uses, values(t, c)...)
	}
	if c.Op == txfile.Update && len(x.shape.partners[t.ID]) > 0 {
		for _, id := range c.Columns {
			uses = append(uses, thing{row: t.Row(c.Key), column: int(id) + 1, partner: true})
		}
	}
	for _, l := range x.shape.from[t.ID] {
		if values, ok := t.After(c, l.Columns); ok && t.Writes(c, l.Columns) &&
			!slices.ContainsFunc(l.Columns, func(column int) bool { return chosen != nil && chosen(t.Columns[column].ID) }) {
			uses = append(uses, target(l, values))
		}
	}
	for _, th := range uses {
		for _, b := range slices.Backward(x.things[th]) {
			if b.precedes(w.Tx, w.Part) && w.Saw(b.Mark) {
				found = Prefer(found, b)
				break
			}
		}
	}
	return found
}

// Prefer returns the one of two blockers, either of them nil, that Find would.
func Prefer(a, b *Blocker) *Blocker {
	if a != nil && b != nil && a.Values != b.Values { // no flag gets past the other
		if a.Values {
			return b
		}
		return a
	}
	if a == nil || b != nil && (a.Final && !b.Final || a.Final == b.Final && a.precedes(b.Tx, b.Part)) {
		return b
	}
	return a
}

// values lists those of a change that a later one could build on.
func values(t *schema.Table, c txfile.Change) []thing {
	var things []thing
	row := t.Row(c.Key)
	for _, id := range c.Columns {
		if column := t.ColumnByID(id); column >= 0 && !merge.Commutes(t.Columns[column].Merge) {
			things = append(things, thing{row: row, column: int(id) + 1})
		}
	}
	return things
}

func target(l schema.Link, values []any) thing {
	th := thing{row: schema.Row{Table: l.Parent.ID, Key: l.Parent.Identify(l.Targets, values)}}
	if !l.ToKey {
		names := make([]value.Key, len(l.Targets))
		for i, column := range l.Targets {
			names[i] = value.Kind{}.Key(int64(column))
		}
		th.by = value.Join(names)
	}
	return th
}
