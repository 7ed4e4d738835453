package protocol

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/txfile"
)

// The limits of a Summary. A hub keeps no more of one than they allow.
const (
	MaxSummaryNodes = 1000
	MaxSummaryDepth = 8
	MaxSummaryText  = 200
)

// SummaryPeriod is how often a branch repeats a Summary that has not changed.
const SummaryPeriod = 24 * time.Hour

// Summary is what a branch tells the hub above of the nodes below it, at any depth. It has nothing that changes while
// they sync as usual.
type Summary struct {
	// At is when the summary was made, in seconds since 1970 by the branch's clock.
	At int64 `json:"At"`
	// Ended says that the node is a branch no more.
	Ended bool `json:"Ended,omitempty"`
	// LowKeys is set if the branch is running out of keys.
	LowKeys bool `json:"LowKeys,omitempty"`
	// Whole lists the tables of which the branch gives each of its nodes all that it holds.
	Whole []txfile.TableID `json:"Whole,omitempty"`
	// Nodes are in order of path, so that a branch comes before its own nodes.
	Nodes []NodeSummary `json:"Nodes,omitempty"`
	// Omitted counts the nodes for which there was no room.
	Omitted int `json:"Omitted,omitempty"`
}

// NodeSummary is a node below a branch.
type NodeSummary struct {
	// Path has the names from the branch's own node down to this one, joined by "/".
	Path string `json:"Path"`
	// State is empty for an active node.
	State string `json:"State,omitempty"`
	// SilentSince is 0 while the node calls as usual. Otherwise it is the time of its last call, as in Summary.At, or
	// with NeverCalled, the time when it was added.
	SilentSince int64 `json:"Silent,omitempty"`
	NeverCalled bool  `json:"Never,omitempty"`
	// Open and Held count the node's rejects that stand at its own hub.
	Open int `json:"Open,omitempty"`
	Held int `json:"Held,omitempty"`
	// Stall says why the node's work waits, if it does.
	Stall string `json:"Stall,omitempty"`
	// Release is the release of the node's Satchel, if that is older than its hub's.
	Release string `json:"Release,omitempty"`
	// LowKeys is set for a branch that is running out of keys.
	LowKeys bool `json:"LowKeys,omitempty"`
	// Narrowed is set if a branch between may have kept some of the Whole tables' rows from the node.
	Narrowed bool `json:"Narrowed,omitempty"`
}

// Depth is 1 for a node of the branch's own.
func (n NodeSummary) Depth() int { return strings.Count(n.Path, "/") + 1 }

// rank is lowest for the nodes that the hub above most needs to know of.
func (n NodeSummary) rank() int {
	switch {
	case n.Open > 0 || n.Stall != "" || n.LowKeys:
		return 0
	case n.SilentSince != 0:
		return 1
	}
	return 2
}

// Trim puts the nodes in order, and leaves out what is beyond the limits. It keeps the nodes that need attention.
func (s *Summary) Trim() {
	all := len(s.Nodes)
	s.Nodes = slices.DeleteFunc(s.Nodes, func(n NodeSummary) bool { return n.Depth() > MaxSummaryDepth })
	slices.SortStableFunc(s.Nodes, func(a, b NodeSummary) int {
		return cmp.Or(a.rank()-b.rank(), a.Depth()-b.Depth(), cmp.Compare(a.SilentSince, b.SilentSince))
	})
	s.Nodes = s.Nodes[:min(len(s.Nodes), MaxSummaryNodes)]
	s.Omitted += all - len(s.Nodes)
	slices.SortStableFunc(s.Nodes, func(a, b NodeSummary) int {
		return slices.Compare(strings.Split(a.Path, "/"), strings.Split(b.Path, "/"))
	})
	s.Nodes = slices.CompactFunc(s.Nodes, func(a, b NodeSummary) bool { return a.Path == b.Path })
	for i := range s.Nodes {
		n := &s.Nodes[i]
		n.Stall = shorten(n.Stall)
		n.Release = shorten(n.Release)
	}
}

func shorten(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), MaxSummaryText)], "")
}
