package ledger

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/memory"
	"github.com/satchel/satchel/txfile"
)

// copyTables hold each Copy, the pieces that its value consists of, and the content of each piece once.
const copyTables = `
CREATE TABLE satchel_copies (digest BLOB NOT NULL, source BLOB NOT NULL, node BIGINT NOT NULL, tbl BIGINT NOT NULL,
  col BIGINT NOT NULL, key BLOB NOT NULL, sent BIGINT NOT NULL, checked BIGINT NOT NULL, outdated BIGINT NOT NULL,
  PRIMARY KEY (digest, source));
CREATE INDEX satchel_copies_by_check ON satchel_copies (checked);
CREATE TABLE satchel_copy_pieces (digest BLOB NOT NULL, place BIGINT NOT NULL, piece BLOB NOT NULL,
  PRIMARY KEY (digest, place)) WITHOUT ROWID;
CREATE INDEX satchel_copy_pieces_by_piece ON satchel_copy_pieces (piece);
CREATE TABLE satchel_pieces (piece BLOB NOT NULL PRIMARY KEY, content BLOB NOT NULL);
`

func addCopyTables(l Ledger, _ *State) error { return l.Tx.Define(copyTables) }

// Copy says why the hub keeps a large value: a node has written it, or nodes were sent it in a row. Either may come
// back with a patch against that value, after the hub's row has changed.
type Copy struct {
	Digest delta.Digest
	// Node is the node that has written the value, or 0 if the value was sent.
	Node engine.NodeID
	// Table, Column and Key say where the value was sent. Key is in the form that nodes have.
	Table  txfile.TableID
	Column txfile.ColumnID
	Key    []any
	// Sent is the first cycle that has sent the value there.
	Sent txfile.Cycle
	// Checked is the cycle from which the copy stays for `retain`. After that an Outdated copy goes, and any
	// other is compared with its row.
	Checked  txfile.Cycle
	Outdated bool
}

// source tells the copies of one value apart. The key itself may be too long for an index.
func (c Copy) source() []byte {
	var name []byte
	for _, id := range []uint64{uint64(c.Node), uint64(c.Table), uint64(c.Column)} {
		name = binary.AppendUvarint(name, id)
	}
	digest := sha256.Sum256(value.AppendRow(name, c.Key))
	return digest[:16]
}

// CopyStore holds large values by their content. Values that have pieces in common share those.
type CopyStore struct{ db engine.Ledger }

// Copies gives access to the large values that nodes may send patches against.
func (l Ledger) Copies() CopyStore { return CopyStore{l.Tx} }

// Save stores a copy, or renews it. The value's pieces are stored afterwards.
func (s CopyStore) Save(c Copy) error {
	return s.db.ExecQueued(`INSERT INTO satchel_copies (digest, source, node, tbl, col, key, sent, checked, outdated)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (digest, source) DO UPDATE SET checked = excluded.checked, outdated = excluded.outdated`,
		c.Digest[:], c.source(), c.Node, c.Table, c.Column, value.AppendRow([]byte{}, c.Key),
		c.Sent, c.Checked, boolToInt(c.Outdated))
}

// SavePiece stores the piece at one place of a value, counted from 0. The piece's Content may be empty if
// HasPiece is true of it.
func (s CopyStore) SavePiece(of delta.Digest, place int, p delta.Piece) error {
	const list = "INSERT INTO satchel_copy_pieces (digest, place, piece) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
	if err := s.db.ExecQueued(list, of[:], place, p.Digest[:]); err != nil {
		return err
	}
	if len(p.Content) == 0 {
		return nil
	}
	const store = "INSERT INTO satchel_pieces (piece, content) VALUES (?, ?) ON CONFLICT DO NOTHING"
	return s.db.ExecQueued(store, p.Digest[:], p.Content)
}

// HasPiece reports whether the content of a piece is stored.
func (s CopyStore) HasPiece(piece delta.Digest) (bool, error) {
	found, err := queryInt(s.db, "SELECT count(*) FROM satchel_pieces WHERE piece = ?", piece[:])
	return found > 0, err
}

