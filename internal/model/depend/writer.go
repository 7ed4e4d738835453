// Package depend works out which of a node's transactions build on which. When the hub rejects a transaction,
// the later transactions that depend on it must wait, and all others go on.
//
// Start with [Writer.Saw], which says whether one transaction was written on top of another. An [Index] then
// says whether a change uses a row or a value that a [Blocker] wrote.
package depend

import (
	"slices"

	"github.com/satchel/satchel/txfile"
)

// Mark places a node's transaction whose effects the node has, and the hub has
// not, or not as they were written.
type Mark struct {
	Incarnation uint64          `json:"Incarnation"`
	Tx          txfile.TxNumber `json:"Tx"`
	// Until is the cycle that brought the node the verdict, or 0 if none has yet.
	Until txfile.Cycle `json:"Until"`
	// Recalled is set if the node had the verdict before, from a hub that has since been restored.
	Recalled bool `json:"Recalled,omitempty"`
}

// Writer places a transaction in its node's history.
type Writer struct {
	Incarnation uint64          `json:"Incarnation"`
	Tx          txfile.TxNumber `json:"Tx"`
	Base        txfile.Cycle    `json:"Base"`
	// Part is the number of the first change, for a part of a split transaction, and otherwise 0.
	Part int `json:"Part,omitempty"`
	// Floor is the base by which the transaction is authorised, if that is above Base: bases never decrease.
	Floor txfile.Cycle `json:"Floor,omitempty"`
	// Quiet is a later cycle up to which the hub had nothing for the node, if one is known.
	Quiet txfile.Cycle `json:"Quiet,omitempty"`
	// Missed has the cycles up to Base that the node had set aside.
	Missed Missed `json:"Missed,omitzero"`
	// Lost is set if the transaction was written in a past that the hub has lost.
	Lost bool `json:"Lost,omitempty"`
	// Resent is set if the transaction had a verdict in that past. A reject does not keep it.
	Resent bool `json:"-"`
	// TakenBack is the last Recalled transaction whose verdict the node had when it wrote this transaction.
	TakenBack txfile.TxNumber `json:"TakenBack,omitempty"`
	// Out lists, in order, the earlier transactions that were not in the node's tables at the time.
	Out []txfile.TxNumber `json:"Out,omitempty"`
	// Parted has, for another incarnation, the first transaction that is not shared with it.
	Parted map[uint64]txfile.TxNumber `json:"-"`
}

// Saw reports whether the transaction was written on top of the marked transaction.
func (w Writer) Saw(m Mark) bool {
	// A database that replaces a revoked one is another holder of the name, and shares nothing with it.
	sameHolder := m.Incarnation>>txfile.HolderShift == w.Incarnation>>txfile.HolderShift
	parted, hasParted := w.Parted[m.Incarnation]
	shared := sameHolder && (!hasParted || m.Tx < parted)
	pending := m.Until == 0 || w.Base < m.Until
	_, out := slices.BinarySearch(w.Out, m.Tx)
	takenBack := m.Recalled && m.Tx <= w.TakenBack
	return shared && m.Tx <= w.Tx && pending && !out && !takenBack
}

// Missed covers the cycles that a node has set aside. They count towards the base of what the node writes
// meanwhile, and yet it has not seen them. The zero value covers none.
type Missed struct {
	// After is a cycle before all the missed cycles.
	After txfile.Cycle `json:"After"`
	// Last is the last missed cycle.
	Last txfile.Cycle `json:"Last"`
	// Tables are the tables that the missed cycles changed.
	Tables []txfile.TableID `json:"Tables"`
}

// With returns m and further cycles. tables has all the tables that are set aside by now.
func (m Missed) With(after, last txfile.Cycle, tables []txfile.TableID) Missed {
	if m.Last != 0 {
		after = min(after, m.After)
	}
	return Missed{after, max(last, m.Last), tables}
}

// HadAll returns the cycle up to which the writer's node had all changes to a table.
func (w Writer) HadAll(table txfile.TableID) txfile.Cycle {
	if slices.Contains(w.Missed.Tables, table) {
		return min(w.Base, w.Missed.After)
	}
	return w.Base
}

// Had reports whether the writer's node had a cycle's changes to a table.
func (w Writer) Had(table txfile.TableID, cycle txfile.Cycle) bool {
	return cycle <= w.HadAll(table) || w.Missed.Last < cycle && cycle <= w.Base
}
