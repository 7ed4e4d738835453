package txfile

import "slices"

// column is one place in the rows of a shape.
type column struct {
	shape  *shape
	slot   int // the index in a row
	stride int // the width of a row
	index  int // among the block's columns
}

func appendColumns(columns []column, s *shape) []column {
	width := s.width()
	for slot := range width {
		columns = append(columns, column{shape: s, slot: slot, stride: width, index: len(columns)})
	}
	return columns
}

func (c column) value(row int) Value  { return c.shape.values[row*c.stride+c.slot] }
func (c column) set(row int, v Value) { c.shape.values[row*c.stride+c.slot] = v }

// latest returns c's value in its last row at or before a place in the block,
// or nil. The zero column has no rows.
func (c column) latest(place int32) Value {
	if c.shape == nil {
		return nil
	}
	row, found := slices.BinarySearch(c.shape.places, place)
	if !found {
		row--
	}
	if row < 0 {
		return nil
	}
	return c.value(row)
}

// latestInt is latest, with 0 for anything but an integer.
func (c column) latestInt(place int32) int64 {
	n, _ := c.latest(place).(int64)
	return n
}
