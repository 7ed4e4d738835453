package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
)

// relaxConstraints removes from the node's table each NOT NULL and check of a column whose value there is
// provisional. A row may satisfy those only once the hub has written it.
func (d *draft) relaxConstraints() {
	t := d.node
	provisional := d.provisionalColumns()
	for _, i := range provisional {
		if c := &t.Columns[i]; c.OnConflict == "" { // with such a clause, NOT NULL does more than refuse
			c.NotNull = false
		}
	}
	t.Checks = slices.DeleteFunc(t.Checks, func(check schema.Check) bool {
		return readsAny(t, check.Expression, provisional)
	})
}

// provisionalColumns returns the columns of the node's table that the hub fills in or
// computes, and those that nodes compute from them.
func (d *draft) provisionalColumns() (provisional []int) {
	t := d.node
	for _, hub := range d.Columns {
		i := t.ColumnByID(hub.ID)
		if i < 0 || slices.Contains(t.Key, i) {
			continue
		}
		if slices.Contains(d.Filled, hub.Name) || hub.Generated && !t.Columns[i].Generated {
			provisional = append(provisional, i)
		}
	}
	for next := 0; next < len(provisional); next++ { // provisional grows
		for i, c := range t.Columns {
			if readsAny(t, c.Expression, provisional[next:next+1]) {
				provisional = union(provisional, []int{i})
			}
		}
	}
	return provisional
}

// readsAny reports whether an expression of a node's table reads one of the columns.
func readsAny(t *schema.Table, sql string, columns []int) bool {
	read := columnsReadBy(schema.NodeDialect, t, sql)
	return slices.ContainsFunc(read, func(c int) bool { return slices.Contains(columns, c) })
}
