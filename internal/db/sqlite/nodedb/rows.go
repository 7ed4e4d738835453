package nodedb

import (
	"cmp"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// Select implements store.Rows.
func (d *DB) Select(s engine.Selection, each engine.Each) error { return d.conn.Select(s, each) }

// Write implements store.Rows.
func (d *DB) Write(w engine.Write) error { return d.conn.Write([]engine.Write{w}) }

// InsertAll implements store.Rows.
func (d *DB) InsertAll(t *schema.Table, columns []int, values []any) error {
	return d.conn.InsertAll(t, columns, values)
}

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
