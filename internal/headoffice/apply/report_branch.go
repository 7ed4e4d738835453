package apply

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file acts on what a branch reports of itself. Any node can claim to be a branch, so all of it is bounded, and
// is kept under the node's own name.

// maxSummaryCount bounds each number in a summary, so that no sum overflows.
const maxSummaryCount = 1 << 20

// applyBranchReport acts on a report's Reserves and Summary, if it has any.
func (in *intake) applyBranchReport(r protocol.Report) error {
	in.recordReserves(r.Reserves)
	if r.Summary == nil {
		return nil
	}
	in.incarnation.RecordRole(!r.Summary.Ended)
	return in.ledger.Memos().SaveSummary(in.work.node.Name, in.checkSummary(*r.Summary))
}

// recordReserves records a branch's requests for keys of the tables that exist.
func (in *intake) recordReserves(requests []protocol.KeyRequest) {
	isUnknown := func(r protocol.KeyRequest) bool { return in.catalog.tables[r.Table] == nil }
	if known := slices.DeleteFunc(requests, isUnknown); len(known) > 0 {
		in.incarnation.RecordReserves(known)
	}
}

// checkSummary returns what the hub keeps of a summary, with its times by the hub's clock.
func (in *intake) checkSummary(s protocol.Summary) protocol.Summary {
	s.Nodes = slices.DeleteFunc(s.Nodes, func(n protocol.NodeSummary) bool { return !isPath(n.Path) })
	s.Omitted = boundCount(s.Omitted)
	s.Trim()
	s.Whole = slices.DeleteFunc(s.Whole, func(id txfile.TableID) bool { return in.catalog.tables[id] == nil })
	s.Whole = slices.Compact(slices.Sorted(slices.Values(s.Whole)))

	// If a summary has been on its way for longer than its period, another follows.
	now := in.session.Now().Unix()
	reported := max(s.At, 0)
	s.At = min(max(reported, now-int64(protocol.SummaryPeriod.Seconds())), now)
	for i := range s.Nodes {
		n := &s.Nodes[i]
		if n.SilentSince != 0 {
			silence := reported - min(max(n.SilentSince, 0), reported)
			n.SilentSince = max(s.At-silence, 1)
		}
		if !slices.Contains([]string{"invited", ledger.Paused, "waiting"}, n.State) {
			n.State = ""
		}
		n.Open = boundCount(n.Open)
		n.Held = boundCount(n.Held)
		n.Stall = value.Printable(n.Stall)
		n.Release = value.Printable(n.Release)
	}
	return s
}

func boundCount(count int) int { return min(max(count, 0), maxSummaryCount) }

// isPath reports whether each part of a path can name a node.
func isPath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if mailbox.CheckNodeName(name) != nil {
			return false
		}
	}
	return true
}
