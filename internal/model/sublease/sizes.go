package sublease

import (
	"time"

	"github.com/satchel/satchel/sequence"
)

const (
	// LeastRise is the size of the smallest rising block that a branch leases.
	LeastRise = 10
	// wideRise is the size of a node's rising block of 64-bit keys, while the branch has no need to save.
	wideRise = 10_000
	// thrift is how many times the wishes so far a branch must have in hand, to meet a wish in full. Beyond that, sizes
	// fall as the wishes add up: a million times the wishes take about as many keys as are then left.
	thrift = 16
	// ownDivisor says what part of its rising block a branch keeps for its own applications.
	ownDivisor = 32
)

// standardRise is the size of rising block that a node wishes for, unless it has asked for more.
func (t Table) standardRise() int64 {
	if t.Space.Wide() {
		return wideRise
	}
	return sequence.LeastRise
}

// Need is a node's need for a rising block.
type Need struct {
	// Asked is the size that the node has asked for, as far as that still counts.
	Asked int64
	// ForBranch is set if the node is a branch, which can make do with less than it asks for.
	ForBranch bool
	// OnlyStale is set if Stock.StaleBelow is the only reason for the need.
	OnlyStale bool
}

// Rise returns the size of the rising block that meets each need, or 0 where the branch has no keys for it.
func (s *Stock) Rise(t Table, needs []Need, now time.Time) (sizes []int64) {
	inHand := t.InHand()
	// No wish counts for more than can be met, or a single node could shrink the blocks of all.
	most := max(inHand/thrift, 1)
	wishes := make([]int64, len(needs))
	for i, need := range needs {
		wish := min(max(need.Asked, t.standardRise()), mostKeys)
		s.count(wish, now)
		wishes[i] = min(wish, most)
		s.Wished = min(s.Wished+wishes[i], mostKeys)
		s.Busy = s.Busy || !need.OnlyStale
	}
	scale := min(float64(most)/float64(s.Wished), 1)
	spare := inHand - s.Size/ownDivisor
	for i, need := range needs {
		size := max(int64(float64(wishes[i])*scale), t.leastFor(need, most), LeastRise)
		if size > spare {
			size = 0
		}
		spare -= size
		s.Short = s.Short || size < max(need.Asked, t.standardRise())/2
		sizes = append(sizes, size)
	}
	return sizes
}

// leastFor returns the size below which a node's block does not shrink. A round of blocks is to take most keys.
func (t Table) leastFor(need Need, most int64) int64 {
	least := min(need.Asked, most/max(t.Nodes, 1))
	if need.ForBranch {
		return min(least, sequence.LeastRise)
	}
	return least
}

// Fade returns what counts of a node's request for a size of rising block, after one more block. A node that still
// needs so many keys asks again.
func (t Table) Fade(asked int64) int64 {
	if asked <= LeastRise {
		return 0
	}
	return asked - asked/8
}

// Share returns how many of the keys that a node asks for it gets in fixed blocks. A branch that is short of keys
// leaves enough for its other nodes, for nodes yet to be added, and for its own applications.
func (s *Stock) Share(t Table, count int64, now time.Time) int64 {
	const leastSharers = 8
	first := t.firstSize()
	own := min(first, s.Size) / leastSharers
	share := max(t.InHand()-own, 0) / max(t.Nodes+1, leastSharers)
	if share < count {
		s.Short = true
		if hasInHand := max(first-count, 0); share <= hasInHand {
			return 0
		}
		count = share
	}
	s.count(count, now)
	return count
}

// Reach returns the end of the keys that a node may name, if the branch holds none above highest.
func (t Table) Reach(highest int64) int64 {
	block := t.Highest()
	return max(block.Next, highest+1) + max(block.Size()/thrift, sequence.LeastRise)
}
