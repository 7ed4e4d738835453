package nodedb

import (
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// LocalTable returns the table as it really is at this node, and the indexes in it
// of the stored columns that the node added for itself. The table, its key and
// the sent columns are identified as in t; the ids of the node's own columns
// count down from the highest. The error wraps ErrSchema if the table does not fit t.
func (d *DB) LocalTable(t *schema.Table) (*schema.Table, []int, error) {
	local, err := d.describe(t.Name)
	if err != nil {
		return nil, nil, err
	}
	sent := make([]bool, len(local.Columns))
	for _, c := range t.Columns {
		i := local.Column(c.Name)
		if i < 0 {
			return nil, nil, goneColumn(t.Name, c.Name)
		}
		sent[i], local.Columns[i].ID, local.Columns[i].Merge = true, c.ID, c.Merge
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
	return local, own, takeKey(local, t)
}

// description is that of a table, and the SQL that it was read from.
type description struct {
	sql   any
	table *schema.Table
}

// describe returns a copy that the caller may change. Describing takes longer than
// all else in a small sync, so it is done again only when the SQL has changed.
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
			return nil, goneTable(name)
		}
		known.sql = row[0]
		d.described[name] = known
	}
	t := *known.table
	t.Columns, t.Indexes = slices.Clone(t.Columns), slices.Clone(t.Indexes)
	return &t, nil
}

// takeKey gives local the key of t, which it must have unless that is undeclared.
func takeKey(local, t *schema.Table) error {
	key := make([]int, len(t.Key))
	same := len(key) == len(local.Key)
	for i, c := range t.Key {
		key[i] = local.Column(t.Columns[c].Name)
		same = same && slices.Contains(local.Key, key[i]) && local.Columns[key[i]].Collation == t.Columns[c].Collation
	}
	if !same {
		if !t.KeyUndeclared {
			return drift("the key of table %s is not the hub's; rebuild the table with PRIMARY KEY (%s), compared as at the hub",
				t.Name, strings.Join(t.Names(t.Key), ", "))
		}
		if len(local.Key) > 0 {
			local.Indexes = append(local.Indexes, uniqueOn(local, local.Key))
		}
		local.Indexes = append(local.Indexes, uniqueOn(local, key))
		local.KeyUndeclared, local.RowID = true, false
	}
	local.Key = key
	return nil
}

func uniqueOn(t *schema.Table, columns []int) schema.Index {
	index := schema.Index{Unique: true}
	for _, c := range columns {
		index.Terms = append(index.Terms, schema.Term{Column: t.Columns[c].Name, Collation: t.Columns[c].Collation})
	}
	return index
}

const isGone = "is gone or has been renamed; the node keeps its work, and goes on once the hub has made " +
	"the same change; if the hub is never to make it, put it back"

func goneTable(name string) error { return drift("table %s "+isGone, name) }

func goneColumn(table, name string) error { return drift("column %s.%s "+isGone, table, name) }
