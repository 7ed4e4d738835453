package ledger

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file has the transitions of an Incarnation that has seen more than a restored hub:
//
//	Lose          it names a cycle that the hub lacks, and is told so
//	TakeAccount   it says what it knows of that past; then its work is taken again
//	BeginRefresh  it gets the hub's rows
//	TakeSurvivors it answers with those of its own that differed

// Recovery is what the hub knows of the past that an incarnation had, and the hub lost.
type Recovery struct {
	// Branch is where that past left the hub's.
	Branch Branch `json:"Branch,omitzero"`
	// Cycle is the last that the incarnation had from it, and Settled counts its verdicts then.
	Cycle   uint64 `json:"Cycle,omitempty"`
	Settled uint64 `json:"Settled,omitempty"`
	// Asked is set once it has been told of the loss, and Accounted once it has answered.
	Asked     bool `json:"Asked,omitempty"`
	Accounted bool `json:"Accounted,omitempty"`
	// Names has the schemas that its work may be written under, and that the hub has forgotten.
	Names []protocol.Names `json:"Names,omitempty"`
	// Renumbered says when it had heard of the verdicts that brought it new keys.
	Renumbered []protocol.PastReject `json:"Renumbered,omitempty"`
	// Surveying is set from its refresh until its survivors have come.
	Surveying bool `json:"Surveying,omitempty"`
	// PackedBefore is the last of its transactions that came in a file of an earlier epoch.
	PackedBefore uint64 `json:"PackedBefore,omitempty"`
}

// untilRefresh is LostBefore from when a loss is noticed until the refresh that ends it.
const untilRefresh = math.MaxUint64

// Recovering reports whether a loss has been noticed, and its refresh is yet to go.
func (i *Incarnation) Recovering() bool { return i.LostBefore == untilRefresh }

// awaitsAccount reports whether its refresh does. A node of format 1 gives none.
func (i *Incarnation) awaitsAccount() bool {
	return i.Recovering() && !i.Recovery.Accounted && i.Format > 1
}

// NeedsAccount reports whether a file must wait for the account. One that comes before the
// node is asked has not been sent again, and its node may be gone.
func (i *Incarnation) NeedsAccount(file txfile.Header) bool {
	r := &i.Recovery
	if !i.Recovering() || r.Accounted {
		return false
	}
	return r.Asked && file.Version > 1 || file.Schema > r.Branch.Schema
}

// HearEpoch records an authentic epoch that it has named.
func (i *Incarnation) HearEpoch(e protocol.Epoch) { i.Epoch = i.Epoch.Later(e) }

// Lose records that it has applied cycles, up to one, which a restore took from the hub. With
// claim, the hub did not know of that restore. Rejoin follows.
func (i *Incarnation) Lose(cycle uint64, branch Branch, claim bool) {
	if !i.Recovering() {
		if !branch.Rewound {
			branch.Shared = max(i.Acked.Number, branch.Shared)
		}
		i.LostTo = branch.Shared
		branch.MaybeShared = max(min(branch.MaybeShared, cycle-1), branch.Shared)
		branch.Schema = max(branch.Schema, i.Schema)
		i.Recovery = Recovery{Branch: branch, PackedBefore: i.Recovery.PackedBefore}
	}
	i.LostBefore = untilRefresh
	i.Recovery.Cycle, i.Recovery.Accounted = cycle, false
	i.Restored = i.Restored || claim
	i.Next.Restored = true
}

// TakeClaim reports whether it has shown a restore that the hub did not know of, once.
func (i *Incarnation) TakeClaim() (claimed bool) {
	claimed, i.Restored = i.Restored, false
	return claimed
}

