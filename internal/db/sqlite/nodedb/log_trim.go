package nodedb

import (
	"context"
	"fmt"
	"time"
)

// lastCutRow is SQL for the id of the last row of the log that has been cut, or 0. After a staged cut, the
// sentinel names that row by its id and its tag. The row stays until the log is emptied, so no id is used twice.
const lastCutRow = `coalesce((SELECT cut.id FROM satchel_log AS sentinel, satchel_log AS cut
	WHERE sentinel.id = 0 AND cut.id = sentinel.total AND cut.tag IS sentinel.tag), 0)`

// markLogCut records that all rows now in the log have been cut.
func (d *DB) markLogCut() error {
	return d.exec(`UPDATE satchel_log SET (total, tag, v0) =
		(SELECT id, tag, NULL FROM satchel_log ORDER BY id DESC LIMIT 1) WHERE id = 0`)
}

// emptyLog leaves only the sentinel in the log.
func (d *DB) emptyLog() error { return d.conn.Script("DELETE FROM satchel_log;" + restoreSentinel) }

// TrimLog implements store.Log.
func (d *DB) TrimLog(ctx context.Context) error {
	if err := d.deleteInPieces(ctx, "satchel_log", "id > 0 AND id < "+lastCutRow); err != nil {
		return err
	}
	const onlyCutRowIsLeft = "SELECT 1 FROM satchel_log WHERE id > 0 AND id = " + lastCutRow +
		" AND id = (SELECT max(id) FROM satchel_log)"
	finished, err := d.exists(onlyCutRowIsLeft)
	if err != nil || !finished {
		return err
	}
	return d.Transact(ctx, "node trim", func() error {
		finished, err := d.exists(onlyCutRowIsLeft)
		if err != nil || !finished {
			return err
		}
		return d.emptyLog()
	})
}

// deleteInPieces deletes the rows of a table that meet a condition, in short commits.
func (d *DB) deleteInPieces(ctx context.Context, table, where string) error {
	for {
		found, err := d.exists("SELECT 1 FROM " + table + " WHERE " + where + " LIMIT 1")
		if err != nil || !found {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		var began time.Time
		err = d.Transact(ctx, "node trim", func() error {
			began = time.Now()
			return d.deletePiece(table, where)
		})
		if err != nil {
			return err
		}
		// An application only looks now and then whether the lock is free, so it must be free half of the time.
		time.Sleep(time.Since(began))
	}
}

// deletePiece deletes rows that meet a condition, until it has PieceRows of them or has freed about pieceBytes.
func (d *DB) deletePiece(table, where string) error {
	const freeBytes = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
	step := min(PieceRows, 128)
	sql := fmt.Sprintf("DELETE FROM %[1]s WHERE rowid IN (SELECT rowid FROM %[1]s WHERE %[2]s LIMIT ?)", table, where)
	before, err := d.conn.Int(freeBytes)
	if err != nil {
		return err
	}
	for rows := 0; rows < PieceRows; rows += step {
		deleted, err := d.conn.Exec(sql, step)
		if err != nil || deleted < int64(step) {
			return err
		}
		free, err := d.conn.Int(freeBytes)
		if err != nil || free-before >= pieceBytes {
			return err
		}
	}
	return nil
}
