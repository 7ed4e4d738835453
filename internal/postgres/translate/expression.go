// Package translate turns PostgreSQL's defaults, expressions and simple views
// into SQLite's dialect. It declines whatever might mean something else at a
// node, where decimals and times are text and text is ordered by its bytes.
package translate

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/postgres/pgvalue"
	"github.com/satchel/satchel/internal/sqltext"
)

// Columns has the kind of each column of a table, by name.
type Columns map[string]pgvalue.Kind

// class is what may be done with a term.
type class int

const (
	opaque   class = iota // only passed on, or tested for NULL
	label                 // also tested for equality
	text                  // also joined and measured
	truth                 // also combined
	whole                 // arithmetic and order
	floating              // the same, but for %
	decimal               // a constant, good only for a cast
)

var classes = map[pgvalue.Kind]class{
	pgvalue.Integer: whole, pgvalue.Double: floating, pgvalue.Boolean: truth, pgvalue.Text: text,
	pgvalue.Enum: label, pgvalue.UUID: label,
}

type term struct {
	sql   string
	class class
	// quoted is set for a string that no cast has given a type yet.
	quoted bool
	// list is set for an array of terms of the class.
	list bool
}

func (t term) number() bool { return t.class == whole || t.class == floating }

// Expression translates what pg_get_expr gives for a table with these columns.
func Expression(sql string, columns Columns) (string, bool) {
	p := newParser(sql)
	p.scope[""] = columns
	t := p.scalar()
	return t.sql, p.done() && t.class != decimal && t.class != opaque
}

func (p *parser) scalar() term {
	t := p.expression()
	p.require(!t.list)
	return t
}

func (p *parser) expression() term {
	if p.take("NOT") {
		operand := p.operand()
		p.require(operand.class == truth)
		return term{sql: "NOT " + operand.sql, class: truth}
	}
	if p.take("-") {
		operand := p.operand()
		p.require(operand.number())
		return term{sql: "- " + operand.sql, class: operand.class}
	}
	left := p.operand()
	for {
		switch operator := p.peek(); {
		case p.take("IS", "NULL"):
			left = term{sql: left.sql + " IS NULL", class: truth}
		case p.take("IS", "NOT", "NULL"):
			left = term{sql: left.sql + " IS NOT NULL", class: truth}
		case p.take("=", "ANY"):
			left = p.among(left, "IN")
		case p.take("<>", "ALL"):
			left = p.among(left, "NOT IN")
		case operator.Is("AND", "OR", "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "||"):
			p.next()
			left = p.binary(left, operator, p.operand())
		default:
			return left
		}
	}
}

func alike(a, b term) bool {
	return a.number() && b.number() || a.class == b.class && a.class != opaque && a.class != decimal
}

func (p *parser) among(left term, operator string) term {
	list := p.operand()
	p.require(list.list && !left.list && alike(left, list))
	return term{sql: left.sql + " " + operator + " (" + list.sql + ")", class: truth}
}

func (p *parser) binary(left term, operator sqltext.Token, right term) term {
	result := term{sql: left.sql + " " + operator.Text + " " + right.sql, class: truth}
	p.require(alike(left, right) && !left.list && !right.list)
	switch {
	case operator.Is("<", "<=", ">", ">="):
		p.require(left.number())
	case operator.Is("||"):
		result.class = text
		p.require(left.class == text)
	case operator.Is("+", "-", "*", "/", "%"):
		result.class = max(left.class, right.class)
		p.require(left.number() && (result.class == whole || !operator.Is("%")))
	}
	return result
}

func (p *parser) operand() term {
	t := p.primary()
	for p.take("::") {
		t = p.cast(t, p.typeName())
	}
	return t
}

func (p *parser) cast(t term, name string) term {
	name, array := strings.CutSuffix(name, "[]")
	p.require(array == t.list)
	to := label // a type of the user's: a column of any but an enum is opaque, or is cast
	if builtin := pgvalue.Builtin(name); builtin != nil {
		to = classes[builtin.Kind]
		if builtin.Kind == pgvalue.Numeric {
			to = decimal
		}
	}
	switch {
	case t.quoted && to >= whole:
		t.sql = strings.Trim(t.sql, "'")
		p.require(strings.Trim(t.sql, "0123456789.-+e") == "")
		if t.sql = "(" + t.sql + ")"; to == floating {
			t.sql = "CAST(" + t.sql + " AS REAL)"
		}
	case t.quoted, t.class == to && to != label, t.class == label && to == text:
	default:
		p.require(to == floating && (t.class == whole || t.class == decimal) && !t.list)
		t.sql = "CAST(" + t.sql + " AS REAL)"
	}
	return term{sql: t.sql, class: to, list: t.list}
}

func (p *parser) primary() term {
	switch token := p.peek(); {
	case p.take("("):
		t := p.expression()
		if p.need(")"); !t.list {
			t.sql, t.quoted = "("+t.sql+")", false
		}
		return t
	case p.take("ARRAY", "["):
		t := p.terms("]")
		t.list = true
		return t
	case p.take("true"):
		return term{sql: "1", class: truth}
	case p.take("false"):
		return term{sql: "0", class: truth}
	case token.Kind == sqltext.Number && strings.ContainsAny(token.Text, ".eE"):
		return term{sql: p.next().Text, class: decimal}
	case token.Kind == sqltext.Number:
		return term{sql: p.next().Text, class: whole}
	case token.Kind == sqltext.String && token.Text[0] == '\'':
		return term{sql: p.next().Text, quoted: true}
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
		p.require(t.class == all.class)
		all.sql += ", " + t.sql
	}
	p.need(end)
	return term{sql: all.sql, class: all.class}
}

func (p *parser) call() term {
	function := strings.ToLower(p.next().Text)
	p.need("(")
	t := p.terms(")")
	switch {
	case t.class == text && slices.Contains([]string{"length", "char_length", "character_length"}, function):
		function, t.class = "length", whole
	case t.class == text && function == "btrim":
		function = "trim"
	default:
		p.require(function == "abs" && t.number() || (function == "coalesce" || function == "nullif") && alike(t, t))
	}
	return term{sql: function + "(" + t.sql + ")", class: t.class}
}

func (p *parser) column() term {
	alias, name := "", p.name()
	sql := quote(name)
	if p.take(".") {
		alias, name = name, p.name()
		sql += "." + quote(name)
	}
	kind, ok := p.scope[alias][name]
	p.require(ok)
	return term{sql: sql, class: classes[kind]}
}
