package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// expressionKeywords are the words of an expression that name no column unless quoted.
var expressionKeywords = []string{
	"AND", "AS", "BETWEEN", "CASE", "COLLATE", "DISTINCT", "ELSE", "ESCAPE",
	"FROM", "IN", "IS", "NOT", "NULL", "OR", "THEN", "WHEN",
}

func isName(t sqltext.Token) bool { return t.Kind == sqltext.Word || t.Kind == sqltext.Quoted }

// visitNames calls visit for each token that names a column, in an expression over one row of t. For a token
// that names the table itself, it passes the column -1.
func visitNames(tokens []sqltext.Token, t *schema.Table, visit func(token *sqltext.Token, column int)) {
	solid := solidTokens(tokens)
	cases := 0 // END may name a column where no CASE is open
	for i := 1; i < len(solid)-1; i++ {
		before, token, after := solid[i-1], solid[i], solid[i+1]
		switch {
		case token.Is("CASE"):
			cases++
		case token.Is("END") && cases > 0 && endsOperand(before):
			cases--
		case !isName(*token) || token.Is(expressionKeywords...):
		case before.Is("AS", "COLLATE", "::") || after.Is("("): // it names a type, a collation or a function
		case after.Is("."):
			if sameName(token.Name(), t.Name) {
				visit(token, -1)
			}
		default:
			if c := t.Column(token.Name()); c >= 0 {
				visit(token, c)
			}
		}
	}
}

// solidTokens returns the tokens that are not space. An empty token at each end gives every real one two neighbours.
func solidTokens(tokens []sqltext.Token) []*sqltext.Token {
	solid := []*sqltext.Token{{}}
	for i := range tokens {
		if tokens[i].Kind != sqltext.Space {
			solid = append(solid, &tokens[i])
		}
	}
	return append(solid, &sqltext.Token{})
}

// endsOperand reports whether a token can be the last of an operand, so that no column's name can follow it.
func endsOperand(t *sqltext.Token) bool {
	if t.Kind == sqltext.Symbol {
		return t.Is(")")
	}
	return !t.Is("WHEN", "THEN", "ELSE", "AND", "OR")
}

// columnsReadBy returns the columns of t that an expression reads.
func columnsReadBy(dialect sqltext.Dialect, t *schema.Table, sql string) (columns []int) {
	visitNames(dialect.Tokens(sql), t, func(_ *sqltext.Token, c int) {
		if c >= 0 && !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	})
	return columns
}

// renameIn returns an expression over t with the given names for the table and its columns.
func renameIn(dialect sqltext.Dialect, sql string, t *schema.Table, table string, columns []string) string {
	tokens := dialect.Tokens(sql)
	visitNames(tokens, t, func(token *sqltext.Token, c int) {
		was, now := t.Name, table
		if c >= 0 {
			was, now = t.Columns[c].Name, columns[c]
		}
		if was != now {
			*token = sqltext.NameToken(now)
		}
	})
	return sqltext.Join(tokens)
}

// canonical returns a text that is the same for expressions over t that differ only in spacing, quoting and
// case. It calls columns by their ids, so a rename does not change it.
func canonical(dialect sqltext.Dialect, t *schema.Table, sql string) string {
	tokens := sqltext.WithoutSpace(dialect.Tokens(sql))
	visitNames(tokens, t, func(token *sqltext.Token, c int) {
		*token = sqltext.Token{Kind: sqltext.Parameter, Text: "#"}
		if c >= 0 {
			token.Text += value.Show(int64(t.Columns[c].ID))
		}
	})
	return strings.Join(collect(tokens, func(t sqltext.Token) string {
		if t.Kind == sqltext.Word {
			return value.Fold(t.Text)
		}
		return t.Text
	}), " ")
}

// nameSet is a set of names that ignores their case.
type nameSet map[string]bool

func (s nameSet) add(name string)      { s[value.Fold(name)] = true }
func (s nameSet) has(name string) bool { return s[value.Fold(name)] }

// namesIn returns every word and quoted name in some SQL.
func namesIn(dialect sqltext.Dialect, sql string) nameSet {
	names := nameSet{}
	for _, t := range dialect.Tokens(sql) {
		if isName(t) {
			names.add(t.Name())
		}
	}
	return names
}
