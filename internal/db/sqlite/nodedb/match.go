package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// SchemaMatch says which of the changes that later schemas bring, the node's own migration has made already.
// A table or a column that it has added before Satchel could is an early one.
type SchemaMatch struct {
	d    *DB
	from *schema.Node
	// versions has the later schemas, newest first.
	versions []*schema.Node
	// migrated is set if a journal shows that the application has run a migration.
	migrated bool
	objects  *catalog
	tables   []*matchedTable
	early    []*earlyData
	// loosened has the tables that Realign has left without their constraints.
	loosened []txfile.TableID
}

// matchedTable is a sent table as the node's migration has left it.
type matchedTable struct {
	old *schema.Table
	// local is nil if the table has gone. names has what each column of old is called in it, or "".
	local *schema.Table
	names []string
	// early names its early columns.
	early []string
}

// earlyData is a store.Early, and where it was found.
type earlyData struct {
	store.Early
	// local is the table that holds them, in the columns key and places.
	local       *schema.Table
	key, places []int
}

// MatchSchemas sets the node's tables against the schema that they had, and against some that follow
// it, oldest first. The error wraps ErrSchema if something is gone that those do not drop or rename.
// It only reads.
func (d *DB) MatchSchemas(from *schema.Node, later []*schema.Node, migrated bool) (store.SchemaMatch, error) {
	objects, err := d.catalog()
	if err != nil {
		return nil, err
	}
	m := &SchemaMatch{d: d, from: from, versions: slices.Clone(later), migrated: migrated, objects: objects}
	slices.Reverse(m.versions)
	for _, old := range from.Tables {
		t, err := m.matchTable(old)
		if err != nil {
			return nil, err
		}
		m.tables = append(m.tables, t)
	}
	for _, t := range m.last().Tables {
		if err := m.findEarlyTable(t); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *SchemaMatch) last() *schema.Node { return m.versions[0] }

// Any reports whether the node has made any of the changes.
func (m *SchemaMatch) Any() bool {
	return m.migrated || len(m.early) > 0 || slices.ContainsFunc(m.tables, func(t *matchedTable) bool {
		return t.local == nil || t.renamed() || slices.Contains(t.names, "")
	})
}

func (t *matchedTable) renamed() bool {
	unrenamed := func(name string, c schema.Column) bool { return name == "" || sqlite.SameName(name, c.Name) }
	return !sqlite.SameName(t.local.Name, t.old.Name) || !slices.EqualFunc(t.names, t.old.Columns, unrenamed)
}

// Dropped reports whether the node's migration has dropped a column, or its table, as the hub has.
func (m *SchemaMatch) Dropped(table txfile.TableID, column txfile.ColumnID) bool {
	for _, t := range m.tables {
		if t.old.ID == table {
			at := t.old.ColumnByID(column)
			return t.local == nil || at >= 0 && t.names[at] == ""
		}
	}
	return false
}

// DroppedTable reports whether it has dropped that table, and no other has taken its name.
func (m *SchemaMatch) DroppedTable(table txfile.TableID) bool {
	return slices.ContainsFunc(m.tables, func(t *matchedTable) bool {
		return t.old.ID == table && t.local == nil && !m.objects.hasTable(t.old.Name)
	})
}

// Rebuilt reports whether it has made that table anew, and so without Satchel's triggers.
func (m *SchemaMatch) Rebuilt(table txfile.TableID) bool {
	return slices.ContainsFunc(m.tables, func(t *matchedTable) bool {
		return t.old.ID == table && t.local != nil && !slices.ContainsFunc(m.objects.attached(t.local.Name), isCapture)
	})
}

// Early returns what Realign has taken out of the tables.
func (m *SchemaMatch) Early() (all []*store.Early) {
	for _, e := range m.early {
		all = append(all, &e.Early)
	}
	return all
}

// presentName returns what a table or a column is called at the node, or "". nameIn gives its
// name in a later schema, if it has one there, and whether another has the old name there. has says
// whether the node has a name, and taken whether that was another's before.
func (m *SchemaMatch) presentName(
	old string, nameIn func(*schema.Node) (name string, passedOn bool), has, taken func(string) bool,
) string {
	for _, version := range m.versions {
		name, passedOn := nameIn(version)
		if name == "" || sqlite.SameName(name, old) || !has(name) {
			continue
		}
		// Names that have only changed places look the same before and after.
		if (!has(old) || passedOn) && (!taken(name) || !has(old) || m.migrated) {
			return name
		}
	}
	if has(old) {
		return old
	}
	return ""
}

func (m *SchemaMatch) matchTable(old *schema.Table) (*matchedTable, error) {
	nameIn := func(version *schema.Node) (string, bool) {
		if t := version.Table(old.ID); t != nil {
			return t.Name, version.Named(old.Name) != nil
		}
		return "", false
	}
	taken := func(name string) bool { return m.from.Named(name) != nil }
	name := m.presentName(old.Name, nameIn, m.objects.hasTable, taken)
	dropped := m.last().Table(old.ID) == nil
	if name == "" && dropped {
		return &matchedTable{old: old}, nil
	}
	if name == "" {
		return nil, goneTable(old.Name)
	}
	local, err := m.d.describe(name)
	if err != nil {
		return nil, err
	}
	t := &matchedTable{old: old, local: local}
	err = m.matchColumns(t)
	if err != nil && dropped { // what has its name now is its heir
		return &matchedTable{old: old}, nil
	}
	if err == nil && !dropped {
		m.findEarlyColumns(t)
	}
	return t, err
}

func (m *SchemaMatch) matchColumns(t *matchedTable) error {
	has := func(name string) bool { return t.local.Column(name) >= 0 }
	taken := func(name string) bool { return t.old.Column(name) >= 0 }
	for _, c := range t.old.Columns {
		nameIn := func(version *schema.Node) (string, bool) {
			if then := version.Table(t.old.ID); then != nil && then.ColumnByID(c.ID) >= 0 {
				return then.Columns[then.ColumnByID(c.ID)].Name, then.Column(c.Name) >= 0
			}
			return "", false
		}
		t.names = append(t.names, m.presentName(c.Name, nameIn, has, taken))
	}
	last := m.last().Table(t.old.ID)
	for i, c := range t.old.Columns {
		for other, name := range t.names {
			if other != i && sqlite.SameName(name, c.Name) && sqlite.SameName(t.names[i], c.Name) {
				t.names[i] = "" // another has been renamed to its name
			}
		}
		if t.names[i] == "" && (last == nil || last.ColumnByID(c.ID) >= 0) {
			return goneColumn(t.old.Name, c.Name)
		}
	}
	local := *t.local
	local.Indexes = nil
	return takeKey(&local, t.asCalledNow())
}

// asCalledNow returns the old table with the names that it has at the node. A column that is gone has none.
func (t *matchedTable) asCalledNow() *schema.Table {
	now := *t.old
	now.Name, now.Columns = t.local.Name, slices.Clone(now.Columns)
	for i, name := range t.names {
		now.Columns[i].Name = name
	}
	return &now
}

func (m *SchemaMatch) findEarlyColumns(t *matchedTable) {
	e := &earlyData{Early: store.Early{Table: m.last().Table(t.old.ID)}, local: t.local}
	for _, column := range t.old.Key {
		e.key = append(e.key, t.local.Column(t.names[column]))
	}
	sent := t.asCalledNow()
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

// columnsOf returns all that a table has in any of the later schemas, each as it was last.
func (m *SchemaMatch) columnsOf(table txfile.TableID) (columns []schema.Column) {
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

// add takes a column's values, unless nodes compute them, or the hub has dropped it again.
func (e *earlyData) add(c schema.Column, place int) {
	if !c.Generated && e.Table.ColumnByID(c.ID) >= 0 {
		e.Columns, e.places = append(e.Columns, c.ID), append(e.places, place)
	}
}

// placeOf returns where a table of the node's has a new column, under any of its names, or -1.
func (m *SchemaMatch) placeOf(table txfile.TableID, column txfile.ColumnID, local *schema.Table) int {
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

// findEarlyTable takes a table of the node's for a new one of the hub's if it has that name and
// key, and no column that the hub's lacks.
func (m *SchemaMatch) findEarlyTable(t *schema.Table) error {
	name := m.earlyName(t.ID)
	if name == "" {
		return nil
	}
	local, err := m.d.describe(name)
	if err != nil {
		return err
	}
	e := &earlyData{Early: store.Early{Table: t, Whole: true}, local: local}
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

// earlyName returns that of the node's own table which has a new one's name in a later schema, or "".
func (m *SchemaMatch) earlyName(table txfile.TableID) string {
	for _, version := range m.versions {
		t := version.Table(table)
		if t == nil || m.from.Table(table) != nil || !m.objects.hasTable(t.Name) {
			continue
		}
		isSent := func(other *matchedTable) bool { return other.local != nil && sqlite.SameName(other.local.Name, t.Name) }
		if !slices.ContainsFunc(m.tables, isSent) {
			return t.Name
		}
	}
	return ""
}
