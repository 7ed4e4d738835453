package nodedb

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// followLocal gives the node the tables with `send: local`, and their journals. Its application
// may have made or changed any of them already. One that is no longer listed stays as the node's own.
func (r *reshaping) followLocal() error {
	for _, local := range r.to.Local {
		var was schema.Local
		if found := r.from.LocalByID(local.Table.ID); found != nil {
			was = *found
		}
		err := r.shapeLocal(was.Table, local.Table)
		if err == nil && local.Journal != nil {
			err = r.followJournal(local.Table.Name, was.Journal, local.Journal)
		}
		if err != nil {
			return fmt.Errorf("local table %s: %w", local.Table.Name, err)
		}
	}
	return nil
}

// shapeLocal makes or alters one. old is nil if the last schema lacked it.
func (r *reshaping) shapeLocal(old, t *schema.Table) error {
	objects, err := r.catalog()
	if err != nil {
		return err
	}
	switch {
	case objects.hasTable(t.Name):
	case old != nil && objects.hasTable(old.Name):
		err = r.renameTable(old.Name, t.Name)
	default:
		return r.createLocal(t)
	}
	if err != nil || old != nil && slices.Equal(definitionOf(old), definitionOf(t)) {
		return err
	}
	return r.alterLocal(old, t)
}

func (c *catalog) hasTable(name string) bool {
	o, _ := c.find("table", name)
	return o.kind == "table"
}

func definitionOf(t *schema.Table) []string {
	return append([]string{sqlite.CreateTable(t)}, sqlite.CreateIndexes(t)...)
}

func (r *reshaping) createLocal(t *schema.Table) error {
	r.created = true
	if err := r.claim("table", t.Name); err != nil {
		return err
	}
	if err := r.conn.Script(sqlite.CreateTable(t)); err != nil {
		return err
	}
	for _, index := range indexesOf(t) {
		if err := r.createIndex(t, index, false); err != nil {
			return err
		}
	}
	return nil
}

// alterLocal rebuilds a table around its rows, unless the node made it itself with all that t has.
func (r *reshaping) alterLocal(old, t *schema.Table) error {
	local, err := r.describe(t.Name)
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
	now, next := &schema.Table{Name: t.Name}, *t
	next.Columns = slices.Clone(t.Columns)
	for i, c := range t.Columns {
		was := old.ColumnByID(c.ID)
		switch {
		case !lacks(c):
		case was >= 0 && !lacks(old.Columns[was]):
			err = r.renameColumn(t.Name, old.Columns[was].Name, c.Name)
		default:
			next.Columns[i].NotNull = c.NotNull && c.Default != "" // its rows have no value for it
			continue
		}
		if err != nil {
			return err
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

func (r *reshaping) rebuildLocal(old, now, t *schema.Table) error {
	for _, index := range slices.Concat(indexesOf(old), indexesOf(t)) {
		if err := r.drop(index); err != nil {
			return err
		}
	}
	if err := r.dropOwnIndexes(now, t); err != nil {
		return err
	}
	count := "SELECT count(*) FROM " + sqlite.InMain(t.Name)
	before, err := r.conn.Int(count)
	if err != nil {
		return err
	}
	if err := r.rebuild(now, t); err != nil {
		return err
	}
	after, err := r.conn.Int(count)
	if err == nil && after < before {
		return drift("%d of its rows do not fit the hub's new definition; run the application's migration, "+
			"or change or delete them, and sync again", before-after)
	}
	return err
}

func (d *DB) renameColumn(table, from, to string) error {
	const rename = "ALTER TABLE %s RENAME COLUMN %s TO %s"
	return d.conn.Script(fmt.Sprintf(rename, sqlite.InMain(table), sqlite.Quote(from), sqlite.Quote(to)))
}
