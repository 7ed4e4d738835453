package txfile

import (
	"bytes"
	"math"
)

// How hard the tight encoder looks for a column's source.
const (
	sourceReach   = 64 // columns back
	sourceSamples = 16 // rows
)

// findSource picks an earlier column that predicts columns[i], and returns how
// far back it is, or 0. It finds a foreign key after its parent's key and a
// timestamp written twice; failing that, New gets its Old.
func findSource(columns []column, i int, tight bool) int {
	c := columns[i]
	best := 0
	if n := len(c.columns); c.hasOld && c.hasNew && c.slot >= c.keys+n && c.slot < c.keys+2*n {
		best = n
	}
	if !tight {
		return best
	}
	// A value that repeats its column's last one is cheap already.
	samples := make([]int, 0, sourceSamples)
	for row := 0; row < len(c.at) && len(samples) < sourceSamples; row++ {
		if v := c.value(row); v != nil && (row == 0 || !identical(v, c.value(row-1))) {
			samples = append(samples, row)
		}
	}
	if len(samples) == 0 || len(samples) == 1 && len(c.at) > sourceSamples {
		return best
	}
	allowed := len(samples) / 4
	for back := 1; back <= min(i, sourceReach) && allowed >= 0; back++ {
		misses := 0
		for _, row := range samples {
			if !identical(c.value(row), columns[i-back].latest(c.at[row])) {
				if misses++; misses > allowed {
					break
				}
			}
		}
		if misses <= allowed {
			best, allowed = back, misses-1
		}
	}
	return best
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
