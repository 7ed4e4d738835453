// Package schema describes tables in terms that both engines and all nodes
// share. SQL text in it is in SQLite's dialect, since it ends up at nodes.
// Start at Table. Database is what the hub has, and NodeSchema is what nodes get.
package schema

import (
	"slices"

	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Database is what an engine found in the hub, less Satchel's own objects.
type Database struct {
	// Dialect is the hub's own.
	Dialect sqltext.Dialect
	Tables  []*Table
	Views   []View
	// Readers are the roles that may read all of the user's tables and write none, as for a backup, but cannot
	// read Satchel's tables.
	Readers []string
	// Untranslated has the views that cannot be written in SQLite's dialect.
	Untranslated []UntranslatedView
	Marks        FileMarks
}

// FileMarks are the numbers by which an application knows its SQLite file.
type FileMarks struct {
	UserVersion   int64 `json:"UserVersion,omitempty"`
	ApplicationID int64 `json:"ApplicationID,omitempty"`
}

// UntranslatedView is a view that stays at the hub, and the reason.
type UntranslatedView struct {
	Name, Why string
}

// View is a view, with its whole CREATE VIEW statement.
type View struct {
	Name string `json:"Name"`
	SQL  string `json:"SQL"`
}

// Table is a table of the hub, or of a node.
type Table struct {
	// ID is 0 until the table is in a plan.
	ID txfile.TableID `json:"ID,omitempty"`
	// Name is the name without a namespace.
	Name string `json:"Name"`
	// Namespace is the PostgreSQL schema, and Qualified is set where Name alone
	// does not find the table on the search path.
	Namespace string   `json:"Namespace,omitempty"`
	Qualified bool     `json:"Qualified,omitempty"`
	Columns   []Column `json:"Columns"`
	// Key holds the indexes in Columns that identify a row. It is empty where
	// the table has no primary key.
	Key []int `json:"Key"`
	// KeyUndeclared is set where Key comes from the rules alone.
	KeyUndeclared bool        `json:"KeyUndeclared,omitempty"`
	References    []Reference `json:"References,omitempty"`
	// Indexes has every index but the primary key.
	Indexes []Index `json:"Indexes,omitempty"`
	// Checks has each CHECK constraint's expression.
	Checks []Check `json:"Checks,omitempty"`
	// Filled names the columns in which the hub may store another value than was
	// written, by a trigger or by a default that nodes lack. It is not stored.
	Filled []string `json:"-"`
	// RowID is set where the key is SQLite's rowid: INTEGER PRIMARY KEY.
	RowID        bool `json:"RowID,omitempty"`
	WithoutRowID bool `json:"WithoutRowID,omitempty"`
	Strict       bool `json:"Strict,omitempty"`
	// Generator is set where the key comes from a generator that can be moved:
	// AUTOINCREMENT, or a PostgreSQL sequence.
	Generator bool `json:"Generator,omitempty"`
	// Serial is set where only one of the key's columns comes from a generator. It is
	// that column's place in Key, from 1.
	Serial int `json:"Serial,omitempty" format1:"such a node cannot take keys for a part of a key, and must upgrade"`
	// FallsFrom is the first value of the key's sequence, if that descends.
	FallsFrom *int64 `json:"FallsFrom,omitempty" format1:"nodes are never sent it"`
	// OnConflict is set where a constraint has an ON CONFLICT clause.
	OnConflict bool `json:"OnConflict,omitempty"`
	// Unusable says why the table cannot be sent, and how to change that, if it can be changed.
	Unusable string `json:"Unusable,omitempty"`
	// Unwritable says, for each kind of write that Satchel cannot make to the table, why not,
	// and the remedy. It depends on the program that is running, so it is never stored.
	Unwritable map[txfile.Op]string `json:"-"`
	// RulesMayFail is set in a plan where a `where` or a `compute` may fail for some rows.
	RulesMayFail bool `json:"Failing,omitempty" format1:"nodes are never sent it"`
	// Extension names the extension of the database that the table belongs to, if any.
	Extension string `json:"-"`
}

// Column is a column of a Table.
type Column struct {
	ID   txfile.ColumnID `json:"ID"`
	Name string          `json:"Name"`
	// Type is the declared type at nodes, and Native the type in the hub's own
	// dialect, where that is another.
	Type     string         `json:"Type"`
	Native   string         `json:"Native,omitempty"`
	Affinity value.Affinity `json:"Affinity"`
	// Collation is in upper case, and empty for BINARY.
	Collation string `json:"Collation,omitempty"`
	// Caseless is set where the hub also ignores the case of letters beyond ASCII.
	Caseless bool `json:"Caseless,omitempty" format1:"only the hub reads it"`
	NotNull  bool `json:"NotNull,omitempty"`
	// Default is an expression that may follow the word DEFAULT.
	Default string `json:"Default,omitempty"`
	// Generated is set where the database computes the column. Expression and
	// Stored say how, if a node can do the same; if not, it is sent the values.
	Generated  bool   `json:"Generated,omitempty"`
	Expression string `json:"Expression,omitempty"`
	Stored     bool   `json:"Stored,omitempty"`
	// Source is a generated column's expression in the hub's own dialect, where that is
	// another. Plans do not keep it.
	Source string `json:"-"`
	// OnConflict is the clause of its NOT NULL constraint, such as REPLACE.
	OnConflict string `json:"OnConflict,omitempty"`
	// Decimal is set where the hub holds exact numbers that travel as text.
	Decimal bool `json:"Decimal,omitempty"`
	// Form is how nodes spell the values. In a table of the hub's, Affinity goes by the hub's spelling.
	Form form.Form `json:"Form,omitzero" format1:"such a node only leaves pending work as it was written"`
	// MaxInteger is the highest integer that the hub can hold, if below 2^63-1.
	MaxInteger int64 `json:"MaxInteger,omitempty"`
	// Unusable says why the column cannot be sent.
	Unusable string `json:"Unusable,omitempty"`
	// Merge is the column's merge rule, where redoing pending work needs it:
	// a rule for which merge.Commutes holds.
	Merge string `json:"Merge,omitempty"`
}

// Reference is a foreign key, or an entry of a table's `references`.
type Reference struct {
	Columns []int `json:"Columns"`
	// Table is the FullName of the table referred to, and To its columns, always
	// spelled out.
	Table string   `json:"Table"`
	To    []string `json:"To"`
	// OnDelete and OnUpdate are as in SQL, and empty for NO ACTION.
	OnDelete string `json:"OnDelete,omitempty"`
	OnUpdate string `json:"OnUpdate,omitempty"`
	Deferred bool   `json:"Deferred,omitempty"`
	// OnDeleteSets has the columns that a delete of the parent changes, where the
	// action names them, as in PostgreSQL's ON DELETE SET NULL (column). SQLite has no
	// such action, so OnDelete is then empty, and nodes are not sent this field.
	OnDeleteSets []int `json:"OnDeleteSets,omitempty" format1:"nodes are never sent it"`
	// Undeclared is set where the database does not enforce it for every row, as
	// when it comes from the rules alone.
	Undeclared bool `json:"Undeclared,omitempty"`
	// Loose is set at nodes where Table is upload-only: the row referred to leaves,
	// and the reference stays good. It is also Undeclared.
	Loose bool `json:"Loose,omitempty"`
}

// Index is an index, or a UNIQUE constraint.
type Index struct {
	// Name is empty for a UNIQUE constraint in the table's definition.
	Name   string `json:"Name,omitempty"`
	Unique bool   `json:"Unique,omitempty"`
	Terms  []Term `json:"Terms"`
	Where  string `json:"Where,omitempty"`
	// OnConflict is the clause of a UNIQUE constraint, such as REPLACE.
	OnConflict string `json:"OnConflict,omitempty"`
}

// Term is one part of an index: the name of a column, or an expression.
type Term struct {
	Column     string `json:"Column,omitempty"`
	Expression string `json:"Expression,omitempty"`
	// Collation is the one in force, in upper case, and empty for BINARY.
	Collation  string `json:"Collation,omitempty"`
	Descending bool   `json:"Descending,omitempty"`
}

// Check is a CHECK constraint.
type Check struct {
	Name       string `json:"Name,omitempty"`
	Expression string `json:"Expression"`
}

// FullName is the name by which the rules and the operator know the table.
func (t *Table) FullName() string {
	if t.Qualified {
		return t.Namespace + "." + t.Name
	}
	return t.Name
}

// SerialPlace returns the place in Key of the column whose values may be leased.
func (t *Table) SerialPlace() int { return max(t.Serial-1, 0) }

// SerialColumn returns the column of the key whose values may be leased.
func (t *Table) SerialColumn() *Column { return &t.Columns[t.Key[t.SerialPlace()]] }

// Column returns the index of the named column, or -1.
func (t *Table) Column(name string) int {
	return Find(t.Columns, name, func(c Column) string { return c.Name })
}

// ColumnByID returns the index of the column with that id, or -1.
func (t *Table) ColumnByID(id txfile.ColumnID) int {
	if int(id) < len(t.Columns) && t.Columns[id].ID == id {
		return int(id)
	}
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.ID == id })
}

