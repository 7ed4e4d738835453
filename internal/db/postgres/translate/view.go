package translate

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/sqltext"
)

// View translates what pg_get_viewdef gives into a CREATE VIEW statement, if it
// only joins and filters tables on the search path. columns names its columns.
// The error says what stands in the way.
func View(name string, columns []string, query string, tables map[string]Columns) (string, error) {
	p := newParser(strings.TrimSuffix(query, ";"))
	p.need("SELECT")
	from := slices.IndexFunc(p.tokens, func(t sqltext.Token) bool { return t.Is("FROM") })
	list := p.tokens[:max(from, 0)]
	p.require(len(list) == 0 || !list[len(list)-1].Is("DISTINCT"), "IS DISTINCT FROM")
	p.require(openBrackets(list) == 0, "a subquery, or a function with FROM")
	p.require(from >= 0, "a SELECT without FROM")
	if p.obstacle != "" {
		return "", p.finish()
	}

	p.tokens = p.tokens[from+1:] // FROM is read first, since it says what the names mean
	source := p.source(tables)
	for p.take(",") {
		source += ", " + p.source(tables)
	}
	if len(p.scope) == 1 { // later servers do not qualify the columns of a lone table
		for _, only := range p.scope {
			p.scope[""] = only
		}
	}
	if p.take("WHERE") {
		source += " WHERE " + p.scalar().sql
	}
	if err := p.finish(); err != nil {
		return "", err
	}

	p.tokens = list
	results := make([]string, len(columns))
	for i, column := range columns {
		if i > 0 {
			p.need(",")
		}
		t := p.scalar()
		p.require(t.class != decimal, "a numeric constant")
		if p.take("AS") {
			p.name()
		}
		results[i] = t.sql + " AS " + quote(column)
	}
	if err := p.finish(); err != nil {
		return "", err
	}
	return "CREATE VIEW " + quote(name) + " AS SELECT " + strings.Join(results, ", ") + " FROM " + source, nil
}

// openBrackets counts the brackets that the tokens leave open.
func openBrackets(tokens []sqltext.Token) (depth int) {
	for _, t := range tokens {
		if t.Is("(") {
			depth++
		} else if t.Is(")") {
			depth--
		}
	}
	return depth
}

// source reads a table, or a join in parentheses.
func (p *parser) source(tables map[string]Columns) string {
	if !p.take("(") {
		return p.table(tables)
	}
	p.require(!p.peek().Is("SELECT"), "a subquery")
	left := p.source(tables)
	join := " JOIN "
	if p.take("LEFT") {
		join = " LEFT JOIN "
	}
	p.need("JOIN")
	right := p.table(tables)
	p.need("ON")
	on := p.scalar()
	p.need(")")
	return left + join + right + " ON " + on.sql
}

// table reads a table and its alias, and brings its columns into scope.
func (p *parser) table(tables map[string]Columns) string {
	name := p.name()
	p.require(!p.peek().Is("."), "the schema "+name)
	p.require(!p.peek().Is("("), "the function "+name)
	p.require(tables[name] != nil, "the view "+name)
	alias, sql := name, quote(name)
	if p.atName() {
		alias = p.name()
		sql += " AS " + quote(alias)
	}
	p.scope[alias] = tables[name]
	return sql
}
