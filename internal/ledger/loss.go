package ledger

import "math"

// untilRefresh is LostBefore from when a loss is noticed until the refresh that ends it.
const untilRefresh = math.MaxUint64

// Lose records that it has applied cycles which a restore took from the hub. Rejoin follows.
func (i *Incarnation) Lose() {
	if i.LostBefore != untilRefresh {
		i.LostTo = i.Acked.Number
	}
	i.LostBefore = untilRefresh
	i.Restored, i.Next.Restored = true, true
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
