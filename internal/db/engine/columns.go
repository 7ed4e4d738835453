package engine

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Mask is a set of columns in one word. Columns whose ids are 63 apart share a bit.
type Mask int64

// Every is the Mask of all columns.
const Every Mask = 1<<63 - 1

// Bit returns the Mask of one column.
func Bit(id txfile.ColumnID) Mask { return 1 << (id % 63) }

// SharesBits reports whether a Mask cannot tell all the columns of a table apart.
func SharesBits(t *schema.Table) bool {
	var taken Mask
	for i := range t.Columns {
		bit := Bit(t.Columns[i].ID)
		if taken&bit != 0 {
			return true
		}
		taken |= bit
	}
	return false
}

// Columns is a set of columns that also tells apart those which share a bit.
type Columns struct {
	Mask Mask
	// Listed has every column of the set, in a table that SharesBits. If it is nil,
	// the set has every column of each bit.
	Listed []txfile.ColumnID
}

// AllColumns is the set of all a table's columns.
var AllColumns = Columns{Mask: Every}

// ColumnsOf returns the set of exactly these columns.
func ColumnsOf(ids ...txfile.ColumnID) Columns {
	set := Columns{Listed: ids}
	for _, id := range ids {
		set.Mask |= Bit(id)
	}
	return set
}

// Has reports whether the column is in the set.
func (c Columns) Has(id txfile.ColumnID) bool {
	return c.Mask&Bit(id) != 0 && (c.Listed == nil || slices.Contains(c.Listed, id))
}

// Union returns the columns that are in either set.
func (c Columns) Union(other Columns) Columns {
	switch {
	case c.Mask == 0:
		return other
	case other.Mask == 0:
		return c
	case c.Listed == nil || other.Listed == nil:
		return Columns{Mask: c.Mask | other.Mask}
	}
	listed := slices.Concat(c.Listed, other.Listed)
	slices.Sort(listed)
	return Columns{Mask: c.Mask | other.Mask, Listed: slices.Compact(listed)}
}

// Without returns the columns of c that are not in the other set.
func (c Columns) Without(other Columns) Columns {
	if c.Listed == nil {
		return Columns{Mask: c.Mask &^ other.Mask}
	}
	return ColumnsOf(slices.DeleteFunc(slices.Clone(c.Listed), other.Has)...)
}
