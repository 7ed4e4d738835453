package nodedb

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// followLocal gives the node the tables with `send: local`, and the rows of those that are journals. Its
// application may have made or changed any of them already. One that is no longer listed stays as the node's own.
func (r *schemaChange) followLocal() error {
	for _, local := range r.to.Local {
		if err := r.followLocalTable(local); err != nil {
			return fmt.Errorf("local table %s: %w", local.Table.Name, err)
		}
	}
	return nil
}

func (r *schemaChange) followLocalTable(local schema.Local) error {
	var was schema.Local
	if found := r.from.LocalByID(local.Table.ID); found != nil {
		was = *found
	}
	if err := r.updateLocal(was.Table, local.Table); err != nil {
		return err
	}
	if local.Journal == nil {
		return nil
	}
	return r.followJournal(local.Table.Name, was.Journal, local.Journal)
}

// updateLocal creates, renames or alters a local table. old is nil if the old schema lacked it.
func (r *schemaChange) updateLocal(old, t *schema.Table) error {
	objects, err := r.d.readCatalog()
	if err != nil {
		return err
	}
	if !objects.hasTable(t.Name) {
		if old == nil || !objects.hasTable(old.Name) {
			return r.createLocal(t)
		}
		if err := r.renameTable(old.Name, t.Name); err != nil {
			return err
		}
	}
	if old != nil && slices.Equal(definitionOf(old), definitionOf(t)) {
		return nil
	}
	return r.alterLocal(old, t)
}

// definitionOf returns the statements that create a table and its indexes.
func definitionOf(t *schema.Table) []string {
	return append([]string{sqlite.CreateTable(t)}, sqlite.CreateIndexes(t)...)
}

func (r *schemaChange) createLocal(t *schema.Table) error {
	r.created = true
	if err := r.createTable(t); err != nil {
		return err
	}
	for _, index := range indexesOf(t) {
		if err := r.createIndex(t, index, false); err != nil {
			return err
		}
	}
	return nil
}

// alterLocal rebuilds a local table and keeps its rows, unless the node made it itself with all the columns of t.
func (r *schemaChange) alterLocal(old, t *schema.Table) error {
	local, err := r.d.describe(t.Name)
	if err != nil {
		return err
	}
	lacks := func(c schema.Column) bool { return local.Column(c.Name) < 0 }
	if old == nil && !slices.ContainsFunc(t.Columns, lacks) {
		return nil
	}
	if old == nil {
		old = &schema.Table{}
	}
	// now has the hub's columns that the table holds, and next is its new definition.
	now := &schema.Table{Name: t.Name}
	next := *t
	next.Columns = slices.Clone(t.Columns)
	for i, c := range t.Columns {
		was := old.ColumnByID(c.ID)
		switch {
		case !lacks(c):
		case was >= 0 && !lacks(old.Columns[was]):
			if err := r.d.renameColumn(t.Name, old.Columns[was].Name, c.Name); err != nil {
				return err
			}
		default:
			next.Columns[i].NotNull = c.NotNull && c.Default != "" // its rows have no value for it
			continue
		}
		now.Columns = append(now.Columns, c)
	}
	for _, c := range old.Columns {
		if t.ColumnByID(c.ID) < 0 && t.Column(c.Name) < 0 {
			now.Columns = append(now.Columns, c)
		}
	}
	return r.rebuildLocal(old, now, &next)
}

// rebuildLocal is rebuild for a local table. Its rows exist nowhere else, so losing any is an error.
func (r *schemaChange) rebuildLocal(old, now, t *schema.Table) error {
	if err := r.d.dropAll(slices.Concat(indexesOf(old), indexesOf(t))); err != nil {
		return err
	}
	if err := r.dropOwnIndexes(now, t); err != nil {
		return err
	}
	count := "SELECT count(*) FROM " + sqlite.InMain(t.Name)
	before, err := r.d.conn.Int(count)
	if err != nil {
		return err
	}
	if err := r.rebuild(now, t); err != nil {
		return err
	}
	after, err := r.d.conn.Int(count)
	if err != nil {
		return err
	}
	if after < before {
		return schemaError("%d of its rows do not fit the hub's new definition; run the application's migration, "+
			"or change or delete them, and sync again", before-after)
	}
	return nil
}

func (d *DB) renameColumn(table, from, to string) error {
	const rename = "ALTER TABLE %s RENAME COLUMN %s TO %s"
	return d.conn.Script(fmt.Sprintf(rename, sqlite.InMain(table), sqlite.Quote(from), sqlite.Quote(to)))
}
