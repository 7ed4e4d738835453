package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// viewsOfOmitted returns the views whose meaning depends on an omitted column. That such a
// view compiles at a node proves nothing: the name may find another column there. So each
// is compiled where the tables have all their columns, to see which it reads.
func (b *binder) viewsOfOmitted() (nameSet, error) {
	whole, err := sqlite.Memory(b.Extend)
	if err != nil {
		return nil, err
	}
	defer whole.Close()
	// What cannot be made here does not work at a node either, and is refused there.
	for _, d := range b.tables {
		if name := b.nameInViews(d); name != "" {
			columns := collect(d.Columns, func(c schema.Column) string { return sqlite.Quote(c.Name) })
			_ = whole.Script(fmt.Sprintf("CREATE TABLE %s (%s)", sqlite.Quote(name), strings.Join(columns, ", ")))
		}
	}
	for _, view := range b.db.Views {
		_ = whole.Script(view.SQL)
	}
	found := nameSet{}
	for _, view := range b.db.Views {
		if b.dependsOnOmitted(whole, view) {
			found.add(view.Name)
		}
	}
	return found, nil
}

// nameInViews returns the name by which the hub's views can read a table, or "".
// A query has one if it stands in for a view.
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

// dependsOnOmitted passes over what a view reads only through *, which at a node gives fewer columns.
func (b *binder) dependsOnOmitted(whole *sqlite.Conn, view schema.View) (depends bool) {
	named := namesIn(sqltext.SQLite, view.SQL)
	whole.Raw().RegisterAuthorizer(func(action int, table, column, _ string) int {
		if action == sqlite3.SQLITE_READ && named.has(column) && b.omits(table, column) {
			depends = true
		}
		return sqlite3.SQLITE_OK
	})
	_ = compile(whole, "SELECT * FROM "+sqlite.Quote(view.Name))
	whole.Raw().RegisterAuthorizer(nil)
	return depends || named.has("NATURAL") && b.joinsByOmitted(whole, named)
}

func (b *binder) omits(table, column string) bool {
	d := first(b.tables, func(d *draft) bool { return sameName(b.nameInViews(d), table) })
	return d != nil && d.omits(column)
}

// joinsByOmitted reports whether two of the named tables and views share the name of an
// omitted column. SQLite does not say which columns a NATURAL JOIN reads.
func (b *binder) joinsByOmitted(whole *sqlite.Conn, named nameSet) bool {
	omitted := b.omittedNames()
	seen := nameSet{}
	for name := range named {
		columns, _ := whole.Rows("SELECT name FROM pragma_table_info(?)", name) // a broken view has none
		for _, row := range columns {
			column := fmt.Sprint(row[0])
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
		for i, name := range d.atNode {
			if name == "" {
				omitted.add(d.Columns[i].Name)
			}
		}
	}
	return omitted
}
