package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// schemaMatch implements store.SchemaMatch: it says which of the changes that later schemas bring,
// the node's own migration has made already. A table or a column that the migration has added before
// Satchel could is an early one.
type schemaMatch struct {
	d    *DB
	from *schema.NodeSchema
	// versions has the later schemas, newest first.
	versions []*schema.NodeSchema
	// migrated is set if a journal shows that the application has run a migration.
	migrated bool
	// objects is the catalog as the migration left it.
	objects *catalog
	// tables has an entry for each table of from.
	tables []*matchedTable
	early  []*earlyData
	// unconstrained has the tables that Realign has left without their constraints.
	unconstrained []txfile.TableID
}

// matchedTable is a sent table as the node's migration has left it.
type matchedTable struct {
	old *schema.Table
	// local is the table as it is now, or nil if it has gone.
	local *schema.Table
	// names has the name in local of each column of old, or "" if the column has gone.
	names []string
	// early names the table's early columns.
	early []string
}

// MatchSchemas sets the node's tables against the schema that they had, and against some that follow
// it, oldest first. The error wraps store.ErrSchema if something is gone that those schemas neither
// drop nor rename. It only reads.
func (d *DB) MatchSchemas(
	from *schema.NodeSchema, later []*schema.NodeSchema, migrated bool,
) (store.SchemaMatch, error) {
	objects, err := d.readCatalog()
	if err != nil {
		return nil, err
	}
	m := &schemaMatch{d: d, from: from, versions: slices.Clone(later), migrated: migrated, objects: objects}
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

// last returns the newest schema.
func (m *schemaMatch) last() *schema.NodeSchema { return m.versions[0] }

// Any reports whether the migration has made any of the changes.
func (m *schemaMatch) Any() bool {
	return m.migrated || len(m.early) > 0 || slices.ContainsFunc(m.tables, func(t *matchedTable) bool {
		return t.local == nil || t.isRenamed() || slices.Contains(t.names, "")
	})
}

// isRenamed reports whether the table, or any of its columns, has another name now.
func (t *matchedTable) isRenamed() bool {
	keepsName := func(name string, c schema.Column) bool { return name == "" || sqlite.SameName(name, c.Name) }
	return !sqlite.SameName(t.local.Name, t.old.Name) || !slices.EqualFunc(t.names, t.old.Columns, keepsName)
}

// Dropped reports whether the node's migration has dropped a column, or its table, as the hub has.
func (m *schemaMatch) Dropped(table txfile.TableID, column txfile.ColumnID) bool {
	for _, t := range m.tables {
		if t.old.ID == table {
			at := t.old.ColumnByID(column)
			return t.local == nil || at >= 0 && t.names[at] == ""
		}
	}
	return false
}

// DroppedTable reports whether the migration has dropped a table, and no other has taken its name.
func (m *schemaMatch) DroppedTable(table txfile.TableID) bool {
	return slices.ContainsFunc(m.tables, func(t *matchedTable) bool {
		return t.old.ID == table && t.local == nil && !m.objects.hasTable(t.old.Name)
	})
}

// Rebuilt reports whether the migration has made a table anew, and so without Satchel's triggers.
func (m *schemaMatch) Rebuilt(table txfile.TableID) bool {
	return slices.ContainsFunc(m.tables, func(t *matchedTable) bool {
		return t.old.ID == table && t.local != nil && !m.objects.hasCapture(t.local.Name)
	})
}

// nameAtNode returns what the table or column that was called old is called at the node, or "".
//
//   - nameIn gives its name in a later schema, or "", and whether the old name is in use there.
//   - has reports whether the node has a name.
//   - taken reports whether a name was in use in the old schema.
func (m *schemaMatch) nameAtNode(
	old string, nameIn func(*schema.NodeSchema) (name string, oldInUse bool), has, taken func(string) bool,
) string {
	for _, version := range m.versions {
		name, oldInUse := nameIn(version)
		if name == "" || sqlite.SameName(name, old) || !has(name) {
			continue
		}
		// Names that have only changed places look the same before and after.
		if (!has(old) || oldInUse) && (!taken(name) || !has(old) || m.migrated) {
			return name
		}
	}
	if has(old) {
		return old
	}
	return ""
}

// matchTable finds what has become of a table of the old schema.
func (m *schemaMatch) matchTable(old *schema.Table) (*matchedTable, error) {
	nameIn := func(version *schema.NodeSchema) (string, bool) {
		if t := version.Table(old.ID); t != nil {
			return t.Name, version.Named(old.Name) != nil
		}
		return "", false
	}
	taken := func(name string) bool { return m.from.Named(name) != nil }
	name := m.nameAtNode(old.Name, nameIn, m.objects.hasTable, taken)
	droppedAtHub := m.last().Table(old.ID) == nil
	if name == "" && droppedAtHub {
		return &matchedTable{old: old}, nil
	}
	if name == "" {
		return nil, missingTableError(old.Name)
	}
	local, err := m.d.describe(name)
	if err != nil {
		return nil, err
	}
	t := &matchedTable{old: old, local: local}
	err = m.matchColumns(t)
	if err != nil && droppedAtHub { // the table that has its name now is its successor
		return &matchedTable{old: old}, nil
	}
	if err != nil {
		return nil, err
	}
	if !droppedAtHub {
		m.findEarlyColumns(t)
	}
	return t, nil
}

// matchColumns sets t.names. It fails if the table has lost its key, or a column that the hub has not dropped.
func (m *schemaMatch) matchColumns(t *matchedTable) error {
	has := func(name string) bool { return t.local.Column(name) >= 0 }
	taken := func(name string) bool { return t.old.Column(name) >= 0 }
	for _, c := range t.old.Columns {
		nameIn := func(version *schema.NodeSchema) (string, bool) {
			if later := version.Table(t.old.ID); later != nil && later.ColumnByID(c.ID) >= 0 {
				return later.Columns[later.ColumnByID(c.ID)].Name, later.Column(c.Name) >= 0
			}
			return "", false
		}
		t.names = append(t.names, m.nameAtNode(c.Name, nameIn, has, taken))
	}
	last := m.last().Table(t.old.ID)
	for i, c := range t.old.Columns {
		for other, name := range t.names {
			if other != i && sqlite.SameName(name, c.Name) && sqlite.SameName(t.names[i], c.Name) {
				t.names[i] = "" // another has been renamed to its name
			}
		}
		if t.names[i] == "" && (last == nil || last.ColumnByID(c.ID) >= 0) {
			return missingColumnError(t.old.Name, c.Name)
		}
	}
	local := *t.local
	local.Indexes = nil
	return useKeyOf(&local, t.withNodeNames())
}

// withNodeNames returns the old table with the names that it has at the node. A column that is gone has none.
func (t *matchedTable) withNodeNames() *schema.Table {
	now := *t.old
	now.Name = t.local.Name
	now.Columns = slices.Clone(now.Columns)
	for i, name := range t.names {
		now.Columns[i].Name = name
	}
	return &now
}
