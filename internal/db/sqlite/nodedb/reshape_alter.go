package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// alterTables gives the tables that stay, which have their new names by now, their new definitions.
func (r *schemaChange) alterTables() error {
	for _, t := range r.to.Tables {
		if old := r.from.Table(t.ID); old != nil {
			if err := r.alterTable(old, t); err != nil {
				return fmt.Errorf("alter table %s: %w", t.Name, err)
			}
		}
	}
	return nil
}

// alterTable alters a table in place if SQLite can, and otherwise rebuilds it.
func (r *schemaChange) alterTable(old, t *schema.Table) error {
	// now has the sent columns that the table holds, as they are called now.
	now := &schema.Table{Name: t.Name}
	for _, c := range old.Columns {
		c.Name = currentColumnName(old, t, c)
		now.Columns = append(now.Columns, c)
	}
	if err := r.dropOwnIndexes(now, t); err != nil {
		return err
	}
	if !onlyColumnsDiffer(namedByIDs(r.from, old), namedByIDs(r.to, t)) {
		return r.rebuild(now, t)
	}
	if err := r.alterColumns(now, t); !isRefusal(err) {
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
				bare.Columns[i] = schema.Column{Name: absentColumn}
			}
		}
		return strings.ReplaceAll(sqlite.CreateTable(&bare), ",\n  "+sqlite.Quote(absentColumn), "")
	}
	sharedColumns := func(a, b *schema.Table) []schema.Column {
		return slices.DeleteFunc(slices.Clone(a.Columns), func(c schema.Column) bool { return b.ColumnByID(c.ID) < 0 })
	}
	kept := sharedColumns(t, old)
	addsOnlyAtEnd := slices.Equal(kept, t.Columns[:len(kept)])
	return addsOnlyAtEnd && definition(old, sharedColumns(old, t)) == definition(t, kept)
}

// absentColumn stands for a column that only one of two definitions has.
const absentColumn = "satchel_absent"

// alterColumns drops and adds columns in place, and keeps now up to date.
// SQLite refuses some columns, such as one with no constant default.
func (r *schemaChange) alterColumns(now, t *schema.Table) error {
	for i, c := range slices.Backward(now.Columns) {
		if t.ColumnByID(c.ID) < 0 {
			if err := r.d.dropColumn(t, c.Name); err != nil {
				return err
			}
			now.Columns = slices.Delete(now.Columns, i, i+1)
		}
	}
	for _, c := range t.Columns[len(now.Columns):] {
		if err := r.d.addColumn(t, &c); err != nil {
			return err
		}
		now.Columns = append(now.Columns, c)
	}
	return nil
}

func (d *DB) addColumn(t *schema.Table, c *schema.Column) error {
	return d.conn.Script("ALTER TABLE " + sqlite.InMain(t.Name) + " ADD COLUMN " + sqlite.ColumnDefinition(c))
}

func (d *DB) dropColumn(t *schema.Table, name string) error {
	return d.conn.Script("ALTER TABLE " + sqlite.InMain(t.Name) + " DROP COLUMN " + sqlite.Quote(name))
}

// dropOwnIndexes drops the indexes of the columns that now has and t lacks.
func (r *schemaChange) dropOwnIndexes(now, t *schema.Table) error {
	stays := func(c schema.Column) bool { return t.ColumnByID(c.ID) >= 0 }
	gone := &schema.Table{Columns: slices.DeleteFunc(slices.Clone(now.Columns), stays)}
	if len(gone.Columns) == 0 {
		return nil
	}
	local, err := r.d.describe(t.Name)
	if err != nil {
		return err
	}
	for _, index := range local.Indexes {
		if index.Name != "" && sqlite.IndexedColumns(gone, index) != nil {
			if err := r.d.drop(object{kind: "index", name: index.Name}); err != nil {
				return err
			}
		}
	}
	return nil
}
