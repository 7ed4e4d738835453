package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// earlyData is an early table, or the early columns of a table, and where the node has the values.
type earlyData struct {
	data store.Early
	// local is the node's table that holds the values.
	local *schema.Table
	// key has the indexes in local of the key's columns, and places those of data.Columns.
	key, places []int
}

// add includes a column's values, unless nodes compute them, or the hub has dropped the column again.
func (e *earlyData) add(c schema.Column, place int) {
	if !c.Generated && e.data.Table.ColumnByID(c.ID) >= 0 {
		e.data.Columns = append(e.data.Columns, c.ID)
		e.places = append(e.places, place)
	}
}

// Early returns what Realign has taken out of the tables.
func (m *schemaMatch) Early() (all []*store.Early) {
	for _, e := range m.early {
		all = append(all, &e.data)
	}
	return all
}

// findEarlyColumns finds the columns of a sent table that a later schema adds, and the node has already.
func (m *schemaMatch) findEarlyColumns(t *matchedTable) {
	e := &earlyData{data: store.Early{Table: m.last().Table(t.old.ID)}, local: t.local}
	for _, column := range t.old.Key {
		e.key = append(e.key, t.local.Column(t.names[column]))
	}
	sent := t.withNodeNames()
	for _, c := range m.columnsOf(t.old.ID) {
		at := m.placeOf(t.old.ID, c.ID, t.local)
		if t.old.ColumnByID(c.ID) >= 0 || at < 0 {
			continue
		}
		if name := t.local.Columns[at].Name; sent.Column(name) < 0 && !slices.Contains(t.early, name) {
			t.early = append(t.early, name)
			e.add(c, at)
		}
	}
	if t.early != nil {
		m.early = append(m.early, e)
	}
}

// findEarlyTable takes a table of the node's for the hub's new table t, if it has t's name and
// key, and no column that t lacks.
func (m *schemaMatch) findEarlyTable(t *schema.Table) error {
	name := m.earlyName(t.ID)
	if name == "" {
		return nil
	}
	local, err := m.d.describe(name)
	if err != nil {
		return err
	}
	e := &earlyData{data: store.Early{Table: t, Whole: true}, local: local}
	for _, column := range t.Key {
		e.key = append(e.key, m.placeOf(t.ID, t.Columns[column].ID, local))
	}
	known := len(e.key)
	for _, c := range m.columnsOf(t.ID) {
		at := m.placeOf(t.ID, c.ID, local)
		if at >= 0 && !slices.Contains(e.key, at) && !slices.Contains(e.places, at) {
			e.add(c, at)
			known++
		}
	}
	if !slices.Contains(e.key, -1) && known == len(local.Columns) {
		m.early = append(m.early, e)
	}
	return nil
}

// earlyName returns the name that a new table has in a later schema, if the node has a table of its
// own by that name, and otherwise "".
func (m *schemaMatch) earlyName(table txfile.TableID) string {
	for _, version := range m.versions {
		t := version.Table(table)
		if t == nil || m.from.Table(table) != nil || !m.objects.hasTable(t.Name) {
			continue
		}
		isSent := func(other *matchedTable) bool {
			return other.local != nil && sqlite.SameName(other.local.Name, t.Name)
		}
		if !slices.ContainsFunc(m.tables, isSent) {
			return t.Name
		}
	}
	return ""
}

// columnsOf returns the columns that a table has in any of the later schemas, each as it was last.
func (m *schemaMatch) columnsOf(table txfile.TableID) (columns []schema.Column) {
	for _, version := range m.versions {
		t := version.Table(table)
		for i := 0; t != nil && i < len(t.Columns); i++ {
			if !slices.ContainsFunc(columns, func(c schema.Column) bool { return c.ID == t.Columns[i].ID }) {
				columns = append(columns, t.Columns[i])
			}
		}
	}
	return columns
}

// placeOf returns the index in local of a new column, under any of the names that it has had, or -1.
func (m *schemaMatch) placeOf(table txfile.TableID, column txfile.ColumnID, local *schema.Table) int {
	for _, version := range m.versions {
		t := version.Table(table)
		if t == nil || t.ColumnByID(column) < 0 {
			continue
		}
		if at := local.Column(t.Columns[t.ColumnByID(column)].Name); at >= 0 {
			return at
		}
	}
	return -1
}

// readEarlyRows reads the early values into memory, before Realign drops them.
func (m *schemaMatch) readEarlyRows() error {
	for _, e := range m.early {
		keys := len(e.key)
		selection := engine.Selection{Table: e.local, Columns: slices.Concat(e.key, e.places)}
		err := m.d.conn.Select(selection, func(row []any) error {
			e.data.Rows = append(e.data.Rows, txfile.Change{
				Op: txfile.Insert, Table: e.data.Table.ID, Key: row[:keys:keys],
				Columns: e.data.Columns, New: row[keys:],
			})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
