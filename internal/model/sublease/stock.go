// Package sublease makes the decisions about keys at a branch, which leases its nodes parts of the blocks that it has
// from the hub above. Like package sequence, it stores nothing.
//
// Start at [Stock]. [Stock.Rise] and [Stock.Share] size the blocks of the nodes below, [Stock.Ask] says when the
// branch asks for keys, and [Allow] how many the hub above gives it.
package sublease

import (
	"math"
	"time"

	"github.com/satchel/satchel/sequence"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// mostKeys bounds every count, so that no sum overflows.
	mostKeys = 1 << 53
	// reserveRounds is the least number of rising blocks that a branch keeps in hand for each of its nodes.
	reserveRounds = 1_000
)

// Table describes the keys of one table at a branch.
type Table struct {
	Space  sequence.Space
	Rising bool
	// Generator is set if the keys at the top come from a generator.
	Generator bool
	// Nodes is the number of the branch's nodes.
	Nodes int64
	// Blocks has the keys that the branch has in hand, lowest first.
	Blocks []sequence.Block
}

// Highest returns the block from which the branch's own inserts take their keys. It is empty if there is none.
func (t Table) Highest() sequence.Block {
	if len(t.Blocks) == 0 {
		return sequence.Block{}
	}
	return t.Blocks[len(t.Blocks)-1]
}

// InHand counts the keys that the branch can lease.
func (t Table) InHand() int64 {
	if t.Rising {
		return t.Highest().Size()
	}
	return sequence.InHand(t.Blocks)
}

// firstSize is the size of the first fixed block that a hub with keys to spare gives a node.
func (t Table) firstSize() int64 { return t.Space.Need(0, 0) }

// Stock is what a branch remembers of one table's keys. The branch stores it as JSON.
type Stock struct {
	// Stop is the end of the last block from above. It was first seen at Arrived, when Size keys were in hand.
	Stop    int64     `json:"Stop"`
	Arrived time.Time `json:"Arrived"`
	Size    int64     `json:"Size"`
	// Wished counts the keys that nodes would have been given since then, had there been no need to save.
	Wished int64 `json:"Wished,omitempty"`
	// Short is set if a node has had far fewer keys than it wished for, since then.
	Short bool `json:"Short,omitempty"`
	// Busy is set if a node has needed a block for a reason other than StaleBelow, since then.
	Busy bool `json:"Busy,omitempty"`
	// StaleBelow is the key below which the nodes' rising blocks are to be replaced.
	StaleBelow int64 `json:"StaleBelow,omitempty"`

	// Weekly is about how many keys nodes have wished for in the week before Counted.
	Weekly  int64     `json:"Weekly,omitempty"`
	Counted time.Time `json:"Counted,omitzero"`

	// AskedCount is how many keys the branch last asked for. It did so at AskedAt, when its Stop was AskedStop.
	AskedCount int64     `json:"AskedCount,omitempty"`
	AskedAt    time.Time `json:"AskedAt,omitzero"`
	AskedStop  int64     `json:"AskedStop,omitempty"`
	// Chain names the exchange with the hub above in which it did so.
	Chain string `json:"Chain,omitempty"`
}

// Observe takes note of a new block from above, and reports whether every node is now to get a new block.
func (s *Stock) Observe(t Table, now time.Time) (renewAll bool) {
	highest := t.Highest()
	if highest.Size() == 0 || highest.Stop == s.Stop {
		return false
	}
	// A top without a generator continues through the rest of the branch's old block. But it gives the branch a new
	// block whenever the branch has used keys, so one renewal must not be the cause of the next.
	mustLeave := t.Rising && !t.Generator && (s.Busy || s.Wished == 0)
	renewAll = s.Short || mustLeave && s.Stop != 0
	if renewAll {
		s.StaleBelow = highest.Next
	}
	s.Stop = highest.Stop
	s.Arrived = now
	s.Size = t.InHand()
	s.Wished = 0
	s.Short = false
	s.Busy = false
	return renewAll
}

// Low reports whether the branch is running out of keys. It asks for more long before.
func (s *Stock) Low(t Table) bool { return t.InHand() <= s.Size/4 }

// weeklyAt returns Weekly as it has faded by now.
func (s *Stock) weeklyAt(now time.Time) int64 {
	weeks := float64(max(now.Sub(s.Counted), 0)) / float64(week)
	return int64(float64(s.Weekly) * math.Exp(-weeks))
}

// count adds keys to the rate of spending.
func (s *Stock) count(keys int64, now time.Time) {
	s.Weekly = min(s.weeklyAt(now)+keys, mostKeys)
	s.Counted = now
}

// Ask returns what the branch asks of the hub above, which is mostly nothing, and records that it has asked. With
// rising blocks, the count also stands for the later blocks that come unasked. A request counts only within its chain.
func (s *Stock) Ask(t Table, chain string, now time.Time) (want sequence.Want) {
	if chain != s.Chain {
		s.Chain = chain
		s.AskedCount = 0
		s.AskedAt = time.Time{}
	}
	var due bool
	twoWeeks := 2 * s.weeklyAt(now)
	mayRepeat := s.Stop != s.AskedStop || now.Sub(s.AskedAt).Abs() >= day
	if t.Rising {
		want.Count = min(2*max(twoWeeks, reserveRounds*(t.Nodes+1)*t.standardRise()), mostKeys)
		due = s.isOutdated(want.Count) || mayRepeat && s.isWorn(t, now)
	} else {
		reserve := min(max(twoWeeks, (t.Nodes+1)*t.firstSize()), t.Space.Most()/4)
		want.Count = reserve + reserve/4
		due = mayRepeat && t.InHand() < reserve
	}
	if !due {
		return sequence.Want{}
	}
	want.Stop = s.Stop
	s.AskedCount = want.Count
	s.AskedAt = now
	s.AskedStop = s.Stop
	return want
}

// isOutdated reports whether the last request is far from the size of rising block that the branch needs now.
// Asking for more is of no use if the hub above has given less than that.
func (s *Stock) isOutdated(size int64) bool {
	wasMet := s.Size >= s.AskedCount/4*3
	return wasMet && size > 2*s.AskedCount || size < s.AskedCount/4
}

// isWorn reports whether a rising block is worth replacing, which wastes the rest of it.
func (s *Stock) isWorn(t Table, now time.Time) bool {
	return t.InHand() <= s.Size/2 || s.Short && now.Sub(s.Arrived) >= week
}
