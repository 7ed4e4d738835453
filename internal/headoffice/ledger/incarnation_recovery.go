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
//	RecordLoss    the node names a cycle that the hub lacks, and is told so
//	TakeAccount   the node says what it knows of that past; then its work is taken again
//	BeginRefresh  the node gets the hub's rows
//	TakeSurvivors the node answers with its own rows that differed

// Recovery is what the hub knows of the past that an incarnation had, and the hub lost.
type Recovery struct {
	// Parting is where that past left the hub's.
	Parting Parting `json:"Branch,omitzero"`
	// Cycle is the last cycle that the incarnation had from the lost past.
	Cycle txfile.Cycle `json:"Cycle,omitempty"`
	// Past is the epoch of that cycle.
	Past protocol.Epoch `json:"Past,omitzero"`
	// Verdicts counts the verdicts that the incarnation had by then.
	Verdicts txfile.TxNumber `json:"Settled,omitempty"`
	// Asked is set once the node has been told of the loss.
	Asked bool `json:"Asked,omitempty"`
	// Accounted is set once the node has answered with its account.
	Accounted bool `json:"Accounted,omitempty"`
	// Names has the schemas that the node's work may be written under, and that the hub has forgotten.
	Names []protocol.Names `json:"Names,omitempty"`
	// Renumbered says when the node received the verdicts that brought it new keys.
	Renumbered []protocol.PastReject `json:"Renumbered,omitempty"`
	// AwaitsSurvivors is set from the node's refresh until its survivors have come.
	AwaitsSurvivors bool `json:"Surveying,omitempty"`
	// PackedBefore is the node's last transaction that came in a file of an earlier epoch.
	PackedBefore txfile.TxNumber `json:"PackedBefore,omitempty"`
	// EpochBefore is the epoch that the node named before its latest.
	EpochBefore protocol.Epoch `json:"EpochBefore,omitzero"`
}

// untilRefresh is LostBefore from when a loss is noticed until the refresh that ends it.
const untilRefresh = math.MaxUint64

// Recovering reports whether a loss has been noticed, and its refresh is yet to go.
func (i *Incarnation) Recovering() bool { return i.LostBefore == untilRefresh }

// awaitsAccount reports whether the refresh waits for the node's account. A node of format 1 gives none.
func (i *Incarnation) awaitsAccount() bool {
	return i.Recovering() && !i.Recovery.Accounted && i.Format > 1
}

// NeedsAccount reports whether a file must wait for the account. A file that comes before the node is asked has
// not been sent again, and its node may be gone.
func (i *Incarnation) NeedsAccount(file txfile.Header) bool {
	r := &i.Recovery
	if !i.Recovering() || r.Accounted {
		return false
	}
	resent := r.Asked && file.Version > 1
	lostSchema := file.Schema > r.Parting.Schema
	return resent || lostSchema
}

// RecordEpoch records an authentic epoch that the node has named.
func (i *Incarnation) RecordEpoch(e protocol.Epoch) {
	if e.After(i.Epoch) {
		i.Recovery.EpochBefore, i.Epoch = i.Epoch, e
	}
}

// Skipped reports whether the node is known to have had no file of an epoch.
func (i *Incarnation) Skipped(e protocol.Epoch) bool {
	return e.After(i.Recovery.EpochBefore.Later(i.Recovery.Past)) && i.Epoch.After(e)
}

// RecordLoss records that the node has applied cycles, up to the given cycle, which a restore took from the hub. With
// claim, the hub did not know of that restore. The caller then calls Rejoin.
func (i *Incarnation) RecordLoss(cycle txfile.Cycle, parting Parting, claim bool) {
	if !i.Recovering() {
		i.beginRecovery(cycle, parting)
	}
	i.LostBefore = untilRefresh
	i.Recovery.Cycle = cycle
	i.Recovery.Accounted = false
	if claim {
		i.ClaimsRestore = true
	}
	i.Next.Restored = true
}

// beginRecovery narrows a parting by what the incarnation has acknowledged, and by the lost cycle that it names.
func (i *Incarnation) beginRecovery(cycle txfile.Cycle, parting Parting) {
	if !parting.Rewound {
		parting.Shared = max(i.Acked.Cycle(), parting.Shared)
	}
	parting.MaybeShared = max(min(parting.MaybeShared, cycle-1), parting.Shared)
	parting.Schema = max(parting.Schema, i.Schema)
	i.LostTo = parting.Shared
	i.Recovery = Recovery{Parting: parting, PackedBefore: i.Recovery.PackedBefore, EpochBefore: i.Recovery.EpochBefore}
}

// TakeClaim reports, once, that the node has shown a restore that the hub did not know of.
func (i *Incarnation) TakeClaim() (claimed bool) {
	claimed = i.ClaimsRestore
	i.ClaimsRestore = false
	return claimed
}

