package sqlite

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file reads what the pragmas hide out of statements that SQLite has
// already accepted, so it need not look for mistakes.

// atom is a token, or all from a parenthesis to its partner.
type atom struct {
	sqltext.Token
	inside phrase
	// spaced is set where white space or a comment comes before it.
	spaced bool
}

// phrase is SQL text, with its parentheses nested.
type phrase []atom

func parsePhrase(sql string) phrase {
	stack := []phrase{nil}
	spaced := false
	for _, t := range sqltext.SQLite.Tokens(sql) {
		top := len(stack) - 1
		switch {
		case t.Kind == sqltext.Space:
		case t.Is(")") && top > 0:
			outer := stack[top-1]
			outer[len(outer)-1].inside = stack[top]
			stack = stack[:top]
		default:
			stack[top] = append(stack[top], atom{Token: t, spaced: spaced})
			if t.Is("(") {
				stack = append(stack, nil)
			}
		}
		spaced = t.Kind == sqltext.Space
	}
	return stack[0]
}

// at returns the atom at i, or a blank one.
func (p phrase) at(i int) atom {
	if i < 0 || i >= len(p) {
		return atom{}
	}
	return p[i]
}

func (p phrase) index(word string) int {
	return slices.IndexFunc(p, func(a atom) bool { return a.Is(word) })
}

// items splits p at its commas.
func (p phrase) items() []phrase {
	var items []phrase
	for comma := p.index(","); comma >= 0; comma = p.index(",") {
		items, p = append(items, p[:comma]), p[comma+1:]
	}
	return append(items, p)
}

// String gives the text without comments, so that more SQL may follow it.
func (p phrase) String() string {
	var sql strings.Builder
	for i, a := range p {
		if a.spaced && i > 0 {
			sql.WriteByte(' ')
		}
		sql.WriteString(a.Text)
		if a.Is("(") {
			sql.WriteString(a.inside.String() + ")")
		}
	}
	return sql.String()
}

// tableText is what a CREATE TABLE statement says.
type tableText struct {
	columns []schema.Column
	checks  []schema.Check
	// deferred has the deferred foreign keys, by their order in the statement.
	deferred    map[int]bool
	foreignKeys int
	// uniques has the UNIQUE constraints with an ON CONFLICT clause.
	uniques []schema.Index

	autoincrement, onConflict, withoutRowID, strict bool
}

func parseTable(sql string) *tableText {
	t := &tableText{deferred: map[int]bool{}}
	statement := parsePhrase(sql)
	body := statement.index("(")
	options := statement[body+1:]
	t.withoutRowID, t.strict = options.index("WITHOUT") >= 0, options.index("STRICT") >= 0
	for _, item := range statement.at(body).inside.items() {
		if item.at(0).Is("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN") {
			t.constraints(item, &schema.Column{})
		} else if len(item) > 0 {
			column := schema.Column{ID: txfile.ColumnID(len(t.columns)), Name: item[0].Name()}
			t.constraints(item[1:], &column)
			t.columns = append(t.columns, column)
		}
	}
	return t
}

// constraints reads the constraints of a column, or of the table. The words that
// it looks for are reserved, so none can be a bare name.
func (t *tableText) constraints(p phrase, column *schema.Column) {
	for i, a := range p {
		previous, next := p.at(i-1), p.at(i+1)
		switch {
		case a.Is("CHECK"):
			check := schema.Check{Expression: next.inside.String()}
			if p.at(i - 2).Is("CONSTRAINT") {
				check.Name = previous.Name()
			}
			t.checks = append(t.checks, check)
		case a.Is("AUTOINCREMENT"), previous.Is("KEY") && a.inside.index("AUTOINCREMENT") >= 0:
			t.autoincrement = true
		case a.Is("REFERENCES"):
			t.foreignKeys++
		case a.Is("DEFERRABLE"):
			t.deferred[t.foreignKeys-1] = !previous.Is("NOT") && next.Is("INITIALLY") && p.at(i+2).Is("DEFERRED")
		case a.Is("ON") && next.Is("CONFLICT"):
			t.conflictClause(p[:i], strings.ToUpper(p.at(i+2).Text), column)
		default:
			readColumnClause(p, i, column)
		}
	}
}

// readColumnClause reads the collation, default or expression of a column, if one starts at the atom i.
func readColumnClause(p phrase, i int, column *schema.Column) {
	previous, a, next := p.at(i-1), p[i], p.at(i+1)
	switch {
	case a.Is("COLLATE"):
		column.Collation = collationName(next.Name())
	case a.Is("DEFAULT") && !previous.Is("SET") && !next.Is("NULL"):
		end := i + 2
		if next.Is("+", "-") {
			end++
		}
		column.Default = p[i+1 : min(end, len(p))].String()
	case a.Is("AS"):
		column.Generated = true
		column.Expression = next.inside.String()
		column.Stored = p.at(i + 2).Is("STORED")
	}
}

// conflictClause notes the ON CONFLICT clause of the constraint that ends p.
func (t *tableText) conflictClause(p phrase, clause string, column *schema.Column) {
	t.onConflict = true
	unique := schema.Index{OnConflict: clause}
	switch last, before := p.at(len(p)-1), p.at(len(p)-2); {
	case last.Is("NULL") && before.Is("NOT"):
		column.OnConflict = clause
	case last.Is("UNIQUE"):
		unique.Terms = []schema.Term{{Column: column.Name}}
	case before.Is("UNIQUE"):
		for _, item := range last.inside.items() {
			unique.Terms = append(unique.Terms, schema.Term{Column: item.at(0).Name()})
		}
	}
	if unique.Terms != nil {
		t.uniques = append(t.uniques, unique)
	}
}

// uniqueClause returns the ON CONFLICT clause of the UNIQUE constraint on terms.
func (t *tableText) uniqueClause(terms []schema.Term) string {
	sameColumn := func(a, b schema.Term) bool { return value.Fold(a.Column) == value.Fold(b.Column) }
	for _, unique := range t.uniques {
		if slices.EqualFunc(unique.Terms, terms, sameColumn) {
			return unique.OnConflict
		}
	}
	return ""
}

func parseIndex(sql string) (terms []phrase, where string) {
	statement := parsePhrase(sql)
	body := statement.index("(")
	if statement.at(body + 1).Is("WHERE") {
		where = statement[body+2:].String()
	}
	return statement.at(body).inside.items(), where
}

// termExpression returns a term of an index without its order and collation.
func termExpression(term phrase, collation string) string {
	last, before := term.at(len(term)-1), term.at(len(term)-2)
	followsOperator := before.Kind == sqltext.Symbol && !before.Is("(")
	if last.Is("ASC", "DESC") && !followsOperator {
		term = term[:len(term)-1]
	}
	if collation != "" && term.at(len(term)-2).Is("COLLATE") {
		term = term[:len(term)-2]
	}
	return term.String()
}
