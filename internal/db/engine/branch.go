package engine

import (
	"math/rand/v2"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Above is the Writer of what comes down to a branch from the hub above. Like the branch's own applications, it is
// no node.
var Above = Writer{Stamp: 1 << 58}

// Branch is the node half of a branch's database, as the hub half sees it within one Tx. What it writes is
// committed, or rolled back, with that Tx.
type Branch interface {
	BranchKeys

	// BeginRelay starts a transaction for the hub above, and ends any before it. All that the Tx then writes to the
	// application's tables belongs to that transaction.
	BeginRelay(r Relay) error
	// Append adds a change to the transaction, without writing it to any table.
	Append(c txfile.Change) error
	// Mark passes on what capture cannot see of a change: its Pause lies here, and a write of its row gets its
	// Trigger and KeyChosen, up to the next Mark.
	Mark(c txfile.Change) error
	// EndRelay ends the transaction. It must come before Commit.
	EndRelay() error

	// Chain names the branch's exchange with the hub above. It changes when either end has been restored, and so may
	// have lost the branch's reports.
	Chain() (string, error)
	// CycleAbove returns the last cycle that the branch has had from the hub above.
	CycleAbove() (txfile.Cycle, error)
	// FirstProvisional returns the Cycle of the oldest Relay that has no final verdict, or 0 if all have.
	FirstProvisional() (txfile.Cycle, error)

	// TakeRelayed returns, once, the list that the hub above has sent of the work that it has had through the branch.
	TakeRelayed() ([]protocol.Relayed, error)

	// NoticesForBelow returns the notices that wait to be passed down, and the place of the last.
	NoticesForBelow() (notices []protocol.Notice, through int64, err error)
	// DropNoticesForBelow drops the notices up to a place.
	DropNoticesForBelow(through int64) error
	// RejectsFromAbove returns a notice of each reject that stands above, of work from or through a node.
	RejectsFromAbove(node string) ([]protocol.Notice, error)
}

// Relay describes a transaction that a branch passes up.
type Relay struct {
	// Tx has the Label. Its Digest counts only beside an Origin, and its Base only if that is Unapplied.
	txfile.Tx
	// Cycle is the branch's own cycle that will bring the transaction's node its provisional verdict.
	Cycle txfile.Cycle
	// IsReport is set if the transaction holds nothing but a report.
	IsReport bool
}

// BranchOf returns the node half of a transaction's database, or nil unless that is a branch.
func BranchOf(tx Tx) Branch {
	if halved, ok := tx.(interface{ NodeHalf() Branch }); ok {
		return halved.NodeHalf()
	}
	return nil
}

// RelayReport queues a report for the hub above, as a transaction of its own.
func RelayReport(b Branch, r Relay, report protocol.Report) error {
	r.IsReport = true
	if err := b.BeginRelay(r); err != nil {
		return err
	}
	if err := b.Append(report.Change()); err != nil {
		return err
	}
	return b.EndRelay()
}

// RefuseCall answers a call from above that no node below the branch will answer. cycle is the Relay's.
func RefuseCall(b Branch, call protocol.Notice, why string, cycle txfile.Cycle) error {
	result := &protocol.Result{ID: call.Call.ID, State: protocol.Rejected, Result: why, Call: call.Call}
	relay := Relay{Cycle: cycle}
	relay.Origin = &txfile.Origin{Path: call.For.Path}
	relay.Digest = rand.Uint32()
	return RelayReport(b, relay, protocol.Report{Result: result})
}
