package node

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/txfile"
)

// BeginRekey checks that a ticket for a new key is for this database, and returns the secret by which
// to redeem the ticket; or done, if the node has that key already. It can be called again after
// a failure. The caller holds the Lock, as for Rekey.
func (n *Node) BeginRekey(ctx context.Context, t comms.Ticket) (secret [16]byte, done bool, err error) {
	err = n.update(ctx, "node begin rekey", func() error {
		s := n.state
		granted := txfile.Incarnation(t.ID) << ticketShift
		switch {
		case t.Hub != s.Address.Hub:
			return fmt.Errorf("the ticket is from another hub than that of %s", n.path)
		case t.Node != s.Address.Node:
			return fmt.Errorf("the ticket is for node %s, and %s is node %s", t.Node, n.path, s.Address.Node)
		case granted>>txfile.HolderShift != s.Address.Incarnation>>txfile.HolderShift:
			return fmt.Errorf("the ticket is for the database that has replaced %s as node %s", n.path, t.Node)
		case granted>>ticketShift == s.Address.Incarnation>>ticketShift:
			done = true
			return nil
		case s.RekeySecret == nil:
			s.RekeySecret = make([]byte, len(secret))
			rand.Read(s.RekeySecret)
		}
		secret = [16]byte(s.RekeySecret)
		return nil
	})
	return secret, done, err
}

// Rekey gives the node the key that a ticket was redeemed for. As after a fork, the node sends its kept
// files again, the hub skips what it has had, and the node is refreshed.
func (n *Node) Rekey(ctx context.Context, grant comms.Grant, urls []string) error {
	return n.update(ctx, "node rekey", func() error {
		n.state.RekeySecret = nil
		n.state.Restriction = ""
		if len(urls) > 0 {
			n.state.learnURLs(urls)
		}
		return n.startChain(grant.Address.Incarnation, grant.Key)
	})
}
