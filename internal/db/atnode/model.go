package atnode

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/db/sqlite/nodemodel"
	"github.com/satchel/satchel/internal/model/schema"
)

// This file is what `hub setup` needs of a node's database, in order to plan the nodes' schema.

// Extend registers the application's functions and collations on a scratch database.
type Extend = sqlite.Extend

// Version is a release of the nodes' database, as `node_sqlite` names it.
type Version = sqlite.Version

// OldestVersion is the oldest release that can open a node.
const OldestVersion = sqlite.Oldest

// Alias gives a node's table the names that it has at the hub.
type Alias = nodemodel.Alias

// Model is a scratch database on which a node's schema is tried. It has a target: the oldest
// Version that applications at nodes may use. A method called Try… leaves the Model as it was.
type Model interface {
	TableModel
	ViewModel

	// CreatePublicObjects creates what Satchel gives the applications at a node, such as satchel_next_id.
	CreatePublicObjects() error
	// Run runs one of the user's statements.
	Run(statement string) error
	// RunIfWritable is Run, but takes the statement back and fails if a node could then not write to the tables.
	RunIfWritable(statement string, tables []*schema.Table) error
	// Inspect compiles one of the user's statements without running it.
	Inspect(statement string) (engine.Statement, error)
	Close()
}

// TableModel is the part of a Model that deals with tables.
type TableModel interface {
	// MakePortable changes a table that has only its columns so far into one that the target can open.
	MakePortable(t *schema.Table)
	// HasCollation reports whether Satchel can use a collation at a node.
	HasCollation(name string) bool
	// CheckFunctions returns an error if the target lacks a built-in function that an expression calls.
	CheckFunctions(expression string) error
	// TryDefault returns the reason why a node could not use a default, if any.
	TryDefault(expression string) error
	// TryTable returns the reason why Satchel could not create a table at a node, if any.
	TryTable(t *schema.Table) error
	// TryPortableTable is TryTable, and also fails unless every version from the target on can use the table.
	TryPortableTable(t *schema.Table) error
	// CreateTable creates a table with its indexes.
	CreateTable(t *schema.Table) error
	// TryWrites returns the reasons why a node could not insert, update or delete in a table that was created.
	TryWrites(t *schema.Table) []error
}

// ViewModel is the part of a Model that deals with views.
type ViewModel interface {
	// WithAliases returns a query that gives, from a node's tables, what query gives from the hub's.
	WithAliases(query string, aliases []Alias) string
	// CreateView runs a CREATE VIEW statement. It never takes the name of an omitted column for a string.
	CreateView(sql string, omitted func(column string) bool) error
	// TryView returns the reason why a view that was created cannot be read, if any.
	TryView(name string) error
	DropView(name string) error
	// LacksName reports whether an error of CreateView or TryView is about a missing table or column.
	LacksName(err error) bool
}

// OpenModel returns an empty Model.
func OpenModel(extend Extend, target Version) (Model, error) {
	model, err := nodemodel.Open(extend, target)
	if err != nil {
		return nil, err
	}
	return model, nil
}

// ViewTracer tells what views would read at a node.
type ViewTracer interface {
	// Reads calls each for the columns that a view reads, other than those that a NATURAL JOIN compares.
	Reads(view string, each func(table, column string))
	// Columns names the columns of a table or view. It returns none for a view that does not compile.
	Columns(name string) []string
	Close()
}

// OpenViewTracer returns a ViewTracer for views of the given tables, of which only names count.
func OpenViewTracer(extend Extend, tables []*schema.Table, views []schema.View) (ViewTracer, error) {
	tracer, err := nodemodel.OpenViewTracer(extend, tables, views)
	if err != nil {
		return nil, err
	}
	return tracer, nil
}

// DefaultTarget returns the target for rules that name none. It is late enough for the nodes' present schema.
func DefaultTarget(present *schema.NodeSchema) Version { return nodemodel.DefaultTarget(present) }

// CanAddColumn reports whether a node can add a column to a table that has rows.
func CanAddColumn(c schema.Column) bool { return nodemodel.CanAddColumn(c) }

// RemoveUnstable takes from a node's table what some Version finds corrupt, and reports whether there was any.
func RemoveUnstable(t *schema.Table) (changed bool) { return nodemodel.RemoveUnstable(t) }
