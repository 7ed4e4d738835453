package sequence

import "math"

// A generator is what gives the hub's applications their keys: a sequence, an identity column, or AUTOINCREMENT.

// Reach returns the end of the keys that a node may name, where naming one moves the hub's
// generator, which is at next. Most keys thus stay with the hub, whatever nodes name.
func (s Space) Reach(next int64, rising bool) int64 {
	share := s.Stop / 2
	if rising {
		share = s.Stop / 16
	}
	step := min(LeastRise, s.Stop/512)
	return max(share, min(next, math.MaxInt64-step)+step)
}

// lookAhead is more keys than the hub's applications draw between two cycles.
const lookAhead = 1 << 22

// Ahead returns the keys that a generator at next may give before the next cycle. far reports whether some
// lie beyond the Reach of nodes, where rows can stand that the generator has not been moved past.
func (s Space) Ahead(next int64, rising bool) (keys Block, far bool) {
	keys = Block{next, min(next, math.MaxInt64-lookAhead) + lookAhead}
	return keys, keys.Stop > s.Reach(0, rising)
}
