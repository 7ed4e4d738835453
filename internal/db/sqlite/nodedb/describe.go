package nodedb

import (
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// DescribeTable implements store.Schema.
func (d *DB) DescribeTable(name string) (*schema.Table, error) { return d.conn.DescribeTable(name) }

// SameDefinition implements store.Schema.
func (d *DB) SameDefinition(a, b *schema.Table) bool {
	return sqlite.CreateTable(a) == sqlite.CreateTable(b)
}

// LocalTable returns a sent table as it really is at this node, and the indexes in it of the stored
// columns that the node added for itself. The table, its key and the sent columns are identified as
// in t. The ids of the node's own columns count down from the highest. The error wraps
// store.ErrSchema if the table does not fit t.
func (d *DB) LocalTable(t *schema.Table) (*schema.Table, []int, error) {
	local, err := d.describe(t.Name)
	if err != nil {
		return nil, nil, err
	}
	sent := make([]bool, len(local.Columns))
	for _, c := range t.Columns {
		i := local.Column(c.Name)
		if i < 0 {
			return nil, nil, missingColumnError(t.Name, c.Name)
		}
		sent[i] = true
		local.Columns[i].ID = c.ID
		local.Columns[i].Merge = c.Merge
	}
	var own []int
	id := txfile.ColumnID(math.MaxUint16)
	for i := range local.Columns {
		if !sent[i] {
			local.Columns[i].ID = id
			id--
			if !local.Columns[i].Generated {
				own = append(own, i)
			}
		}
	}
	local.ID = t.ID
	if err := useKeyOf(local, t); err != nil {
		return nil, nil, err
	}
	return local, own, nil
}

// description is a described table, with the SQL of the table and its indexes at that time.
type description struct {
	sql   any
	table *schema.Table
}

// describe describes a table that must exist, and returns a copy that the caller may change.
// Describing takes longer than all else in a small sync, so it is repeated only when the SQL has changed.
func (d *DB) describe(name string) (*schema.Table, error) {
	row, err := d.conn.Row(`SELECT group_concat(sql, ';') FROM main.sqlite_master
		WHERE type IN ('table', 'index') AND tbl_name = ? COLLATE NOCASE`, name)
	if err != nil {
		return nil, err
	}
	known := d.described[name]
	if known.table == nil || known.sql != row[0] {
		known.table, err = d.conn.DescribeTable(name)
		if err != nil {
			return nil, err
		}
		if known.table == nil {
			return nil, missingTableError(name)
		}
		known.sql = row[0]
		d.described[name] = known
	}
	t := *known.table
	t.Columns = slices.Clone(t.Columns)
	t.Indexes = slices.Clone(t.Indexes)
	return &t, nil
}

// useKeyOf gives local the key of t. Unless that key is undeclared, local must already have it.
func useKeyOf(local, t *schema.Table) error {
	key := make([]int, len(t.Key))
	same := len(key) == len(local.Key)
	for i, c := range t.Key {
		at := local.Column(t.Columns[c].Name)
		key[i] = at
		same = same && slices.Contains(local.Key, at) && local.Columns[at].Collation == t.Columns[c].Collation
	}
	if !same {
		if !t.KeyUndeclared {
			return schemaError("the key of table %s is not the hub's; "+
				"rebuild the table with PRIMARY KEY (%s), compared as at the hub",
				t.Name, strings.Join(t.Names(t.Key), ", "))
		}
		if len(local.Key) > 0 {
			local.Indexes = append(local.Indexes, uniqueOn(local, local.Key))
		}
		local.Indexes = append(local.Indexes, uniqueOn(local, key))
		local.KeyUndeclared = true
		local.RowID = false
	}
	local.Key = key
	return nil
}

// uniqueOn returns an unnamed unique index on columns of t.
func uniqueOn(t *schema.Table, columns []int) schema.Index {
	index := schema.Index{Unique: true}
	for _, c := range columns {
		index.Terms = append(index.Terms, schema.Term{Column: t.Columns[c].Name, Collation: t.Columns[c].Collation})
	}
	return index
}
