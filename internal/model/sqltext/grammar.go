package sqltext

import "strings"

// This file answers what a reader of tokens must know of a dialect, and makes the tokens that replace names.

// StartsNativeParameter reports whether a token starts a parameter in the database's own
// notation, such as $1. Satchel binds only parameters that are written :name.
func (d Dialect) StartsNativeParameter(t Token) bool {
	return t.Is("$") || d == SQLite && t.Is("?", "@")
}

// AllowsTableAfterIn reports whether `x IN name` reads a table.
func (d Dialect) AllowsTableAfterIn() bool { return d == SQLite }

// ImpliesRecursive reports whether a common table may read itself without the keyword RECURSIVE.
func (d Dialect) ImpliesRecursive() bool { return d == SQLite }

// NameToken returns a token whose Name is name, in every dialect.
func NameToken(name string) Token {
	return Token{Kind: Quoted, Text: `"` + strings.ReplaceAll(name, `"`, `""`) + `"`}
}

// ColumnParameter returns the token of the parameter :row.column, whatever characters the column's name has.
func ColumnParameter(row, column string) Token {
	return Token{Kind: Parameter, Text: ":" + row + "." + NameToken(column).Text}
}
