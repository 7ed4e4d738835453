package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// The hub notices changes to these tables of Satchel's without watching them.
const (
	nodesTable  = "satchel_nodes"
	paramsTable = "satchel_params"
)

// listPrefix starts the ID of a List that is no parameter.
const listPrefix = "list "

// namedList is an entry of `lists`.
type namedList struct {
	name  string
	query Query
	// width is the number of columns that the query gives, or 0 if the query was refused.
	width int
	// used is set once a rule names the list.
	used bool
}

// readLists checks the SQL of each entry of `lists`.
func (b *binder) readLists() {
	for _, e := range b.file.Lists {
		list := &namedList{name: e.Name}
		b.lists = append(b.lists, list)
		use := usage{what: "list " + e.Name, line: e.Line, parameters: []string{"node"}}
		sql, statement, ok := b.checkQuery(use, e.Value)
		if !ok {
			continue
		}
		width := len(statement.Columns)
		if width != 1 && width != 2 {
			b.faults.Add(e.Line, "list %s gives %d columns; select the node's name and a value, or the name alone",
				e.Name, width)
			continue
		}
		list.width = width
		list.query = b.newQuery(sql, statement)
		list.query.PerNode = len(b.dialect.Parameters(sql)) > 0
	}
}

// bindList adds the list or parameter of a rule to the plan, and returns its ID. column is the one that
// the list's values are compared with, or nil. The ID is "" after a fault.
func (b *binder) bindList(rule rules.Rule, column *schema.Column) string {
	list := b.newList(rule, column != nil)
	if list == nil {
		return ""
	}
	list.ID += ":" + typeID(column)
	if column != nil {
		list.Column = &schema.Column{
			Name:       column.Name,
			Type:       column.Type,
			Native:     column.Native,
			Affinity:   column.Affinity,
			Collation:  column.Collation,
			Caseless:   column.Caseless,
			Decimal:    column.Decimal,
			MaxInteger: column.MaxInteger,
			Form:       column.Form,
		}
	}
	if !slices.ContainsFunc(b.plan.Lists, func(l *List) bool { return l.ID == list.ID }) {
		b.plan.Lists = append(b.plan.Lists, list)
	}
	return list.ID
}

// newList returns the List of a rule's list or parameter, without a type so far. It returns nil if there
// is no such list.
func (b *binder) newList(rule rules.Rule, withValues bool) *List {
	if rule.List == "" {
		name := "param " + rule.Param
		return &List{ID: name, Name: name, Query: b.parameterQuery(rule.Param, withValues)}
	}
	nameOf := func(l *namedList) string { return l.name }
	named := lookup(b.lists, rule.List, nameOf)
	if named == nil {
		remedy := "define it under `lists`"
		if len(b.lists) > 0 {
			remedy = rules.Suggest(rule.List, collect(b.lists, nameOf))
		}
		b.faults.Add(rule.Line, "there is no list %q; %s", rule.List, remedy)
		return nil
	}
	named.used = true
	list := &List{ID: listPrefix + named.name, Name: named.name, Query: named.query}
	if named.width == 1 && withValues {
		b.faults.Add(rule.Line, "list %s gives nodes alone, with no value to compare; "+
			"remove `by`, or select a second column", named.name)
	} else if named.width == 2 && !withValues {
		list.SQL = b.syntax.SelectNodesOf(list.SQL)
	}
	return list
}

// typeID returns a text that is equal for columns of which sameType holds. It is "" for nil.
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

// guardLists refuses to let nodes write, by default, to a table that a list reads: they could grant themselves
// rows.
func (b *binder) guardLists() {
	for _, d := range b.tables {
		readsTable := func(l *namedList) bool { return l.used && slices.Contains(l.query.Reads, d.FullName()) }
		list := first(b.lists, readsTable)
		switch {
		case list == nil || d.Accept == 0:
		case d.entry.Accept.Line != 0:
			b.warn("list %s reads %s, which nodes may write, so a node can give itself rows; "+
				"unless that is meant, give the table `accept: none`", list.name, d.Label)
		default:
			b.faults.Add(d.entry.Line, "list %s reads %s, so a node that writes there can give itself rows; "+
				"state `accept: none` for the table, or `accept: all` if nodes may",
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

// findWatchedTables sets Watched to the tables that lists and queries read.
func (b *binder) findWatchedTables() {
	for _, query := range b.plan.queries() {
		for _, name := range query.Reads {
			if t := b.db.Table(name); t != nil && t.Unusable == "" && !slices.Contains(b.plan.Watched, t) {
				b.plan.Watched = append(b.plan.Watched, t)
			}
		}
	}
}
