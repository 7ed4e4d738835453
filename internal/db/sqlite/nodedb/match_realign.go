package nodedb

import (
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// Realign takes back the changes of schema that were matched, so that the log can be cut, and
// cycles applied, as at any other node. What was dropped comes back empty. A table that was
// altered is left without constraints, since it holds rows of both schemas until RestoreConstraints.
func (m *schemaMatch) Realign() error {
	if err := m.readEarlyRows(); err != nil {
		return err
	}
	if err := m.d.suspendCaptureAndGuards(m.from); err != nil {
		return err
	}
	if err := m.dropEarlyObjects(); err != nil {
		return err
	}
	r := m.d.newSchemaChange(m.from, m.from, false)
	for _, t := range m.tables {
		if err := m.dropConstraints(r, t); err != nil {
			return err
		}
	}
	if err := m.renameBack(); err != nil {
		return err
	}
	for _, t := range m.tables {
		if err := m.recreateDropped(r, t); err != nil {
			return err
		}
	}
	return nil
}

// dropEarlyObjects drops the tables, indexes and views that the later schemas will make.
func (m *schemaMatch) dropEarlyObjects() error {
	var early []object
	for _, e := range m.early {
		if e.data.Whole {
			early = append(early, object{kind: "table", name: e.local.Name})
		}
	}
	for _, o := range m.objects.all {
		if o.kind != "table" && o.kind != "trigger" && !hasViewOrIndex(m.from, o) && m.isInLaterSchema(o) {
			early = append(early, o)
		}
	}
	return m.d.dropAll(early)
}

// isInLaterSchema reports whether a later schema has a view or an index with the name of o.
func (m *schemaMatch) isInLaterSchema(o object) bool {
	return slices.ContainsFunc(m.versions, func(s *schema.NodeSchema) bool { return hasViewOrIndex(s, o) })
}

// hasViewOrIndex reports whether a schema has a view or an index with the name of o.
func hasViewOrIndex(s *schema.NodeSchema, o object) bool {
	if o.kind == "view" {
		return viewNamed(s, o.name) != nil
	}
	hasItsName := func(index schema.Index) bool { return sqlite.SameName(index.Name, o.name) }
	return slices.ContainsFunc(s.Tables, func(t *schema.Table) bool {
		return slices.ContainsFunc(t.Indexes, hasItsName)
	})
}

// dropConstraints rebuilds a table that the migration has altered, without its indexes, its
// constraints other than the key, and its early columns.
func (m *schemaMatch) dropConstraints(r *schemaChange, t *matchedTable) error {
	if t.local == nil {
		return nil
	}
	altered := t.early != nil || slices.Contains(t.names, "") || !m.objects.hasCapture(t.local.Name)
	if !altered {
		return nil
	}
	indexes := slices.DeleteFunc(m.objects.attached(t.local.Name), func(o object) bool { return o.kind != "index" })
	if err := m.d.dropAll(indexes); err != nil {
		return err
	}
	next := t.remaining()
	next.Checks = nil
	next.Indexes = nil
	next.References = nil
	for i := range next.Columns {
		if !slices.Contains(next.Key, i) {
			next.Columns[i].NotNull = false
		}
	}
	// The early columns count as sent ones that next lacks, so that the rebuild drops them.
	now := &schema.Table{Columns: slices.Clone(next.Columns)}
	for _, name := range t.early {
		now.Columns = append(now.Columns, schema.Column{ID: math.MaxUint16, Name: name})
	}
	m.unconstrained = append(m.unconstrained, t.old.ID)
	if err := r.rebuild(now, next); err != nil {
		return err
	}
	if unfit := r.unfit[t.old.ID]; unfit != nil {
		return schemaError("table %s has rows that its key cannot tell apart, such as %s; change or delete them",
			t.local.Name, value.ShowKey(unfit[0]))
	}
	return nil
}

// remaining returns the table with the sent columns that it still has, as the node defines them.
func (t *matchedTable) remaining() *schema.Table {
	now := *t.old
	now.Name = t.local.Name
	now.Strict = t.local.Strict
	now.Columns = nil
	now.Key = nil
	for i, name := range t.names {
		if name != "" {
			c := t.local.Columns[t.local.Column(name)]
			c.ID = t.old.Columns[i].ID
			now.Columns = append(now.Columns, c)
		}
	}
	for _, column := range t.old.Key {
		now.Key = append(now.Key, now.ColumnByID(t.old.Columns[column].ID))
	}
	if now.RowID { // a rowid must be declared so
		now.Columns[now.Key[0]].Type = "INTEGER"
	}
	return &now
}

// renameBack gives the tables and columns the names that they have in the old schema.
func (m *schemaMatch) renameBack() error {
	renamed := &schema.NodeSchema{}
	for _, t := range m.tables {
		if t.local != nil && t.isRenamed() {
			renamed.Tables = append(renamed.Tables, t.remaining())
		}
	}
	return m.d.newSchemaChange(renamed, m.from, false).applyRenames()
}

// recreateDropped creates, empty, the table or the columns that the migration has dropped.
func (m *schemaMatch) recreateDropped(r *schemaChange, t *matchedTable) error {
	if t.local == nil {
		return r.createTable(t.old)
	}
	for i, c := range t.old.Columns {
		if t.names[i] != "" {
			continue
		}
		if err := r.d.addColumn(t.old, &schema.Column{Name: c.Name, Type: c.Type}); err != nil {
			return err
		}
	}
	return nil
}

// RestoreConstraints gives the tables that Realign has altered their definitions in s, which the node
// has reached, and puts back the node's own indexes and triggers. It reports whether rows that did not
// fit were dropped, and returns the errors of the objects that no longer work. InstallCapture must follow.
func (m *schemaMatch) RestoreConstraints(s *schema.NodeSchema) (droppedRows bool, lost []error, err error) {
	r := m.d.newSchemaChange(s, s, true)
	for _, id := range m.unconstrained {
		t := s.Table(id)
		if t == nil {
			continue
		}
		if err := m.d.SuspendCapture(t); err != nil {
			return false, nil, err
		}
		if err := r.rebuild(t, t); err != nil {
			return false, nil, err
		}
	}
	lost, err = m.restoreOwnObjects()
	return len(r.unfit) > 0, lost, err
}

// restoreOwnObjects creates the node's own indexes and triggers that have gone since the match, and
// returns an error for each that no longer fits its table.
func (m *schemaMatch) restoreOwnObjects() (lost []error, err error) {
	now, err := m.d.readCatalog()
	if err != nil {
		return nil, err
	}
	for _, o := range m.objects.all {
		_, exists := now.find(o.kind, o.name)
		if exists || !m.isOwnIndexOrTrigger(o) || !now.hasTable(o.table) {
			continue
		}
		err := m.d.conn.Script(o.sql)
		if isRefusal(err) {
			const gone = "the node's own %s %s is gone, since it does not fit (%w); make it again"
			lost = append(lost, schemaError(gone, o.kind, o.name, err))
		} else if err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// isOwnIndexOrTrigger reports whether o is an index or a trigger that is neither the hub's nor Satchel's.
func (m *schemaMatch) isOwnIndexOrTrigger(o object) bool {
	if o.isSatchels() || o.kind == "table" || o.kind == "view" {
		return false
	}
	isSent := o.kind == "index" && (hasViewOrIndex(m.from, o) || m.isInLaterSchema(o))
	return !isSent
}
