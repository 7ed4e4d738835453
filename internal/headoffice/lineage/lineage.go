// Package lineage finds the columns of a query that are made from omitted ones, through
// views, subqueries and functions. It reads SQL that the database has compiled, in either
// dialect. Where it cannot tell which column a value reaches, it answers with all that it may.
//
// A column that only chooses, joins or orders the rows of a result is no origin of its values.
//
// Read lineage.go first. phrase.go splits SQL into clauses, and relation.go holds what is known
// of the columns of each table and subquery.
package lineage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// Origin is an omitted column. The zero Origin is none.
type Origin struct {
	Table  string
	Column string
}

func (o Origin) String() string { return o.Table + "." + o.Column }

// Catalog is the part of engine.Catalog that gives the definitions of views and functions.
type Catalog interface {
	ViewSQL(name string) (string, error)
	FunctionSQL(name string) (string, error)
}

// Hub is a database, and what the rules omit of it.
type Hub struct {
	Catalog Catalog
	Schema  *schema.Database
	// Omitted reports whether the rules omit a column of a table of Schema.
	Omitted func(t *schema.Table, column string) bool
}

// Trace returns the Origin of each column of a query. reads names the tables that it
// reads. An omitted column that the query's own SQL selects by name is no Origin.
func (h Hub) Trace(sql string, columns, reads []string) ([]Origin, error) {
	t := &tracer{hub: h, views: map[string]relation{}, functions: map[string]Origin{}}
	for _, name := range reads {
		if table := h.Schema.Table(name); table != nil {
			t.unknown = t.unknown.concat(t.traceTable(table))
		}
	}
	t.unknown.unordered = true
	result := t.traceQuery(parse(h.Schema.Dialect, sql), &scope{inRules: true})
	origins := make([]Origin, len(columns))
	for i, name := range columns {
		origin, found := result.originOf(name)
		if !found || !result.unordered {
			origin = result.originAt(i)
		}
		origins[i] = origin
	}
	return origins, t.err
}

// tracer is the state of one call of Trace.
type tracer struct {
	hub Hub
	// views has the views that were traced, by folded name.
	views map[string]relation
	// functions has the origin of each function that was traced, by folded name.
	functions map[string]Origin
	// unknown stands for a table that Schema lacks, such as a partition.
	unknown relation
	// err is the first error of the Catalog.
	err error
}

// fail records err, which may be nil, unless there has been an error already.
func (t *tracer) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// traceQuery returns the columns of a whole query, which may have a WITH and UNIONs.
func (t *tracer) traceQuery(p phrase, outer *scope) (result relation) {
	s := outer.inner()
	if p.at(0).Is("WITH") {
		p = t.traceWith(p[1:], s)
	}
	for i, part := range p.split(setOperators...) {
		rows := t.traceSimpleQuery(part.skip("ALL", "DISTINCT"), s)
		if i == 0 {
			result = rows
		} else {
			result = result.union(rows)
		}
	}
	return result
}

// traceWith adds the common tables of a WITH to s, and returns the query that follows them.
func (t *tracer) traceWith(p phrase, s *scope) phrase {
	recursive := p.at(0).Is("RECURSIVE") || t.hub.Schema.Dialect.ImpliesRecursive()
	p = p.skip("RECURSIVE")
	for {
		name := value.Fold(p.at(0).Name())
		names := p.at(1).inside.names()
		p = p.from(p.index("AS")+1).skip("NOT", "MATERIALIZED")
		if body := p.at(0).inside; recursive {
			t.traceRecursive(name, names, body, s)
		} else {
			s.common[name] = t.traceQuery(body, s).renamed(names)
		}
		p = p.from(1)
		p = p.from(p.index(",", "SELECT", "VALUES", "TABLE", "("))
		if !p.at(0).Is(",") {
			return p
		}
		p = p[1:]
	}
}

