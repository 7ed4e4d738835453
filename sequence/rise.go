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
	// One block for every node takes roundKeys keys of a 64-bit table, as far as these two sizes allow.
	leastWideRise = 2 * reserve
	mostWideRise  = 1_000_000
	roundKeys     = 48_000_000
	// leastRoomyRise is the least size where the hub has no generator, so that a node must leave it room.
	leastRoomyRise = 150_000
	// narrowRounds is how many blocks for every node a 32-bit table should last.
	narrowRounds = 1 << 15
	// lateDivisor divides the sizes once half of the space is spent.
	lateDivisor = 10
)

// Rising returns the part of the space that rising blocks may spend. They leave half of
// a 32-bit space to fixed blocks and to the hub's applications.
func (s Space) Rising() Space {
	if s.Wide() {
		return s
	}
	return Space{s.Next, s.Stop / 2}
}

// Rise returns the shape of the blocks that start at next, in a Rising space that so many
// nodes share. generator says whether the hub's keys come from a generator.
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
		rise.Size /= lateDivisor
	}
	rise.Size = max(rise.Size, LeastRise)
	if !generator {
		rise.Gap = rise.Size * 2 / 3
	}
	return rise
}

// NeedRise returns whether a node should ask for another rising block, and for what size at least.
// size is the size of its last block, and used is how many keys it takes between two syncs.
func NeedRise(inHand, size, used int64) (count int64, needs bool) {
	used = min(used, exactEnd)
	return 6 * used, inHand < max(min(size/2, reserve), 3*used)
}

// Room returns how many keys a node leaves to a hub without a generator, above those that
// it is about to send. It has done so `times` before in this block, which had that size.
// The rooms shrink, so that a node which packs a thousand files offline still has keys.
func Room(inHand, size, times int64) int64 {
	room := min(size, mostWideRise) / 5 / (2*times + 1)
	return max(min(room, inHand-min(size/2, reserve)), 0)
}

// Crowded reports whether every node must get a new block, after so many inserts since they all last did.
// A hub without a generator continues in the gap below some node's block, and must not reach the block.
func (r Rise) Crowded(inserts int64) bool { return inserts >= r.Gap/2 }

// freeSizes is how many standard blocks a node may have as one, without being charged.
const freeSizes = 16

// SizeFor returns the size of a node's next block, in two parts: free is given, and extra only as far as
// [Space.Charge] allows. A node that has asked for more than the standard size keeps getting it, less an
// eighth if it has sent work since its last block.
func (r Rise) SizeFor(last Block, want Want, sentWork bool) (free, extra int64) {
	kept := last.Size()
	if sentWork {
		kept -= kept / 8
	}
	size := max(r.Size, kept, want.Count)
	free = min(size, freeSizes*r.Size)
	return free, size - free
}

// Cut takes a gap and then a block of that size from the start of some leased keys.
func (r Rise) Cut(leased Block, size int64) (block, rest Block) {
	first := leased.Next + r.Gap
	return Block{first, first + size}, Block{first + size, leased.Stop}
}

// Replaces reports whether the want calls for a rising block in the place of last. A want from before that
// block reached the node counts only if the block is too small.
func (w Want) Replaces(last Block) bool { return w.Stop >= last.Stop || w.Count > last.Stop-last.Next }

// Ceiling returns the end of the keys that blocks rise through, if the next lease starts at next. Past a 64-bit
// space the blocks follow the table's own keys, but they never take a generator there. nextDrawn returns the
// next key of the hub's generator, and is nil if the hub has none.
func (s Space) Ceiling(next int64, nextDrawn func() (int64, error)) (int64, error) {
	const highest = math.MaxInt64 - exactEnd
	switch {
	case !s.Wide():
		return s.Stop, nil
	case nextDrawn == nil || next >= s.Stop:
		return highest, nil
	}
	drawn, err := nextDrawn()
	if err != nil {
		return 0, err
	}
	if drawn >= s.Stop {
		return highest, nil
	}
	return s.Stop, nil
}
