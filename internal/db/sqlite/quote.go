package sqlite

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// singleQuoted returns an expression over t with its double-quoted strings in single quotes.
// Every SQLite takes such a string in a table or an index that exists. But one that has them
// turned off refuses it in a trigger, and so refuses every write that would fire the trigger.
func singleQuoted(t *schema.Table, expression string) string {
	tokens := sqltext.SQLite.Tokens(expression)
	var solid []*sqltext.Token
	for i := range tokens {
		if tokens[i].Kind != sqltext.Space {
			solid = append(solid, &tokens[i])
		}
	}
	for i, token := range solid {
		if token.Kind != sqltext.Quoted || token.Text[0] != '"' || t.Column(token.Name()) >= 0 {
			continue
		}
		named := i > 0 && solid[i-1].Is("COLLATE", "AS", ".") || i+1 < len(solid) && solid[i+1].Is("(", ".")
		rowid := !t.WithoutRowID && slices.Contains(RowIDNames, value.Fold(token.Name()))
		if !named && !rowid {
			token.Text = Literal(token.Name())
		}
	}
	return sqltext.Join(tokens)
}

// Quote writes a name as an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// InMain writes the name of an object in the main database, where no temporary one can hide it.
func InMain(name string) string { return "main." + Quote(name) }

// SameName reports whether SQLite takes two names for the same.
func SameName(a, b string) bool { return value.Fold(a) == value.Fold(b) }

// Literal writes text as an SQL string.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