// traceRecursive adds to s a common table that may read itself. In each round a value may move on to another
// column, so it traces the body until nothing changes.
func (t *tracer) traceRecursive(name string, columns []string, body phrase, s *scope) {
	start := body[:body.index(setOperators...)]
	s.common[name] = t.traceQuery(start, s).renamed(columns)
	if len(start) == len(body) {
		return
	}
	for {
		known := s.common[name]
		s.common[name] = known.union(t.traceQuery(body, s))
		if slices.Equal(known.columns, s.common[name].columns) {
			return
		}
	}
}

// traceSimpleQuery returns the columns of a query that has no UNION or the like.
func (t *tracer) traceSimpleQuery(p phrase, outer *scope) (result relation) {
	s := outer.inner()
	switch {
	case p.at(0).Is("("):
		return t.traceQuery(p[0].inside, s)
	case p.at(0).Is("TABLE"):
		t.traceFrom(p[1:], s)
		return s.allColumns()
	case p.at(0).Is("VALUES"):
		return relation{others: t.traceExpression(p[1:], s), unordered: true}
	}
	p = p[:p.index(laterClauses...)].from(1).skip("ALL")
	from := p.index("FROM")
	t.traceFrom(p.from(from+1), s)
	list := p[:from].skip("DISTINCT")
	if list.at(0).Is("ON") {
		list = list.from(2)
	}
	for _, item := range list.split(",") {
		result = result.concat(t.traceSelectItem(item, s))
	}
	return result
}

// traceSelectItem returns the columns of one item of a select list.
func (t *tracer) traceSelectItem(item phrase, s *scope) relation {
	n := len(item)
	last := item.at(n - 1)
	if last.Is("*") && n == 1 {
		return s.allColumns()
	}
	if last.Is("*") {
		if from, known := s.source(item.at(n - 3).Name()); known {
			return from
		}
		return relation{others: t.traceExpression(item, s), unordered: true}
	}
	if item.at(n - 2).Is("AS") {
		return relation{columns: []column{{last.Name(), t.traceExpression(item[:n-2], s)}}}
	}
	origin := t.traceExpression(item, s)
	result := relation{columns: []column{{last.Name(), origin}}}
	// The last word of an expression may be no alias, and then the database makes up the column's name.
	if _, length := item.qualifiedName(); length < n {
		result.others = origin
	}
	return result
}

// traceFrom adds the sources of a FROM clause to s.
func (t *tracer) traceFrom(p phrase, s *scope) {
	for _, item := range p.split(",", "JOIN") {
		from, rest := t.traceSource(item.skip("LATERAL", "ONLY"), s)
		rest = rest.skip("WITH", "ORDINALITY", "AS")
		if alias := rest.at(0); alias.isAlias() {
			from = source{alias: alias.Name(), relation: from.relation.renamed(rest.at(1).inside.names())}
		}
		s.sources = append(s.sources, from)
	}
	if p.has("USING", "NATURAL") { // the shared columns appear once
		s.sources = append(s.sources, source{relation: relation{unordered: true}})
	}
}

// traceSource traces the table, subquery, join or function that starts p, and returns the rest.
func (t *tracer) traceSource(p phrase, s *scope) (source, phrase) {
	first := p.at(0)
	if first.Is("(") && first.inside.isQuery() {
		return source{relation: t.traceQuery(first.inside, s)}, p[1:]
	}
	if first.Is("(") {
		joined := s.inner()
		t.traceFrom(first.inside, joined)
		if p.at(1).isAlias() {
			return source{relation: joined.allColumns()}, p[1:]
		}
		s.sources = append(s.sources, joined.sources...)
		return source{}, nil
	}
	names, length := p.qualifiedName()
	name := names[len(names)-1]
	if first.Is("ROWS") && p.at(1).Is("FROM") {
		length++
	}
	if p.at(length).Is("(") {
		origin := t.traceExpression(p[:length+1], s)
		return source{alias: name, relation: relation{others: origin, unordered: true}}, p[length+1:]
	}
	if common, found := s.commonTable(name); found && len(names) == 1 {
		return source{alias: name, relation: common}, p.from(length)
	}
	named, found := t.traceNamed(names)
	if !found {
		named = t.unknown
	}
	return source{alias: name, relation: named}, p.from(length)
}

