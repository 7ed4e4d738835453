package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// The tables of Satchel's whose changes the hub notices by itself.
const (
	nodesTable  = "satchel_nodes"
	paramsTable = "satchel_params"
)

// listPrefix starts the ID of a List that is no parameter.
const listPrefix = "list "

// namedList is an entry of `lists`.
type namedList struct {
	name string
	Query
	// width is its number of columns, or 0 if it was refused.
	width int
	used  bool
}

func (b *binder) readLists() {
	for _, e := range b.file.Lists {
		list := &namedList{name: e.Name}
		b.lists = append(b.lists, list)
		use := usage{what: "list " + e.Name, line: e.Line, parameters: []string{"node"}}
		sql, statement, ok := b.checkQuery(use, e.Value)
		if width := len(statement.Columns); ok && width != 1 && width != 2 {
			b.faults.Add(e.Line, "list %s gives %d columns; select the node's name and a value, or the name alone", e.Name, width)
		} else if ok {
			list.Query = b.newQuery(sql, statement)
			list.width = width
			list.PerNode = len(b.dialect.Parameters(sql)) > 0
		}
	}
}

// bindList returns the ID of the list or parameter of a rule, in the type of
// column, which may be nil.
func (b *binder) bindList(rule rules.Rule, column *schema.Column) string {
	list := &List{Name: "param " + rule.Param, Query: b.parameterQuery(rule.Param, column != nil)}
	list.ID = list.Name
	if rule.List != "" {
		name := func(s *namedList) string { return s.name }
		from := lookup(b.lists, rule.List, name)
		if from == nil {
			remedy := "define it under `lists`"
			if len(b.lists) > 0 {
				remedy = rules.Suggest(rule.List, collect(b.lists, name))
			}
			b.faults.Add(rule.Line, "there is no list %q; %s", rule.List, remedy)
			return ""
		}
		from.used = true
		list = &List{ID: listPrefix + from.name, Name: from.name, Query: from.Query}
		if from.width == 1 && column != nil {
			b.faults.Add(rule.Line, "list %s gives nodes alone, with no value to compare; remove `by`, or select a second column", from.name)
		} else if from.width == 2 && column == nil {
			list.SQL = b.syntax.SelectNodesOf(list.SQL)
		}
	}
	list.ID += ":" + typeID(column)
	if column != nil {
		list.Column = &schema.Column{
			Name: column.Name, Type: column.Type, Native: column.Native, Affinity: column.Affinity,
			Collation: column.Collation, Caseless: column.Caseless, Decimal: column.Decimal, MaxInteger: column.MaxInteger,
			Form: column.Form,
		}
	}
	if !slices.ContainsFunc(b.plan.Lists, func(l *List) bool { return l.ID == list.ID }) {
		b.plan.Lists = append(b.plan.Lists, list)
	}
	return list.ID
}

// typeID is the same for columns of the sameType.
func typeID(c *schema.Column) string {
	if c == nil {
		return ""
	}
	affinity := [...]string{"any", "text", "numeric", "integer", "real"}[c.Affinity]
	id := strings.TrimSpace(cmp.Or(c.Native, affinity) + " " + c.RuleKind().Collation)
	if c.Form.HasSeveralSpellings() {
		id += " merged"
	}
	return id
}

// parameterQuery returns the query of the List that stands for a parameter of the nodes.
func (b *binder) parameterQuery(name string, withValues bool) Query {
	if name == "name" {
		return Query{SQL: b.syntax.SelectNodeNames(withValues), Reads: []string{nodesTable}}
	}
	return Query{SQL: b.syntax.SelectNodeParameter(name, withValues), Reads: []string{paramsTable}}
}

// guardLists refuses to let nodes write, by default, to what grants them rows.
func (b *binder) guardLists() {
	for _, d := range b.tables {
		list := first(b.lists, func(s *namedList) bool { return s.used && slices.Contains(s.Reads, d.FullName()) })
		switch {
		case list == nil || d.Accept == 0:
		case d.entry.Accept.Line != 0:
			b.warn("list %s reads %s, which nodes may write, so a node can give itself rows; "+
				"unless that is meant, give the table `accept: none`", list.name, d.Label)
		default:
			b.faults.Add(d.entry.Line, "list %s reads %s, so a node that writes there can give itself rows; state `accept: none` for the table, or `accept: all` if nodes may",
				list.name, d.Label)
		}
	}
}

// queries returns the SQL of the lists and of the tables that Satchel fills.
func (p *Plan) queries() []*Query {
	queries := collect(p.Lists, func(l *List) *Query { return &l.Query })
	for _, t := range p.Tables {
		if t.Query != nil {
			queries = append(queries, t.Query)
		}
	}
	return queries
}

func (b *binder) findWatchedTables() {
	for _, query := range b.plan.queries() {
		for _, name := range query.Reads {
			if t := b.db.Table(name); t != nil && t.Unusable == "" && !slices.Contains(b.plan.Watched, t) {
				b.plan.Watched = append(b.plan.Watched, t)
			}
		}
	}
}