// TakeAccount records the node's account, and reports whether the hub was waiting for it.
func (i *Incarnation) TakeAccount(account protocol.Account, shared protocol.SharedIDs) bool {
	r := &i.Recovery
	if !i.Recovering() || r.Accounted {
		return false
	}
	r.Accounted = true
	r.Verdicts = account.Decided
	r.Past = account.Epoch
	r.Cycle = min(r.Cycle, cmp.Or(account.Cycle, r.Cycle))
	r.keepLostNames(account.Names, shared)
	r.keepRenumbered(account, i.Txs)
	i.NeedsFile = true
	return true
}

// keepLostNames keeps the schemas of an account that the hub does not have.
func (r *Recovery) keepLostNames(reported []protocol.Names, shared protocol.SharedIDs) {
	r.Names = slices.DeleteFunc(slices.Clone(reported), func(names protocol.Names) bool {
		beforeParting := names.Before == 0 && names.Version <= r.Parting.Schema
		return names.AtHub || beforeParting
	})
	for at := range r.Names {
		r.Names[at].Shared = nil
		if r.Names[at].Before == 0 {
			r.Names[at].Shared = shared
		}
	}
}

// keepRenumbered keeps when the node got new keys for the transactions after decided, which it will send again.
func (r *Recovery) keepRenumbered(account protocol.Account, decided txfile.TxNumber) {
	r.Renumbered = nil
	for _, k := range account.NewKeys {
		if k.Tx > decided {
			r.Renumbered = append(r.Renumbered, protocol.PastReject{Last: k.Tx, Until: k.Until})
		}
	}
	r.Renumbered = slices.CompactFunc(r.Renumbered, func(a, b protocol.PastReject) bool {
		return a.Last == b.Last && a.Until == b.Until
	})
}

// RecallRejects records which of the node's transactions to come were rejects before a restore. Where two entries
// overlap, the entry that says more stands.
func (i *Incarnation) RecallRejects(rejected []protocol.PastReject) {
	all := slices.Concat(i.Recalled, rejected)
	slices.SortStableFunc(all, func(a, b protocol.PastReject) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Until, a.Until))
	})
	i.Recalled = nil
	var covered txfile.TxNumber
	for _, r := range all {
		if r.Last > covered && r.First <= r.Last && len(i.Recalled) < 2*protocol.MaxRejected {
			r.First = max(r.First, covered+1)
			i.Recalled = append(i.Recalled, r)
			covered = r.Last
		}
	}
}

// LastTakenBack returns the last rejected or renumbered transaction whose verdict the node had received, in the lost
// past, at a cycle.
func (i *Incarnation) LastTakenBack(cycle txfile.Cycle) (tx txfile.TxNumber) {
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

// NamesFor returns the names by which to read a transaction of a file, or nil if the transaction's ids hold.
func (i *Incarnation) NamesFor(base txfile.Cycle, file txfile.Header) *protocol.Names {
	for at, names := range i.Relabelled {
		if base < names.Before {
			return &i.Relabelled[at]
		}
	}
	for at, names := range i.Recovery.Names {
		if base >= cmp.Or(names.Before, i.LostBefore) {
			continue
		}
		packedBeforeRefresh := file.Ack.Cycle() < i.LostBefore
		if names.Before == 0 && packedBeforeRefresh && file.Schema <= i.Recovery.Parting.Schema {
			return nil
		}
		return &i.Recovery.Names[at]
	}
	return nil
}

// endRecovery readies the refresh that follows a loss, or a refresh that replaces it.
func (i *Incarnation) endRecovery(cycle txfile.Cycle) {
	if i.Recovering() {
		i.LostBefore = cycle
		i.Recovery.AwaitsSurvivors = i.Recovery.Accounted
	}
	if i.Acked.Cycle() >= i.LostBefore {
		return
	}
	i.Next.Restored = true
	for _, names := range i.Recovery.Names {
		if names.Before == 0 {
			i.Next.ByNames = true
			i.Next.Shared = names.Shared
		}
	}
}

// forgetRecalled drops the recalled rejects once no work to come can have been written before them.
func (i *Incarnation) forgetRecalled() {
	if len(i.Recalled) == 0 {
		return
	}
	allDecided := i.Recalled[len(i.Recalled)-1].Last <= i.Txs
	if allDecided && i.Base >= i.LostBefore {
		i.Recalled, i.Corrections = nil, nil
	}
}

// TakeSurvivors reports whether the hub takes the node's survivors. It does once after the refresh. Before the
// refresh it takes the survivors of an earlier restore, which come again with the rest of the node's work.
func (i *Incarnation) TakeSurvivors() (taken bool) {
	taken = i.Recovery.AwaitsSurvivors || i.Recovering()
	i.Recovery.AwaitsSurvivors = false
	return taken
}

// FinishEarlierFile records that the file just finished was packed in an earlier epoch.
func (i *Incarnation) FinishEarlierFile() { i.Recovery.PackedBefore = i.Txs }

// TrustedCycle returns the last cycle, up to a cycle that the node names, which the hub has a record of.
func (i *Incarnation) TrustedCycle(cycle txfile.Cycle) txfile.Cycle {
	if cycle < i.LostBefore {
		return min(cycle, i.LostTo)
	}
	return cycle
}