// Names returns the names of the columns at the given indexes.
func (t *Table) Names(columns []int) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = t.Columns[c].Name
	}
	return names
}

// Collations returns the collations under which the columns compare.
func (t *Table) Collations(columns []int) []string {
	collations := make([]string, len(columns))
	for i, column := range columns {
		collations[i] = t.Columns[column].Collation
	}
	return collations
}

// Identify returns the map key of the values in the given columns, which is the
// same for all values that the database holds equal.
func (t *Table) Identify(columns []int, values []any) value.Key {
	if len(columns) == 1 {
		return t.Columns[columns[0]].Kind().Key(values[0])
	}
	parts := make([]value.Key, len(columns))
	for i, c := range columns {
		parts[i] = t.Columns[c].Kind().Key(values[i])
	}
	return value.Join(parts)
}

// Kind returns how the column converts and compares its values.
func (c *Column) Kind() value.Kind {
	return value.Kind{Affinity: c.Affinity, Collation: c.Collation}
}

// RuleKind returns how rules match the column's values.
func (c *Column) RuleKind() value.Kind {
	if c.Caseless {
		return value.Kind{Affinity: c.Affinity, Collation: value.Caseless}
	}
	return c.Kind()
}

// Table returns the table with that FullName, or nil.
func (d *Database) Table(name string) *Table {
	if i := Find(d.Tables, name, (*Table).FullName); i >= 0 {
		return d.Tables[i]
	}
	if i := Find(d.Tables, name, func(t *Table) string { return t.Namespace + "." + t.Name }); i >= 0 {
		return d.Tables[i]
	}
	return nil
}

// Find returns the index of the item called name, or -1. An exact match wins;
// otherwise ASCII case is ignored, as it is for unquoted names in SQL.
func Find[T any](items []T, name string, nameOf func(T) string) int {
	if i := slices.IndexFunc(items, func(item T) bool { return nameOf(item) == name }); i >= 0 {
		return i
	}
	name = value.Fold(name)
	return slices.IndexFunc(items, func(item T) bool { return value.Fold(nameOf(item)) == name })
}
