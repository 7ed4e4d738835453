package store

import (
	"errors"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// ErrSchema says that the node's schema is one that Satchel cannot work with.
var ErrSchema = errors.New("the node's schema does not fit the hub's")

// Schema reads and changes the definitions of the application's tables. Before a change the log must
// have been cut, and InstallCapture must follow.
type Schema interface {
	// DescribeTable describes any one table, or returns nil if there is none of that name.
	DescribeTable(name string) (*schema.Table, error)
	// LocalTable returns a sent table as it really is at this node, and the places in it of the node's
	// own columns. The sent columns have their ids in t. The error wraps ErrSchema if it does not fit t.
	LocalTable(t *schema.Table) (local *schema.Table, own []int, err error)
	// OwnLinks finds the node's own foreign keys, which hold for as long as the schema stays as it is.
	// They take over what is reserved in former, which may be nil.
	OwnLinks(s *schema.NodeSchema, former OwnLinks) (OwnLinks, error)
	// SameDefinition reports whether the database would define two tables alike, apart from their indexes.
	SameDefinition(a, b *schema.Table) bool
	// SchemaVersion returns a number that changes whenever anyone alters the schema.
	SchemaVersion() (int64, error)

	// Fill makes the tables of a new node, calls load, and only then makes indexes and other objects.
	Fill(to *schema.NodeSchema, load func() error) error
	// Reshape takes the tables from one schema to the next, matching by ids. from is nil at first.
	// The node's own objects stay; one that is in the way gives an error that wraps ErrSchema. Rows that
	// do not fit are dropped, unseen by triggers, and returned. With adopt, it keeps existing tables.
	Reshape(from, to *schema.NodeSchema, adopt bool) (UnfitRows, error)
	// Retype gives the hub's types and constraints to the tables that the application has rebuilt
	// with a type which would alter the hub's values, and returns their names.
	Retype(s *schema.NodeSchema) (names []string, err error)

	// UserVersion returns the number by which the application counts its migrations, or 0.
	UserVersion() (int64, error)
	// UnreleasedMigrations returns, in order, the migrations in the node's journals that neither s
	// nor any of the later schemas has.
	UnreleasedMigrations(s *schema.NodeSchema, later ...*schema.NodeSchema) ([]string, error)
	// MatchSchemas sets the tables against the schema that they had, and against some that follow it,
	// oldest first. The error wraps ErrSchema if something is gone that those schemas keep. It only reads.
	MatchSchemas(from *schema.NodeSchema, later []*schema.NodeSchema, migrated bool) (SchemaMatch, error)
}

// UnfitRows has, by table, the keys of rows that do not fit its new definition.
type UnfitRows map[txfile.TableID][][]any

// Successor returns the new table that takes the name of one which is no longer sent, as when
// its key has other columns, or nil. It gets the node's own columns, indexes and triggers.
func Successor(from, to *schema.NodeSchema, old *schema.Table) *schema.Table {
	successor := to.Named(old.Name)
	if successor == nil || to.Table(old.ID) != nil || from.Table(successor.ID) != nil {
		return nil
	}
	return successor
}

// SchemaMatch says which of the changes that later schemas bring, the node's own migration has
// made already. A table or a column that it has added before Satchel could is an early one.
type SchemaMatch interface {
	// Any reports whether the migration has made any of the changes.
	Any() bool
	// Dropped reports whether the migration has dropped a column, or its table, as the hub has.
	Dropped(table txfile.TableID, column txfile.ColumnID) bool
	// DroppedTable reports whether the migration has dropped a table, and no other has taken its name.
	DroppedTable(table txfile.TableID) bool
	// Rebuilt reports whether the migration has made a table anew, and so without capture.
	Rebuilt(table txfile.TableID) bool
	// Realign takes back the matched changes, so that the log can be cut, and cycles applied, as at
	// any other node. What was dropped comes back empty. An altered table is left without
	// constraints, since it holds rows of both schemas until RestoreConstraints.
	Realign() error
	// Early returns what Realign has taken out of the tables.
	Early() []*Early
	// RestoreConstraints gives the altered tables their definitions in s, which the node has reached,
	// and puts back the node's own indexes and triggers. It reports whether rows that did not fit were
	// dropped, and returns the errors of objects that no longer work. InstallCapture must follow.
	RestoreConstraints(s *schema.NodeSchema) (droppedRows bool, lost []error, err error)
}

// Early has the values of a table's early columns, or the rows of an early table.
type Early struct {
	// Table is as the last schema has it.
	Table *schema.Table
	// Whole is set for an early table.
	Whole bool
	// Columns has the ids of the early columns beside the key.
	Columns []txfile.ColumnID
	// Rows has an Insert of the Columns for each row.
	Rows []txfile.Change
}
