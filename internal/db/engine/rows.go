package engine

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Rows reads and writes the user's tables.
type Rows interface {
	// Select gives each chosen row once, in no order.
	Select(s Selection, each Each) error
	// Write makes the changes in order, as if by a statement each. It returns
	// ErrMissed if one of them did not change exactly one row, or a *Refusal.
	// Which one failed is known only if there was just one.
	Write(writes []Write) error
	// Highest returns the highest integer key of t in [from, to), if any.
	Highest(t *schema.Table, from, to int64) (key int64, found bool, err error)
	// NextKey returns the lowest key that the table's Generator has not given.
	NextKey(t *schema.Table) (int64, error)
	// Reserve takes count consecutive keys, none below floor, out of the table's
	// Generator, and returns the first. With too few, the error wraps sequence.ErrNoKeys.
	Reserve(t *schema.Table, floor, count int64) (int64, error)
	// Materialize makes the rows of t, one of Satchel's tables, those of the
	// query, by changing only the rows that differ.
	Materialize(t *schema.Table, query string) error
}

// Selection chooses rows and columns of one table.
type Selection struct {
	Table *schema.Table
	// A row holds these Columns, then the Expressions, then 1 or 0 for each of
	// the Tests. The last two are the user's SQL over the row, in which the
	// table goes by its Name. A test that gives NULL is 0.
	Columns     []int
	Expressions []string
	Tests       []string
	// By lists columns, and Values distinct tuples for them: a row is chosen if
	// it matches one. NULL matches NULL. With no By, every row is chosen. A
	// value that the column cannot hold matches nothing.
	By     []int
	Values [][]any
	// Collations, if given, has for each of By the one to compare under.
	Collations []string
	// Lock keeps other writers from the rows until the transaction ends.
	Lock bool
	// KeepKeys, beside Lock, still lets them add rows that refer to these.
	KeepKeys bool
}

// Write is one change to one row: an Insert of Columns, which include the key,
// an Update of Columns at Key, or a Delete at Key. Values are canonical. Writes
// of one shape share their Columns.
type Write struct {
	Op      txfile.Op
	Table   *schema.Table
	Key     []any
	Columns []int
	Values  []any
	// Expect, if given, has what an Update must find in Columns. The row was
	// locked when they were read, but a trigger may have changed it since.
	Expect []any
	// AsIs is set on the Insert of a row that the hub has had. In any other, NULL stands
	// for a default that nodes lack.
	AsIs bool
}
