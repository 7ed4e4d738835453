package nodedb

import (
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// catalogMark is SQL for a number that changes when a table is rebuilt or a trigger
// dropped. A trigger cannot read PRAGMA schema_version unless the schema is trusted.
const catalogMark = "((SELECT count(*) FROM sqlite_master) << 32 | (SELECT max(rowid) FROM sqlite_master))"

// Verified returns what SetVerified last recorded.
func (d *DB) Verified() (store.Verification, error) {
	const sql = "SELECT schema_version, (SELECT * FROM pragma_schema_version), request, tx, begun FROM satchel_captured"
	row, err := d.conn.Row(sql)
	if err != nil {
		return store.Verification{}, err
	}
	if row == nil {
		return store.Verification{}, nil
	}
	return store.Verification{
		Checksums:     row[0] != nil,
		SchemaChanged: row[0] != row[1],
		Request:       integer(row[2]),
		Tx:            txfile.TxNumber(integer(row[3])),
		Begun:         txfile.TxNumber(integer(row[4])),
	}, nil
}

// SetVerified records that the checksums and the pending work account for the tables.
// It must follow the transaction's last change of the schema. It only reads if that is on record.
func (d *DB) SetVerified() error {
	now, err := d.conn.Row(`SELECT now.* FROM satchel_captured AS was,
		(SELECT schema_version, (SELECT coalesce(max(id), 0) FROM satchel_requests) AS request, last AS tx
			FROM pragma_schema_version, satchel_capture) AS now
		WHERE (was.schema_version, was.request, was.tx) IS NOT (now.schema_version, now.request, now.tx)`)
	if err != nil {
		return err
	}
	if now == nil {
		return nil
	}
	return d.exec("UPDATE satchel_captured SET schema_version = ?, request = ?, tx = ?, catalog = "+catalogMark, now...)
}
