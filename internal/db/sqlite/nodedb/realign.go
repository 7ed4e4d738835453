package nodedb

import (
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// Realign takes back the changes of schema that were matched, so that the log can be cut, and
// cycles applied, as at any other node. What was dropped comes back empty. A table that was
// altered is left without constraints, since it holds rows of both schemas until RestoreConstraints.
// Capture must follow that.
func (m *SchemaMatch) Realign() error {
	r := &reshaping{DB: m.d, from: m.from, to: m.from, misfits: store.UnfitRows{}}
	each := func(step func(*reshaping, *matchedTable) error) func() error {
		return func() error {
			for _, t := range m.tables {
				if err := step(r, t); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return steps.Run(m.takeEarly, r.lift, m.dropEarlyObjects, each(m.loosen), m.renameBack, each(m.putBack))
}

func (m *SchemaMatch) takeEarly() error {
	for _, e := range m.early {
		keys := len(e.key)
		selection := engine.Selection{Table: e.local, Columns: slices.Concat(e.key, e.places)}
		err := m.d.conn.Select(selection, func(row []any) error {
			e.Rows = append(e.Rows, txfile.Change{
				Op: txfile.Insert, Table: e.Table.ID, Key: row[:keys:keys], Columns: e.Columns, New: row[keys:],
			})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// dropEarlyObjects drops the tables, indexes and views that the later schemas will make.
func (m *SchemaMatch) dropEarlyObjects() error {
	var early []object
	for _, e := range m.early {
		if e.Whole {
			early = append(early, object{kind: "table", name: e.local.Name})
		}
	}
	for _, o := range m.objects.all {
		if o.kind != "table" && o.kind != "trigger" && !sends(m.from, o) && m.isLater(o) {
			early = append(early, o)
		}
	}
	for _, o := range early {
		if err := m.d.drop(o); err != nil {
			return err
		}
	}
	return nil
}

func (m *SchemaMatch) isLater(o object) bool {
	return slices.ContainsFunc(m.versions, func(s *schema.Node) bool { return sends(s, o) })
}

// sends reports whether a schema has a view or an index of that name.
func sends(s *schema.Node, o object) bool {
	if o.kind == "view" {
		return viewNamed(s, o.name) != nil
	}
	return slices.ContainsFunc(s.Tables, func(t *schema.Table) bool {
		return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool { return sqlite.SameName(index.Name, o.name) })
	})
}

// loosen rebuilds a table that the migration has altered, without its constraints and early columns.
func (m *SchemaMatch) loosen(r *reshaping, t *matchedTable) error {
	if t.local == nil {
		return nil
	}
	attached := m.objects.attached(t.local.Name)
	if t.early == nil && !slices.Contains(t.names, "") && slices.ContainsFunc(attached, isCapture) {
		return nil
	}
	for _, o := range attached {
		if o.kind != "index" {
			continue
		}
		if err := r.drop(o); err != nil {
			return err
		}
	}
	loose := t.present()
	loose.Checks, loose.Indexes, loose.References = nil, nil, nil
	for i := range loose.Columns {
		if !slices.Contains(loose.Key, i) {
			loose.Columns[i].NotNull = false
		}
	}
	now := &schema.Table{Columns: slices.Clone(loose.Columns)}
	for _, name := range t.early {
		now.Columns = append(now.Columns, schema.Column{ID: math.MaxUint16, Name: name})
	}
	m.loosened = append(m.loosened, t.old.ID)
	if err := r.rebuild(now, loose); err != nil || r.misfits[t.old.ID] == nil {
		return err
	}
	return drift("table %s has rows that its key cannot tell apart, such as %s; change or delete them",
		t.local.Name, value.ShowKey(r.misfits[t.old.ID][0]))
}

func isCapture(o object) bool { return o.kind == "trigger" && o.satchels() }

// present returns the table with those of its sent columns that it still has, as the node defines them.
func (t *matchedTable) present() *schema.Table {
	now := *t.old
	now.Name, now.Strict, now.Columns, now.Key = t.local.Name, t.local.Strict, nil, nil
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

func (m *SchemaMatch) renameBack() error {
	renamed := &schema.Node{}
	for _, t := range m.tables {
		if t.local != nil && t.renamed() {
			renamed.Tables = append(renamed.Tables, t.present())
		}
	}
	return (&reshaping{DB: m.d, from: renamed, to: m.from}).rename()
}

// putBack makes what the migration has dropped.
func (m *SchemaMatch) putBack(r *reshaping, t *matchedTable) error {
	if t.local == nil {
		if err := r.claim("table", t.old.Name); err != nil {
			return err
		}
		return r.conn.Script(sqlite.CreateTable(t.old))
	}
	for i, c := range t.old.Columns {
		if t.names[i] != "" {
			continue
		}
		if err := r.addColumn(t.old, &schema.Column{Name: c.Name, Type: c.Type}); err != nil {
			return err
		}
	}
	return nil
}

// RestoreConstraints gives the tables that Realign has loosened their definitions in s, which the node has
// reached, and puts back the node's own indexes and triggers. It reports whether rows that did not
// fit were dropped, and returns the errors of the objects that no longer work.
func (m *SchemaMatch) RestoreConstraints(s *schema.Node) (misfits bool, lost []error, err error) {
	r := &reshaping{DB: m.d, from: s, to: s, adopt: true, misfits: store.UnfitRows{}}
	for _, id := range m.loosened {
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
	lost, err = m.restoreOwn()
	return len(r.misfits) > 0, lost, err
}

func (m *SchemaMatch) restoreOwn() (lost []error, err error) {
	now, err := m.d.catalog()
	if err != nil {
		return nil, err
	}
	for _, o := range m.objects.all {
		_, there := now.find(o.kind, o.name)
		hubs := o.kind == "index" && (sends(m.from, o) || m.isLater(o))
		if there || hubs || o.satchels() || o.kind == "table" || o.kind == "view" || !now.hasTable(o.table) {
			continue
		}
		if err := m.d.conn.Script(o.sql); refused(err) {
			const gone = "the node's own %s %s is gone, since it does not fit (%w); make it again"
			lost = append(lost, drift(gone, o.kind, o.name, err))
		} else if err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// DropColumnGuards drops the triggers and indexes of Satchel's that would keep a migration from dropping a
// column. The function that it returns puts them back on the tables that are still as they were.
func (d *DB) DropColumnGuards(s *schema.Node) (guard func() error, err error) {
	before, err := d.catalog()
	if err != nil {
		return nil, err
	}
	if err := (&reshaping{DB: d, from: s}).lift(); err != nil {
		return nil, err
	}
	return func() error {
		now, err := d.catalog()
		if err != nil {
			return err
		}
		for _, o := range before.all {
			was, _ := before.find("table", o.table)
			is, _ := now.find("table", o.table)
			if _, there := now.find(o.kind, o.name); there || !o.satchels() || o.kind == "table" || was != is {
				continue
			}
			if err := d.conn.Script(o.sql); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
