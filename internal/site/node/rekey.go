package node

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/txfile"
)

// BeginRekey checks that a ticket for a new key is this database's, and returns the secret
// by which to redeem it; or done, if it has that key already. It can be called again after
// a failure. It and Rekey are called under the Lock.
func (n *Node) BeginRekey(ctx context.Context, t comms.Ticket) (joiner [16]byte, done bool, err error) {
	err = n.update(ctx, "node begin rekey", func() error {
		s := n.state
		granted := txfile.Incarnation(t.ID) << 32
		switch {
		case t.Hub != s.Address.Hub:
			return fmt.Errorf("the ticket is from another hub than that of %s", n.path)
		case t.Node != s.Address.Node:
			return fmt.Errorf("the ticket is for node %s, and %s is node %s", t.Node, n.path, s.Address.Node)
		case granted>>txfile.HolderShift != s.Address.Incarnation>>txfile.HolderShift:
			return fmt.Errorf("the ticket is for the database that has replaced %s as node %s", n.path, t.Node)
		case granted>>32 == s.Address.Incarnation>>32:
			done = true
			return nil
		case s.Rekeying == nil:
			s.Rekeying = make([]byte, len(joiner))
			rand.Read(s.Rekeying)
		}
		joiner = [16]byte(s.Rekeying)
		return nil
	})
	return joiner, done, err
}

// Rekey gives the node the key that a ticket was redeemed for. As after a fork, its kept
// files go again, the hub skips what it has had, and the node is refreshed.
func (n *Node) Rekey(ctx context.Context, grant comms.Grant, urls []string) error {
	return n.update(ctx, "node rekey", func() error {
		n.state.Rekeying, n.state.Barred = nil, ""
		if len(urls) > 0 {
			n.state.learnURLs(urls)
		}
		return n.startChain(grant.Address.Incarnation, grant.Key)
	})
}
