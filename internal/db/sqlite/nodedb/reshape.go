package nodedb

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
)

// schemaChange takes the node's database from one schema to another.
type schemaChange struct {
	d        *DB
	from, to *schema.NodeSchema
	// adopt is set if an object that the node already has may stand for the hub's of that name.
	adopt bool
	// created is set once a table has been created.
	created bool
	// unfit collects the rows that were dropped because they do not fit.
	unfit store.UnfitRows
}

func (d *DB) newSchemaChange(from, to *schema.NodeSchema, adopt bool) *schemaChange {
	return &schemaChange{d: d, from: from, to: to, adopt: adopt, unfit: store.UnfitRows{}}
}

// Reshape takes the node's tables, indexes, views and node_sql objects from one schema to the next,
// matching by ids. from is nil at first. The log must have been cut, and InstallCapture must follow.
//
// The node's own columns, indexes, triggers and views stay and follow renames; only an index of a
// dropped column goes with it. One that is in the way, or would no longer work, gives an error that
// wraps store.ErrSchema. Rows that do not fit a new definition or unique index are dropped, unseen by
// triggers, and returned. With adopt, a table that is already there is kept if it has the sent key
// and columns, or can be given them.
func (d *DB) Reshape(from, to *schema.NodeSchema, adopt bool) (store.UnfitRows, error) {
	if from == nil {
		from = &schema.NodeSchema{}
	}
	r := d.newSchemaChange(from, to, adopt)
	apply := r.changeSchema
	if len(from.Tables)+len(from.Views) == 0 {
		apply = r.createFirstSchema
	}
	if err := apply(); err != nil {
		return nil, err
	}
	if err := d.conn.FollowMarks(from.Marks, to.Marks); err != nil {
		return nil, err
	}
	return r.unfit, nil
}

// Fill is the first Reshape of a new node. It calls load once the tables are there, and
// only then makes the indexes, views and node_sql objects.
func (d *DB) Fill(to *schema.NodeSchema, load func() error) error {
	r := d.newSchemaChange(&schema.NodeSchema{}, to, false)
	if err := r.createTables(); err != nil {
		return err
	}
	if err := r.createBlobGuards(); err != nil {
		return err
	}
	if err := load(); err != nil {
		return err
	}
	if err := r.completeFirstSchema(); err != nil {
		return err
	}
	return d.conn.FollowMarks(r.from.Marks, to.Marks)
}

// createFirstSchema is Reshape from a schema that has no tables or views.
func (r *schemaChange) createFirstSchema() error {
	if err := r.dropNodeSQL(); err != nil {
		return err
	}
	if err := r.createTables(); err != nil {
		return err
	}
	return r.completeFirstSchema()
}

// completeFirstSchema creates all of a first schema but its sent tables.
func (r *schemaChange) completeFirstSchema() error {
	if err := r.createIndexes(); err != nil {
		return err
	}
	if err := r.followLocal(); err != nil {
		return err
	}
	if err := r.replaceViews(); err != nil {
		return err
	}
	return r.runNodeSQL()
}

// changeSchema is Reshape from a schema that has tables or views.
func (r *schemaChange) changeSchema() error {
	if err := r.suspendCapture(); err != nil {
		return err
	}
	if err := r.checkColumns(); err != nil {
		return err
	}
	// The change is not to blame for a view or trigger that was broken before it.
	brokenBefore := r.d.checkViewsAndTriggers()
	if err := r.dropAndRename(); err != nil {
		return err
	}
	if err := r.createAndAlter(); err != nil {
		return err
	}
	if brokenBefore != nil {
		return nil
	}
	return r.d.checkViewsAndTriggers()
}

// suspendCapture takes capture out of the change's way. If no table can change, the blob guards stay, since
// creating one reads its whole table.
func (r *schemaChange) suspendCapture() error {
	objects, err := r.d.readCatalog()
	if err != nil {
		return err
	}
	isMissing := func(index object) bool {
		_, found := objects.find("index", index.name)
		return !found
	}
	lacksIndex := func(t *schema.Table) bool { return slices.ContainsFunc(indexesOf(t), isMissing) }
	if !r.from.Equal(r.to) || slices.ContainsFunc(r.from.Tables, lacksIndex) {
		return r.d.suspendCaptureAndGuards(r.from)
	}
	for _, t := range r.from.Tables {
		if err := r.d.SuspendCapture(t); err != nil {
			return err
		}
	}
	return nil
}

// dropAndRename removes what the new schema lacks, and gives the tables and columns that stay their new names.
func (r *schemaChange) dropAndRename() error {
	if err := r.dropIndexes(); err != nil {
		return err
	}
	if err := r.applyRenames(); err != nil {
		return err
	}
	if err := r.dropNodeSQL(); err != nil {
		return err
	}
	return r.dropTables()
}

// createAndAlter creates what the old schema lacked, and gives what stays its new definition.
func (r *schemaChange) createAndAlter() error {
	if err := r.replaceViews(); err != nil {
		return err
	}
	if err := r.createTables(); err != nil {
		return err
	}
	if err := r.alterTables(); err != nil {
		return err
	}
	if err := r.createIndexes(); err != nil {
		return err
	}
	if err := r.followLocal(); err != nil {
		return err
	}
	return r.runNodeSQL()
}

// checkViewsAndTriggers has SQLite compile every view and trigger, as it does for a rename.
func (d *DB) checkViewsAndTriggers() (err error) {
	if err := d.conn.Savepoint(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.conn.Undo()) }()
	err = d.conn.Script("ALTER TABLE satchel_capture RENAME COLUMN last TO last")
	if isRefusal(err) {
		return schemaError("the hub's new schema breaks an object of the node's own (%w); "+
			"drop or change it, and sync again", err)
	}
	return err
}

// checkColumns refuses a column of the node's own under a name that the hub now uses.
func (r *schemaChange) checkColumns() error {
	for _, t := range r.to.Tables {
		old := r.predecessor(t)
		if old == nil {
			continue
		}
		local, _, err := r.d.LocalTable(old)
		if err != nil {
			return err
		}
		for _, c := range local.Columns {
			if old.Column(c.Name) < 0 && t.Column(c.Name) >= 0 {
				return schemaError("the hub now sends a column %s.%s, and the node has one of its own by that name; "+
					"rename it (ALTER TABLE %s RENAME COLUMN %s TO …), and sync again",
					t.Name, c.Name, sqlite.Quote(old.Name), sqlite.Quote(c.Name))
			}
		}
	}
	return nil
}

// freeName frees a name for a table, view or index of the hub's. It drops only a view that
// the hub sent, or an object from an earlier node_sql. Any other holder of the name is an error.
func (r *schemaChange) freeName(kind, name string) error {
	o, taken, err := r.d.lookup(kind, name)
	if err != nil {
		return err
	}
	if !taken {
		return nil
	}
	if o.kind == "view" && viewNamed(r.from, name) != nil {
		return r.d.drop(o)
	}
	if r.from.SQL != r.to.SQL {
		if err := r.dropNodeSQL(); err != nil {
			return err
		}
		_, taken, err = r.d.lookup(kind, name)
		if err != nil {
			return err
		}
		if !taken {
			return nil
		}
	}
	if o.kind == "table" {
		return schemaError("the hub now sends the %s %s, and the node has its own table of that name; "+
			"rename it, and sync again; if it was meant to be the hub's, "+
			"then copy over the rows that the hub lacks, and drop it", kind, name)
	}
	return schemaError("the hub now sends the %s %s, and the node has its own %s of that name; "+
		"rename or drop it, and sync again", kind, name, o.kind)
}
