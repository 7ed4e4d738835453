package engine

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Catalog reads and changes the hub's schema.
type Catalog interface {
	// Describe lists the user's tables and views.
	Describe() (*schema.Database, error)
	// DescribeIn is Describe with the chosen forms, for which it translates defaults and expressions.
	// An engine whose values need no forms never calls choose.
	DescribeIn(choose ChooseForm) (*schema.Database, error)
	// ViewSQL returns a CREATE VIEW statement in the hub's own dialect, for the view with
	// that FullName. FunctionSQL returns the bodies of the user's functions with that
	// name. Either returns "" if there is none.
	ViewSQL(name string) (string, error)
	FunctionSQL(name string) (string, error)
	// Fingerprint changes whenever the result of the methods above, or of Lapsed, might. It is quick.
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
	// Renamed lists the columns of captured tables that have been renamed since Install, as by an
	// application's own migration tool. It finds none if the engine knows a column only by its name.
	Renamed(c Capture) ([]Rename, error)
	// Displaced lists the columns of captured tables that have been renamed since
	// Install, and whose names other columns have taken.
	Displaced(c Capture) ([]Rename, error)
	// NeedsReinstall reports whether Install should run again although nothing has lapsed:
	// a user's trigger would fire before Satchel's, or another release made the triggers.
	NeedsReinstall(c Capture) (bool, error)
	// Alter runs one statement of a migration script, removing whatever capture
	// is in its way; Install must follow the last statement. It returns the
	// renames that the statement made, and the tables whose later changes go unlogged.
	Alter(statement string, c Capture) (renames []Rename, unlogged []string, err error)
	// DefineQuery creates or replaces t, the table of Satchel's that holds the
	// rows of a query. The columns of t are those that Inspect gave.
	DefineQuery(t *schema.Table) error
	// Uninstall drops every object of Satchel's.
	Uninstall() error
}

// StagedInstaller is a Tx of an engine in which Install holds up applications until the transaction
// ends, so that Install should come as late as it can.
type StagedInstaller interface {
	// Stage lets the log be read as if Install had run, and locks no table of the user's.
	// Install must follow, unless the transaction is rolled back.
	Stage(c Capture) error
}

// CaptureRemover is a Tx of an engine in which capture keeps an application's own migration tool
// from dropping columns.
type CaptureRemover interface {
	// RemoveCapture drops the triggers of captured and watched tables, which so lapse until Install.
	RemoveCapture() error
}

// Rename is a new name for a table or, if Column is set, for its column.
type Rename struct {
	Table  string
	Column string
	To     string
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
	// Columns are the columns whose old values are logged. They start with the key.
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

// Clone returns c with a copy of its table, whose name and columns can be changed to follow a migration.
func (c Captured) Clone() Captured {
	table := *c.Table
	table.Columns = slices.Clone(table.Columns)
	c.Table = &table
	return c
}

// LeaseCounter returns the name of the row of satchel_counters(name, n) that has the end of a table's leases.
func LeaseCounter(table txfile.TableID) string { return fmt.Sprint("keys ", table) }
