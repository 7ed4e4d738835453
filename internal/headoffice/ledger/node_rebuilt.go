package ledger

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A lost branch is rebuilt as a new holder of its name. Unlike any other new holder, it takes over the lost one's
// nodes: it gets the same secret, the rejects of their work, and the list of what they have sent.

// BranchSecret returns the Secret that a node's database has if it becomes a hub.
func (s *State) BranchSecret(n *Node) []byte {
	founder := n.KeyID
	if len(n.RebuiltFrom) > 0 {
		founder = n.RebuiltFrom[0]
	}
	secret := s.derive(fmt.Sprintf("satchel branch %05x %s", founder/keysOfHolder, n.Name))
	return secret[:]
}

// Inherits reports whether a reject is of work that was relayed by a lost branch, which the node has replaced.
func (n *Node) Inherits(r *Reject) bool {
	isWriter := func(key uint32) bool { return SameHolder(key, KeyID(txfile.Incarnation(r.Writer.Incarnation))) }
	return r.Relayed != nil && slices.ContainsFunc(n.RebuiltFrom, isWriter)
}

// HandOverBranch is HandOverName for the database that takes a lost branch's place.
func (s NodeKeyStore) HandOverBranch(n *Node, cycle txfile.Cycle) error {
	n.RebuiltFrom = append(n.RebuiltFrom, n.KeyID)
	return s.endHolder(n, cycle)
}

// AddInherited queues a notice of each reject that a node Inherits. The caller saves the node.
func (s NoticeStore) AddInherited(n *Node) error {
	if len(n.RebuiltFrom) == 0 {
		return nil
	}
	found, err := RejectStore(s).Select(rejects.Filter{Node: n.Name, Closed: true})
	if err != nil {
		return err
	}
	for _, r := range found {
		if !n.Inherits(r) {
			continue
		}
		if err := s.Add(n, Notice{RejectID: r.ID}); err != nil {
			return err
		}
	}
	return nil
}