// TakeAccount takes in its account, and reports whether the hub was waiting for that.
func (i *Incarnation) TakeAccount(account protocol.Account, shared protocol.SharedIDs) bool {
	r := &i.Recovery
	if !i.Recovering() || r.Accounted {
		return false
	}
	r.Accounted, r.Settled = true, account.Settled
	r.Cycle = min(r.Cycle, cmp.Or(account.Cycle, r.Cycle))
	r.Names = slices.DeleteFunc(slices.Clone(account.Names), func(names protocol.Names) bool {
		return names.AtHub || names.Before == 0 && names.Version <= r.Branch.Schema
	})
	for at := range r.Names {
		r.Names[at].Shared = nil
		if r.Names[at].Before == 0 {
			r.Names[at].Shared = shared
		}
	}
	r.Renumbered = nil
	for _, k := range account.NewKeys {
		if k.Tx > i.Txs {
			r.Renumbered = append(r.Renumbered, protocol.PastReject{Last: k.Tx, Until: k.Until})
		}
	}
	r.Renumbered = slices.CompactFunc(r.Renumbered, func(a, b protocol.PastReject) bool {
		return a.Last == b.Last && a.Until == b.Until
	})
	i.Owed = true
	return true
}

// Recall records which of its transactions to come were rejects before a restore. Where
// two entries overlap, the one that says more stands.
func (i *Incarnation) Recall(rejected []protocol.PastReject) {
	all := slices.Concat(i.Recalled, rejected)
	slices.SortStableFunc(all, func(a, b protocol.PastReject) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Until, a.Until))
	})
	i.Recalled = nil
	var covered uint64
	for _, r := range all {
		if r.Last > covered && r.First <= r.Last && len(i.Recalled) < 2*protocol.MaxRejected {
			r.First = max(r.First, covered+1)
			i.Recalled, covered = append(i.Recalled, r), r.Last
		}
	}
}

// TakenBack returns the last of its rejected or renumbered transactions whose verdict it had
// heard, in the lost past, at a cycle.
func (i *Incarnation) TakenBack(cycle uint64) (tx uint64) {
	for _, verdicts := range [][]protocol.PastReject{i.Recalled, i.Recovery.Renumbered} {
		for _, r := range slices.Backward(verdicts) {
			if r.Until != 0 && r.Until <= cycle {
				tx = max(tx, r.Last)
				break
			}
		}
	}
	return tx
}

// NamesFor returns those by which to read a transaction of a file, or nil if its ids hold.
func (i *Incarnation) NamesFor(base uint64, file txfile.Header) *protocol.Names {
	for at, names := range i.Recovery.Names {
		if base >= cmp.Or(names.Before, i.LostBefore) {
			continue
		}
		if names.Before == 0 && file.Ack.Number < i.LostBefore && file.Schema <= i.Recovery.Branch.Schema {
			return nil
		}
		return &i.Recovery.Names[at]
	}
	return nil
}

// endLoss readies the refresh that follows a loss, or one that replaces such a refresh.
func (i *Incarnation) endLoss(cycle uint64) {
	if i.Recovering() {
		i.LostBefore = cycle
		i.Recovery.Surveying = i.Recovery.Accounted
	}
	if i.Acked.Number >= i.LostBefore {
		return
	}
	i.Next.Restored = true
	for _, names := range i.Recovery.Names {
		if names.Before == 0 {
			i.Next.ByNames, i.Next.Shared = true, names.Shared
		}
	}
}

// forgetRecalled drops the recalled rejects once no work to come can have been written before them.
func (i *Incarnation) forgetRecalled() {
	if last := len(i.Recalled) - 1; last >= 0 && i.Recalled[last].Last <= i.Txs && i.Base >= i.LostBefore {
		i.Recalled, i.Corrections = nil, nil
	}
}

// TakeSurvivors reports whether the hub takes them: once after the refresh, and before it
// those of an earlier restore, which come again with the rest of its work.
func (i *Incarnation) TakeSurvivors() (taken bool) {
	taken = i.Recovery.Surveying || i.Recovering()
	i.Recovery.Surveying = false
	return taken
}

// FinishEarlierFile records that the file which it has just finished was packed in an earlier epoch.
func (i *Incarnation) FinishEarlierFile() { i.Recovery.PackedBefore = i.Txs }

// Trusted returns the last cycle, up to one that it names, which the hub has a record of.
func (i *Incarnation) Trusted(cycle uint64) uint64 {
	if cycle < i.LostBefore {
		return min(cycle, i.LostTo)
	}
	return cycle
}
