package nodedb

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
)

// reshaping is one step from schema to schema.
type reshaping struct {
	*DB
	from, to *schema.Node
	adopt    bool
	// created is set once a table has been made anew.
	created bool
	misfits store.UnfitRows
}

// Reshape takes the node's tables, indexes, views and node_sql objects from one
// schema to the next, matching by ids. from is nil at first. The log must have
// been cut, and InstallCapture must follow.
//
// The node's own columns, indexes, triggers and views stay and follow renames;
// only an index of a dropped column goes with it. One that is in the way, or
// would no longer work, gives an error that wraps ErrSchema. Rows that do not fit
// a new definition or unique index are dropped, unseen by triggers, and returned.
// With adopt, a table that is already there is kept if it has the sent key and
// columns, or can be given them.
func (d *DB) Reshape(from, to *schema.Node, adopt bool) (store.UnfitRows, error) {
	if from == nil {
		from = &schema.Node{}
	}
	r := &reshaping{DB: d, from: from, to: to, adopt: adopt, misfits: store.UnfitRows{}}
	return r.misfits, steps.Run(r.run, r.followMarks)
}

func (r *reshaping) followMarks() error { return r.conn.FollowMarks(r.from.Marks, r.to.Marks) }

func (r *reshaping) run() error {
	if len(r.from.Tables)+len(r.from.Views) == 0 {
		return steps.Run(r.dropNodeSQL, r.createTables, r.createIndexes, r.followLocal, r.replaceViews, r.runNodeSQL)
	}
	if err := steps.Run(r.lift, r.checkColumns); err != nil {
		return err
	}
	sound := r.checkSound() == nil
	err := steps.Run(r.dropIndexes, r.rename, r.dropNodeSQL, r.dropTables, r.replaceViews,
		r.createTables, r.alterTables, r.createIndexes, r.followLocal, r.runNodeSQL)
	if err != nil || !sound {
		return err
	}
	return r.checkSound()
}

// Fill is the first Reshape, which calls load once the tables are there, and
// only then makes the indexes, views and node_sql objects.
func (d *DB) Fill(to *schema.Node, load func() error) error {
	r := &reshaping{DB: d, from: &schema.Node{}, to: to}
	return steps.Run(r.createTables, r.createGuards, load, r.createIndexes, r.followLocal,
		r.replaceViews, r.runNodeSQL, r.followMarks)
}

// createGuards makes the indexes against blob writes while the tables are empty. They hold no
// row, but making one reads all.
func (r *reshaping) createGuards() error {
	for _, t := range r.to.Tables {
		guard := blobGuard(t, t)
		if guard.sql == "" {
			continue
		}
		if err := r.conn.Script(guard.sql); err != nil {
			return err
		}
	}
	return nil
}

// refused reports whether err is SQLite's verdict on a statement or on rows,
// rather than trouble with the machine.
func refused(err error) bool {
	var refusal *engine.Refusal
	return errors.As(err, &refusal) || sqlite.IsSQLError(err)
}

// checkSound has SQLite compile every view and trigger, as it does for a rename.
func (d *DB) checkSound() error {
	if err := d.conn.Savepoint(); err != nil {
		return err
	}
	err := d.conn.Script("ALTER TABLE satchel_capture RENAME COLUMN last TO last")
	if refused(err) {
		err = drift("the hub's new schema breaks an object of the node's own (%w); drop or change it, and sync again", err)
	}
	return errors.Join(err, d.conn.Undo())
}

func (r *reshaping) lift() error {
	for _, t := range r.from.Tables {
		if err := r.SuspendCapture(t); err != nil {
			return err
		}
		if err := r.drop(object{kind: "index", name: blobGuardName(t)}); err != nil {
			return err
		}
	}
	return nil
}

// checkColumns refuses a column of the node's own under a name that the hub now uses.
func (r *reshaping) checkColumns() error {
	for _, t := range r.to.Tables {
		old := r.predecessor(t)
		if old == nil {
			continue
		}
		local, _, err := r.LocalTable(old)
		if err != nil {
			return err
		}
		for _, c := range local.Columns {
			if old.Column(c.Name) < 0 && t.Column(c.Name) >= 0 {
				return drift("the hub now sends a column %s.%s, and the node has one of its own by that name; "+
					"rename it (ALTER TABLE %s RENAME COLUMN %s TO …), and sync again",
					t.Name, c.Name, sqlite.Quote(old.Name), sqlite.Quote(c.Name))
			}
		}
	}
	return nil
}

// claim frees a name for a table, view or index of the hub's. Only a view that
// the hub sent, or an object from an earlier node_sql, makes way.
func (r *reshaping) claim(kind, name string) error {
	o, taken, err := r.lookup(kind, name)
	if !taken {
		return err
	}
	if o.kind == "view" && viewNamed(r.from, name) != nil {
		return r.drop(o)
	}
	if r.from.SQL != r.to.SQL {
		if err := r.dropNodeSQL(); err != nil {
			return err
		}
		_, taken, err = r.lookup(kind, name)
		if !taken {
			return err
		}
	}
	if o.kind == "table" {
		return drift("the hub now sends the %s %s, and the node has its own table of that name; "+
			"rename it, and sync again; if it was meant to be the hub's, "+
			"then copy over the rows that the hub lacks, and drop it", kind, name)
	}
	return drift("the hub now sends the %s %s, and the node has its own %s of that name; rename or drop it, and sync again", kind, name, o.kind)
}

