// Package nodedb is the database layer of a node: capture, the transactions
// cut from it, the undo record, and changes of schema.
//
// Triggers append native values to satchel_log. Cut empties that log into
// numbered transactions (satchel_txs), whose changes (satchel_changes) are in
// their upward form and depend on no schema:
//
//   - an Insert has Key, and every other stored column in Columns and New;
//   - a Delete has the same in Columns and Old;
//   - an Update has the old Key and, with Old and New, the columns that really
//     changed, key columns among them.
//
// Methods that write run inside the caller's transaction, with foreign keys
// off. All state is in the database, so a rollback leaves nothing stale.
package nodedb

import (
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
)

// DB is a node's database, for one goroutine at a time.
type DB struct {
	conn      *sqlite.Conn
	decoder   decoder
	switches  *switches
	described map[string]description
}

// New returns the node that conn is connected to.
func New(conn *sqlite.Conn) *DB { return &DB{conn: conn, described: map[string]description{}} }

// In satchel_capture, last is the number of the last transaction, lapsed is set
// from a Cut that met damage until the next InstallCapture, and fingerprint stands for
// the schema as InstallCapture last left it.
const tables = `
CREATE TABLE satchel_capture (last INTEGER NOT NULL, lapsed INTEGER NOT NULL, fingerprint BLOB);
INSERT INTO satchel_capture VALUES (0, 0, NULL);
CREATE TABLE satchel_txs (number INTEGER PRIMARY KEY, base INTEGER NOT NULL, digest INTEGER NOT NULL, label TEXT NOT NULL,
  changes INTEGER NOT NULL, version INTEGER NOT NULL, state INTEGER NOT NULL, damaged INTEGER NOT NULL);
CREATE TABLE satchel_changes (id INTEGER PRIMARY KEY, change BLOB NOT NULL);
CREATE TABLE satchel_undo (id INTEGER PRIMARY KEY, change BLOB NOT NULL);
CREATE TABLE satchel_node_sql (statement TEXT NOT NULL, type TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE satchel_requests (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, args TEXT,
  state TEXT NOT NULL DEFAULT 'pending', result TEXT);
`

// Create makes Satchel's own tables and views, but for satchel_blocks, which
// must exist.
func (d *DB) Create() error {
	if err := d.conn.Script(tables + tablesOfFormat2); err != nil {
		return err
	}
	if err := d.prepareLog(len(requestShape.slots)); err != nil {
		return err
	}
	for _, o := range fixtures() {
		if err := d.conn.Script(o.sql); err != nil {
			return err
		}
	}
	return nil
}

// Uninstall drops every object named satchel_*.
func (d *DB) Uninstall() error {
	objects, err := d.catalog()
	if err != nil {
		return err
	}
	for _, o := range objects.all {
		if o.satchels() {
			if err := d.drop(o); err != nil {
				return err
			}
		}
	}
	return nil
}

// object is an entry of sqlite_master.
type object struct{ kind, name, table, sql string }

func (o object) satchels() bool { return strings.HasPrefix(value.Fold(o.name), "satchel_") }

// catalog is sqlite_master at one moment, oldest first, less automatic indexes.
type catalog struct {
	all []object
	// places and on hold indexes in all: by an object's name, and by its table's.
	places map[place]int
	on     map[string][]int
}

// place is a name in one of SQLite's two name spaces.
type place struct {
	trigger bool
	name    string
}

func placeOf(kind, name string) place { return place{kind == "trigger", value.Fold(name)} }

func (d *DB) catalog() (*catalog, error) {
	c := &catalog{places: map[place]int{}, on: map[string][]int{}}
	return c, d.conn.Query("SELECT type, name, tbl_name, sql FROM main.sqlite_master WHERE sql NOT NULL ORDER BY rowid", func(row []any) error {
		o := object{text(row[0]), text(row[1]), text(row[2]), text(row[3])}
		c.places[placeOf(o.kind, o.name)] = len(c.all)
		if o.kind == "trigger" || o.kind == "index" {
			c.on[value.Fold(o.table)] = append(c.on[value.Fold(o.table)], len(c.all))
		}
		c.all = append(c.all, o)
		return nil
	})
}

// find returns what has the name that an object of this kind would take.
func (c *catalog) find(kind, name string) (object, bool) {
	if i, ok := c.places[placeOf(kind, name)]; ok {
		return c.all[i], true
	}
	return object{}, false
}

// attached returns the indexes and triggers of a table or view, oldest first.
func (c *catalog) attached(table string) (objects []object) {
	for _, i := range c.on[value.Fold(table)] {
		objects = append(objects, c.all[i])
	}
	return objects
}

// lookup is find, on the database as it is now.
func (d *DB) lookup(kind, name string) (object, bool, error) {
	row, err := d.conn.Row(`SELECT type, name, tbl_name, sql FROM main.sqlite_master
		WHERE name = ? COLLATE NOCASE AND (type = 'trigger') = ?`, name, kind == "trigger")
	if row == nil {
		return object{}, false, err
	}
	return object{text(row[0]), text(row[1]), text(row[2]), text(row[3])}, true, err
}

func (d *DB) drop(o object) error {
	return d.conn.Script("DROP " + o.kind + " IF EXISTS " + sqlite.InMain(o.name))
}

func (d *DB) exec(sql string, args ...any) error {
	_, err := d.conn.Exec(sql, args...)
	return err
}

// A batch ends at either of these limits.
const (
	batchRows  = 512
	batchBytes = 1 << 20
)

var errFull = errors.New("the batch is full")

// scan gives each the rows of a query that is ordered by its first column, an
// id, and goes on after the id in its first parameter. No statement is open
// while each runs, so it may alter the schema or roll back to a savepoint.
func (d *DB) scan(sql string, each func(row []any) error, after int64, args ...any) error {
	args = append([]any{after}, args...)
	for {
		var batch [][]any
		size := 0
		end := d.conn.Query(sql, func(row []any) error {
			batch = append(batch, row)
			size += value.Size(row)
			if size >= batchBytes || len(batch) == batchRows {
				return errFull
			}
			return nil
		}, args...)
		if end != nil && !errors.Is(end, errFull) {
			return end
		}
		for _, row := range batch {
			args[0] = row[0]
			if err := each(row); err != nil {
				return err
			}
		}
		if end == nil {
			return nil
		}
	}
}

func drift(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{store.ErrSchema}, args...)...)
}

func text(v any) string {
	s, _ := v.(string)
	return s
}

func integer(v any) int64 {
	n, _ := v.(int64)
	return n
}
