package ledger

import (
	"github.com/satchel/satchel/txfile"
)

// This file has the transitions of an Incarnation where the hub is a branch, or the node is one.

// Unapplied lists the transactions that a branch has relayed without having them in its tables.
type Unapplied struct {
	Txs []txfile.TxNumber `json:"Txs"`
	// Until is the cycle that brings the branch the last of their verdicts.
	Until txfile.Cycle `json:"Until"`
}

// RecordUnapplied adds a transaction to Unapplied, whose verdict goes out with a cycle.
func (i *Incarnation) RecordUnapplied(tx txfile.TxNumber, cycle txfile.Cycle) {
	if i.Base >= i.Unapplied.Until { // no further work can be written beside the earlier ones
		i.Unapplied.Txs = nil
	}
	i.Unapplied.Txs = append(i.Unapplied.Txs, tx)
	i.Unapplied.Until = cycle
}

// RecordPassedUp records that a transaction of the node was relayed unapplied, which the node learns with a cycle.
func (i *Incarnation) RecordPassedUp(cycle txfile.Cycle) { i.PassedUpUntil = cycle }

// Provisional describes the verdicts of a branch that its node does not yet know to be final.
type Provisional struct {
	// From is the last Down.Provisional that the node was sent, and Last the latest cycle that brought it verdicts.
	From txfile.Cycle `json:"From"`
	Last txfile.Cycle `json:"Last"`
}

// AwaitsFinal reports whether the node is due to hear that all verdicts before a cycle are final.
func (i *Incarnation) AwaitsFinal(before txfile.Cycle) bool {
	return i.Provisional.Last != 0 && before > i.Provisional.From
}

// TakeProvisional returns the Down.Provisional for a file, or 0, and records that it is sent. from is the first cycle
// whose verdicts are provisional, and verdicts the file's own cycle if it may bring any, or else 0.
func (i *Incarnation) TakeProvisional(from, verdicts txfile.Cycle) txfile.Cycle {
	if verdicts == 0 && !i.AwaitsFinal(from) {
		return 0
	}
	i.Provisional = Provisional{From: from, Last: max(i.Provisional.Last, verdicts)}
	if from > i.Provisional.Last {
		i.Provisional = Provisional{}
	}
	return from
}
