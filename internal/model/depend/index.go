package depend

import (
	"slices"

	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Blocker is a transaction that was not applied.
type Blocker struct {
	Mark
	// Part is as in the transaction's Writer.
	Part int
	// ID is the id of the transaction's reject.
	ID   int64
	Kind rejects.Kind
	// Final is set if the transaction will never be applied, so that nothing can wait for it.
	Final bool
	// Values is set on a final blocker that counts only because its values go together with later values.
	Values bool
}

// precedes reports whether the blocker was written before that transaction, or that part of a transaction.
func (b *Blocker) precedes(tx txfile.TxNumber, part int) bool {
	return b.Tx < tx || b.Tx == tx && b.Part < part
}

// dependency is what one transaction can leave for another to build on: a row, found
// by its key or other unique columns, or one value of a row.
type dependency struct {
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
	schema   *Schema
	blockers map[dependency][]*Blocker
}

// NewIndex returns an empty index.
func NewIndex(s *Schema) *Index { return &Index{s, map[dependency][]*Blocker{}} }

// Empty reports whether nothing can depend on anything.
func (x *Index) Empty() bool { return len(x.blockers) == 0 }

// Add records a change of a blocker. Of a final blocker only the keys count: a
// value that it wrote just makes a conflict.
func (x *Index) Add(b *Blocker, c txfile.Change) {
	t := x.schema.TableOf(c)
	if t == nil {
		return
	}
	x.addKeys(b, t, c)
	if c.Op == txfile.Update {
		x.addPartners(b, t, c)
	}
	switch {
	case b.Final:
	case c.Op == txfile.Delete, c.Op == txfile.Update && t.Writes(c, t.Key):
		x.add(b, dependency{row: t.Row(c.Key)})
	case c.Op == txfile.Update:
		for _, written := range valuesOf(t, c) {
			x.add(b, written)
		}
	}
}

func (x *Index) add(b *Blocker, written dependency) {
	if list := x.blockers[written]; len(list) == 0 || list[len(list)-1] != b {
		x.blockers[written] = append(list, b)
	}
}

// addKeys records the key, and the other unique values, that a change gives its row.
func (x *Index) addKeys(b *Blocker, t *schema.Table, c txfile.Change) {
	if t.Writes(c, t.Key) {
		key, _ := t.After(c, t.Key)
		x.add(b, dependency{row: t.Row(key)})
	}
	for _, l := range x.schema.to[t.ID] {
		values, known := t.After(c, l.Targets)
		if known && !l.ToKey && t.Writes(c, l.Targets) {
			x.add(b, parentOf(l, values))
		}
	}
}

// addPartners records that changes to the partners of an update's columns build on it.
func (x *Index) addPartners(b *Blocker, t *schema.Table, c txfile.Change) {
	partners := x.schema.partners[t.ID]
	if len(partners) > 0 && b.Final {
		copied := *b
		copied.Values = true
		b = &copied
	}
	commutes := func(id txfile.ColumnID) bool {
		column := t.ColumnByID(id)
		return column >= 0 && merge.Commutes(t.Columns[column].Merge)
	}
	for _, id := range c.Columns {
		for _, partner := range partners[id] {
			if !commutes(id) || !commutes(partner) {
				written := dependency{row: t.Row(c.Key), column: int(partner) + 1, partner: true}
				x.blockers[written] = append(x.blockers[written], b)
			}
		}
	}
}

// Find returns a blocker that the change builds on, or nil. Among several, it chooses as Prefer does.
// A reference builds on nothing if chosen, which may be nil, says that an operator has set one of its columns.
func (x *Index) Find(w Writer, c txfile.Change, chosen func(txfile.ColumnID) bool) (found *Blocker) {
	t := x.schema.TableOf(c)
	if t == nil {
		return nil
	}
	uses := []dependency{{row: t.Row(c.Key)}}
	uses = x.appendValues(uses, t, c)
	uses = x.appendParents(uses, t, c, chosen)
	for _, used := range uses {
		for _, b := range slices.Backward(x.blockers[used]) {
			if b.precedes(w.Tx, w.Part) && w.Saw(b.Mark) {
				found = Prefer(found, b)
				break
			}
		}
	}
	return found
}

// appendValues adds the values of its own row that a change builds on.
func (x *Index) appendValues(uses []dependency, t *schema.Table, c txfile.Change) []dependency {
	switch {
	case c.Op == txfile.Update && t.Writes(c, t.Key):
		// Once the row has another key, a retry would not find it, and later work would not be seen to build on it.
		for _, column := range t.Columns {
			uses = append(uses, dependency{row: t.Row(c.Key), column: int(column.ID) + 1})
		}
	case c.Op != txfile.Insert:
		uses = append(uses, valuesOf(t, c)...)
	}
	if c.Op == txfile.Update && len(x.schema.partners[t.ID]) > 0 {
		for _, id := range c.Columns {
			uses = append(uses, dependency{row: t.Row(c.Key), column: int(id) + 1, partner: true})
		}
	}
	return uses
}

// appendParents adds the rows that a change makes its row refer to.
func (x *Index) appendParents(uses []dependency, t *schema.Table, c txfile.Change, chosen func(txfile.ColumnID) bool,
) []dependency {
	isChosen := func(column int) bool { return chosen != nil && chosen(t.Columns[column].ID) }
	for _, l := range x.schema.from[t.ID] {
		values, known := t.After(c, l.Columns)
		if known && t.Writes(c, l.Columns) && !slices.ContainsFunc(l.Columns, isChosen) {
			uses = append(uses, parentOf(l, values))
		}
	}
	return uses
}

// Prefer returns the blocker that matters more. Either may be nil. A blocker that can still
// be applied comes before a final blocker, and otherwise the later comes first.
func Prefer(a, b *Blocker) *Blocker {
	var prefersB bool
	switch {
	case a == nil || b == nil:
		prefersB = a == nil
	case a.Values != b.Values: // a correction can get past values, but not past the other blocker
		prefersB = a.Values
	case a.Final != b.Final:
		prefersB = a.Final
	default:
		prefersB = a.precedes(b.Tx, b.Part)
	}
	if prefersB {
		return b
	}
	return a
}

// valuesOf lists the values of a change that a later change could build on.
func valuesOf(t *schema.Table, c txfile.Change) []dependency {
	var values []dependency
	row := t.Row(c.Key)
	for _, id := range c.Columns {
		if column := t.ColumnByID(id); column >= 0 && !merge.Commutes(t.Columns[column].Merge) {
			values = append(values, dependency{row: row, column: int(id) + 1})
		}
	}
	return values
}

// parentOf returns the row that a reference with those values names.
func parentOf(l schema.Link, values []any) dependency {
	parent := dependency{row: schema.Row{Table: l.Parent.ID, Key: l.Parent.Identify(l.Targets, values)}}
	if !l.ToKey {
		names := make([]value.Key, len(l.Targets))
		for i, column := range l.Targets {
			names[i] = value.Kind{}.Key(int64(column))
		}
		parent.by = value.Join(names)
	}
	return parent
}
