package nodedb

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// Blocks implements store.Keys.
func (d *DB) Blocks() (map[txfile.TableID][]sequence.Block, error) {
	blocks := map[txfile.TableID][]sequence.Block{}
	err := d.conn.Query("SELECT tbl, next, stop FROM satchel_blocks ORDER BY tbl, stop", func(row []any) error {
		table := txfile.TableID(row[0].(int64))
		blocks[table] = append(blocks[table], sequence.Block{Next: row[1].(int64), Stop: row[2].(int64)})
		return nil
	})
	return blocks, err
}

// AddBlock implements store.Keys.
func (d *DB) AddBlock(t *schema.Table, b sequence.Block) error {
	return d.exec("INSERT OR IGNORE INTO satchel_blocks (tbl, name, next, stop) VALUES (?, ?, ?, ?)",
		t.ID, t.Name, b.Next, b.Stop)
}

// UpdateBlock implements store.Keys.
func (d *DB) UpdateBlock(t *schema.Table, b sequence.Block) error {
	return d.exec(`UPDATE satchel_blocks SET next = ?1, name = ?2
		WHERE tbl = ?3 AND stop = ?4 AND (next <> ?1 OR name <> ?2)`, b.Next, t.Name, t.ID, b.Stop)
}

// DropBlock implements store.Keys.
func (d *DB) DropBlock(table txfile.TableID, b sequence.Block) error {
	return d.exec("DELETE FROM satchel_blocks WHERE tbl = ? AND stop = ?", table, b.Stop)
}

// DropBlocks implements store.Keys.
func (d *DB) DropBlocks(table txfile.TableID) error {
	return d.exec("DELETE FROM satchel_blocks WHERE tbl = ?", table)
}

// DropBlocksBelow implements store.Keys.
func (d *DB) DropBlocksBelow(table txfile.TableID, below int64) (unused int64, err error) {
	unused, err = d.conn.Int("SELECT sum(stop - next) FROM satchel_blocks WHERE tbl = ? AND stop < ?", table, below)
	if err != nil {
		return 0, err
	}
	if err := d.exec("DELETE FROM satchel_blocks WHERE tbl = ? AND stop < ?", table, below); err != nil {
		return 0, err
	}
	return unused, nil
}

// DropAllBlocks implements store.Keys.
func (d *DB) DropAllBlocks() error { return d.exec("DELETE FROM satchel_blocks") }

// KeepHighestKeys implements store.Keys.
func (d *DB) KeepHighestKeys() error {
	return d.conn.Script(`DELETE FROM satchel_blocks
		WHERE stop < (SELECT max(stop) FROM satchel_blocks b WHERE b.tbl = satchel_blocks.tbl);
		UPDATE satchel_blocks SET next = next + (stop - next) / 2`)
}

// SkipKeys implements store.Keys.
func (d *DB) SkipKeys(table txfile.TableID, count int64) error {
	return d.exec("UPDATE satchel_blocks SET next = next + ? WHERE tbl = ?", count, table)
}

// TakeKey implements store.Keys.
func (d *DB) TakeKey(table txfile.TableID) (key int64, found bool, err error) {
	row, err := d.conn.Row(`UPDATE satchel_blocks SET next = next + 1 WHERE tbl = ?1 AND next < stop
		AND stop = (SELECT max(stop) FROM satchel_blocks WHERE tbl = ?1) RETURNING next - 1`, table)
	if err != nil {
		return 0, false, err
	}
	if row == nil {
		return 0, false, nil
	}
	return integer(row[0]), true, nil
}

// ChoosesKeys returns the tables whose last insert left its key to SQLite.
func (d *DB) ChoosesKeys() (map[txfile.TableID]bool, error) {
	tables := map[txfile.TableID]bool{}
	err := d.conn.Query("SELECT tbl FROM satchel_choosing", func(row []any) error {
		tables[txfile.TableID(integer(row[0]))] = true
		return nil
	})
	return tables, err
}