// Size returns how many bytes of a value are stored.
func (s CopyStore) Size(of delta.Digest) (int, error) {
	size, err := queryInt(s.db, `SELECT sum(length(p.content)) FROM satchel_copy_pieces c
		JOIN satchel_pieces p ON p.piece = c.piece WHERE c.digest = ?`, of[:])
	return int(size), err
}

// Read returns the bytes of a value, or nil unless they are all there.
func (s CopyStore) Read(of delta.Digest) ([]byte, error) {
	size, err := s.Size(of)
	if err != nil || size == 0 {
		return nil, err
	}
	memory.MakeRoom(size)
	content := make([]byte, 0, size)
	err = s.db.Query(`SELECT (SELECT p.content FROM satchel_pieces p WHERE p.piece = c.piece)
		FROM satchel_copy_pieces c WHERE c.digest = ? ORDER BY c.place`, func(row []any) error {
		piece, _ := row[0].([]byte)
		content = append(content, piece...)
		return nil
	}, of[:])
	if err != nil || delta.DigestOf(content) != of {
		return nil, err
	}
	return content, nil
}

// IsCurrent reports whether a copy is stored, and not as outdated.
func (s CopyStore) IsCurrent(c Copy) (bool, error) {
	const sql = "SELECT count(*) FROM satchel_copies WHERE digest = ? AND source = ? AND outdated = 0"
	found, err := queryInt(s.db, sql, c.Digest[:], c.source())
	return found > 0, err
}

// Of returns the copies of a value that a node has written, or that were sent in a column.
func (s CopyStore) Of(digest delta.Digest, node engine.NodeID, t txfile.TableID, c txfile.ColumnID) ([]Copy, error) {
	return s.list("digest = ? AND (node = ? OR node = 0 AND tbl = ? AND col = ?) ORDER BY node DESC",
		digest[:], node, t, c)
}

// Due returns some of the copies that were last checked in a cycle up to horizon, oldest first.
func (s CopyStore) Due(horizon txfile.Cycle, limit int) ([]Copy, error) {
	return s.list("checked <= ? ORDER BY checked LIMIT ?", horizon, limit)
}

func (s CopyStore) list(condition string, args ...any) (copies []Copy, err error) {
	const sql = "SELECT digest, node, tbl, col, key, sent, checked, outdated FROM satchel_copies WHERE "
	err = s.db.Query(sql+condition, func(row []any) error {
		key, _ := row[4].([]byte)
		copies = append(copies, Copy{
			Digest: delta.Digest(row[0].([]byte)), Node: engine.NodeID(row[1].(int64)),
			Table: txfile.TableID(row[2].(int64)), Column: txfile.ColumnID(row[3].(int64)), Key: value.ReadRow(key),
			Sent: txfile.Cycle(row[5].(int64)), Checked: txfile.Cycle(row[6].(int64)), Outdated: row[7].(int64) != 0,
		})
		return nil
	}, args...)
	return copies, err
}

// Drop deletes a copy, and the pieces that no other copy needs. The caller holds the hub's lock alone.
func (s CopyStore) Drop(c Copy) error {
	digest := c.Digest[:]
	err := s.db.ExecQueued("DELETE FROM satchel_copies WHERE digest = ? AND source = ?", digest, c.source())
	if err != nil {
		return err
	}
	others, err := queryInt(s.db, "SELECT 1 FROM satchel_copies WHERE digest = ? LIMIT 1", digest)
	if err != nil || others > 0 {
		return err
	}
	err = s.db.ExecQueued(`DELETE FROM satchel_pieces WHERE piece IN (SELECT c.piece FROM satchel_copy_pieces c
		WHERE c.digest = ? AND NOT EXISTS (
			SELECT 1 FROM satchel_copy_pieces other WHERE other.piece = c.piece AND other.digest <> c.digest))`, digest)
	if err != nil {
		return err
	}
	return s.db.ExecQueued("DELETE FROM satchel_copy_pieces WHERE digest = ?", digest)
}
