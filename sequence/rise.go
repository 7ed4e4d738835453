package sequence

import "math"

// SQLite continues above the highest key that a table holds. So a plain INSERT takes a
// key of the node's block only while that block is above all the node's rows. A rising
// block is replaced by a higher one whenever it no longer is, and its rest is never used.

// Rise is the shape of a table's rising blocks.
type Rise struct {
	// Size is the number of keys in a block, unless its node asks for more.
	Size int64
	// Gap is the number of keys below each block that no node gets. A hub without a
	// generator continues there, above the keys of the block before.
	Gap int64
}

const (
	// LeastRise is the size of the smallest rising block.
	LeastRise = 1_000
	// The blocks of a 64-bit table share roundKeys, within these sizes.
	leastWideRise = 2 * reserve
	mostWideRise  = 1_000_000
	roundKeys     = 48_000_000
	// Without a generator they also hold the rooms for the hub, and are no smaller than this.
	leastRoomyRise = 150_000
	// narrowRounds is how many blocks for every node a 32-bit table should last.
	narrowRounds = 1 << 15
	// thrift divides the sizes once half of the space is spent.
	thrift = 10
)

// Wide reports whether the space is one of 64-bit keys.
func (s Space) Wide() bool { return s.Stop > math.MaxInt32 }

// Rising returns the part of the space that rising blocks may spend. They leave half of
// a 32-bit space to fixed blocks and to the hub's applications.
func (s Space) Rising() Space {
	if s.Wide() {
		return s
	}
	return Space{s.Next, s.Stop / 2}
}

// Rise returns the shape of the blocks that start at next, in a Rising space that so many
// nodes share. generator says whether the hub's keys come from one.
func (s Space) Rise(next, nodes int64, generator bool) Rise {
	nodes = max(nodes, 1)
	var rise Rise
	switch {
	case !s.Wide():
		rise.Size = min(s.Stop/narrowRounds/nodes, leastWideRise)
	case generator:
		rise.Size = min(max(roundKeys/nodes, leastWideRise), mostWideRise)
	default:
		rise.Size = min(max(roundKeys/nodes, leastRoomyRise), mostWideRise)
	}
	if next > s.Stop/2 && next < s.Stop {
		rise.Size /= thrift
	}
	rise.Size = max(rise.Size, LeastRise)
	if !generator {
		rise.Gap = rise.Size * 2 / 3
	}
	return rise
}

// NeedRise returns whether a node should ask for another rising block, and for what size at
// least. size is that of its last, and used how many keys it takes between two syncs.
func NeedRise(inHand, size, used int64) (count int64, needs bool) {
	used = min(used, exact)
	return 6 * used, inHand < max(min(size/2, reserve), 3*used)
}

// Room returns how many keys a node leaves to a hub without a generator, above those that
// it is about to send. It has done so `times` before in this block, which had that size.
// The rooms shrink, so that a node which packs a thousand files offline still has keys.
func Room(inHand, size, times int64) int64 {
	room := size / 5 / (2*times + 1)
	return max(min(room, inHand-min(size/2, reserve)), 0)
}

// Reach returns the end of the keys that a node may name, where that moves the hub's
// generator, which is at next. Whatever nodes name, most keys so stay with the hub.
func (s Space) Reach(next int64, rising bool) int64 {
	share := s.Stop / 2
	if rising {
		share = s.Stop / 16
	}
	step := min(LeastRise, s.Stop/512)
	return max(share, min(next, math.MaxInt64-step)+step)
}
