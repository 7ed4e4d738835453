// Package sqltext splits SQL into tokens, so that names and parameters can be
// found and replaced without touching strings or comments. It does not parse.
package sqltext

import (
	"slices"
	"strings"
)

// Dialect selects the forms of quoting.
type Dialect int

// The dialects.
const (
	SQLite Dialect = iota
	Postgres
)

// Kind is the kind of a Token.
type Kind int

// The kinds of token.
const (
	Space     Kind = iota // white space or a comment
	Word                  // a keyword or a bare name
	Quoted                // a quoted name
	String                // a string or blob
	Number                // a number
	Parameter             // :name or :name.column, where the column may be quoted
	Symbol                // anything else, one character at a time, or ::
)

// Token is a piece of SQL. The tokens of a text, joined, are that text.
type Token struct {
	Kind Kind
	Text string
}

// Tokens splits sql. What does not end, such as an open string, comes out as
// symbols and words, for the database to refuse.
func (d Dialect) Tokens(sql string) []Token {
	var tokens []Token
	for sql != "" {
		kind, length := d.scan(sql)
		tokens = append(tokens, Token{kind, sql[:length]})
		sql = sql[length:]
	}
	return tokens
}

// Join is the text of tokens.
func Join(tokens []Token) string {
	var sql strings.Builder
	for _, t := range tokens {
		sql.WriteString(t.Text)
	}
	return sql.String()
}

// Solid returns the tokens that are not Space.
func Solid(tokens []Token) []Token {
	return slices.DeleteFunc(slices.Clone(tokens), func(t Token) bool { return t.Kind == Space })
}

// Is reports whether t is one of these keywords or symbols, in any case.
func (t Token) Is(words ...string) bool {
	return (t.Kind == Word || t.Kind == Symbol) &&
		slices.ContainsFunc(words, func(w string) bool { return strings.EqualFold(t.Text, w) })
}

// Name returns the text of t without its quotes, or a parameter's name without
// its colon.
func (t Token) Name() string {
	switch {
	case t.Kind == Parameter:
		if row, column, ok := strings.Cut(t.Text[1:], `."`); ok {
			return row + "." + Token{Quoted, `"` + column}.Name()
		}
		return t.Text[1:]
	case t.Kind == Quoted && t.Text[0] == '[':
		return t.Text[1 : len(t.Text)-1]
	case t.Kind == Quoted || t.Kind == String && t.Text[0] == '\'':
		quote := t.Text[:1]
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], quote+quote, quote)
	}
	return t.Text
}

// Parameters lists the names of the parameters in sql, once each, in order.
func (d Dialect) Parameters(sql string) []string {
	var names []string
	for _, t := range d.Tokens(sql) {
		if t.Kind == Parameter && !slices.Contains(names, t.Name()) {
			names = append(names, t.Name())
		}
	}
	return names
}

// Statements splits a script at its semicolons, but for those in the body of a
// trigger or a function. Each statement starts and ends with a solid token.
func (d Dialect) Statements(script string) []string {
	var statements []string
	var current []Token
	var previous Token
	var body bool // whether the statement is of a kind that has BEGIN … END
	depth, solid, end := 0, 0, 0
	for _, t := range append(d.Tokens(script), Token{Symbol, ";"}) {
		switch {
		case t.Kind == Space && solid == 0:
			continue
		case t.Is(";") && depth <= 0:
			if solid > 0 {
				statements = append(statements, Join(current[:end]))
			}
			current, body, depth, solid = nil, false, 0, 0
			continue
		case previous.Is("."):
		case solid > 0 && solid < 4 && current[0].Is("CREATE") && previous.Is("CREATE", "TEMP", "TEMPORARY", "REPLACE") &&
			t.Is("TRIGGER", "FUNCTION", "PROCEDURE"):
			body = true
		case body && t.Is("BEGIN") && d == SQLite, body && t.Is("ATOMIC") && previous.Is("BEGIN"):
			depth = 1
		case t.Is("END") && previous.Is(";"):
			depth = 0
		}
		current = append(current, t)
		if t.Kind != Space {
			previous, solid, end = t, solid+1, len(current)
		}
	}
	if len(current) > 0 {
		statements = append(statements, Join(current[:len(current)-1]))
	}
	return statements
}
