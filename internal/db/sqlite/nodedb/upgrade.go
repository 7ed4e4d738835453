package nodedb

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// captureVersion is that of the triggers that InstallCapture installs. Those of an earlier
// version must count as covering the present ones. Their log is then cut as they
// wrote it, and they are renewed with no lapse.
//
//  1. Five triggers on each table.
//  2. Also the signals, the times, and the index that refuses incremental blob writes.
const captureVersion = 2

// tablesOfFormat2 are those that format 1 lacked. In satchel_captured, version is
// that of the installed triggers; the rest is for Verified, with a schema_version of NULL
// while there are no checksums.
const tablesOfFormat2 = `
CREATE TABLE satchel_captured (version INTEGER NOT NULL, schema_version INTEGER, request INTEGER NOT NULL,
  tx INTEGER NOT NULL, catalog INTEGER NOT NULL, begun INTEGER NOT NULL);
INSERT INTO satchel_captured VALUES (1, NULL, 0, 0, 0, 0);
CREATE TABLE satchel_choosing (tbl INTEGER PRIMARY KEY);
CREATE TABLE satchel_checksums (tbl INTEGER NOT NULL, page INTEGER NOT NULL, entries BLOB NOT NULL, UNIQUE (tbl, page));
CREATE TABLE satchel_own (id INTEGER PRIMARY KEY, tx INTEGER NOT NULL, base INTEGER NOT NULL, standing INTEGER NOT NULL,
  tbl INTEGER NOT NULL, key BLOB NOT NULL, content BLOB NOT NULL, change INTEGER NOT NULL DEFAULT 0);
CREATE TABLE satchel_parts (reject INTEGER PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL);
CREATE TABLE satchel_own_deleted (tx INTEGER NOT NULL, tbl INTEGER NOT NULL, key BLOB NOT NULL,
  col TEXT NOT NULL, value, UNIQUE (tx, tbl, key, col));
`

// UpgradeToFormat2 adds what format 1 lacked. The next InstallCapture renews the triggers.
func (d *DB) UpgradeToFormat2(s *schema.Node) error {
	if err := d.conn.Script(tablesOfFormat2); err != nil {
		return err
	}
	return d.numberUndoRecord(s)
}

func (d *DB) installedVersion() (int64, error) {
	return d.conn.Int("SELECT version FROM satchel_captured")
}

// numberUndoRecord gives the inserts in an undo record of format 1 the transactions
// that made them. The record follows the redone transactions in order.
func (d *DB) numberUndoRecord(s *schema.Node) error {
	makers, err := d.redoneInserts(s)
	if err != nil {
		return err
	}
	var tx uint64
	return d.scan("SELECT id, change FROM satchel_undo WHERE id > ? AND id < ? ORDER BY id", func(row []any) error {
		if c, err := d.decoder.decode(row[1]); err == nil && makesRow(s, c) {
			name := s.Table(c.Table).Row(c.Key)
			if queue := makers[name]; len(queue) > 0 {
				tx, makers[name] = max(tx, queue[0]), queue[1:]
			}
		}
		below, _ := bounds(tx)
		return d.exec("UPDATE satchel_undo SET id = id + ? WHERE id = ?", below, row[0])
	}, 0, int64(1)<<orderBits)
}

// redoneInserts returns, for each row, the redone transactions that insert it or
// give it another key, in order.
func (d *DB) redoneInserts(s *schema.Node) (map[schema.Row][]uint64, error) {
	txs, err := d.Txs(0)
	if err != nil {
		return nil, err
	}
	makers := map[schema.Row][]uint64{}
	for _, tx := range txs {
		if tx.State != store.TxRedone {
			continue
		}
		err := d.IntactChanges(tx, func(c txfile.Change) error {
			if makesRow(s, c) {
				name := s.Table(c.Table).Row(c.Key)
				makers[name] = append(makers[name], tx.Number)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return makers, nil
}

func makesRow(s *schema.Node, c txfile.Change) bool {
	t := s.Table(c.Table)
	return t != nil && len(c.Key) == len(t.Key) && t.Writes(c, t.Key)
}
