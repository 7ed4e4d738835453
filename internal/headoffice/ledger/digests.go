package ledger

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// Digest is what the hub remembers of a transaction, to know it again.
type Digest struct {
	Tags    uint32 `json:"Tags"`
	Changes uint32 `json:"Changes"`
}

// DigestStore holds a Digest of each transaction that has a verdict.
type DigestStore struct{ db engine.Ledger }

// Save stores the digests of an incarnation's transactions up to number last. cycle will carry their verdicts.
func (s DigestStore) Save(i *Incarnation, last txfile.TxNumber, cycle txfile.Cycle, digests []Digest) error {
	if len(digests) == 0 {
		return nil
	}
	stored, err := binary.Append(nil, binary.LittleEndian, digests)
	if err != nil {
		return err
	}
	const sql = "INSERT INTO satchel_digests (node, incarnation, last, cycle, digests) VALUES (?, ?, ?, ?, ?)"
	return s.db.ExecQueued(sql, i.Node, int64(i.ID), last, cycle, stored)
}

// From returns the digests of an incarnation's transactions from number tx on, as far as they were stored
// together. It returns none if the digest of tx is purged.
func (s DigestStore) From(i *Incarnation, tx txfile.TxNumber) (digests []Digest, err error) {
	const sql = "SELECT last, digests FROM satchel_digests " +
		"WHERE node = ? AND incarnation = ? AND last >= ? ORDER BY last LIMIT 1"
	err = s.db.Query(sql,
		func(row []any) error {
			stored := row[1].([]byte)
			count := int(txfile.TxNumber(row[0].(int64)) - tx + 1)
			at := len(stored) - count*binary.Size(Digest{})
			if at < 0 {
				return nil
			}
			digests = make([]Digest, count)
			_, err := binary.Decode(stored[at:], binary.LittleEndian, digests)
			return err
		}, i.Node, int64(i.ID), tx)
	return digests, err
}

func (d Digest) packed() int64 { return int64(d.Tags)<<32 | int64(d.Changes) }
