package ledger

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
)

// This file has the transitions of an Incarnation whose rows are compared with the hub's, or sent again.

// Check is a comparison of a node's rows with the hub's.
type Check struct {
	Repair   bool      `json:"Repair,omitempty"`
	Started  time.Time `json:"Started"`
	Finished time.Time `json:"Finished,omitzero"`
	// Overtaken is set if a refresh ended it before its result had come.
	Overtaken bool `json:"Overtaken,omitempty"`
	protocol.Compared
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

// BeginRefusal records the id of the reject for the changes that the node has set aside.
func (i *Incarnation) BeginRefusal(reject int64) { i.RefusalID = reject }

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

// RefreshRepairs reports whether the refresh is also the comparison of a repair that is under way. That takes a
// database which has missed no cycle: the node gets this cycle's changes first, so that what then differs from the
// hub's rows is the node's own.
func (i *Incarnation) RefreshRepairs() bool {
	inStep := !i.Next.NewBlocks && len(i.Withdrawn) == 0 && i.RefusalID == 0
	return i.Refreshing() && i.Checking() && i.Check.Repair && i.Format > 1 && inStep
}
