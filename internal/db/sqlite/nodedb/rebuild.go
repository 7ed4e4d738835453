package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// alterTables gives the tables that stay, by now renamed, their new definitions.
func (r *reshaping) alterTables() error {
	for _, t := range r.to.Tables {
		if old := r.from.Table(t.ID); old != nil {
			if err := r.alterTable(old, t); err != nil {
				return fmt.Errorf("alter table %s: %w", t.Name, err)
			}
		}
	}
	return nil
}

func (r *reshaping) alterTable(old, t *schema.Table) error {
	// now has the sent columns that the table holds, as they are called now.
	now := &schema.Table{Name: t.Name}
	for _, c := range old.Columns {
		c.Name = currentColumnName(old, t, c)
		now.Columns = append(now.Columns, c)
	}
	if err := r.dropOwnIndexes(now, t); err != nil {
		return err
	}
	if !onlyColumnsDiffer(byIDs(r.from, old), byIDs(r.to, t)) {
		return r.rebuild(now, t)
	}
	if err := r.alterColumns(now, t); !refused(err) {
		return err
	}
	return r.rebuild(now, t)
}

// onlyColumnsDiffer reports whether dropping columns, and adding some at the
// end, turns one definition into the other.
func onlyColumnsDiffer(old, t *schema.Table) bool {
	definition := func(t *schema.Table, shared []schema.Column) string {
		bare := *t
		bare.Columns = slices.Clone(t.Columns)
		for i, c := range bare.Columns {
			if !slices.Contains(shared, c) {
				bare.Columns[i] = schema.Column{Name: absent}
			}
		}
		return strings.ReplaceAll(sqlite.CreateTable(&bare), ",\n  "+sqlite.Quote(absent), "")
	}
	in := func(a, b *schema.Table) []schema.Column {
		return slices.DeleteFunc(slices.Clone(a.Columns), func(c schema.Column) bool { return b.ColumnByID(c.ID) < 0 })
	}
	kept := in(t, old)
	return slices.Equal(kept, t.Columns[:len(kept)]) && definition(old, in(old, t)) == definition(t, kept)
}

// absent stands for a column that only one of two definitions has.
const absent = "satchel_absent"

// alterColumns drops and adds columns in place, and keeps now up to date.
// SQLite refuses some, such as one with no constant default.
func (r *reshaping) alterColumns(now, t *schema.Table) error {
	for i, c := range slices.Backward(now.Columns) {
		if t.ColumnByID(c.ID) < 0 {
			if err := r.conn.Script("ALTER TABLE " + sqlite.InMain(t.Name) + " DROP COLUMN " + sqlite.Quote(c.Name)); err != nil {
				return err
			}
			now.Columns = slices.Delete(now.Columns, i, i+1)
		}
	}
	for _, c := range t.Columns[len(now.Columns):] {
		if err := r.addColumn(t, &c); err != nil {
			return err
		}
		now.Columns = append(now.Columns, c)
	}
	return nil
}

func (d *DB) addColumn(t *schema.Table, c *schema.Column) error {
	return d.conn.Script("ALTER TABLE " + sqlite.InMain(t.Name) + " ADD COLUMN " + sqlite.ColumnDefinition(c))
}

// dropOwnIndexes drops the indexes of columns that are about to go.
func (r *reshaping) dropOwnIndexes(now, t *schema.Table) error {
	gone := &schema.Table{Columns: slices.DeleteFunc(slices.Clone(now.Columns), func(c schema.Column) bool { return t.ColumnByID(c.ID) >= 0 })}
	if len(gone.Columns) == 0 {
		return nil
	}
	local, err := r.describe(t.Name)
	if err != nil {
		return err
	}
	for _, index := range local.Indexes {
		if index.Name != "" && sqlite.IndexedColumns(gone, index) != nil {
			if err := r.drop(object{kind: "index", name: index.Name}); err != nil {
				return err
			}
		}
	}
	return nil
}

