package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// bindSend makes a Rule of each rule in the table's `send`, in the same order.
func (b *binder) bindSend(d *draft) {
	for _, written := range d.entry.Send {
		rule := b.bindRule(d, written)
		d.Rules = append(d.Rules, rule)
	}
}

func (b *binder) bindRule(d *draft, written rules.Rule) Rule {
	rule := Rule{Text: written.String(), Accept: written.Accept, Test: -1}
	written = b.rewriteNodeTest(d, written)
	switch {
	case written.Follow != "":
		parent := b.findSentTable(written.Follow, written.Line)
		if parent != nil {
			rule.Via = parent.ID
			rule.Follow = true
			rule.By, rule.Theirs = b.findReference(d, parent, written)
		}
	case written.ReferencedBy != "":
		child := b.findSentTable(written.ReferencedBy, written.Line)
		if child != nil {
			rule.Via = child.ID
			rule.Theirs, rule.By = b.findReference(child, d, written)
		}
	case written.List != "" || written.Param != "":
		var column *schema.Column
		if len(written.By) > 0 {
			rule.By = b.findColumns(d, written.By, written.Line)
		}
		if rule.By != nil {
			column = &d.Columns[rule.By[0]]
		}
		rule.List = b.bindList(written, column)
	}
	if written.Where != "" {
		use := usage{what: "a `where` of " + d.Label, line: written.Line, table: d}
		sql, ok := b.checkRowExpression(use, written.Where, whereClause)
		if ok {
			rule.Test = b.addTest(d, sql)
		}
	}
	return rule
}

// addTest returns the index of a `where` in Tests. It appends the SQL unless an equivalent test is there.
func (b *binder) addTest(d *draft, sql string) int {
	normalise := func(sql string) string { return canonical(b.dialect, d.atHub(), sql) }
	if i := slices.Index(collect(d.Tests, normalise), normalise(sql)); i >= 0 {
		return i
	}
	d.Tests = append(d.Tests, sql)
	return len(d.Tests) - 1
}

// sortForRouting puts each table after the tables that its rules go via, and refuses loops.
func (b *binder) sortForRouting() {
	var ordered, path []*draft
	done := map[*draft]bool{}
	var visit func(d *draft)
	visit = func(d *draft) {
		if done[d] {
			return
		}
		path = append(path, d)
		for i, rule := range d.Rules {
			via := b.byID(rule.Via)
			if at := slices.Index(path, via); at >= 0 {
				loop := collect(path[at:], draftLabel)
				b.faults.Add(d.entry.Send[i].Line, "the rules go in a loop, %s → %s; "+
					"send one of these tables by a list or a parameter, or to all",
					strings.Join(loop, " → "), via.Label)
			} else if via != nil {
				visit(via)
			}
		}
		path = path[:len(path)-1]
		ordered = append(ordered, d)
		done[d] = true
	}
	for _, d := range b.tables {
		visit(d)
	}
	b.tables = ordered
	b.plan.Tables = collect(ordered, func(d *draft) *Table { return d.Table })
}

// bindRouting sets each table's Routing to the columns that Rules and Was read.
func (b *binder) bindRouting() {
	for _, d := range b.tables {
		d.Routing = slices.Clone(d.Key)
		for _, sql := range d.Tests {
			d.Routing = union(d.Routing, columnsReadBy(b.dialect, d.atHub(), sql))
		}
	}
	for _, d := range b.tables {
		for _, rule := range slices.Concat(d.Rules, d.Was) {
			d.Routing = union(d.Routing, rule.By)
			if via := b.byID(rule.Via); via != nil {
				via.Routing = union(via.Routing, rule.Theirs)
			}
		}
	}
}
