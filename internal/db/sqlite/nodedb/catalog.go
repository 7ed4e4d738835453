package nodedb

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/value"
)

// object is a row of sqlite_master: a table, a view, an index or a trigger.
type object struct{ kind, name, table, sql string }

// objectOf reads the columns type, name, tbl_name and sql.
func objectOf(row []any) object {
	return object{kind: text(row[0]), name: text(row[1]), table: text(row[2]), sql: text(row[3])}
}

// isSatchels reports whether the object is Satchel's, and not the application's.
func (o object) isSatchels() bool { return strings.HasPrefix(value.Fold(o.name), "satchel_") }

func isSatchelsTrigger(o object) bool { return o.kind == "trigger" && o.isSatchels() }

// ownTriggers returns the triggers among the objects that are the node's own.
func ownTriggers(objects []object) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool {
		return o.kind != "trigger" || o.isSatchels()
	})
}

// sameSQL returns a test for the objects that have the SQL of o.
func sameSQL(o object) func(object) bool {
	return func(other object) bool { return other.sql == o.sql }
}

// catalog is sqlite_master at one moment, without the automatic indexes, and without the capture of a branch's
// hub half.
type catalog struct {
	// all has the objects, oldest first.
	all []object
	// byName has the index in all of each object.
	byName map[objectName]int
	// byTable has the indexes in all of a table's indexes and triggers, by its folded name.
	byTable map[string][]int
}

// objectName is a folded name in one of SQLite's two name spaces: that of triggers, or that of all else.
type objectName struct {
	trigger bool
	name    string
}

func nameOf(kind, name string) objectName { return objectName{kind == "trigger", value.Fold(name)} }

func (d *DB) readCatalog() (*catalog, error) {
	const sql = "SELECT type, name, tbl_name, sql FROM main.sqlite_master WHERE sql NOT NULL ORDER BY rowid"
	c := &catalog{byName: map[objectName]int{}, byTable: map[string][]int{}}
	err := d.conn.Query(sql, func(row []any) error {
		if o := objectOf(row); !o.isHubCapture() {
			c.add(o)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *catalog) add(o object) {
	c.byName[nameOf(o.kind, o.name)] = len(c.all)
	if o.kind == "trigger" || o.kind == "index" {
		table := value.Fold(o.table)
		c.byTable[table] = append(c.byTable[table], len(c.all))
	}
	c.all = append(c.all, o)
}

// find returns the object that holds a name in the name space of kind. It may be of another kind.
func (c *catalog) find(kind, name string) (object, bool) {
	if i, ok := c.byName[nameOf(kind, name)]; ok {
		return c.all[i], true
	}
	return object{}, false
}

func (c *catalog) hasTable(name string) bool {
	o, _ := c.find("table", name)
	return o.kind == "table"
}

// attached returns the indexes and triggers of a table or view, oldest first.
func (c *catalog) attached(table string) (objects []object) {
	for _, i := range c.byTable[value.Fold(table)] {
		objects = append(objects, c.all[i])
	}
	return objects
}

// hasCapture reports whether a table has any of Satchel's triggers. A rebuild drops them all.
func (c *catalog) hasCapture(table string) bool {
	return slices.ContainsFunc(c.attached(table), isSatchelsTrigger)
}

// lookup is catalog.find on the database as it is now.
func (d *DB) lookup(kind, name string) (object, bool, error) {
	row, err := d.conn.Row(`SELECT type, name, tbl_name, sql FROM main.sqlite_master
		WHERE name = ? COLLATE NOCASE AND (type = 'trigger') = ?`, name, kind == "trigger")
	if err != nil {
		return object{}, false, err
	}
	if row == nil {
		return object{}, false, nil
	}
	return objectOf(row), true, nil
}

// drop drops an object by its kind and name, if it exists.
func (d *DB) drop(o object) error {
	return d.conn.Script("DROP " + o.kind + " IF EXISTS " + sqlite.InMain(o.name))
}

// dropAll drops the objects in order.
func (d *DB) dropAll(objects []object) error {
	for _, o := range objects {
		if err := d.drop(o); err != nil {
			return err
		}
	}
	return nil
}

// createAll creates the objects in order.
func (d *DB) createAll(objects []object) error {
	for _, o := range objects {
		if err := d.conn.Script(o.sql); err != nil {
			return err
		}
	}
	return nil
}

// SchemaVersion implements store.Schema.
func (d *DB) SchemaVersion() (int64, error) { return d.conn.Int("PRAGMA schema_version") }

// UserVersion implements store.Schema.
func (d *DB) UserVersion() (int64, error) {
	marks, err := d.conn.Marks()
	return marks.UserVersion, err
}
