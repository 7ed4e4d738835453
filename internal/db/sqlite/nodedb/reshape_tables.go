package nodedb

import (
	"fmt"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
)

// dropTables drops the tables that are no longer sent, and have no store.Successor.
func (r *schemaChange) dropTables() error {
	for _, old := range r.from.Tables {
		if r.to.Table(old.ID) == nil && store.Successor(r.from, r.to, old) == nil {
			if err := r.d.drop(object{kind: "table", name: r.currentName(old)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// createTables creates the tables that the old schema lacks.
func (r *schemaChange) createTables() error {
	for _, t := range r.to.Tables {
		if r.from.Table(t.ID) != nil {
			continue
		}
		r.created = true
		if err := r.addTable(t); err != nil {
			return fmt.Errorf("create table %s: %w", t.Name, err)
		}
	}
	return nil
}

// addTable makes a new table out of its predecessor or the node's own table of that name, or else creates it.
func (r *schemaChange) addTable(t *schema.Table) error {
	existing, _, err := r.d.lookup("table", t.Name)
	if err != nil {
		return err
	}
	if old := r.predecessor(t); old != nil {
		return r.convertToSuccessor(old, t)
	}
	if r.adopt && existing.kind == "table" {
		return r.adoptTable(t)
	}
	return r.createTable(t)
}

// createTable creates an empty table, without its named indexes.
func (r *schemaChange) createTable(t *schema.Table) error {
	if err := r.freeName("table", t.Name); err != nil {
		return err
	}
	return r.d.conn.Script(sqlite.CreateTable(t))
}

// predecessor returns the table of the old schema that has t's id, or whose store.Successor t is, or nil.
func (r *schemaChange) predecessor(t *schema.Table) *schema.Table {
	if old := r.from.Named(t.Name); old != nil && store.Successor(r.from, r.to, old) == t {
		return old
	}
	return r.from.Table(t.ID)
}

// convertToSuccessor turns a table into its store.Successor. The rows go, and all that is the node's own stays.
func (r *schemaChange) convertToSuccessor(old, t *schema.Table) error {
	if err := r.d.exec("DELETE FROM " + sqlite.InMain(old.Name)); err != nil {
		return err
	}
	// The ids of the two tables have nothing in common. dropped has the columns that t lacks by name.
	now := &schema.Table{Name: t.Name}
	dropped := &schema.Table{Name: t.Name}
	for _, c := range old.Columns {
		c.ID = math.MaxUint16
		now.Columns = append(now.Columns, c)
		if t.Column(c.Name) < 0 {
			dropped.Columns = append(dropped.Columns, c)
		}
	}
	if err := r.dropOwnIndexes(dropped, t); err != nil {
		return err
	}
	return r.rebuild(now, t)
}

// adoptTable gives the node's own table of that name the columns and the types of t.
func (r *schemaChange) adoptTable(t *schema.Table) error {
	local, err := r.d.describe(t.Name)
	if err != nil {
		return err
	}
	for i, c := range t.Columns {
		if local.Column(c.Name) >= 0 {
			continue
		}
		if slices.Contains(t.Key, i) || c.NotNull && c.Default == "" && c.Expression == "" {
			return schemaError("table %s lacks the hub's column %s; add and fill it, or rename the table",
				t.Name, c.Name)
		}
		err := r.d.addColumn(t, &c)
		if isRefusal(err) {
			return schemaError("table %s lacks the hub's column %s (%w); add it, or rename the table",
				t.Name, c.Name, err)
		}
		if err != nil {
			return err
		}
	}
	local, _, err = r.d.LocalTable(t)
	if err != nil {
		return err
	}
	return r.retype(t, local)
}
