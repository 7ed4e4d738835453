package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
)

// row is some columns of one of the hub's rows.
type row struct {
	// values has a place for each column of the table, and known lists the columns that have been read.
	values []any
	known  []int
	// tests has the result of each of the table's Tests.
	tests []any
	// edits has the row's edits that are still in the log, if editsRead is set.
	edits     []history.Edit
	editsRead bool
}

// emptyRow returns a row of the table in which every column is NULL.
func (t *table) emptyRow() *row { return &row{values: make([]any, len(t.Columns))} }

// selection returns a Selection that locks rows, and reads some columns and the table's Tests.
func (t *table) selection(columns []int) engine.Selection {
	return engine.Selection{Table: t.Table.Table, Columns: columns, Tests: t.Tests, Lock: true}
}

// rowFrom makes a row of what a selection of those columns gave.
func (t *table) rowFrom(columns []int, selected []any) *row {
	r := &row{values: make([]any, len(t.Columns)), known: columns, tests: selected[len(columns):]}
	for i, column := range columns {
		r.values[column] = selected[i]
	}
	return r
}

// nameOf returns the name by which maps know a row whose key has been read.
func (t *table) nameOf(r *row) schema.Row { return t.Row(r.pick(t.Key)) }

// routed returns what routing reads of a row, or nil for no row.
func (t *table) routed(r *row) routing.Row {
	if r == nil {
		return nil
	}
	routed := make(routing.Row, len(t.Routing)+len(t.Tests))
	for i, column := range t.Routing {
		routed[i] = r.values[column]
	}
	copy(routed[len(t.Routing):], r.tests)
	return routed
}

// pick returns the values of some columns.
func (r *row) pick(columns []int) []any {
	picked := make([]any, len(columns))
	for i, column := range columns {
		picked[i] = r.values[column]
	}
	return picked
}

// valueOf returns the value of a column, or NULL for no row.
func (r *row) valueOf(column int) any {
	if r == nil {
		return nil
	}
	return r.values[column]
}

// afterWrite returns a copy of the row as a write leaves it.
func (r *row) afterWrite(w engine.Write) *row {
	after := *r
	after.values = slices.Clone(r.values)
	for i, column := range w.Columns {
		after.values[column] = w.Values[i]
	}
	return &after
}
