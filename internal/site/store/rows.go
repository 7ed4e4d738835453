package store

import (
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Rows reads and writes the application's tables.
type Rows interface {
	// Select gives each chosen row once, in no order.
	Select(s engine.Selection, each engine.Each) error
	// ScanKeys gives the keys of a sent table's rows. Outside a transaction it reads in short statements,
	// and may miss or repeat a row that is written meanwhile.
	ScanKeys(t *schema.Table, each engine.Each) error
	// Write changes one row. It returns engine.ErrNoRowChanged if it finds none, or an *engine.Refusal.
	Write(w engine.Write) error
	// InsertAll inserts into some columns of a table without triggers. values has them row after row.
	InsertAll(t *schema.Table, columns []int, values []any) error
	// Highest returns the highest integer key of t in [from, to), if there is any.
	Highest(t *schema.Table, from, to int64) (key int64, found bool, err error)
	// Evaluate returns the value of an expression of the node's schema, such as a default. An empty one gives nil.
	Evaluate(expression string) (any, error)
	// NewChangeSpool returns an empty spool, which the caller closes.
	NewChangeSpool() ChangeSpool
}

// SetAside lists the rows whose changes from the hub the node has not applied.
type SetAside interface {
	// SetRowAside lists one row.
	SetRowAside(row schema.Row) error
	// SetTableAside lists a whole table.
	SetTableAside(table txfile.TableID) error
	// IsSetAside reports whether the row itself is listed, whether or not its table is.
	IsSetAside(row schema.Row) (bool, error)
	// AllSetAside returns all that is listed.
	AllSetAside() ([]schema.Row, []txfile.TableID, error)
	// ClearSetAside empties the list.
	ClearSetAside() error
}

// Overwritten keeps copies of values that have left the node's tables, for a person to find.
// The copies are numbered in order.
type Overwritten interface {
	// AddOverwritten copies one value.
	AddOverwritten(at time.Time, table string, key []any, column string, v any) error
	// LastOverwritten returns the number of the last copy, or 0.
	LastOverwritten() (int64, error)
	// ExpireOverwritten drops the copies up to a number that were made before a time.
	ExpireOverwritten(through int64, before time.Time) error
}