// traceNamed returns the columns of the view or table with a name, which may be qualified, and whether there
// is one.
func (t *tracer) traceNamed(names []string) (relation, bool) {
	for ; len(names) > 0; names = names[1:] {
		name := strings.Join(names, ".")
		view, found := t.traceView(name)
		if found {
			return view, true
		}
		if table := t.hub.Schema.Table(name); table != nil {
			return t.traceTable(table), true
		}
	}
	return relation{}, false
}

func (t *tracer) traceTable(table *schema.Table) (r relation) {
	for _, c := range table.Columns {
		traced := column{name: c.Name}
		if t.hub.Omitted(table, c.Name) {
			traced.origin = Origin{table.FullName(), c.Name}
		}
		r.columns = append(r.columns, traced)
	}
	return r
}

// traceView returns the columns of a view, and whether there is such a view.
func (t *tracer) traceView(name string) (relation, bool) {
	key := value.Fold(name)
	if known, found := t.views[key]; found {
		return known, true
	}
	sql, err := t.hub.Catalog.ViewSQL(name)
	t.fail(err)
	if sql == "" {
		return relation{}, false
	}
	t.views[key] = relation{} // in case the view reads itself
	p := parse(t.hub.Schema.Dialect, sql)
	as := p.index("AS")
	columnNames := p.at(as - 1).inside.names()
	t.views[key] = t.traceQuery(p.from(as+1), &scope{}).renamed(columnNames)
	return t.views[key], true
}

// traceExpression returns the first origin of all that p reads.
func (t *tracer) traceExpression(p phrase, s *scope) (origin Origin) {
	for i := 0; i < len(p); i++ {
		switch term := p[i]; {
		case term.Is("EXISTS"): // it only chooses rows
			i++
		case term.inside.isQuery():
			origin = cmp.Or(origin, t.traceQuery(term.inside, s).rowOrigin())
		case term.Is("(", "["):
			origin = cmp.Or(origin, t.traceExpression(term.inside, s))
		case term.isName() && !term.Is(operators...) && !p.at(i-1).Is("::", "AS", "COLLATE"):
			names, length := p[i:].qualifiedName()
			i += length - 1
			if p.at(i + 1).Is("(") {
				origin = cmp.Or(origin, t.traceFunction(names[len(names)-1]))
			} else {
				origin = cmp.Or(origin, s.resolve(names))
			}
		}
	}
	return origin
}

// traceFunction returns the origin of a function's result. Its body may be in any language, so the result
// counts as made from each column that the body names, of a table or view that the body names.
func (t *tracer) traceFunction(name string) Origin {
	key := value.Fold(name)
	if known, found := t.functions[key]; found {
		return known
	}
	t.functions[key] = Origin{} // in case the function calls itself
	sql, err := t.hub.Catalog.FunctionSQL(name)
	t.fail(err)
	var body phrase
	for _, token := range sqltext.WithoutSpace(t.hub.Schema.Dialect.Tokens(sql)) {
		body = append(body, term{Token: token})
	}
	read, origin := t.traceCallsAndSources(body)
	for i, term := range body {
		if term.Is("*") && body.at(i-1).Is("SELECT", ".", ",") {
			origin = cmp.Or(origin, read.rowOrigin())
		} else if term.isName() {
			named, _ := read.originOf(term.Name())
			origin = cmp.Or(origin, named)
		}
	}
	t.functions[key] = origin
	return origin
}

// traceCallsAndSources returns the columns of all tables and views that a function's body names, and
// the first origin of the functions that it calls.
func (t *tracer) traceCallsAndSources(body phrase) (read relation, called Origin) {
	for i, term := range body {
		if !term.isName() {
			continue
		}
		if body.at(i + 1).Is("(") {
			called = cmp.Or(called, t.traceFunction(term.Name()))
		} else if body.at(i-1).Is("FROM", "JOIN", ",", "TABLE", "ONLY") {
			names, _ := body[i:].qualifiedName()
			named, _ := t.traceNamed(names)
			read = read.concat(named)
		}
	}
	return read, called
}
