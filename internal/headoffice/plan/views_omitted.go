package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/schema"
)

// findViewsOfOmitted returns the views whose meaning depends on an omitted column. That such a
// view compiles at a node proves nothing: the name may find another column there. So each
// is compiled where the tables have all their columns, to see which it reads.
func (b *binder) findViewsOfOmitted() (nameSet, error) {
	var tables []*schema.Table
	for _, d := range b.tables {
		if name := b.nameInViews(d); name != "" {
			tables = append(tables, &schema.Table{Name: name, Columns: d.Columns})
		}
	}
	tracer, err := atnode.OpenViewTracer(b.input.Extend, tables, b.db.Views)
	if err != nil {
		return nil, err
	}
	defer tracer.Close()
	found := nameSet{}
	for _, view := range b.db.Views {
		if b.dependsOnOmitted(tracer, view) {
			found.add(view.Name)
		}
	}
	return found, nil
}

// nameInViews returns the name by which the hub's views can read a table, or "". A query's table has such a
// name if it stands in for a view.
func (b *binder) nameInViews(d *draft) string {
	standsIn := func(v schema.View) bool { return sameName(v.Name, d.node.Name) }
	switch {
	case d.Query == nil && !d.Qualified:
		return d.Name
	case d.Query != nil && slices.ContainsFunc(b.db.Views, standsIn):
		return d.node.Name
	}
	return ""
}

// dependsOnOmitted reports whether a view names an omitted column that it reads, or joins by one. What it
// reads only through * does not count, since at a node that gives fewer columns.
func (b *binder) dependsOnOmitted(tracer atnode.ViewTracer, view schema.View) (depends bool) {
	named := namesIn(schema.NodeDialect, view.SQL)
	tracer.Reads(view.Name, func(table, column string) {
		if named.has(column) && b.omits(table, column) {
			depends = true
		}
	})
	return depends || named.has("NATURAL") && b.joinsByOmitted(tracer, named)
}

// omits reports whether nodes lack a column of the table that views call so.
func (b *binder) omits(table, column string) bool {
	d := first(b.tables, func(d *draft) bool { return sameName(b.nameInViews(d), table) })
	return d != nil && d.omits(column)
}

// joinsByOmitted reports whether two of the named tables and views share the name of an
// omitted column. SQLite does not say which columns a NATURAL JOIN reads.
func (b *binder) joinsByOmitted(tracer atnode.ViewTracer, named nameSet) bool {
	omitted := b.omittedNames()
	seen := nameSet{}
	for name := range named {
		for _, column := range tracer.Columns(name) {
			if seen.has(column) && omitted.has(column) {
				return true
			}
			seen.add(column)
		}
	}
	return false
}

// omittedNames returns the names of all tables' omitted columns.
func (b *binder) omittedNames() nameSet {
	omitted := nameSet{}
	for _, d := range b.tables {
		for i, name := range d.nodeNames {
			if name == "" {
				omitted.add(d.Columns[i].Name)
			}
		}
	}
	return omitted
}
