// Package atnode works out, at the hub, the values that a node's database gives by itself: constant
// defaults, and generated columns. It asks a scratch SQLite database, so that its callers need know
// nothing of a node's dialect. Start at DefaultValue or Generator.
package atnode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// HasConstantDefault reports whether a column's default calls no function and does not read the clock.
func HasConstantDefault(c *schema.Column) bool {
	return !slices.ContainsFunc(sqltext.SQLite.Tokens(c.Default), func(token sqltext.Token) bool {
		return token.Kind == sqltext.Word && !token.Is("TRUE", "FALSE", "NULL")
	})
}

// DefaultValue returns a column's constant default, as the column stores it.
func DefaultValue(c *schema.Column) (any, error) {
	scratch, err := sqlite.Memory(nil)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	row, err := scratch.Row("SELECT " + c.Default)
	if err != nil {
		return nil, err
	}
	return c.Affinity.Convert(row[0]), nil
}

// Generator computes the generated columns of one of a node's tables.
type Generator struct {
	scratch *sqlite.Conn
	// insert adds a row of the given columns.
	insert string
	// take deletes that row, and returns its generated columns.
	take string
}

// NewGenerator returns a Generator for rows of t that have values for the given columns.
// extend may be nil.
func NewGenerator(t *schema.Table, given []string, extend sqlite.Extend) (*Generator, error) {
	unconstrained := &schema.Table{Name: t.Name}
	var inputs, results []string
	for _, c := range t.Columns {
		c.NotNull = false
		unconstrained.Columns = append(unconstrained.Columns, c)
		if c.Generated {
			results = append(results, sqlite.Quote(c.Name))
		}
	}
	for _, name := range given {
		inputs = append(inputs, sqlite.Quote(name))
	}
	scratch, err := sqlite.Memory(extend)
	if err != nil {
		return nil, err
	}
	if err := scratch.Script(sqlite.CreateTable(unconstrained)); err != nil {
		_ = scratch.Close() // it holds nothing
		return nil, err
	}
	table := sqlite.Quote(t.Name)
	parameters := "?" + strings.Repeat(", ?", len(inputs)-1)
	return &Generator{
		scratch: scratch,
		insert:  fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, strings.Join(inputs, ", "), parameters),
		take:    fmt.Sprintf("DELETE FROM %s RETURNING %s", table, strings.Join(results, ", ")),
	}, nil
}

// Generate returns the generated columns, in the table's order, of the row with the given values.
func (g *Generator) Generate(values []any) ([]any, error) {
	if _, err := g.scratch.Exec(g.insert, values...); err != nil {
		return nil, err
	}
	return g.scratch.Row(g.take)
}

// Close frees the scratch database.
func (g *Generator) Close() error { return g.scratch.Close() }
