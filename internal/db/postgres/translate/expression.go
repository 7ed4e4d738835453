// Package translate turns PostgreSQL's defaults, expressions and simple views
// into SQLite's dialect. It declines whatever might mean something else at a
// node, where decimals are floats or text, times are text, and text is ordered by its bytes.
//
// Where PostgreSQL raises an error, as for an overflow, a translation may give a
// value. The hub then refuses the row.
//
// Start at Expression in this file. default.go and view.go translate what they are named for,
// and parser.go reads tokens.
package translate

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// Columns has the type of each column of a table, by name.
type Columns map[string]*pgvalue.Type

// class is what may be done with a term.
type class int

const (
	opaque    class = iota // only passed on, or tested for NULL
	composite              // only passed on
	literal                // a string, good only for a cast
	decimal                // a constant, good only for a cast
	label                  // tested for equality
	text                   // also joined and measured
	boolean                // tested for equality, and combined
	integer                // arithmetic and order
	floating               // the same, but for %
)

var classes = map[pgvalue.Kind]class{
	pgvalue.Integer: integer, pgvalue.Double: floating, pgvalue.Boolean: boolean, pgvalue.Text: text,
	pgvalue.Enum: label, pgvalue.UUID: label,
}

func classOf(t *pgvalue.Type) class {
	switch {
	case t.Composite:
		return composite
	case t.Form.Name == form.Letter:
		return opaque
	case t.Base == "oid": // a cast to or from integer wraps
		return opaque
	}
	return classes[t.Kind]
}

// term is an expression that has been translated. Its sql is in SQLite's dialect.
type term struct {
	sql   string
	class class
	// form is set for a label that nodes spell otherwise than its constants.
	form form.Name
	// list is set for an array of terms of the class.
	list bool
	// constant is set for a number or a string that is written out.
	constant bool
	// inputs is set while sql is arithmetic of doubles that has yet to be guarded.
	// It has the operands that are no constants.
	inputs []string
}

func (t term) isNumber() bool { return t.class == integer || t.class == floating }

// Expression translates a check or the predicate of an index, as pg_get_expr gives it
// for a table with these columns.
func Expression(sql string, columns Columns) (string, bool) {
	t, ok := parse(sql, columns)
	return t.sql, ok && t.class >= label
}

// IndexTerm is Expression for a term of an index, where SQLite takes a lone string for a name.
func IndexTerm(sql string, columns Columns) (string, bool) {
	t, ok := parse(sql, columns)
	return t.sql, ok && t.class >= label && (t.isNumber() || !t.constant)
}

// Generated translates the expression of a generated column of type to. The server
// does not show its cast to that type, so the cast must be one that changes nothing.
func Generated(sql string, columns Columns, to *pgvalue.Type) (string, bool) {
	t, ok := parse(sql, columns)
	want := classOf(to)
	same := t.class == want || t.class == integer && want == floating
	// A varchar(n) drops the spaces that do not fit.
	return t.sql, ok && same && want >= text && len(to.Modifiers) == 0
}

func parse(sql string, columns Columns) (term, bool) {
	p := newParser(sql)
	p.scope[""] = columns
	t := p.scalar()
	err := p.finish()
	return t, err == nil
}

// scalar reads an expression whose sql can stand anywhere.
func (p *parser) scalar() term {
	t := p.expression()
	p.require(!t.list, "an array")
	return p.guarded(t)
}

