// Package sqltext splits SQL into tokens, so that names and parameters can be
// found and replaced without touching strings or comments. It does not parse.
// Start at Dialect.Tokens in this file; scan.go finds where each token ends.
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

// Join returns the text of tokens.
func Join(tokens []Token) string {
	var sql strings.Builder
	for _, t := range tokens {
		sql.WriteString(t.Text)
	}
	return sql.String()
}

// WithoutSpace returns the tokens that are not Space.
func WithoutSpace(tokens []Token) []Token {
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
// trigger or a function. Each statement starts and ends with a token that is not Space.
func (d Dialect) Statements(script string) []string {
	var statements []string
	current := statement{dialect: d}
	for _, t := range append(d.Tokens(script), Token{Symbol, ";"}) {
		switch {
		case t.Kind == Space && current.count == 0:
		case t.Is(";") && !current.inBody:
			if current.count > 0 {
				statements = append(statements, Join(current.tokens[:current.end]))
			}
			current = statement{dialect: d, previous: current.previous}
		default:
			current.add(t)
		}
	}
	if len(current.tokens) > 0 { // a body that does not end has taken the added semicolon
		statements = append(statements, Join(current.tokens[:len(current.tokens)-1]))
	}
	return statements
}

// statement collects the tokens of one statement of a script.
type statement struct {
	dialect  Dialect
	tokens   []Token
	count    int   // of the tokens that are not Space
	previous Token // the last token that is not Space
	end      int   // the index after previous
	hasBody  bool  // the statement is of a kind that has BEGIN … END
	inBody   bool
}

func (s *statement) add(t Token) {
	switch {
	case s.previous.Is("."): // t is a name, even if it is spelled like a keyword
	case s.namesKindWithBody(t):
		s.hasBody = true
	case s.hasBody && s.opensBody(t):
		s.inBody = true
	case t.Is("END") && s.previous.Is(";"):
		s.inBody = false
	}
	s.tokens = append(s.tokens, t)
	if t.Kind != Space {
		s.count++
		s.previous = t
		s.end = len(s.tokens)
	}
}

// namesKindWithBody reports whether t is the last word of CREATE TRIGGER, CREATE OR REPLACE FUNCTION or the like.
func (s *statement) namesKindWithBody(t Token) bool {
	startOfCreate := s.count > 0 && s.count < 4 && s.tokens[0].Is("CREATE")
	return startOfCreate && s.previous.Is("CREATE", "TEMP", "TEMPORARY", "REPLACE") &&
		t.Is("TRIGGER", "FUNCTION", "PROCEDURE")
}

func (s *statement) opensBody(t Token) bool {
	return t.Is("BEGIN") && s.dialect == SQLite || t.Is("ATOMIC") && s.previous.Is("BEGIN")
}
