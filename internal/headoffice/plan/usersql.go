package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// usage describes a place in the rules that holds SQL.
type usage struct {
	// what names the place, as a fault does.
	what string
	line int
	// parameters names the parameters that the SQL may use.
	parameters []string
	// table is the one whose rows the SQL is about, if any.
	table *draft
}

// writeUsage returns the usage of SQL that runs when a node writes to a table, and so may use :node.
func writeUsage(d *draft, what string, line int) usage {
	return usage{what: what, line: line, parameters: []string{"node"}, table: d}
}

// parameterRemedy says what to do about a parameter that the SQL may not use.
func (use usage) parameterRemedy(unknown sqltext.Token) string {
	known := collect(use.parameters, func(name string) string { return ":" + name })
	switch {
	case len(known) > 8:
		return rules.Suggest(unknown.Text, known)
	case len(known) > 0:
		return "it may use " + strings.Join(known, ", ")
	case unknown.Name() == "node":
		return "it runs once for all nodes, so give the node's name as a column, " +
			"and send its rows with {param: name, by: COLUMN}"
	}
	return "it has no parameters, so take that out"
}

// transactionControl holds the first words of statements that would break out of Satchel's transaction.
var transactionControl = []string{
	"ABORT", "ATTACH", "BEGIN", "COMMIT", "DETACH", "END",
	"PRAGMA", "RELEASE", "ROLLBACK", "SAVEPOINT", "START", "VACUUM",
}

// checkStatements splits the user's SQL into statements, and checks what needs no database. It returns nil
// after a fault.
func (b *binder) checkStatements(use usage, dialect sqltext.Dialect, sql string) []string {
	for _, t := range dialect.Tokens(sql) {
		unbound := t.Kind == sqltext.Parameter && !slices.Contains(use.parameters, t.Name())
		if unbound || dialect.StartsNativeParameter(t) {
			b.faults.Add(use.line, "%s uses the unknown parameter %s; %s", use.what, t.Text, use.parameterRemedy(t))
			return nil
		}
	}
	statements := dialect.Statements(sql)
	for _, statement := range statements {
		if verb := dialect.Tokens(statement)[0]; verb.Is(transactionControl...) {
			b.faults.Add(use.line, "%s runs inside a transaction of Satchel's; take out its %s statement",
				use.what, verb.Text)
			return nil
		}
	}
	if len(statements) == 0 {
		b.faults.Add(use.line, "%s holds no SQL; write some, or remove it", use.what)
	}
	return statements
}

// checkOneStatement is checkStatements for SQL that must be in one piece.
func (b *binder) checkOneStatement(use usage, dialect sqltext.Dialect, sql string) (string, bool) {
	statements := b.checkStatements(use, dialect, sql)
	if len(statements) > 1 {
		b.faults.Add(use.line, "%s must be in one piece; take out its semicolon", use.what)
	}
	if len(statements) != 1 {
		return "", false
	}
	return statements[0], true
}

// inspect compiles one statement at the hub.
func (b *binder) inspect(sql string) (statement engine.Statement, err error) {
	err = b.tryAndUndo(func() (err error) {
		if namesIn(b.dialect, sql).has("satchel_next_id") { // the first Install is yet to make it
			if _, err := b.tx.Run(b.syntax.CreateNextIDPlaceholder(), nil, nil); err != nil {
				return err
			}
		}
		statement, err = b.tx.Inspect(sql)
		return err
	})
	return statement, err
}

// reportCompileError records that the user's SQL does not compile, with the likeliest remedy.
func (b *binder) reportCompileError(use usage, sql string, err error) {
	remedy := "correct the SQL"
	if strings.Contains(sql, "\u00a0") {
		remedy = "it has a no-break space, as text copied from a web page may, so type a plain one"
	} else if strings.Contains(sql, `"`) {
		remedy += ", in which double quotes are for names and single ones for text"
	}
	if outdated := b.explainOutdatedName(sql, use.table); outdated != "" {
		remedy = outdated
	}
	b.faults.Add(use.line, "%s does not compile: %v; %s", use.what, err, remedy)
}

// checkQuery checks SQL that must be one query. It returns the query, fit to stand in brackets, and whether it
// passed.
func (b *binder) checkQuery(use usage, sql string) (string, engine.Statement, bool) {
	sql, ok := b.checkOneStatement(use, b.dialect, sql)
	if !ok {
		return "", engine.Statement{}, false
	}
	statement, err := b.inspect(sql)
	if err != nil {
		b.reportCompileError(use, sql, err)
		return sql, statement, false
	}
	if statement.Writes {
		b.faults.Add(use.line, "%s may only read; write a SELECT", use.what)
	}
	return sql, statement, !statement.Writes
}

// checkScript checks statements that run at the hub.
func (b *binder) checkScript(use usage, sql string) {
	for _, statement := range b.checkStatements(use, b.dialect, sql) {
		if _, err := b.inspect(statement); err != nil {
			b.reportCompileError(use, statement, err)
		}
	}
}

// checkExpressionSyntax checks, without the database, that SQL is one expression. It returns the expression,
// fit to stand in brackets, and whether it passed.
func (b *binder) checkExpressionSyntax(use usage, sql string) (string, bool) {
	sql, ok := b.checkOneStatement(use, b.dialect, sql)
	depth := 0
	for _, t := range b.dialect.Tokens(sql) {
		if t.Is("(") {
			depth++
		} else if t.Is(")") {
			depth--
		}
		if depth < 0 {
			break
		}
	}
	if depth != 0 {
		b.faults.Add(use.line, "the brackets in %s do not match; "+
			"correct them, and put the SQL in quotes if it holds a comma", use.what)
	}
	return sql, ok && depth == 0
}

// checkExpression checks an expression by compiling the query that asQuery makes of it. It returns the
// expression, fit to stand in brackets.
func (b *binder) checkExpression(use usage, sql string, asQuery func(expression string) string) string {
	sql, ok := b.checkExpressionSyntax(use, sql)
	if !ok {
		return sql
	}
	if _, err := b.inspect(asQuery(sql)); err != nil {
		b.reportCompileError(use, sql, err)
	}
	return sql
}