// rebuild makes the table anew as t, around the rows that fit and all that is
// the node's own. now has the sent columns that it holds. The rows wait in
// another table, since a rename would make the node's views and triggers follow.
func (r *reshaping) rebuild(now, t *schema.Table) error {
	local, err := r.describe(t.Name)
	if err != nil {
		return err
	}
	objects, err := r.catalog()
	if err != nil {
		return err
	}
	generated, err := r.conn.Int("SELECT seq FROM sqlite_sequence WHERE name = ?", local.Name)
	if err != nil {
		return err
	}
	next := withOwn(t, now, local)
	var columns []string
	if rowid := sqlite.RowIDName(next); rowid != "" && rowid == sqlite.RowIDName(local) && !next.RowID {
		columns = append(columns, rowid)
	}
	for i, c := range next.Columns {
		if c.Expression == "" && (i >= len(t.Columns) || now.ColumnByID(c.ID) >= 0) {
			columns = append(columns, sqlite.Quote(c.Name))
		}
	}
	table, list := sqlite.InMain(t.Name), strings.Join(columns, ", ")
	script := []string{"CREATE TABLE satchel_aside (id INTEGER PRIMARY KEY" + slotList(len(columns)) + ")"}
	if columns != nil {
		script = append(script, "INSERT INTO satchel_aside SELECT NULL, "+list+" FROM "+table)
	}
	script = append(append(script, "DROP TABLE "+table, sqlite.CreateTable(next)), sqlite.CreateIndexes(t)...)
	if err := r.conn.Script(strings.Join(script, "\n;")); refused(err) {
		return drift("table %s cannot take the hub's new definition (%w); drop or change what the node added to it, and sync again", t.Name, err)
	} else if err != nil {
		return err
	}
	rows, err := r.conn.Int("SELECT EXISTS (SELECT 1 FROM satchel_aside)")
	if err != nil {
		return err
	}
	if rows != 0 {
		if err := r.moveBack("INSERT OR IGNORE INTO " + table + " (" + list + ") SELECT" + slotList(len(columns))[1:] + " FROM satchel_aside"); err != nil {
			return err
		}
		if err := r.noteMisfits(t, columns); err != nil {
			return err
		}
	}
	if err := r.conn.Script("DROP TABLE satchel_aside"); err != nil {
		return err
	}
	if next.Generator && next.RowID && generated > 0 {
		if err := r.exec("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", generated, t.Name); err != nil {
			return err
		}
	}
	return r.reattach(t, objects)
}

// withOwn returns t with the columns of local that are not in now, and their constraints.
func withOwn(t, now, local *schema.Table) *schema.Table {
	own := &schema.Table{Columns: slices.DeleteFunc(slices.Clone(local.Columns), func(c schema.Column) bool { return now.Column(c.Name) >= 0 })}
	next := *t
	next.Columns = slices.Concat(t.Columns, own.Columns)
	next.Checks, next.Indexes, next.References = slices.Clone(t.Checks), slices.Clone(t.Indexes), slices.Clone(t.References)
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
		if slices.Min(reference.Columns) >= 0 && slices.Max(reference.Columns) >= len(t.Columns) {
			next.References = append(next.References, reference)
		}
	}
	return &next
}

// moveBack runs the statement that copies the rows. OR IGNORE does not skip a
// value of the wrong type, so if there is one they go singly.
func (d *DB) moveBack(insert string) error {
	if err := d.conn.Script(insert); !refused(err) {
		return err
	}
	return d.scan("SELECT id FROM satchel_aside WHERE id > ? ORDER BY id", func(row []any) error {
		if err := d.exec(insert+" WHERE id = ?", row[0]); !refused(err) {
			return err
		}
		return nil
	}, 0)
}

// noteMisfits finds the rows of satchel_aside, which has these columns, that did not move back.
func (r *reshaping) noteMisfits(t *schema.Table, columns []string) error {
	if len(t.Key) == 0 {
		return nil // only a local table lacks a key
	}
	var key, same []string
	for _, name := range t.Names(t.Key) {
		slot := fmt.Sprint("a.v", slices.Index(columns, sqlite.Quote(name)))
		key, same = append(key, slot), append(same, "t."+sqlite.Quote(name)+" IS "+slot)
	}
	keys, err := r.conn.Rows(fmt.Sprintf("SELECT %s FROM satchel_aside a WHERE NOT EXISTS (SELECT 1 FROM main.%s t WHERE %s)",
		strings.Join(key, ", "), sqlite.Quote(t.Name), strings.Join(same, " AND ")))
	if len(keys) > 0 {
		r.misfits[t.ID] = append(r.misfits[t.ID], keys...)
	}
	return err
}

// reattach gives a rebuilt table the other indexes and triggers that it had,
// and brings the search tables over it up to date.
func (r *reshaping) reattach(t *schema.Table, objects *catalog) error {
	sent, kept := indexesOf(t), r.keptIndexes(t)
	for _, o := range objects.attached(t.Name) {
		namesake := r.adopt && slices.ContainsFunc(sent, func(index object) bool { return strings.EqualFold(index.name, o.name) })
		if o.kind == "index" && (kept[o.name] || namesake) || slices.ContainsFunc(sent, sameSQL(o)) {
			continue
		}
		if err := r.conn.Script(o.sql); refused(err) {
			return drift("the node's own %s %s does not fit the hub's new definition of %s (%w); drop or change it, and sync again", o.kind, o.name, t.Name, err)
		} else if err != nil {
			return err
		}
	}
	for _, o := range objects.all {
		if o.kind == "table" && strings.EqualFold(externalContent(o.sql), t.Name) {
			if err := r.reindex(o.name); refused(err) {
				return drift("the search table %s does not fit the hub's new definition of %s (%w); drop or change it, and sync again", o.name, t.Name, err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
