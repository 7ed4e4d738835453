package ledger

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// keysOfHolder is how many key ids one holder of a node's name can have. They
// differ only in their low bits, so that even a restored hub can tell a new key
// for the same database from the key of another.
const keysOfHolder = 1 << (txfile.HolderShift - 32)

// SameHolder reports whether two key ids of a node belong to one database, or its copies.
func SameHolder(a, b uint32) bool { return a/keysOfHolder == b/keysOfHolder }

// IsOfHolder reports whether an incarnation is of the name's present holder, under any of its keys.
func (n *Node) IsOfHolder(incarnation uint64) bool {
	return SameHolder(KeyID(txfile.Incarnation(incarnation)), n.KeyID)
}

// KeyForNewHolder returns a key id for another database than any that has had the name.
func (n *Node) KeyForNewHolder() uint32 {
	for {
		key := rand.Uint32()
		related := func(other uint32) bool { return SameHolder(key, other) }
		if !related(0) && !related(n.KeyID) && !slices.ContainsFunc(n.EndedKeys, related) {
			return key
		}
	}
}

// KeyForSameHolder returns a key id that the node's database has not had.
func (n *Node) KeyForSameHolder() (uint32, error) {
	first := n.KeyID - n.KeyID%keysOfHolder
	for _, offset := range rand.Perm(keysOfHolder) {
		key := first + uint32(offset)
		if key != 0 && key != n.KeyID && !slices.Contains(n.EndedKeys, key) {
			return key, nil
		}
	}
	return 0, fmt.Errorf("%s has used up its keys; revoke it, and add it again", n.Name)
}

// NodeKeyStore ends and replaces the keys that seal a node's files.
type NodeKeyStore struct{ db engine.Ledger }

func (s NodeKeyStore) counters() CounterStore { return CounterStore(s) }

func (s NodeKeyStore) files() FileStore { return FileStore(s) }

func (s NodeKeyStore) incarnations() IncarnationStore { return IncarnationStore(s) }

func (s NodeKeyStore) memos() MemoStore { return MemoStore(s) }

func (s NodeKeyStore) meta() MetaStore { return MetaStore(s) }

func (s NodeKeyStore) nodes() NodeStore { return NodeStore(s) }

// Replace ends the key of a node, even a revoked node, for another key of the same holder. The node's incarnations
// get no more files. They stay on record, since the database sends its kept files again under the new key, and the
// hub must recognise the files. The caller saves the node.
func (s NodeKeyStore) Replace(n *Node, key uint32) error {
	incarnations, err := s.incarnations().OfNodes(n.ID)
	if err != nil {
		return err
	}
	if revocation := n.Revocation(n.KeyID); revocation != nil {
		incarnations = revocation.Incarnations
		n.State = Active
	}
	for _, i := range incarnations {
		i.MakeDormant()
		if err := s.files().DropThrough(i, math.MaxInt64); err != nil {
			return err
		}
		if err := s.incarnations().Save(i); err != nil {
			return err
		}
	}
	n.EndedKeys = append(n.EndedKeys, n.KeyID)
	n.KeyID = key
	n.Ticket = nil
	n.DropApplicant(key)
	_, err = s.counters().Add(RegistryCounter, 1)
	return err
}

// successor returns the key that replaced an ended key in the same database, or 0.
func (n *Node) successor(key uint32) uint32 {
	keys := append(slices.Clone(n.EndedKeys), n.KeyID)
	for _, later := range keys[slices.Index(keys, key)+1:] {
		if SameHolder(later, key) {
			return later
		}
	}
	return 0
}

// RepeatReplacements replaces each key in force that is known to have had a successor.
func (s NodeKeyStore) RepeatReplacements(ended []EndedKey) error {
	successors := map[EndedKey]uint32{}
	for _, e := range ended {
		if e.Successor != 0 {
			successors[EndedKey{Node: e.Node, KeyID: e.KeyID}] = e.Successor
		}
	}
	for e := range successors {
		n, err := s.nodes().ByName(e.Node)
		if err != nil {
			return err
		}
		if n == nil || n.KeyID != e.KeyID || n.State == Revoked {
			continue
		}
		next := successors[e]
		for next != 0 && !n.HasEnded(next) {
			if err := s.Replace(n, next); err != nil {
				return err
			}
			next = successors[EndedKey{Node: n.Name, KeyID: next}]
		}
		if err := s.nodes().Save(n); err != nil {
			return err
		}
	}
	return nil
}

// Rekeyed reports whether the node's ticket is for a new key, and not for a new database.
func (n *Node) Rekeyed() bool { return n.Ticket != nil && n.Ticket.ID == n.KeyID }

// AwaitsDatabase reports whether the node has been added, and no database has become it yet.
func (n *Node) AwaitsDatabase() bool {
	unusedTicket := n.Ticket != nil && n.Ticket.Joiner == nil
	return n.Unfinished || unusedTicket && !n.Rekeyed()
}

// lastHolderResult answers the requests that a name's last holder has left open.
const lastHolderResult = "the node was replaced before it answered"

// HandOverName readies a node for the next holder of its name, who must get nothing of the last holder's. The
// rejects stay, with the new keys that they may need: their writer's key tells them apart. cycle is the hub's
// last. The caller gives the node its new key, and saves the node.
func (s NodeKeyStore) HandOverName(n *Node, cycle txfile.Cycle) error {
	n.RebuiltFrom = nil
	if err := RelayedStore(s).drop(n.Name); err != nil {
		return err
	}
	return s.endHolder(n, cycle)
}

func (s NodeKeyStore) endHolder(n *Node, cycle txfile.Cycle) error {
	n.EndedKeys = append(n.EndedKeys, n.KeyID)
	n.AckedNotice = n.LastNotice
	n.PausedBy = 0
	n.ForkPoints = nil
	// The next cycle records the loss of what the last holder had.
	n.FirstBase = cycle + 1
	pathsBelow := n.Name + "/"
	err := s.db.ExecQueued(`UPDATE satchel_requests SET state = 'rejected', result = ?, call = coalesce(call, 0)
		WHERE (node = ? OR substr(node, 1, CAST(? AS INTEGER)) = ?) AND state = 'pending'`,
		lastHolderResult, n.Name, utf8.RuneCountInString(pathsBelow), pathsBelow)
	if err != nil {
		return err
	}
	return s.nodes().dropDatabaseRecords(n)
}
