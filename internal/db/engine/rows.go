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
	// ErrNoRowChanged if one of them did not change exactly one row, or a *Refusal.
	// Which write failed is known only if there was just one.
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
	// Columns come first in each row of the result.
	Columns []int
	// Expressions come next. They are the user's SQL over the row, in which the table goes by its Name.
	Expressions []string
	// Tests are SQL of the same kind, and come last, each as 1 or 0. A test that gives NULL is 0.
	Tests []string
	// By lists the columns that choose rows. With none, every row is chosen.
	By []int
	// Values has distinct tuples for By: a row is chosen if it matches any. NULL matches NULL.
	// A value that the column cannot hold matches nothing.
	Values [][]any
	// Collations, if given, has for each column of By the collation to compare under.
	Collations []string
	// Lock keeps other writers from the rows until the transaction ends.
	Lock bool
	// KeepKeys, beside Lock, still lets other writers add rows that refer to the locked rows.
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
	// AsIs is set on the Insert of a row that the hub has had. In any other Insert, NULL stands
	// for a default that nodes lack.
	AsIs bool
}
