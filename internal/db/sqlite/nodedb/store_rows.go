package nodedb

import (
	"cmp"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// Select implements store.Rows.
func (d *DB) Select(s engine.Selection, each engine.Each) error { return d.conn.Select(s, each) }

// Write implements store.Rows.
func (d *DB) Write(w engine.Write) error { return d.conn.Write([]engine.Write{w}) }

// InsertAll implements store.Rows.
func (d *DB) InsertAll(inserts []engine.Write) error { return d.conn.InsertAll(inserts) }

// Highest implements store.Rows.
func (d *DB) Highest(t *schema.Table, from, to int64) (key int64, found bool, err error) {
	return d.conn.Highest(t, from, to)
}

// Evaluate implements store.Rows.
func (d *DB) Evaluate(expression string) (any, error) {
	row, err := d.conn.Row("SELECT " + cmp.Or(expression, "NULL"))
	if err != nil {
		return nil, err
	}
	return row[0], nil
}

// NewChangeSpool implements store.Rows.
func (d *DB) NewChangeSpool() store.ChangeSpool { return &ChangeSpool{} }

// addRefused lists a row, or with an empty key, a whole table.
const addRefused = "INSERT OR IGNORE INTO satchel_refused (tbl, key) VALUES (?, ?)"

// SetRowAside implements store.SetAside.
func (d *DB) SetRowAside(row schema.Row) error { return d.exec(addRefused, row.Table, row.Key.Bytes()) }

// SetTableAside implements store.SetAside.
func (d *DB) SetTableAside(table txfile.TableID) error { return d.exec(addRefused, table, []byte{}) }

// IsSetAside implements store.SetAside.
func (d *DB) IsSetAside(row schema.Row) (bool, error) {
	return d.exists("SELECT 1 FROM satchel_refused WHERE tbl = ? AND key = ?", row.Table, row.Key.Bytes())
}

// AllSetAside implements store.SetAside.
func (d *DB) AllSetAside() (rows []schema.Row, tables []txfile.TableID, err error) {
	err = d.conn.Query("SELECT tbl, key FROM satchel_refused", func(row []any) error {
		table := txfile.TableID(row[0].(int64))
		stored := row[1].([]byte)
		if len(stored) == 0 {
			tables = append(tables, table)
			return nil
		}
		key, _ := value.ReadKey(stored)
		rows = append(rows, schema.Row{Table: table, Key: key})
		return nil
	})
	return rows, tables, err
}

// ClearSetAside implements store.SetAside.
func (d *DB) ClearSetAside() error { return d.exec("DELETE FROM satchel_refused") }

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
