package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// rebuild creates a table again as t, and keeps the rows that fit and all that is the node's own.
// now has the sent columns that the table holds. The rows wait in satchel_aside, since renaming the
// table would make the node's views and triggers follow it.
func (r *schemaChange) rebuild(now, t *schema.Table) error {
	local, err := r.d.describe(t.Name)
	if err != nil {
		return err
	}
	objects, err := r.d.readCatalog()
	if err != nil {
		return err
	}
	counter, err := r.d.conn.Int("SELECT seq FROM sqlite_sequence WHERE name = ?", local.Name)
	if err != nil {
		return err
	}
	next := withOwnColumns(t, now, local)
	columns := copiedColumns(t, now, local, next)
	if err := r.replaceTable(t, next, columns); err != nil {
		return err
	}
	if err := r.restoreRows(t, columns); err != nil {
		return err
	}
	if err := r.d.conn.Script("DROP TABLE satchel_aside"); err != nil {
		return err
	}
	if next.Generator && next.RowID && counter > 0 {
		if err := r.d.exec("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", counter, t.Name); err != nil {
			return err
		}
	}
	if err := r.reattach(t, objects); err != nil {
		return err
	}
	return r.rebuildSearchIndexes(t, objects)
}

// withOwnColumns returns t with the columns of local that are not in now, and with their constraints.
func withOwnColumns(t, now, local *schema.Table) *schema.Table {
	isSent := func(c schema.Column) bool { return now.Column(c.Name) >= 0 }
	own := &schema.Table{Columns: slices.DeleteFunc(slices.Clone(local.Columns), isSent)}
	next := *t
	next.Columns = slices.Concat(t.Columns, own.Columns)
	next.Checks = slices.Clone(t.Checks)
	next.Indexes = slices.Clone(t.Indexes)
	next.References = slices.Clone(t.References)
	for _, check := range local.Checks {
		if sqlite.Mentioned(own, check.Expression) != nil {
			next.Checks = append(next.Checks, check)
		}
	}
	for _, index := range local.Indexes {
		if index.Name == "" && sqlite.IndexedColumns(own, index) != nil {
			next.Indexes = append(next.Indexes, index)
		}
	}
	for _, reference := range local.References {
		names := local.Names(reference.Columns)
		reference.Columns = nil
		for _, name := range names {
			reference.Columns = append(reference.Columns, next.Column(name))
		}
		hasAllColumns := slices.Min(reference.Columns) >= 0
		usesOwnColumn := slices.Max(reference.Columns) >= len(t.Columns)
		if hasAllColumns && usesOwnColumn {
			next.References = append(next.References, reference)
		}
	}
	return &next
}

// copiedColumns returns, as SQL, the columns whose values a rebuild copies from local to next: the
// rowid if it is no column, the stored columns of t that now has too, and the node's own.
func copiedColumns(t, now, local, next *schema.Table) (columns []string) {
	if rowid := sqlite.RowIDName(next); rowid != "" && rowid == sqlite.RowIDName(local) && !next.RowID {
		columns = append(columns, rowid)
	}
	for i, c := range next.Columns {
		isOwn := i >= len(t.Columns)
		if c.Expression == "" && (isOwn || now.ColumnByID(c.ID) >= 0) {
			columns = append(columns, sqlite.Quote(c.Name))
		}
	}
	return columns
}

// replaceTable copies columns of a table to satchel_aside, and creates the table again, empty, as
// next and with the indexes of t.
func (r *schemaChange) replaceTable(t, next *schema.Table, columns []string) error {
	table := sqlite.InMain(t.Name)
	script := []string{"CREATE TABLE satchel_aside (id INTEGER PRIMARY KEY" + slotList(len(columns)) + ")"}
	if columns != nil {
		script = append(script, "INSERT INTO satchel_aside SELECT NULL, "+strings.Join(columns, ", ")+" FROM "+table)
	}
	script = append(script, "DROP TABLE "+table, sqlite.CreateTable(next))
	script = append(script, sqlite.CreateIndexes(t)...)
	err := r.d.conn.Script(strings.Join(script, "\n;"))
	if isRefusal(err) {
		return schemaError("table %s cannot take the hub's new definition (%w); "+
			"drop or change what the node added to it, and sync again", t.Name, err)
	}
	return err
}

