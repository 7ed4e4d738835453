package ledger

import (
	"encoding/json"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// The states of a node.
const (
	Active  = "active"
	Paused  = "paused"
	Revoked = "revoked"
)

// Node is an entry of the registry. node_transitions.go has the ways in which it changes.
type Node struct {
	ID    engine.NodeID `json:"ID"`
	Name  string        `json:"Name"`
	State string        `json:"State"`
	Added time.Time     `json:"Added"`
	// KeyID selects the node's key.
	KeyID uint32 `json:"KeyID"`
	// EndedKeys lists the ids of the keys that the node had before.
	EndedKeys []uint32 `json:"Ended,omitempty"`
	// InheritedKey is the key that the node had in the copy from which the present epoch went on, if that is known.
	InheritedKey uint32 `json:"Inherited,omitempty"`
	// FirstBase is the first Base of the node's incarnations, if the name has had another holder. What that holder
	// lost up to this cycle gives them no authority.
	FirstBase txfile.Cycle `json:"Floor,omitempty"`
	// RebuiltFrom has a key of each lost branch whose place the node has taken, oldest first.
	RebuiltFrom []uint32 `json:"RebuiltFrom,omitempty"`
	// Revocations has an entry for each key that was ended while it may have had work.
	Revocations []*Revocation `json:"Revocations,omitempty"`
	// Stranded has the node's files that wait although their turn will not come.
	Stranded []*StrandedFile `json:"Stranded,omitempty"`
	// StrandedTxs is the highest number of a transaction that has been kept from such a file.
	StrandedTxs txfile.TxNumber `json:"StrandedTxs,omitempty"`
	// Applicants are the unknown keys that wait to be admitted under its name.
	Applicants []Applicant `json:"Applicants,omitempty"`
	// Unfinished is set until `node add` has put its database in place.
	Unfinished bool    `json:"Unfinished,omitempty"`
	Ticket     *Ticket `json:"Ticket,omitempty"`
	// PausedBy is a reject whose table has `on_reject: pause`.
	PausedBy int64 `json:"PausedBy,omitempty"`
	// LastNotice is the id of the node's last notice.
	LastNotice int64 `json:"Notices,omitempty"`
	// AckedNotice is the id of the last notice that the node has received.
	AckedNotice int64 `json:"Noticed,omitempty"`
	// PurgedThrough is the last cycle whose new keys or discarded rejects, for this node, have been purged.
	PurgedThrough txfile.Cycle `json:"Forgotten,omitempty"`
	// Leased counts the keys that the node has been given, by table.
	Leased map[txfile.TableID]int64 `json:"Leased,omitempty"`
	// SpentUntil has, by table, the time up to which a branch has spent its allowance. See sublease.Allow.
	SpentUntil map[txfile.TableID]time.Time `json:"SpentUntil,omitempty"`
	// Claims counts the epochs that began on the node's word that the hub was restored.
	Claims int `json:"Claims,omitempty"`
	// Skipped counts the keys that the epochs in Claims passed over.
	Skipped KeyCounts `json:"Skipped,omitempty"`
	// ForkPoints has, for two incarnations, the first transaction that they do not share.
	ForkPoints map[uint64]map[uint64]txfile.TxNumber `json:"Parted,omitempty"`
	// Resends counts how often the node's rows have lately been read.
	Resends Resends `json:"Resends,omitzero"`
	// Forked is when a restore or a copy of the node was last noticed.
	Forked time.Time `json:"Forked,omitzero"`
}

// KeyCounts has a number of keys for each table.
type KeyCounts = map[txfile.TableID]int64

// Encoded returns the JSON that NodeStore.Save would write.
func (n *Node) Encoded() string { return encode(n) }

// Ticket lets one caller become the node.
type Ticket struct {
	ID      uint32    `json:"ID"`
	Expires time.Time `json:"Expires"`
	// Joiner is the caller that used the ticket.
	Joiner []byte `json:"Joiner,omitempty"`
}

// NodeStore is the registry of nodes.
type NodeStore struct{ db engine.Ledger }

func (s NodeStore) counters() CounterStore { return CounterStore(s) }

func (s NodeStore) incarnations() IncarnationStore { return IncarnationStore(s) }

// ByName returns the node of that name, or nil.
func (s NodeStore) ByName(name string) (*Node, error) {
	return queryFirst[Node](s.db, "SELECT data FROM satchel_nodes WHERE name = ?", name)
}

// All returns every node, in order of name.
func (s NodeStore) All() ([]*Node, error) {
	return queryAll[Node](s.db, "SELECT data FROM satchel_nodes ORDER BY name")
}

// IDsByName returns the ids of the nodes that lists can name: all that are not revoked.
func (s NodeStore) IDsByName() (map[string]engine.NodeID, error) {
	ids := map[string]engine.NodeID{}
	err := s.db.Query("SELECT name, id FROM satchel_nodes WHERE state <> 'revoked'", func(row []any) error {
		ids[row[0].(string)] = engine.NodeID(row[1].(int64))
		return nil
	})
	return ids, err
}

// Save stores a node, and gives a new one its id.
func (s NodeStore) Save(n *Node) error {
	if n.ID == 0 {
		id, err := s.counters().Add(NodeCounter, 1)
		if err != nil {
			return err
		}
		n.ID = engine.NodeID(id)
	}
	const sql = `INSERT INTO satchel_nodes (id, name, folded, state, restricted, data) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, restricted = excluded.restricted, data = excluded.data`
	return s.db.ExecQueued(sql, n.ID, n.Name, mailbox.FoldName(n.Name), n.State, boolToInt(n.isRestricted()), encode(n))
}

// dropDatabaseRecords drops all that belongs to a node's earlier database, except its rejects and the new keys
// that they may need.
func (s NodeStore) dropDatabaseRecords(n *Node) error {
	if err := s.db.ExecQueued("DELETE FROM satchel_params WHERE node = ?", n.Name); err != nil {
		return err
	}
	if err := s.db.ExecQueued("DELETE FROM satchel_notices WHERE node = ?", n.ID); err != nil {
		return err
	}
	return s.incarnations().drop(n.ID)
}

// IDOf returns the id of the node of that name, or 0.
func (s NodeStore) IDOf(name string) (engine.NodeID, error) {
	id, err := queryInt(s.db, "SELECT id FROM satchel_nodes WHERE name = ?", name)
	return engine.NodeID(id), err
}

// WithIncarnations returns the node with that id, and its incarnations, in one query.
func (s NodeStore) WithIncarnations(id engine.NodeID) (node *Node, incarnations []*Incarnation, err error) {
	node = &Node{}
	err = s.db.Query(`SELECT 0, id, data FROM satchel_nodes WHERE id = ?
		UNION ALL SELECT 1, id, data FROM satchel_incarnations WHERE node = ? ORDER BY 1, 2`, func(row []any) error {
		var into any = node
		if row[0] == int64(1) {
			incarnations = append(incarnations, &Incarnation{})
			into = incarnations[len(incarnations)-1]
		}
		return json.Unmarshal([]byte(row[2].(string)), into)
	}, id, id)
	return node, incarnations, err
}

// PauseActive pauses each of the named nodes that is active.
func (s NodeStore) PauseActive(names []string) error {
	for _, name := range names {
		n, err := s.ByName(name)
		if err != nil {
			return err
		}
		if n == nil || n.State != Active {
			continue
		}
		n.State = Paused
		if err := s.Save(n); err != nil {
			return err
		}
	}
	return nil
}
