package ledger

import (
	"math"

	"github.com/satchel/satchel/internal/protocol"
)

// This file has the transitions of an Incarnation that has seen more than a restored hub.

// untilRefresh is LostBefore from when a loss is noticed until the refresh that ends it.
const untilRefresh = math.MaxUint64

// HearEpoch records an authentic epoch that it has named.
func (i *Incarnation) HearEpoch(e protocol.Epoch) { i.Epoch = i.Epoch.Later(e) }

// Lose records that it has applied cycles which a restore took from the hub. With claim,
// the hub did not know of that restore. Rejoin follows.
func (i *Incarnation) Lose(branch Branch, claim bool) {
	if i.LostBefore != untilRefresh {
		i.LostTo = max(i.Acked.Number, branch.Shared)
	}
	i.LostBefore = untilRefresh
	i.Restored = i.Restored || claim
	i.Next.Restored = true
}

// TakeClaim reports whether it has shown a restore that the hub did not know of, once.
func (i *Incarnation) TakeClaim() (claimed bool) {
	claimed, i.Restored = i.Restored, false
	return claimed
}

func (i *Incarnation) endLoss(cycle uint64) {
	if i.LostBefore == untilRefresh {
		i.LostBefore = cycle
	}
}

// Trusted returns the last cycle, up to one that it names, which the hub has a record of.
func (i *Incarnation) Trusted(cycle uint64) uint64 {
	if cycle < i.LostBefore {
		return min(cycle, i.LostTo)
	}
	return cycle
}