// restoreRows copies the rows that fit from satchel_aside back into these columns of t, and notes the others.
func (r *schemaChange) restoreRows(t *schema.Table, columns []string) error {
	hasRows, err := r.d.conn.Int("SELECT EXISTS (SELECT 1 FROM satchel_aside)")
	if err != nil {
		return err
	}
	if hasRows == 0 {
		return nil
	}
	slots := strings.TrimPrefix(slotList(len(columns)), ",")
	insert := "INSERT OR IGNORE INTO " + sqlite.InMain(t.Name) + " (" + strings.Join(columns, ", ") + ")" +
		" SELECT" + slots + " FROM satchel_aside"
	if err := r.d.copyRowsBack(insert); err != nil {
		return err
	}
	return r.noteUnfitRows(t, columns)
}

// copyRowsBack runs the statement that copies the rows. OR IGNORE does not skip a
// value of the wrong type, so if there is one, the rows are copied one by one.
func (d *DB) copyRowsBack(insert string) error {
	if err := d.conn.Script(insert); !isRefusal(err) {
		return err
	}
	return d.scanInBatches("SELECT id FROM satchel_aside WHERE id > ? ORDER BY id", func(row []any) error {
		if err := d.exec(insert+" WHERE id = ?", row[0]); !isRefusal(err) {
			return err
		}
		return nil
	}, 0)
}

// noteUnfitRows records the keys of the rows of satchel_aside, which has these columns, that t now lacks.
func (r *schemaChange) noteUnfitRows(t *schema.Table, columns []string) error {
	if len(t.Key) == 0 {
		return nil // only a local table lacks a key
	}
	var key, same []string
	for _, name := range t.Names(t.Key) {
		slot := fmt.Sprint("a.v", slices.Index(columns, sqlite.Quote(name)))
		key = append(key, slot)
		same = append(same, "t."+sqlite.Quote(name)+" IS "+slot)
	}
	sql := fmt.Sprintf("SELECT %s FROM satchel_aside a WHERE NOT EXISTS (SELECT 1 FROM %s t WHERE %s)",
		strings.Join(key, ", "), sqlite.InMain(t.Name), strings.Join(same, " AND "))
	keys, err := r.d.conn.Rows(sql)
	if err != nil {
		return err
	}
	if len(keys) > 0 {
		r.unfit[t.ID] = append(r.unfit[t.ID], keys...)
	}
	return nil
}

// reattach gives a rebuilt table the triggers that it had in objects, and the indexes that are not the hub's.
func (r *schemaChange) reattach(t *schema.Table, objects *catalog) error {
	sent := indexesOf(t)
	kept := r.keptIndexes(t)
	for _, o := range objects.attached(t.Name) {
		hasItsName := func(index object) bool { return strings.EqualFold(index.name, o.name) }
		adopted := r.adopt && slices.ContainsFunc(sent, hasItsName)
		if o.kind == "index" && (kept[o.name] || adopted) || slices.ContainsFunc(sent, sameSQL(o)) {
			continue
		}
		err := r.d.conn.Script(o.sql)
		if isRefusal(err) {
			return schemaError("the node's own %s %s does not fit the hub's new definition of %s (%w); "+
				"drop or change it, and sync again", o.kind, o.name, t.Name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rebuildSearchIndexes brings the search tables over a rebuilt table up to date.
func (r *schemaChange) rebuildSearchIndexes(t *schema.Table, objects *catalog) error {
	for _, o := range objects.all {
		if o.kind != "table" || !strings.EqualFold(externalContent(o.sql), t.Name) {
			continue
		}
		err := r.d.rebuildSearchIndex(o.name)
		if isRefusal(err) {
			return schemaError("the search table %s does not fit the hub's new definition of %s (%w); "+
				"drop or change it, and sync again", o.name, t.Name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
