package nodedb

import (
	"time"

	"github.com/satchel/satchel/internal/model/value"
)

// AddOverwritten implements store.Overwritten.
func (d *DB) AddOverwritten(at time.Time, table string, key []any, column string, v any) error {
	return d.exec("INSERT INTO satchel_overwritten VALUES (datetime(?, 'unixepoch'), ?, ?, ?, ?)",
		at.Unix(), table, value.ShowKey(key), column, v)
}

// LastOverwritten implements store.Overwritten.
func (d *DB) LastOverwritten() (int64, error) {
	return d.conn.Int("SELECT coalesce(max(rowid), 0) FROM satchel_overwritten")
}

// ExpireOverwritten implements store.Overwritten.
func (d *DB) ExpireOverwritten(through int64, before time.Time) error {
	return d.exec("DELETE FROM satchel_overwritten WHERE rowid <= ? AND at < datetime(?, 'unixepoch')",
		through, before.Unix())
}
