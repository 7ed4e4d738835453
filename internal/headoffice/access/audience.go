// Package access has the data that says which nodes hold what. Package routing works it out, and
// package ledger stores it. Start at Audience.
package access

import (
	"encoding/binary"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
)

// Audience is a set of nodes, by id. The nil Audience is nobody. The audiences of one routing.Router are equal
// exactly if their pointers are.
type Audience struct {
	// Nodes is sorted.
	Nodes []engine.NodeID
	// Except makes the set every node but Nodes.
	Except bool
}

// Has reports whether the node is in the set.
func (a *Audience) Has(node engine.NodeID) bool {
	if a == nil {
		return false
	}
	_, found := slices.BinarySearch(a.Nodes, node)
	return found != a.Except
}

// Bytes returns the stored form of the set.
func (a *Audience) Bytes() []byte {
	if a == nil {
		return []byte{0}
	}
	b := make([]byte, 1, 1+2*len(a.Nodes))
	if a.Except {
		b[0] = 1
	}
	var last engine.NodeID
	for _, node := range a.Nodes {
		b = binary.AppendVarint(b, int64(node-last))
		last = node
	}
	return b
}

// ReadAudience reverses Audience.Bytes.
func ReadAudience(stored []byte) *Audience {
	if len(stored) == 1 && stored[0] == 0 {
		return nil
	}
	a := &Audience{Except: stored[0] == 1}
	var last engine.NodeID
	for rest := stored[1:]; len(rest) > 0; {
		step, size := binary.Varint(rest)
		rest = rest[size:]
		last += engine.NodeID(step)
		a.Nodes = append(a.Nodes, last)
	}
	return a
}
