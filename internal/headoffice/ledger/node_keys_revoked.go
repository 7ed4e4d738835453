package ledger

import (
	"slices"
	"time"

	"github.com/satchel/satchel/txfile"
)

// Revocation is what the hub needs to keep an ended key's work as rejects.
type Revocation struct {
	KeyID uint32 `json:"KeyID"`
	// Added is when the key's holder became the node, and Cycle the hub's last when it ceased to be.
	Added time.Time `json:"Added,omitzero"`
	Cycle uint64    `json:"Cycle,omitempty"`
	// Incarnations are those of the key, as far as they had got.
	Incarnations []*Incarnation `json:"Incarnations,omitempty"`
	// Delivered has the files that were in the mailbox then, until each is read.
	// Unlisted is set if the mailbox could not be asked.
	Delivered []Delivery `json:"Delivered,omitempty"`
	Unlisted  bool       `json:"Unlisted,omitempty"`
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

// Revocation returns that of one of the node's keys, or nil if it has no record of one.
func (n *Node) Revocation(key uint32) *Revocation {
	at := slices.IndexFunc(n.Revocations, func(r *Revocation) bool { return r.KeyID == key })
	if at < 0 {
		return nil
	}
	return n.Revocations[at]
}

// Incarnation returns the one with that id, which has sent nothing if the hub never knew it.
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
		i.End()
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
func (s NodeKeyStore) HasRevokedTx(node int64, key uint32, number uint64, d Digest) (bool, error) {
	found, err := queryInt(s.db,
		"SELECT count(*) FROM satchel_revoked_txs WHERE node = ? AND key_id = ? AND number = ? AND digest = ?",
		node, key, int64(number), d.packed())
	return found > 0, err
}

// SaveRevokedTx records that a transaction of an ended key has been kept as a reject.
func (s NodeKeyStore) SaveRevokedTx(node int64, key uint32, number uint64, d Digest) error {
	return s.db.Post("INSERT INTO satchel_revoked_txs (node, key_id, number, digest) VALUES (?, ?, ?, ?)",
		node, key, int64(number), d.packed())
}