func viewNamed(s *schema.Node, name string) *schema.View {
	if i := schema.Find(s.Views, name, func(v schema.View) string { return v.Name }); i >= 0 {
		return &s.Views[i]
	}
	return nil
}

// dropTables drops the tables that are no longer sent, unless rename has.
func (r *reshaping) dropTables() error {
	for _, old := range r.from.Tables {
		if r.to.Table(old.ID) == nil && store.Successor(r.from, r.to, old) == nil {
			if err := r.drop(object{kind: "table", name: r.currentName(old)}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reshaping) createTables() error {
	for _, t := range r.to.Tables {
		if r.from.Table(t.ID) != nil {
			continue
		}
		r.created = true
		o, _, err := r.lookup("table", t.Name)
		switch {
		case err != nil:
		case r.predecessor(t) != nil:
			err = r.inherit(r.predecessor(t), t)
		case r.adopt && o.kind == "table":
			err = r.adoptTable(t)
		default:
			err = r.claim("table", t.Name)
			if err == nil {
				err = r.conn.Script(sqlite.CreateTable(t))
			}
		}
		if err != nil {
			return fmt.Errorf("create table %s: %w", t.Name, err)
		}
	}
	return nil
}

func (r *reshaping) adoptTable(t *schema.Table) error {
	local, err := r.describe(t.Name)
	if err != nil {
		return err
	}
	for i, c := range t.Columns {
		if local.Column(c.Name) >= 0 {
			continue
		}
		if slices.Contains(t.Key, i) || c.NotNull && c.Default == "" && c.Expression == "" {
			return drift("table %s lacks the hub's column %s; add and fill it, or rename the table", t.Name, c.Name)
		}
		if err := r.addColumn(t, &c); refused(err) {
			return drift("table %s lacks the hub's column %s (%w); add it, or rename the table", t.Name, c.Name, err)
		} else if err != nil {
			return err
		}
	}
	local, _, err = r.LocalTable(t)
	if err != nil {
		return err
	}
	return r.retype(t, local)
}

// indexesOf returns the named indexes of t, and that of its undeclared key.
func indexesOf(t *schema.Table) (indexes []object) {
	if t.KeyUndeclared {
		indexes = append(indexes, object{name: keyIndexName(t)})
	}
	for _, index := range t.Indexes {
		if index.Name != "" {
			indexes = append(indexes, object{name: index.Name})
		}
	}
	for i, sql := range sqlite.CreateIndexes(t) {
		indexes[i] = object{"index", indexes[i].name, t.Name, sql}
	}
	return indexes
}

// keptIndexes returns the names of the indexes of a table that stay as they are.
func (r *reshaping) keptIndexes(t *schema.Table) map[string]bool {
	kept := map[string]bool{}
	if before, after := r.from.Table(t.ID), r.to.Table(t.ID); before != nil && after != nil {
		old := indexesOf(byIDs(r.from, before))
		for _, index := range indexesOf(byIDs(r.to, after)) {
			kept[index.name] = slices.Contains(old, index)
		}
	}
	return kept
}

func (r *reshaping) dropIndexes() error {
	for _, old := range r.from.Tables {
		kept := r.keptIndexes(old)
		for _, index := range indexesOf(old) {
			if !kept[index.name] {
				if err := r.drop(index); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *reshaping) createIndexes() error {
	for _, t := range r.to.Tables {
		kept := r.keptIndexes(t)
		for _, index := range indexesOf(t) {
			if err := r.createIndex(t, index, kept[index.name]); err != nil {
				return fmt.Errorf("create index %s: %w", index.name, err)
			}
		}
	}
	return nil
}

func (r *reshaping) createIndex(t *schema.Table, index object, kept bool) error {
	o, taken, err := r.lookup("index", index.name)
	if err != nil {
		return err
	}
	namesake := o.kind == "index" && sqlite.SameName(o.table, t.Name)
	if taken && (kept || r.adopt && namesake || strings.TrimSpace(o.sql) == index.sql) {
		return nil
	}
	if namesake { // the node's own migration has made it, in other words
		if err := r.drop(o); err != nil {
			return err
		}
	}
	if err := r.claim("index", index.name); err != nil {
		return err
	}
	var refusal *engine.Refusal
	switch err := r.conn.Script(index.sql); {
	case !errors.As(err, &refusal):
		return err
	case r.from.Table(t.ID) != nil:
		return r.rebuild(t, t)
	case r.adopt:
		return drift("rows of table %s are duplicates by the hub's rules (%w); delete or change them", t.Name, err)
	default:
		return err
	}
}

func (r *reshaping) replaceViews() error {
	objects, err := r.catalog()
	if err != nil {
		return err
	}
	for _, old := range r.from.Views {
		if o, _ := objects.find("view", old.Name); o.kind == "view" && viewNamed(r.to, old.Name) == nil {
			if err := r.drop(o); err != nil {
				return err
			}
		}
	}
	for _, view := range r.to.Views {
		o, _ := objects.find("view", view.Name)
		if o.sql == view.SQL || o.kind == "view" && r.adopt && viewNamed(r.from, view.Name) == nil {
			continue
		}
		if err := r.claim("view", view.Name); err != nil {
			return err
		}
		if err := r.conn.Script(view.SQL); err != nil {
			return fmt.Errorf("create view %s: %w", view.Name, err)
		}
		for _, trigger := range objects.attached(view.Name) {
			if o.kind == "view" {
				if err := r.conn.Script(trigger.sql); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
