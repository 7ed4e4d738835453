package office

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// BranchStatus is what a branch has last reported of itself, and of the nodes below it.
type BranchStatus struct {
	Reported time.Time `json:"reported,omitzero"`
	// LowKeys is set if the branch is running out of keys.
	LowKeys bool `json:"low_keys,omitempty"`
	// Nodes has the nodes at any depth below the branch. A further branch comes just before its own nodes.
	Nodes []NodeBelow `json:"nodes"`
	// Omitted counts the nodes for which the report had no room. Those that need attention are left out last.
	Omitted int `json:"omitted,omitempty"`

	// whole lists the tables of which the branch passes on all that it holds.
	whole []txfile.TableID
}

// NodeBelow is a node of a branch.
type NodeBelow struct {
	// Name is the node's path from this hub, such as "shop/till1".
	Name string `json:"name"`
	// State is as in NodeStatus. A branch does not report its revoked nodes.
	State string `json:"state"`
	// Late is set if the node has been silent for far longer than is usual for it, or has never called.
	Late bool `json:"late"`
	// LastContact is when a late node last called. For any other it is the last contact with its branch.
	LastContact time.Time `json:"last_contact,omitzero"`
	// Silence is how long the node had been silent at the last contact with its branch.
	Silence time.Duration `json:"silence_ns"`
	// Open and Held count the node's rejects that stand at its branch.
	Open int `json:"open_rejects"`
	Held int `json:"held_rejects"`
	// Stall says why the node's work waits at its branch, if it does.
	Stall string `json:"stall,omitempty"`
	// Release is the version of the node's Satchel, if that is older than its branch's.
	Release string `json:"release,omitempty"`
	// LowKeys is set if the node is a branch that is running out of keys.
	LowKeys bool `json:"low_keys,omitempty"`

	// silentSince is LastContact, or when the node was added if it has never called.
	silentSince time.Time
	narrowed    bool
}

// Hub returns the name of the node's own branch.
func (n NodeBelow) Hub() string { return path.Dir(n.Name) }

// Below returns the nodes at any depth below the node, if it is a branch that has its key.
func (n NodeStatus) Below() []NodeBelow {
	if n.Branch == nil {
		return nil
	}
	return n.Branch.Nodes
}

// describeBranch returns what a node has reported as a branch, or nil if it is none. The incarnation may be nil.
func (v *view) describeBranch(n *ledger.Node, i *ledger.Incarnation, lastContact time.Time) (*BranchStatus, error) {
	if i == nil || !i.IsBranch || n.State == ledger.Revoked {
		return nil, nil
	}
	s, err := v.ledger.Memos().Summary(n.Name)
	if err != nil {
		return nil, err
	}
	b := &BranchStatus{LowKeys: s.LowKeys, Nodes: []NodeBelow{}, Omitted: s.Omitted, whole: s.Whole}
	if s.At != 0 {
		b.Reported = time.Unix(s.At, 0)
	}
	// A branch that syncs, but has stopped repeating its summary, runs no cycles for its nodes.
	const grace = protocol.SummaryPeriod / 4
	vouchedUntil := b.Reported.Add(protocol.SummaryPeriod + grace)
	contacts := map[string]time.Time{n.Name: lastContact}
	for _, reported := range s.Nodes {
		below := newNodeBelow(n.Name, reported)
		heard, known := contacts[below.Hub()]
		if !known {
			heard = lastContact
		}
		below.describeContact(reported, heard, vouchedUntil)
		contacts[below.Name] = below.silentSince
		b.Nodes = append(b.Nodes, below)
	}
	return b, nil
}

func newNodeBelow(branch string, n protocol.NodeSummary) NodeBelow {
	return NodeBelow{
		Name: branch + "/" + n.Path, State: cmp.Or(n.State, ledger.Active), Open: n.Open, Held: n.Held,
		Stall: n.Stall, Release: n.Release, LowKeys: n.LowKeys, narrowed: n.Narrowed,
	}
}

// describeContact works out the node's times, given when its branch was last heard from.
func (n *NodeBelow) describeContact(reported protocol.NodeSummary, heard, vouchedUntil time.Time) {
	n.silentSince = slices.MinFunc([]time.Time{heard, vouchedUntil}, time.Time.Compare)
	if reported.SilentSince != 0 {
		n.silentSince = time.Unix(reported.SilentSince, 0)
	}
	n.Silence = max(heard.Sub(n.silentSince), 0)
	n.Late = reported.SilentSince != 0 || n.Silence > 0
	if !reported.NeverCalled {
		n.LastContact = n.silentSince
	}
}

// replicasBelow returns the nodes below a branch that hold what the branch's replica does. table is 0 for everything.
// Nothing tells the hub what they have confirmed, so none is Current.
func (b *BranchStatus) replicasBelow(branch Replica, table txfile.TableID) (replicas []Replica) {
	if b == nil || table != 0 && !slices.Contains(b.whole, table) {
		return nil
	}
	for _, n := range b.Nodes {
		isFilled := n.State == ledger.Active || n.State == ledger.Paused
		if !isFilled || table != 0 && n.narrowed {
			continue
		}
		r := Replica{
			Node: n.Name, Branch: n.Hub(), State: n.State, Rows: branch.Rows, LastContact: n.LastContact, Late: n.Late,
		}
		if n.State == ledger.Active && n.Stall == "" {
			r.AsOf = slices.MinFunc([]time.Time{branch.AsOf, n.silentSince}, time.Time.Compare)
		}
		replicas = append(replicas, r)
	}
	return replicas
}
