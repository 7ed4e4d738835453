package ledger

import (
	"fmt"
	"time"

	"github.com/satchel/satchel/txfile"
)

// The states of a node.
const (
	Active  = "active"
	Paused  = "paused"
	Revoked = "revoked"
)

// Node is an entry of the registry.
type Node struct {
	ID    int64     `json:"ID"`
	Name  string    `json:"Name"`
	State string    `json:"State"`
	Added time.Time `json:"Added"`
	// KeyID selects its key, and Ended lists those that it had before.
	KeyID uint32   `json:"KeyID"`
	Ended []uint32 `json:"Ended,omitempty"`
	// Inherited is the key that it had in the copy from which the present epoch went on, if that is known.
	Inherited uint32 `json:"Inherited,omitempty"`
	// Floor is the first Base of its incarnations, if the name has had another holder.
	// What that one lost up to this cycle gives them no authority.
	Floor uint64 `json:"Floor,omitempty"`
	// Revocations has one for each key that was ended while it may have had work.
	Revocations []*Revocation `json:"Revocations,omitempty"`
	// Applicants are the unknown keys that wait to be admitted under its name.
	Applicants []Applicant `json:"Applicants,omitempty"`
	// Unfinished is set until `node add` has put its database in place.
	Unfinished bool    `json:"Unfinished,omitempty"`
	Ticket     *Ticket `json:"Ticket,omitempty"`
	// PausedBy is a reject whose table has `on_reject: pause`.
	PausedBy int64 `json:"PausedBy,omitempty"`
	// Notices is the id of its last notice, and Noticed of the last that it has had.
	Notices int64 `json:"Notices,omitempty"`
	Noticed int64 `json:"Noticed,omitempty"`
	// Forgotten is the last cycle whose new keys for it, or discarded rejects, have been purged.
	Forgotten uint64 `json:"Forgotten,omitempty"`
	// Leased counts the keys that it has been given, by table.
	Leased map[txfile.TableID]int64 `json:"Leased,omitempty"`
	// Claims counts the epochs that began on its word that the hub was restored, and Skipped
	// the keys that those passed over.
	Claims  int       `json:"Claims,omitempty"`
	Skipped KeyCounts `json:"Skipped,omitempty"`
	// Parted has, for two incarnations, the first transaction that they do not share.
	Parted map[uint64]map[uint64]uint64 `json:"Parted,omitempty"`
	// Resends counts how often its rows have lately been read for it.
	Resends Resends `json:"Resends,omitzero"`
	// Forked is when a restore or a copy of it was last noticed.
	Forked time.Time `json:"Forked,omitzero"`
}

// KeyCounts has a number of keys for each table.
type KeyCounts = map[txfile.TableID]int64

// Stored returns what SaveNode would write.
func (n *Node) Stored() string { return encode(n) }

// Ticket lets one caller become the node.
type Ticket struct {
	ID      uint32    `json:"ID"`
	Expires time.Time `json:"Expires"`
	// Joiner is the caller that used it.
	Joiner []byte `json:"Joiner,omitempty"`
}

// Part records where two incarnations went different ways.
func (n *Node) Part(a, b txfile.Incarnation, tx uint64) {
	if n.Parted == nil {
		n.Parted = map[uint64]map[uint64]uint64{}
	}
	for _, pair := range [][2]uint64{{uint64(a), uint64(b)}, {uint64(b), uint64(a)}} {
		if n.Parted[pair[0]] == nil {
			n.Parted[pair[0]] = map[uint64]uint64{}
		}
		n.Parted[pair[0]][pair[1]] = tx
	}
}

// Node returns the node of that name, or nil.
func (l Ledger) Node(name string) (*Node, error) {
	return first[Node](l, "SELECT data FROM satchel_nodes WHERE name = ?", name)
}

// Nodes returns them all, by name.
func (l Ledger) Nodes() ([]*Node, error) {
	return all[Node](l, "SELECT data FROM satchel_nodes ORDER BY name")
}

// NodeIDs returns those of the nodes that lists can name.
func (l Ledger) NodeIDs() (map[string]int64, error) {
	ids := map[string]int64{}
	return ids, l.Tx.Query("SELECT name, id FROM satchel_nodes WHERE state <> 'revoked'", func(row []any) error {
		ids[row[0].(string)] = row[1].(int64)
		return nil
	})
}

// SaveNode stores a node, and gives a new one its id.
func (l Ledger) SaveNode(n *Node) (err error) {
	if n.ID == 0 {
		n.ID, err = l.Count(NodeCount, 1)
		if err != nil {
			return err
		}
	}
	return l.Tx.Post(`INSERT INTO satchel_nodes (id, name, state, data) VALUES (?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, data = excluded.data`, n.ID, n.Name, n.State, encode(n))
}

// ForgetNode drops all that belongs to a node's earlier database, but for its
// rejects and the new keys that those may need.
func (l Ledger) ForgetNode(n *Node) error {
	if err := l.Tx.Post("DELETE FROM satchel_params WHERE node = ?", n.Name); err != nil {
		return err
	}
	if err := l.Tx.Post("DELETE FROM satchel_notices WHERE node = ?", n.ID); err != nil {
		return err
	}
	return l.DropIncarnations(n.ID)
}

// Params returns the parameters of all nodes.
func (l Ledger) Params() (map[string]map[string][]string, error) {
	params := map[string]map[string][]string{}
	return params, l.Tx.Query("SELECT node, name, value FROM satchel_params ORDER BY 1, 2, 3", func(row []any) error {
		node, name := row[0].(string), row[1].(string)
		if params[node] == nil {
			params[node] = map[string][]string{}
		}
		params[node][name] = append(params[node][name], fmt.Sprint(row[2]))
		return nil
	})
}

// SetParams replaces the values of the named parameters. One with none goes.
func (l Ledger) SetParams(node string, params map[string][]string) error {
	for name, values := range params {
		if err := l.Tx.Post("DELETE FROM satchel_params WHERE node = ? AND name = ?", node, name); err != nil {
			return err
		}
		for _, v := range values {
			err := l.Tx.Post("INSERT INTO satchel_params (node, name, value) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", node, name, v)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Priorities returns the `priority` parameter of each node that has one, by id.
func (l Ledger) Priorities() (map[int64]string, error) {
	priorities := map[int64]string{}
	return priorities, l.Tx.Query(`SELECT n.id, p.value FROM satchel_params p JOIN satchel_nodes n ON n.name = p.node
		WHERE p.name = 'priority'`, func(row []any) error {
		priorities[row[0].(int64)] = row[1].(string)
		return nil
	})
}

// Registry is the counter that rises whenever a node or a parameter changes, so
// that the lists run again.
const Registry = "registry"

// NodeCount is the counter of the nodes ever added.
const NodeCount = "nodes"
