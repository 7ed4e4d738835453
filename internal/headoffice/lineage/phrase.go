package lineage

import (
	"slices"

	"github.com/satchel/satchel/internal/model/sqltext"
)

// phrase is SQL without its spaces, nested by its brackets.
type phrase []term

// term is a token. An opening bracket stands for all up to its closing one.
type term struct {
	sqltext.Token
	inside phrase
}

// parse nests the tokens of some SQL by their brackets.
func parse(dialect sqltext.Dialect, sql string) phrase {
	open := []phrase{nil}
	for _, token := range sqltext.WithoutSpace(dialect.Tokens(sql)) {
		last := len(open) - 1
		switch {
		case token.Is(";"):
		case token.Is("(", "["):
			open[last] = append(open[last], term{Token: token})
			open = append(open, nil)
		case token.Is(")", "]") && last > 0:
			outer := open[last-1]
			outer[len(outer)-1].inside = open[last]
			open = open[:last]
		default:
			open[last] = append(open[last], term{Token: token})
		}
	}
	return open[0]
}

// at returns the term at an index, or an empty one.
func (p phrase) at(i int) term {
	if i < 0 || i >= len(p) {
		return term{}
	}
	return p[i]
}

// from returns the terms from an index on.
func (p phrase) from(i int) phrase { return p[min(i, len(p)):] }

// index returns the place of the first of the keywords, or the length of p. A word
// after a dot or AS is a name, and the FROM of IS DISTINCT FROM starts no clause.
func (p phrase) index(keywords ...string) int {
	for i, t := range p {
		before := p.at(i - 1)
		operator := t.Is("FROM") && before.Is("DISTINCT") || t.Is("GROUP") && before.Is("WITHIN")
		if t.Is(keywords...) && !before.Is(".", "AS") && !operator {
			return i
		}
	}
	return len(p)
}

// split cuts p at each of the keywords.
func (p phrase) split(keywords ...string) (parts []phrase) {
	for len(p) > 0 {
		end := p.index(keywords...)
		parts = append(parts, p[:end])
		p = p.from(end + 1)
	}
	return parts
}

// skip drops the keywords with which p starts.
func (p phrase) skip(keywords ...string) phrase {
	for p.at(0).Is(keywords...) {
		p = p[1:]
	}
	return p
}

// qualifiedName returns the parts of the dotted name that starts p, and how many terms they take.
func (p phrase) qualifiedName() (names []string, length int) {
	names = []string{p.at(0).Name()}
	for length = 1; p.at(length).Is("."); length += 2 {
		names = append(names, p.at(length+1).Name())
	}
	return names, length
}

// names returns the first word of each item of a list.
func (p phrase) names() (names []string) {
	for _, item := range p.split(",") {
		names = append(names, item.at(0).Name())
	}
	return names
}

// has reports whether one of the keywords stands in p, outside any brackets.
func (p phrase) has(keywords ...string) bool {
	return slices.ContainsFunc(p, func(t term) bool { return t.Is(keywords...) })
}

// isQuery reports whether p is a query, as against an expression or a join.
func (p phrase) isQuery() bool {
	if p.at(0).Is("(") {
		return p[0].inside.isQuery() && (len(p) == 1 || p.at(1).Is(setOperators...) || p.at(1).Is(laterClauses...))
	}
	return p.at(0).Is("SELECT", "WITH", "VALUES", "TABLE")
}

// isAlias reports whether a term that follows a source of rows is its alias. The empty term is none.
func (t term) isAlias() bool { return t.Kind != sqltext.Space && !t.Is(afterSource...) }

func (t term) isName() bool { return t.Kind == sqltext.Word || t.Kind == sqltext.Quoted }

var (
	setOperators = []string{"UNION", "INTERSECT", "EXCEPT"}
	laterClauses = []string{"WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "OFFSET", "FETCH", "FOR"}
	operators    = []string{"AND", "AS", "CASE", "ELSE", "IN", "IS", "NOT", "NULL", "OR", "THEN", "WHEN"}
	// afterSource has the words that may follow a source of rows, and are not its alias.
	afterSource = []string{
		"ON", "USING", "NATURAL", "LEFT", "RIGHT", "FULL", "INNER", "CROSS", "INDEXED", "NOT", "TABLESAMPLE",
	}
)
