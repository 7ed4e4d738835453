package nodedb

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// insertSetAside lists a row, or with an empty key, a whole table.
const insertSetAside = "INSERT OR IGNORE INTO satchel_refused (tbl, key) VALUES (?, ?)"

// SetRowAside implements store.SetAside.
func (d *DB) SetRowAside(row schema.Row) error {
	return d.exec(insertSetAside, row.Table, row.Key.Bytes())
}

// SetTableAside implements store.SetAside.
func (d *DB) SetTableAside(table txfile.TableID) error {
	return d.exec(insertSetAside, table, []byte{})
}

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
