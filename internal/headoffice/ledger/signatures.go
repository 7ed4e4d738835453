package ledger

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/txfile"
)

// signaturesTable has the signature of each large value as it was last sent to nodes.
const signaturesTable = `
CREATE TABLE satchel_signatures (tbl BIGINT NOT NULL, col BIGINT NOT NULL, key BLOB NOT NULL,
  signature BLOB NOT NULL, PRIMARY KEY (tbl, col, key));
`

func addSignaturesTable(l Ledger, _ *State) error { return l.Tx.Define(signaturesTable) }

// Cell names one column of one row.
type Cell struct {
	Table  txfile.TableID
	Column txfile.ColumnID
	// Row is a digest of the row's key, which may itself be too long for an index.
	Row []byte
}

// SignatureStore holds what is needed to send the next version of a large value as a patch. Nothing depends on
// it: without a signature the value goes whole, and a node that cannot use a patch asks for the row.
type SignatureStore struct{ db engine.Ledger }

// Signatures gives access to the signatures of the large values that nodes have.
func (l Ledger) Signatures() SignatureStore { return SignatureStore{l.Tx} }

// Of returns the signature of a cell, or nil.
func (s SignatureStore) Of(c Cell) (signature delta.Signature, err error) {
	const sql = "SELECT signature FROM satchel_signatures WHERE tbl = ? AND col = ? AND key = ?"
	err = s.db.Query(sql, func(row []any) error {
		signature = row[0].([]byte)
		return nil
	}, int64(c.Table), int64(c.Column), c.Row)
	return signature, err
}

// Save stores the signature of a cell.
func (s SignatureStore) Save(c Cell, signature delta.Signature) error {
	return s.db.ExecQueued(`INSERT INTO satchel_signatures (tbl, col, key, signature) VALUES (?, ?, ?, ?)
		ON CONFLICT (tbl, col, key) DO UPDATE SET signature = excluded.signature`,
		int64(c.Table), int64(c.Column), c.Row, []byte(signature))
}

// Drop deletes the signatures of those cells that have one.
func (s SignatureStore) Drop(cells []Cell) error {
	rowsByColumn := map[[2]int64][][]byte{}
	for _, c := range cells {
		column := [2]int64{int64(c.Table), int64(c.Column)}
		rowsByColumn[column] = append(rowsByColumn[column], c.Row)
	}
	const sql = "DELETE FROM satchel_signatures WHERE tbl = ? AND col = ? AND key IN (%s)"
	for column, rows := range rowsByColumn {
		if err := execInChunks(s.db, rows, sql, column[0], column[1]); err != nil {
			return err
		}
	}
	return nil
}

// DropTable deletes the signatures of a table.
func (s SignatureStore) DropTable(table txfile.TableID) error {
	return s.db.ExecQueued("DELETE FROM satchel_signatures WHERE tbl = ?", int64(table))
}
