package engine

import (
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/txfile"
)

// Catalog reads and changes the hub's schema.
type Catalog interface {
	// Describe lists the user's tables and views.
	Describe() (*schema.Database, error)
	// Fingerprint changes whenever Describe or Lapsed might. It is quick.
	Fingerprint() (string, error)
	// Install makes capture exactly as given, and may be run again. Entries of
	// the log are kept, by the ids of tables and columns; a column that they
	// lack is taken from the row as it is now. It also creates the view
	// satchel_next_id over satchel_blocks(tbl, name, next, stop), which the
	// hub's applications may read.
	Install(c Capture) error
	// Lapsed lists the tables, by FullName, that c captures or watches and
	// whose changes may have gone unnoticed since Install.
	Lapsed(c Capture) ([]string, error)
	// Outranked reports whether Install should run again although nothing has
	// lapsed, as when a user's trigger would fire before Satchel's.
	Outranked(c Capture) (bool, error)
	// Alter runs one statement of a migration script, lifting whatever capture
	// is in its way; Install must follow the last. It returns the renames that
	// the statement made, and the tables whose later changes go unlogged.
	Alter(statement string, c Capture) (renames []Rename, unlogged []string, err error)
	// DefineQuery creates or replaces t, the table of Satchel's that holds the
	// rows of a query. The columns of t are those that Inspect gave.
	DefineQuery(t *schema.Table) error
	// Uninstall drops every object of Satchel's.
	Uninstall() error
}

// Rename is a new name for a table or, if Column is set, for its column.
type Rename struct {
	Table, Column, To string
}

// Capture says what the hub must notice.
type Capture struct {
	Tables []Captured
	// Watched are the tables that lists and queries read.
	Watched []*schema.Table
}

// Captured is a table whose changes are logged.
type Captured struct {
	Table *schema.Table
	// Columns are those whose old values are logged. They start with the key.
	Columns []int
	// Tests are the user's SQL over Columns, as in a Selection.
	Tests []string
	// Leased is set where an insert must move satchel_blocks.next past its key,
	// in the row of this table with next <= key < stop.
	Leased bool
	// Keys, if given, lets Entries leave out the entries of other keys.
	Keys [][]any
	// Since, if given, lets Entries leave out what it gave when it last moved this
	// cursor, and from then on the inserts of all but the attributed writer.
	Since *Cursor
}

// Cursor is how far a table's log has been read. The zero value is its start.
// It holds across transactions, until the log is consumed.
type Cursor int64

// Log is what capture has noticed since the last cycle.
type Log interface {
	// Attribute names the node that this transaction writes for from now on,
	// until the next call. It must be set back to 0, the hub, before Commit.
	Attribute(node int64) error
	// Logged returns the tables that have entries.
	Logged(c Capture) ([]txfile.TableID, error)
	// Entries gives the entries of a table, those of one key oldest first. With
	// only != 0, it may leave out updates that changed none of those columns.
	Entries(c Captured, only Mask, each func(Entry) error) error
	// Consume deletes, by the time of Commit, exactly the entries of a table
	// that a Snapshot transaction saw. It is called before Upgrade.
	Consume(c Captured) error
	// Touched returns the watched tables, by FullName, that changed since it was
	// last called in a transaction that committed. In a Snapshot it is called
	// before Upgrade. With peek, it forgets nothing.
	Touched(peek bool) ([]string, error)
}

// Entry is one change to one key. A change of key is a Delete and an Insert.
type Entry struct {
	// Op is Insert if there was no such row just before, and otherwise Update or
	// Delete. A row that a statement only might have deleted is logged as a
	// Delete too, so the table alone says whether a row is still there.
	Op txfile.Op
	// Writer is the node that was attributed, or 0.
	Writer int64
	// Changed has at least the columns that an Update changed.
	Changed Mask
	// Row holds the values of Captured.Columns just before, then the results of
	// the Tests. For an Insert only the key counts.
	Row []any
}

// Mask is a set of columns. In a table of over 63, columns share bits.
type Mask int64

// Every is the Mask of all columns.
const Every Mask = 1<<63 - 1

// Bit returns the Mask of one column.
func Bit(id txfile.ColumnID) Mask { return 1 << (id % 63) }
