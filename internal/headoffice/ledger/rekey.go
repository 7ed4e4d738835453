package ledger

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/satchel/satchel/txfile"
)

// keysOfHolder is how many key ids one holder of a node's name can have. They
// differ only in their low bits, so that even a restored hub can tell a new key
// for the same database from the key of another.
const keysOfHolder = 1 << (txfile.HolderShift - 32)

// SameHolder reports whether two key ids of a node belong to one database, or its copies.
func SameHolder(a, b uint32) bool { return a/keysOfHolder == b/keysOfHolder }

// Holds reports whether an incarnation is of the name's present holder, under any of its keys.
func (n *Node) Holds(incarnation uint64) bool {
	return SameHolder(KeyID(txfile.Incarnation(incarnation)), n.KeyID)
}

// KeyForNewHolder returns a key id for another database than any that has had the name.
func (n *Node) KeyForNewHolder() uint32 {
	for {
		key := rand.Uint32()
		related := func(other uint32) bool { return SameHolder(key, other) }
		if !related(0) && !related(n.KeyID) && !slices.ContainsFunc(n.Ended, related) {
			return key
		}
	}
}

// KeyForSameHolder returns a key id that the node's database has not had.
func (n *Node) KeyForSameHolder() (uint32, error) {
	first := n.KeyID - n.KeyID%keysOfHolder
	for _, offset := range rand.Perm(keysOfHolder) {
		key := first + uint32(offset)
		if key != 0 && key != n.KeyID && !slices.Contains(n.Ended, key) {
			return key, nil
		}
	}
	return 0, fmt.Errorf("%s has used up its keys; revoke it, and add it again", n.Name)
}

// ReplaceKey ends the key of a node, even a revoked one, for another of the same holder.
// Its incarnations get no more files. They stay on record, since the database sends its
// kept files again under the new key, and the hub must know them. The caller saves the node.
func (l Ledger) ReplaceKey(n *Node, key uint32) error {
	incarnations, err := l.Incarnations(n.ID)
	if err != nil {
		return err
	}
	if revocation := n.Revocation(n.KeyID); revocation != nil {
		incarnations = revocation.Incarnations
		n.State = Active
	}
	for _, i := range incarnations {
		i.Sleep()
		if err := l.DropFiles(i, math.MaxInt64); err != nil {
			return err
		}
		if err := l.SaveIncarnation(i); err != nil {
			return err
		}
	}
	n.Ended = append(n.Ended, n.KeyID)
	n.KeyID, n.Ticket = key, nil
	n.DropApplicant(key)
	_, err = l.Count(Registry, 1)
	return err
}

// successor returns the key that replaced an ended one in the same database, or 0.
func (n *Node) successor(key uint32) uint32 {
	keys := append(slices.Clone(n.Ended), n.KeyID)
	for _, later := range keys[slices.Index(keys, key)+1:] {
		if SameHolder(later, key) {
			return later
		}
	}
	return 0
}

// RepeatRekeys replaces each key in force that is known to have had a successor.
func (l Ledger) RepeatRekeys(ended []EndedKey) error {
	successors := map[EndedKey]uint32{}
	for _, e := range ended {
		if e.Successor != 0 {
			successors[EndedKey{Node: e.Node, KeyID: e.KeyID}] = e.Successor
		}
	}
	for e := range successors {
		n, err := l.Node(e.Node)
		if err != nil {
			return err
		}
		if n == nil || n.KeyID != e.KeyID || n.State == Revoked {
			continue
		}
		for next := successors[e]; next != 0 && !n.HasEnded(next); next = successors[EndedKey{Node: n.Name, KeyID: next}] {
			if err := l.ReplaceKey(n, next); err != nil {
				return err
			}
		}
		if err := l.SaveNode(n); err != nil {
			return err
		}
	}
	return nil
}

// Rekeyed reports whether the node's ticket is for a new key, and not for a new database.
func (n *Node) Rekeyed() bool { return n.Ticket != nil && n.Ticket.ID == n.KeyID }

// AwaitsDatabase reports whether the node has been added, and no database has become it yet.
func (n *Node) AwaitsDatabase() bool {
	return n.Unfinished || n.Ticket != nil && n.Ticket.Joiner == nil && !n.Rekeyed()
}
