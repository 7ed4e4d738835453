package engine

import (
	"slices"

	"github.com/satchel/satchel/internal/model/sqltext"
)

// ScriptStatement is one statement of a migration script, for Catalog.Alter.
type ScriptStatement struct {
	SQL string
	// MayDrop is set unless the statement certainly drops no table or column.
	MayDrop bool
}

// SplitScript returns the statements of a migration script for the database.
func SplitScript(db DB, script string) []ScriptStatement {
	dialect := db.Dialect()
	isDrop := func(t sqltext.Token) bool { return t.Is("DROP") }
	var statements []ScriptStatement
	for _, sql := range dialect.Statements(script) {
		mayDrop := slices.ContainsFunc(dialect.Tokens(sql), isDrop)
		statements = append(statements, ScriptStatement{SQL: sql, MayDrop: mayDrop})
	}
	return statements
}
