// Package sequence makes the decisions about row keys. The hub leases each site blocks of a table's keys, so
// that sites can insert rows offline and never choose the same key. The package stores nothing: its callers
// read and write the numbers.
//
// An application needs only [Block], which the client library returns, and [ErrNoKeys]. To follow a lease, read:
//
//   - [Space]: the keys that a table has.
//   - [Usage]: how many keys a node uses, and when it asks for more.
//   - [Space.Grant]: how many keys the hub gives, and [Space.Lease]: where the block goes.
//   - [Rise]: the blocks that stay above a node's rows, so that a plain INSERT takes its key from them.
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

// exactEnd is the end of the integers that a float64, and so JavaScript, holds exactly.
const exactEnd = 1 << 53

// SpaceOf returns the space of 32-bit or 64-bit keys. A 64-bit space ends at 2⁵³. highest is the most that
// the key's column can hold, or 0 for no limit; the space ends there at the latest.
func SpaceOf(bits int, highest int64) Space {
	space := Space{1, math.MaxInt32}
	if bits == 64 {
		space = Space{1, exactEnd}
	}
	if highest != 0 && highest < space.Stop {
		space = Space{1, highest}
	}
	return space
}

// Wide reports whether the space is one of 64-bit keys.
func (s Space) Wide() bool { return s.Stop > math.MaxInt32 }

// Extended returns a 64-bit space without its limit of 2⁵³, which an application's own keys may have passed.
// It returns any other space as it is.
func (s Space) Extended() Space {
	if s.Wide() {
		s.Stop = math.MaxInt64
	}
	return s
}

// Left returns how many keys remain to be leased, if the next lease starts at next.
func (s Space) Left(next int64) int64 {
	if next >= s.Stop {
		s = s.Extended()
	}
	return max(s.Stop-max(next, s.Next), 0)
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
