package nodedb

import (
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// DescribeTable implements store.Schema.
func (d *DB) DescribeTable(name string) (*schema.Table, error) { return d.conn.DescribeTable(name) }

// SameDefinition implements store.Schema.
func (d *DB) SameDefinition(a, b *schema.Table) bool {
	return sqlite.CreateTable(a) == sqlite.CreateTable(b)
}

// SchemaVersion implements store.Schema.
func (d *DB) SchemaVersion() (int64, error) { return d.conn.Int("PRAGMA schema_version") }

// UserVersion implements store.Schema.
func (d *DB) UserVersion() (int64, error) {
	marks, err := d.conn.Marks()
	return marks.UserVersion, err
}

// DropCapture drops Satchel's triggers and indexes on a table, whose names have its id.
func (d *DB) DropCapture(t *schema.Table) error {
	objects, err := d.conn.Rows(`SELECT type, name FROM sqlite_master
		WHERE type IN ('index', 'trigger') AND name GLOB 'satchel_*' AND tbl_name = ? COLLATE NOCASE`, t.Name)
	if err != nil {
		return err
	}
	for _, o := range objects {
		if err := d.conn.Script("DROP " + text(o[0]) + " " + sqlite.InMain(text(o[1]))); err != nil {
			return err
		}
	}
	return nil
}
