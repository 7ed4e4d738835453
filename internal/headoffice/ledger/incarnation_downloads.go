package ledger

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file has the transitions of an Incarnation as the hub's files go to its node, and are acknowledged.

// Seed records a database that was filled on the spot, from a cycle's snapshot.
func (i *Incarnation) Seed(at txfile.Position, schema uint32, retain time.Duration) {
	i.Dormant = false
	i.NeedsFile = false
	i.Next = protocol.Down{}
	i.Acked = at
	i.LastSent = at
	i.Base = at.Cycle()
	i.Schema, i.SentSchema = schema, schema
	i.Retain = retain
	i.Format = txfile.Version
	i.Release = protocol.Release()
}

// RequireFile has the next cycle send the node a file, rows or no rows.
func (i *Incarnation) RequireFile() { i.NeedsFile = true }

// MakeDormant stops the node's files until it calls in. The caller drops the files that wait.
func (i *Incarnation) MakeDormant() {
	i.Dormant = true
	i.NeedsRedelivery = false
	i.forgetUnanswered()
}

// keepOnlyPositions keeps only what is needed to recognise the work of an ended key.
func (i *Incarnation) keepOnlyPositions() {
	i.Dormant = true
	i.Next = protocol.Down{}
	i.Check = nil
	i.Outlines = nil
	i.Wants, i.Renewals = nil, nil
	i.Granted, i.Rising = nil, nil
}

// RequireRedelivery has the next delivery look for the files that the node has not acknowledged.
func (i *Incarnation) RequireRedelivery() { i.NeedsRedelivery = i.LastSent != i.Acked }

// FinishRedelivery records that a delivery has looked for the unacknowledged files.
func (i *Incarnation) FinishRedelivery() { i.NeedsRedelivery = false }

// Acknowledge records that the node has applied a file which the hub still has.
func (i *Incarnation) Acknowledge(cycle txfile.Position) {
	if cycle != i.Acked {
		i.Rejoined = false
	}
	i.Acked = cycle
	i.Withdrawn = nil
}

// AcknowledgeWithdrawn records that the node has applied a withdrawn file, and reports whether it can go on from
// there. Only a node that reads Skips can.
func (i *Incarnation) AcknowledgeWithdrawn(cycle txfile.Position) bool {
	if i.Format < 2 || i.Dormant || !slices.Contains(i.Withdrawn, cycle) {
		return false
	}
	i.Acked = cycle
	return true
}

// Rejoin starts a new chain of files from the cycle that a header acknowledges. The refresh awaits the node's
// files that the header names. The caller drops the hub's files that wait.
func (i *Incarnation) Rejoin(h txfile.Header) {
	i.Acked, i.LastSent = h.Ack, h.Ack
	i.forgetUnanswered()
	i.Rejoined = true
	i.Withdrawn = nil
	i.Next.Skips = nil
	i.Outlines = nil
	i.Dormant = false
	i.Next.NewBlocks = true
	i.AwaitedFile = max(h.Position.Number, h.Previous.Number)
	i.RequireRefresh()
}

// RequireRefresh has the node sent all its rows anew.
func (i *Incarnation) RequireRefresh() {
	i.NeedsRefresh = true
	i.NeedsFile = true
}

// Withdraw replaces the waiting files by a refresh. leases says that those files had leases, which cannot go again
// since the node may be using them.
func (i *Incarnation) Withdraw(files []txfile.Position, leases bool) {
	i.Withdrawn = append(i.Withdrawn, files...)
	i.LastSent = i.Acked
	i.forgetUnanswered()
	i.Next.Skips = i.Withdrawn
	if leases {
		i.Next.NewBlocks = true
	}
	i.RequireRefresh()
}

// BeginRefresh readies the file that has all the node's rows. Whatever was in files that the node never got must
// go again.
func (i *Incarnation) BeginRefresh(cycle txfile.Cycle, now time.Time) {
	switch {
	case i.RefreshRepairs():
		i.NeedsDigests = false // the rows themselves are compared
	case i.Checking():
		i.Check.Finished = now
		i.Check.Overtaken = true
	}
	i.Next.Refresh = true
	i.Next.Reloads = nil
	i.Next.Release = i.Release
	i.LastNoticeSent = 0
	i.SentSchema = 0
	i.Retain = 0
	i.endRecovery(cycle)
	i.sendNewIDs(cycle)
}

// MarkNextSent records that a file carries all that was planned for the node.
func (i *Incarnation) MarkNextSent(schema uint32, retain time.Duration) {
	i.Next = protocol.Down{}
	i.NeedsRefresh = false
	i.Outlines = nil
	i.AwaitedFile = 0
	i.NeedsDigests = false
	i.SentSchema = schema
	i.Retain = retain
}

// RecordFileSent records the file of a cycle. With more, the node needs another file at once.
func (i *Incarnation) RecordFileSent(cycle txfile.Position, more bool) {
	i.LastSent = cycle
	i.NeedsFile = more
	if i.Recovering() {
		i.Recovery.Asked = true
	}
	i.Tally = Tally{}
}
