// Package sequence works out key blocks: which keys the hub leases next, when a
// site asks for more, and which it hands out. It stores nothing.
package sequence

import (
	"errors"
	"fmt"
	"math"
)

// ErrNoKeys says that a site has too few keys in hand, or the hub too few left.
var ErrNoKeys = errors.New("not enough keys")

// Block is the keys from Next up to, but not including, Stop.
type Block struct {
	Next int64 `json:"Next"`
	Stop int64 `json:"Stop"`
}

// Size is the number of keys in the block.
func (b Block) Size() int64 { return max(b.Stop-b.Next, 0) }

// Space is all the keys that a table may be leased.
type Space Block

// exact is the end of the integers that a float64, and so JavaScript, holds exactly.
const exact = 1 << 53

// SpaceOf returns the space of 32-bit or 64-bit keys. The latter ends at 2⁵³. If the
// column can hold no more than highest, and that is not 0, the space ends there.
func SpaceOf(bits int, highest int64) Space {
	space := Space{1, math.MaxInt32}
	if bits == 64 {
		space = Space{1, exact}
	}
	if highest != 0 && highest < space.Stop {
		space = Space{1, highest}
	}
	return space
}

// reserve is the least that a site keeps in hand. It leaves room above the
// promised 10,000 for what is used while a renewal is on its way.
const reserve = 12_000

// Need returns how many keys a site should ask for, given those in hand and
// those that it uses between two syncs. It is 0 until they run low.
func (s Space) Need(inHand, used int64) int64 {
	low := max(min(reserve, Block(s).Size()/512), min(used, s.Most()/6)*3)
	if inHand >= low {
		return 0
	}
	return 2*low - inHand
}

// Most is the most keys that one node is ever leased, so that no node, however
// it behaves, can take them all.
func (s Space) Most() int64 { return Block(s).Size() / 16 }

// Lease returns count free keys at or above next, and so gives the next to use
// after it. highest reports the highest key that the table holds in [from, to).
func (s Space) Lease(next, count int64, highest func(from, to int64) (int64, bool, error)) (Block, error) {
	if next < s.Next {
		// The first block lies above the table's rows, unless a stray high key
		// would waste half the space.
		next = s.Next
		key, found, err := highest(s.Next, s.Next+Block(s).Size()/2)
		if err != nil {
			return Block{}, err
		}
		if found {
			next = key + 1
		}
	}
	for next <= s.Stop-count {
		key, found, err := highest(next, next+count)
		if err != nil || !found {
			return Block{next, next + count}, err
		}
		next = key + 1
	}
	return Block{}, fmt.Errorf("%w: all up to %d are leased or used", ErrNoKeys, s.Stop-1)
}

// InHand counts the keys in the blocks.
func InHand(blocks []Block) (count int64) {
	for _, b := range blocks {
		count += b.Size()
	}
	return count
}

// Take splits the first count keys off the blocks, or none if there are fewer.
func Take(blocks []Block, count int64) (taken, left []Block, err error) {
	if have := InHand(blocks); have < count {
		return nil, blocks, fmt.Errorf("%w: %d wanted, %d in hand", ErrNoKeys, count, have)
	}
	for _, b := range blocks {
		size := min(b.Size(), count)
		if size > 0 {
			taken = append(taken, Block{b.Next, b.Next + size})
		}
		if size < b.Size() {
			left = append(left, Block{b.Next + size, b.Stop})
		}
		count -= size
	}
	return taken, left, nil
}
