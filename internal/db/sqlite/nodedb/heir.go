package nodedb

import (
	"math"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
)

// predecessor returns the table of the old schema that t is, or is the Successor of, or nil.
func (r *reshaping) predecessor(t *schema.Table) *schema.Table {
	if old := r.from.Named(t.Name); old != nil && store.Successor(r.from, r.to, old) == t {
		return old
	}
	return r.from.Table(t.ID)
}

// inherit makes a table out of the one that it is the Successor of, without the rows.
func (r *reshaping) inherit(old, t *schema.Table) error {
	if err := r.exec("DELETE FROM " + sqlite.InMain(old.Name)); err != nil {
		return err
	}
	// The ids of the two tables have nothing in common. dropped has the columns that t lacks by name.
	now, dropped := &schema.Table{Name: t.Name}, &schema.Table{Name: t.Name}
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
