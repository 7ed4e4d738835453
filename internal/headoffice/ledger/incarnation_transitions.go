package ledger

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file has the ways in which an Incarnation changes. Each is pure: it reads and
// writes only the record, which its caller saves.

// maxFirstTxs bounds the count of transactions that a new incarnation may start from.
const maxFirstTxs = 1 << 62

// Seed records a database that was filled on the spot, from a cycle's snapshot.
func (i *Incarnation) Seed(at txfile.Position, schema uint32, retain time.Duration) {
	i.Dormant = false
	i.NeedsFile = false
	i.Next = protocol.Down{}
	i.Acked = at
	i.LastSent = at
	i.Base = txfile.Cycle(at.Number)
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
}

// keepOnlyPositions keeps only what is needed to recognise the work of an ended key.
func (i *Incarnation) keepOnlyPositions() {
	i.Dormant = true
	i.Next = protocol.Down{}
	i.Check = nil
	i.Wants = nil
	i.Granted, i.Rising = nil, nil
}

// RequireRedelivery has the next delivery look for the files that the node has not acknowledged.
func (i *Incarnation) RequireRedelivery() { i.NeedsRedelivery = i.LastSent != i.Acked }

// FinishRedelivery records that a delivery has looked for the unacknowledged files.
func (i *Incarnation) FinishRedelivery() { i.NeedsRedelivery = false }

// IsNext reports whether a file is the one to apply now.
func (i *Incarnation) IsNext(h txfile.Header) bool {
	switch {
	case h.Position.Number != i.Up.Number+1 || h.Previous != i.Up:
		return false
	case i.Partial.Number != 0:
		return i.Partial == h.Position
	}
	startsChain := i.Up.Number == 0 && h.Txs < maxFirstTxs
	return h.Txs == i.Txs || startsChain
}

// BeginFile takes the next file. The first of a chain says how many transactions came before.
func (i *Incarnation) BeginFile(h txfile.Header) {
	if i.Up.Number == 0 && i.Partial.Number == 0 {
		i.InheritedTxs, i.Txs = h.Txs, h.Txs
	}
}

// RecordVerdict records that a transaction of a file has its verdict.
func (i *Incarnation) RecordVerdict(file txfile.Position, tx txfile.TxNumber, base txfile.Cycle) {
	i.Txs = tx
	i.Partial = file
	i.Base = max(i.Base, base)
	i.NeedsFile = true
}

// FinishFile records that all of a file is applied. base is the cycle that it acknowledged.
func (i *Incarnation) FinishFile(file txfile.Position, base txfile.Cycle) {
	i.Up = file
	i.Partial = txfile.Position{}
	i.Base = max(i.Base, base)
	i.forgetRecalled()
	i.NeedsFile = true
}

// MarkCaughtUp records that the node has no further files, as of the cycle base. Any files that a refresh awaited are
// from before the node's own restore.
func (i *Incarnation) MarkCaughtUp(base txfile.Cycle) {
	i.Base = max(i.Base, base)
	i.forgetRecalled()
	if i.AwaitedFile > i.Up.Number {
		i.AwaitedFile = i.Up.Number
		i.NeedsFile = true
	}
}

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
	i.Rejoined = true
	i.Withdrawn = nil
	i.Next.Skips = nil
	i.Dormant = false
	i.Next.NewBlocks = true
	i.AwaitedFile = max(h.Position.Number, h.Previous.Number)
	i.RequireRefresh()
}

// RecordNeeds records what the node says of itself as of its last acknowledged cycle. keys may be nil.
func (i *Incarnation) RecordNeeds(schema uint32, wants []protocol.Want, keys *int64) {
	i.Schema = schema
	i.Wants = wants
	if len(wants) > 0 {
		i.NeedsFile = true
	}
	if keys != nil {
		i.KeysInHand = keys
	}
}

// RecordRelease records the node's release, for the next file to repeat.
func (i *Incarnation) RecordRelease(release string) {
	if release != i.Release {
		i.NeedsFile = true
	}
	i.Release, i.Next.Release = release, release
}