func (p *parser) expression() term {
	if p.take("NOT") {
		operand := p.operand()
		p.require(operand.class == boolean, "NOT")
		return term{sql: "NOT " + operand.sql, class: boolean}
	}
	if p.take("-") {
		operand := p.operand()
		p.require(operand.isNumber(), "a negative of that type")
		return arithmetic("- "+operand.sql, operand)
	}
	left := p.operand()
	for {
		switch operator := p.peek(); {
		case p.take("IS", "NULL"):
			left = p.nullTest(left, "IS NULL")
		case p.take("IS", "NOT", "NULL"):
			left = p.nullTest(left, "IS NOT NULL")
		case p.take("=", "ANY"):
			left = p.inList(left, "IN")
		case p.take("<>", "ALL"):
			left = p.inList(left, "NOT IN")
		case operator.Is("AND", "OR", "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "||"):
			p.next()
			left = p.binary(left, operator, p.operand())
		default:
			return left
		}
	}
}

func (p *parser) nullTest(t term, test string) term {
	p.require(t.class != composite && !t.list, test+" of a row or an array")
	return term{sql: p.guarded(t).sql + " " + test, class: boolean}
}

// canCompare reports whether two terms can be tested for equality.
func canCompare(a, b term) bool { return a.class == b.class && a.form == b.form && a.class >= label }

// inList reads the array after = ANY or <> ALL, and returns the test with IN or NOT IN.
func (p *parser) inList(left term, operator string) term {
	list := p.operand()
	p.require(list.list && !left.list && canCompare(left, list), operator+" with that type")
	return term{sql: p.guarded(left).sql + " " + operator + " (" + list.sql + ")", class: boolean}
}

func (p *parser) binary(left term, operator sqltext.Token, right term) term {
	what := operator.Text + " with that type"
	p.require(canCompare(left, right) && !left.list && !right.list, what)
	result := boolean
	switch {
	case operator.Is("+", "-", "*", "/", "%"):
		p.require(left.class == integer || left.class == floating && !operator.Is("%"), what)
		return arithmetic(left.sql+" "+operator.Text+" "+right.sql, left, right)
	case operator.Is("<", "<=", ">", ">="):
		p.require(left.isNumber(), what)
	case operator.Is("||"):
		result = text
		p.require(left.class == text, what)
	}
	return term{sql: p.guarded(left).sql + " " + operator.Text + " " + p.guarded(right).sql, class: result}
}

// operand reads a primary, and any casts of it.
func (p *parser) operand() term {
	t := p.primary()
	for p.take("::") {
		t = p.cast(t, p.typeName())
	}
	return t
}

func (p *parser) cast(t term, name string) term {
	what := "a cast to " + name
	name, array := strings.CutSuffix(name, "[]")
	p.require(array == t.list, what)
	switch to := p.classNamed(name); {
	case t.isSpelledAs(to):
		t.class = to
	case t.class == literal && (to == decimal || to == integer || to == floating):
		return p.numeral(strings.Trim(t.sql, "'()"), to)
	case t.class == decimal && to == floating && !t.list:
		return p.numeral(strings.Trim(t.sql, "()"), to)
	case t.class == integer && to == floating && !t.list:
		t.sql = "CAST(" + t.sql + " AS REAL)"
		t.class = to
	default:
		p.require(t.class == to && to >= text, what)
	}
	return t
}

// isSpelledAs reports whether a cast of a string or a label to a class leaves its SQL as it is.
func (t term) isSpelledAs(to class) bool {
	if t.class == literal {
		return to == label || to == text
	}
	return t.class == label && t.form == "" && to == text
}

// classNamed returns the class of the type that a cast names. Of the user's own
// types it knows the enums of the columns in scope.
func (p *parser) classNamed(name string) class {
	if name == "numeric" {
		return decimal
	}
	if builtin := pgvalue.Builtin(name); builtin != nil {
		return classOf(builtin)
	}
	for _, columns := range p.scope {
		for _, t := range columns {
			if t.Kind == pgvalue.Enum && t.Base == name {
				return label
			}
		}
	}
	return opaque
}

// primary reads an expression in parentheses, an array, a constant, a call or a column.
func (p *parser) primary() term {
	switch token := p.peek(); {
	case p.take("("):
		t := p.expression()
		p.need(")")
		if !t.list {
			t.sql = "(" + t.sql + ")"
		}
		return t
	case p.take("ARRAY", "["):
		t := p.terms("]")
		t.list = true
		return t
	case p.take("true"):
		return term{sql: "1", class: boolean}
	case p.take("false"):
		return term{sql: "0", class: boolean}
	case token.Kind == sqltext.Number && strings.ContainsAny(token.Text, ".eE"):
		return term{sql: p.next().Text, class: decimal, constant: true}
	case token.Kind == sqltext.Number:
		return term{sql: p.next().Text, class: integer, constant: true}
	case token.Kind == sqltext.String && token.Text[0] == '\'':
		return term{sql: p.next().Text, class: literal, constant: true}
	case len(p.tokens) > 1 && p.tokens[1].Is("("):
		return p.call()
	}
	return p.column()
}

// terms reads a list of terms of one class, up to end.
func (p *parser) terms(end string) term {
	all := p.scalar()
	for p.take(",") {
		t := p.scalar()
		p.require(t.class == all.class && t.form == all.form, "a list of several types")
		all.sql += ", " + t.sql
	}
	p.need(end)
	return term{sql: all.sql, class: all.class, form: all.form}
}

// functions has, for each function that is translated, its name in SQLite and the classes that it takes.
var functions = map[string]struct {
	name  string
	takes []class
}{
	"length":           {"length", []class{text}},
	"char_length":      {"length", []class{text}},
	"character_length": {"length", []class{text}},
	"btrim":            {"trim", []class{text}},
	"abs":              {"abs", []class{integer, floating}},
	"coalesce":         {"coalesce", []class{label, text, boolean, integer, floating}},
	"nullif":           {"nullif", []class{label, text, boolean, integer, floating}},
}

func (p *parser) call() term {
	name := p.next().Text
	function, known := functions[strings.ToLower(name)]
	p.require(known, name+"()")
	p.need("(")
	arguments := p.terms(")")
	p.require(slices.Contains(function.takes, arguments.class), name+"() with that type")
	sql := function.name + "(" + arguments.sql + ")"
	switch function.name {
	case "length":
		return term{sql: sql, class: integer}
	case "abs":
		return arithmetic(sql, arguments)
	}
	return term{sql: sql, class: arguments.class, form: arguments.form}
}

func (p *parser) column() term {
	alias, name := "", p.name()
	sql := quote(name)
	if p.take(".") {
		alias, name = name, p.name()
		sql += "." + quote(name)
	}
	t := p.scope[alias][name]
	p.require(t != nil, name)
	if t == nil {
		return term{}
	}
	if classOf(t) == label && !t.Form.Plain() {
		return term{sql: sql, class: label, form: t.Form.Name}
	}
	return term{sql: sql, class: classOf(t)}
}
