package sqlite

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
)

// CreateTable returns the statement that makes t, with its constraints.
func CreateTable(t *schema.Table) string {
	var parts []string
	inline := inlineKey(t)
	for i := range t.Columns {
		part := ColumnDefinition(&t.Columns[i])
		if inline != "" && i == t.Key[t.SerialPlace()] {
			part += inline
		}
		parts = append(parts, part)
	}
	if inline == "" && len(t.Key) > 0 && !t.KeyUndeclared {
		parts = append(parts, "PRIMARY KEY "+nameList(t.Names(t.Key)))
	}
	parts = append(parts, tableConstraints(t)...)
	var options []string
	if t.WithoutRowID && !t.KeyUndeclared {
		options = append(options, "WITHOUT ROWID")
	}
	if t.Strict {
		options = append(options, "STRICT")
	}
	body := " (\n  " + strings.Join(parts, ",\n  ") + "\n)"
	return "CREATE TABLE " + Quote(t.Name) + body + clause(" ", strings.Join(options, ", "))
}

// tableConstraints returns the UNIQUE, CHECK and FOREIGN KEY constraints of t.
func tableConstraints(t *schema.Table) (parts []string) {
	for _, index := range t.Indexes {
		if index.Name == "" {
			parts = append(parts, "UNIQUE "+termList(t, index.Terms)+clause(" ON CONFLICT ", index.OnConflict))
		}
	}
	for _, check := range t.Checks {
		part := "CHECK " + bracket(check.Expression)
		if check.Name != "" {
			part = "CONSTRAINT " + Quote(check.Name) + " " + part
		}
		parts = append(parts, part)
	}
	for _, r := range t.References {
		if !r.Undeclared {
			parts = append(parts, "FOREIGN KEY "+nameList(t.Names(r.Columns))+" "+referenceClause(r))
		}
	}
	return parts
}

// inlineKey returns the key's constraint where it must stand in the column's definition.
func inlineKey(t *schema.Table) string {
	switch {
	case t.Serial != 0 && t.Generator && t.KeyUndeclared:
		return " PRIMARY KEY AUTOINCREMENT"
	case len(t.Key) != 1, t.KeyUndeclared, t.WithoutRowID, !strings.EqualFold(t.Columns[t.Key[0]].Type, "INTEGER"):
		return ""
	case !t.RowID:
		return " PRIMARY KEY DESC" // the one spelling that does not alias the rowid
	case t.Generator:
		return " PRIMARY KEY AUTOINCREMENT"
	}
	return " PRIMARY KEY"
}

// ColumnDefinition returns c as CREATE TABLE and ADD COLUMN take it.
func ColumnDefinition(c *schema.Column) string {
	sql := Quote(c.Name) + clause(" ", c.Type)
	if c.NotNull {
		sql += " NOT NULL" + clause(" ON CONFLICT ", c.OnConflict)
	}
	if c.Collation != "" {
		sql += Collate(c.Collation)
	}
	if c.Expression == "" {
		return sql + clause(" DEFAULT ", c.Default)
	}
	sql += " GENERATED ALWAYS AS " + bracket(c.Expression)
	if c.Stored {
		sql += " STORED"
	}
	return sql
}

// referenceClause returns a foreign key from the word REFERENCES on.
func referenceClause(r schema.Reference) string {
	sql := "REFERENCES " + Quote(r.Table)
	if len(r.To) > 0 {
		sql += " " + nameList(r.To)
	}
	sql += clause(" ON DELETE ", r.OnDelete) + clause(" ON UPDATE ", r.OnUpdate)
	if r.Deferred {
		sql += " DEFERRABLE INITIALLY DEFERRED"
	}
	return sql
}

// CreateIndexes returns the statements that make the named indexes of t, and a
// unique one for a key that the table does not declare.
func CreateIndexes(t *schema.Table) []string {
	var statements []string
	if t.KeyUndeclared {
		create := fmt.Sprintf("CREATE UNIQUE INDEX satchel_key_%d ON %s ", t.ID, Quote(t.Name))
		statements = append(statements, create+nameList(t.Names(t.Key)))
	}
	for _, index := range t.Indexes {
		if index.Name == "" {
			continue
		}
		create := "CREATE INDEX "
		if index.Unique {
			create = "CREATE UNIQUE INDEX "
		}
		create += Quote(index.Name) + " ON " + Quote(t.Name) + " "
		statements = append(statements, create+termList(t, index.Terms)+clause(" WHERE ", index.Where))
	}
	return statements
}

func termList(t *schema.Table, terms []schema.Term) string {
	parts := make([]string, len(terms))
	for i, term := range terms {
		parts[i] = Quote(term.Column)
		implied := ""
		c := t.Column(term.Column)
		if term.Expression != "" {
			parts[i] = bracket(term.Expression)
		} else if c >= 0 {
			implied = t.Columns[c].Collation
		}
		if term.Collation != implied {
			parts[i] += Collate(term.Collation)
		}
		if term.Descending {
			parts[i] += " DESC"
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func nameList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

// Collate writes the COLLATE clause for a collation of package schema.
func Collate(collation string) string {
	switch collation {
	case "":
		return " COLLATE BINARY"
	case "NOCASE", "RTRIM":
		return " COLLATE " + collation
	}
	return " COLLATE " + Quote(collation)
}

// bracket encloses an expression, which may end in a comment.
func bracket(expression string) string {
	if strings.Contains(expression, "--") {
		expression += "\n"
	}
	return "(" + expression + ")"
}

// clause returns words and rest, or nothing if rest is empty.
func clause(words, rest string) string {
	if rest == "" {
		return ""
	}
	return words + rest
}
