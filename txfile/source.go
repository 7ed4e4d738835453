package txfile

import (
	"bytes"
	"cmp"
	"math"
)

// How hard the tight encoder looks for a column's source.
const (
	sourceReach   = 64 // columns back
	sourceSamples = 16 // rows
)

// findSource picks an earlier column that predicts c, and returns how far back
// it is, or 0. It finds a foreign key after its parent's key and a timestamp
// written twice; failing that, New gets its Old.
func findSource(columns []column, c column, tight bool) int {
	if tight {
		// A value that repeats its column's last one is cheap already.
		samples := make([]int, 0, sourceSamples)
		for row := 0; row < len(c.shape.places) && len(samples) < sourceSamples; row++ {
			if v := c.value(row); v != nil && (row == 0 || !identical(v, c.value(row-1))) {
				samples = append(samples, row)
			}
		}
		back := findBestColumn(columns[:c.index], len(samples), func(i int, other column) bool {
			return identical(c.value(samples[i]), other.latest(c.shape.places[samples[i]]))
		})
		if back > 0 {
			return back
		}
	}
	n := len(c.shape.columns)
	firstNew := c.shape.keys + n
	if c.shape.hasOld && c.shape.hasNew && firstNew <= c.slot && c.slot < firstNew+n {
		return n
	}
	return 0
}

// findTerm picks an earlier column that explains how far c's rows are from their
// source, as an amount explains the change in a balance. It returns how far back
// that is, negated if the term is taken away, or 0.
func findTerm(columns []column, c column, rows []int, differences []int64) int64 {
	for _, sign := range [...]int64{1, -1} {
		back := findBestColumn(columns[:c.index], min(len(rows), sourceSamples), func(i int, other column) bool {
			return differences[i] == sign*other.latestInt(c.shape.places[rows[i]])
		})
		if back > 0 {
			return sign * int64(back)
		}
	}
	return 0
}

// findBestColumn returns how far from the end the column is that fits most of the
// samples, and at least three in four. It returns 0 if there is none.
func findBestColumn(columns []column, samples int, fits func(sample int, c column) bool) int {
	best := 0
	allowed := samples / 4 // misses
	for back := 1; back <= min(len(columns), sourceReach) && samples > 0 && allowed >= 0; back++ {
		misses := 0
		for i := 0; i < samples && misses <= allowed; i++ {
			if !fits(i, columns[len(columns)-back]) {
				misses++
			}
		}
		if misses <= allowed {
			best = back
			allowed = misses - 1
		}
	}
	return best
}

// addTerm adds, to the integer of each of c's rows, the latest integer of the
// column that is term places back; it subtracts if term is negative.
func addTerm(ints []int64, columns []column, c column, rows []int, term int64) {
	if term == 0 {
		return
	}
	other := columns[c.index-int(max(term, -term))]
	sign := int64(cmp.Compare(term, 0))
	for i, row := range rows {
		ints[i] += sign * other.latestInt(c.shape.places[row])
	}
}

// identical reports whether a and b have the same storage class and bits.
func identical(a, b Value) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	case []byte:
		b, ok := b.([]byte)
		return ok && bytes.Equal(a, b)
	}
	return a == b
}