// RecordFormat records the version of the node's files, and reports whether that has changed.
func (i *Incarnation) RecordFormat(version int) bool {
	if version == i.Format {
		return false
	}
	i.Format = version
	i.NeedsFile = true
	return true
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
	i.Next.Skips = i.Withdrawn
	if leases {
		i.Next.NewBlocks = true
	}
	i.RequireRefresh()
}

// BeginCheck starts a comparison of the node's rows with the hub's.
func (i *Incarnation) BeginCheck(repair bool, now time.Time) {
	i.Check = &Check{Repair: repair, Started: now}
	i.NeedsDigests = true
	i.NeedsFile = true
}

// Checking reports whether a comparison is under way.
func (i *Incarnation) Checking() bool { return i.Check != nil && i.Check.Finished.IsZero() }

// RecordDifferences records the rows in which a comparison found the node's digests to differ.
func (i *Incarnation) RecordDifferences(scope []protocol.Reload, now time.Time) {
	switch {
	case len(scope) == 0:
		i.Check.Finished = now
	case i.Next.Retry || len(i.Next.Reloads) > 0:
		i.NeedsDigests = true // the rows that are about to go out will change the answer
	default:
		i.Next.Reloads = scope
	}
}

// FinishCheck records what a comparison found. A comparison that follows the repair finds nothing, and does not
// replace the repair's result.
func (i *Incarnation) FinishCheck(found protocol.Compared, now time.Time) {
	if !i.Checking() && found.Rows == 0 {
		return
	}
	i.Check.Overtaken = false
	i.Check.Finished = now
	i.Check.Compared = found
}

// PlanReload has the next file bring the rows in a scope, beside the rows already planned. A retry of what the node
// set aside comes first; the node then sees that the rows have not come, and asks.
func (i *Incarnation) PlanReload(scope []protocol.Reload) {
	if i.Next.Retry {
		return
	}
	for _, planned := range i.Next.Reloads {
		at := slices.IndexFunc(scope, func(r protocol.Reload) bool { return r.Table == planned.Table })
		switch {
		case planned.Compare != protocol.Overwrite:
			i.NeedsDigests = true // a comparison gives way, and starts again
		case at < 0:
			scope = append(scope, planned)
		case planned.Of == scope[at].Of:
			buckets := slices.Concat(planned.Buckets, scope[at].Buckets)
			buckets = slices.Compact(slices.Sorted(slices.Values(buckets)))
			scope[at].Buckets = buckets[:min(len(buckets), protocol.MaxBuckets)]
		default:
			scope[at] = protocol.Reload{Table: planned.Table}
		}
	}
	i.Next.Reloads = scope
}

// PlanRetry has the next file bring the rows that the node set aside.
func (i *Incarnation) PlanRetry(scope []protocol.Reload) {
	if len(i.Next.Reloads) > 0 && !i.Next.Retry {
		i.NeedsDigests = true // a comparison gives way, and starts again
	}
	i.Next.Reloads = scope
	i.Next.Retry = true
	i.NeedsFile = true
}

// EndRefusal records that the node has nothing set aside any more, and returns the id of the refusal's reject.
func (i *Incarnation) EndRefusal() (reject int64) {
	if i.Checking() {
		i.NeedsDigests = true // the rows of the comparison may have been among those set aside
	}
	i.Missed = depend.Missed{}
	reject = i.RefusalID
	i.RefusalID = 0
	return reject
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
	i.endLoss(cycle)
}

// MarkNextSent records that a file carries all that was planned for the node.
func (i *Incarnation) MarkNextSent(schema uint32, retain time.Duration) {
	i.Next = protocol.Down{}
	i.NeedsRefresh = false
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

// RefreshRepairs reports whether the refresh is also the comparison of a repair that is under way. That takes a
// database which has missed no cycle: the node gets this cycle's changes first, so that what then differs from the
// hub's rows is the node's own.
func (i *Incarnation) RefreshRepairs() bool {
	inStep := !i.Next.NewBlocks && len(i.Withdrawn) == 0 && i.RefusalID == 0
	return i.Refreshing() && i.Checking() && i.Check.Repair && i.Format > 1 && inStep
}
