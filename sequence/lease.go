package sequence

import "fmt"

// reserve is the least that a site keeps in hand. It leaves room above the
// promised 10,000 for what is used while a renewal is on its way.
const reserve = 12_000

// Need returns how many keys a site should ask for, given the keys in hand and
// the keys that it uses between two syncs. It returns 0 until the keys in hand run low.
func (s Space) Need(inHand, used int64) int64 {
	low := max(min(reserve, Block(s).Size()/512), min(used, s.Most()/6)*3)
	if inHand >= low {
		return 0
	}
	return 2*low - inHand
}

// firstSize is the size of a site's first block.
func (s Space) firstSize() int64 { return s.Need(0, 0) }

// HubNeed is Need for the hub's own blocks, whose use nothing measures. A hub
// that has used up its blocks is taken to use several first blocks between two cycles.
func (s Space) HubNeed(blocks []Block) int64 {
	inHand := InHand(blocks)
	if inHand == 0 && len(blocks) > 0 {
		return s.Need(0, 4*s.firstSize())
	}
	return s.Need(inHand, 0)
}

// Most is the most keys that one node is ever leased, so that no node, however
// it behaves, can take them all.
func (s Space) Most() int64 { return Block(s).Size() / 16 }

// Charge returns how many of count keys may be spent on the word of a node that has been leased so many.
// The node may be lying, so it can spend only half of what it has left.
func (s Space) Charge(count, leased int64) int64 { return max(min(count, (s.Most()-leased)/2), 0) }

// Want is a node's request for keys of one table. The zero value asks for nothing.
type Want struct {
	// Count is how many keys the node asks for.
	Count int64 `json:"Count"`
	// Stop is the end of the highest block that the node has ever had.
	Stop int64 `json:"Stop"`
}

// Due returns the want that the hub should answer, and whether there is one. granted is the end of the last
// block that the hub gave the node, or 0 if it gave none: a first block is due unasked.
func (s Space) Due(want Want, granted int64) (Want, bool) {
	if granted == 0 {
		want.Count = max(want.Count, s.firstSize())
	} else if want.Stop < granted {
		return want, false // the node asked before its last block reached it
	}
	return want, want.Count > 0 || want.Stop != 0
}

// Grant returns how many keys to skip from next on, and how many to lease after those, for a node that has been
// leased so many. count is 0 if the node gets no block. Both numbers count against the node.
//
// Keys are skipped if the node has a block beyond all leases, which a restore has made the hub forget.
func (s Space) Grant(want Want, next, leased int64) (skip, count int64) {
	skip = s.Charge(want.Stop-next, leased)
	count = max(want.Count, min(skip, 1)) // only a lease records that keys were skipped
	return skip, max(min(count, s.Most()-leased-skip), 0)
}

// Lease returns a block of count free keys at or above next. highest reports the highest
// key that the table holds in [from, to).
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
		if err != nil {
			return Block{}, err
		}
		if !found {
			return Block{next, next + count}, nil
		}
		next = key + 1
	}
	return Block{}, fmt.Errorf("%w: all up to %d are leased or used", ErrNoKeys, s.Stop-1)
}

// lostRounds is how many rising blocks a lost epoch may have given every node: one a
// minute for three months.
const lostRounds = 1 << 17

// EpochGap returns how many keys a restored hub skips, because it may have leased them to its nodes
// after its backup. rising and generator describe the table, as for [Space.Rise].
func (s Space) EpochGap(nodes int64, rising, generator bool) int64 {
	share := min((s.Stop-s.Next)/1024, 1<<32)
	gap := max(share, 2*(nodes+1)*s.firstSize(), 1)
	if rising {
		rise := s.Rise(0, nodes, generator)
		lost := (nodes + 1) * (rise.Size + rise.Gap) * lostRounds
		gap = max(gap, min(lost, s.Stop/64))
	}
	return min(gap, s.Most())
}
