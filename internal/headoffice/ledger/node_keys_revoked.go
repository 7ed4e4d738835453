package ledger

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// Revocation is what the hub needs to keep an ended key's work as rejects.
type Revocation struct {
	KeyID uint32 `json:"KeyID"`
	// Added is when the key's holder became the node.
	Added time.Time `json:"Added,omitzero"`
	// Cycle is the hub's last cycle when the key ended.
	Cycle txfile.Cycle `json:"Cycle,omitempty"`
	// Incarnations are the key's incarnations, as far as they had got.
	Incarnations []*Incarnation `json:"Incarnations,omitempty"`
	// Delivered has the files that were in the mailbox when the key ended, until each is read.
	Delivered []Delivery `json:"Delivered,omitempty"`
	// Unlisted is set if the mailbox could not be asked.
	Unlisted bool `json:"Unlisted,omitempty"`
	// Unrecorded is set if the hub does not know which of the key's transactions it has had.
	Unrecorded bool `json:"Unrecorded,omitempty"`
	// Late counts the Transactions and the Bytes that have been kept from other files.
	Late Tally `json:"Late,omitzero"`
}

// Delivery identifies an upload.
type Delivery struct {
	Incarnation txfile.Incarnation `json:"Incarnation"`
	Position    txfile.Position    `json:"Position"`
	Size        int64              `json:"Size"`
}

// Revocation returns the revocation of one of the node's keys, or nil if there is no record of it.
func (n *Node) Revocation(key uint32) *Revocation {
	at := slices.IndexFunc(n.Revocations, func(r *Revocation) bool { return r.KeyID == key })
	if at < 0 {
		return nil
	}
	return n.Revocations[at]
}

// Incarnation returns the incarnation with that id. An incarnation that the hub never knew has sent nothing.
func (r *Revocation) Incarnation(id txfile.Incarnation) *Incarnation {
	at := slices.IndexFunc(r.Incarnations, func(i *Incarnation) bool { return i.ID == id })
	if at < 0 {
		return &Incarnation{ID: id, Dormant: true}
	}
	return r.Incarnations[at]
}

// Revoke moves a node's incarnations into a new Revocation, and drops their files.
// The caller changes the node's state or key, and saves it.
func (s NodeKeyStore) Revoke(n *Node) (*Revocation, error) {
	incarnations, err := s.incarnations().OfNodes(n.ID)
	if err != nil {
		return nil, err
	}
	for _, i := range incarnations {
		i.keepOnlyPositions()
	}
	state, err := s.meta().StoredState()
	if err != nil {
		return nil, err
	}
	revocation := &Revocation{KeyID: n.KeyID, Added: n.Added, Cycle: state.Cycle, Incarnations: incarnations}
	n.Revocations = append(n.Revocations, revocation)
	return revocation, s.incarnations().drop(n.ID)
}

// HasRevokedTx reports whether SaveRevokedTx has been called for a transaction.
func (s NodeKeyStore) HasRevokedTx(node engine.NodeID, key uint32, number txfile.TxNumber, d Digest) (bool, error) {
	found, err := queryInt(s.db,
		"SELECT count(*) FROM satchel_revoked_txs WHERE node = ? AND key_id = ? AND number = ? AND digest = ?",
		node, key, int64(number), d.packed())
	return found > 0, err
}

// SaveRevokedTx records that a transaction of an ended key, or of a stranded file, has been kept as a reject.
func (s NodeKeyStore) SaveRevokedTx(node engine.NodeID, key uint32, number txfile.TxNumber, d Digest) error {
	return s.db.ExecQueued("INSERT INTO satchel_revoked_txs (node, key_id, number, digest) VALUES (?, ?, ?, ?)",
		node, key, int64(number), d.packed())
}
