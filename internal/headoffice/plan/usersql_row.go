package plan

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/sqltext"
)

// This file checks a `where` or a `compute`, which must be a function of its row alone.

// rowExpression says which of the two an expression is.
type rowExpression int

const (
	whereClause rowExpression = iota
	computedValue
)

// These errors say why an expression is not a function of its row alone.
var (
	errUsesNode  = errors.New("uses :node")
	errReadsRows = errors.New("reads other rows")
	errVolatile  = errors.New("can change while the row does not, as the time does")
)

// checkRowExpression checks a `where` or a `compute`. It returns the expression, fit to stand in
// brackets, and whether it passed.
func (b *binder) checkRowExpression(use usage, sql string, kind rowExpression) (string, bool) {
	if slices.Contains(b.dialect.Parameters(sql), "node") {
		b.reportNotOfRow(use, kind, errUsesNode)
		return sql, false
	}
	sql, ok := b.checkExpressionSyntax(use, sql)
	if !ok {
		return "", false
	}
	err := b.inspectRowExpression(use.table, sql, kind)
	switch {
	case errors.Is(err, errReadsRows), errors.Is(err, errVolatile):
		b.reportNotOfRow(use, kind, err)
	case err != nil:
		b.reportCompileError(use, sql, err)
	}
	return sql, err == nil
}

// reportNotOfRow records that an expression depends on more than its row, and what to write instead.
func (b *binder) reportNotOfRow(use usage, kind rowExpression, cause error) {
	remedy := "send a `query` for that"
	switch usesNode := errors.Is(cause, errUsesNode); {
	case usesNode && kind == whereClause:
		remedy = "only a `where` that is a rule by itself may have one test COLUMN = :node; " +
			"write several rules in place of an OR, or use a list, which may use :node"
	case usesNode:
		remedy = "all nodes get the same value, " +
			"so for one of each node's own, send a `query` with {param: name, by: COLUMN}"
	case kind == whereClause:
		remedy = "choose such rows with a list, with {param: name, by: COLUMN}, or in a `query`"
	}
	b.faults.Add(use.line, "%s %v, and may depend on the row's own columns alone; %s", use.what, cause, remedy)
}

// inspectRowExpression compiles an expression at the hub. It returns errReadsRows, errVolatile, the database's
// error, or nil.
func (b *binder) inspectRowExpression(d *draft, sql string, kind rowExpression) error {
	if readsRows(b.dialect, sql) {
		return errReadsRows
	}
	probe := b.syntax.ProbeValue
	if kind == whereClause {
		probe = b.syntax.ProbeCondition
	}
	t := d.atHub()
	statement, err := b.inspect(probe(t, columnsReadBy(b.dialect, t, sql), sql))
	if err != nil {
		return err
	}
	if statement.Volatile {
		return errVolatile
	}
	return nil
}

// readsRows reports whether an expression has a query in it, or names a table.
func readsRows(dialect sqltext.Dialect, sql string) bool {
	tokens := sqltext.WithoutSpace(dialect.Tokens(sql))
	for i, t := range tokens {
		inTable := dialect.AllowsTableAfterIn() && i > 0 && tokens[i-1].Is("IN") && isName(t)
		if inTable || t.Is("SELECT", "TABLE") {
			return true
		}
	}
	return false
}
