package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// bindSend makes one Rule of each that the user wrote, in the same order.
func (b *binder) bindSend(d *draft) {
	for _, written := range d.entry.Send {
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
				if rule.By != nil {
					column = &d.Columns[rule.By[0]]
				}
			}
			rule.List = b.bindList(written, column)
		}
		if written.Where != "" {
			use := usage{what: "a `where` of " + d.Label, line: written.Line, table: d}
			sql, ok := b.checkRowExpression(use, written.Where, true)
			if ok {
				rule.Test = b.addTest(d, sql)
			}
		}
		d.Rules = append(d.Rules, rule)
	}
}

// addTest returns the index of a `where` in Tests, which it joins unless its like is there.
func (b *binder) addTest(d *draft, sql string) int {
	form := func(sql string) string { return canonical(b.dialect, d.Table.Table, sql) }
	if i := slices.Index(collect(d.Tests, form), form(sql)); i >= 0 {
		return i
	}
	d.Tests = append(d.Tests, sql)
	return len(d.Tests) - 1
}

// findReference returns the columns by which child refers to parent, and those that they refer to.
func (b *binder) findReference(child, parent *draft, rule rules.Rule) (from, to []int) {
	candidates := referencesTo(child.References, parent.Table.Table)
	if len(rule.By) == 0 {
		if len(candidates) == 0 {
			remedy := "add `by: COLUMN`, with the column of " + child.Label + " that holds the key of " + parent.Label
			if len(referencesTo(parent.References, child.Table.Table)) > 0 {
				remedy = "the foreign key runs the other way, so swap follow and referenced_by"
			}
			b.faults.Add(rule.Line, "%s has no foreign key to %s; %s", child.Label, parent.Label, remedy)
			return nil, nil
		}
		columnsOf := func(r *schema.Reference) string { return strings.Join(child.Names(r.Columns), ", ") }
		choices := slices.Compact(collect(candidates, columnsOf))
		if len(choices) > 1 {
			b.faults.Add(rule.Line, "%s has several foreign keys to %s; choose with `by: [%s]`", child.Label, parent.Label, strings.Join(choices, "]` or `by: ["))
			return nil, nil
		}
		return candidates[0].Columns, collect(candidates[0].To, parent.Column)
	}
	from = b.findColumns(child, rule.By, rule.Line)
	if from == nil {
		return nil, nil
	}
	if declared := referenceBy(candidates, from); declared != nil {
		return declared.Columns, collect(declared.To, parent.Column)
	}
	if len(from) != len(parent.Key) {
		b.faults.Add(rule.Line, "the key of %s is (%s); name as many columns of %s in `by`, in that order",
			parent.Label, strings.Join(parent.Names(parent.Key), ", "), child.Label)
		return nil, nil
	}
	if referenceBy(referencesTo(child.impliedReferences, parent.Table.Table), from) == nil {
		child.impliedReferences = append(child.impliedReferences, undeclaredReference(from, parent.Table.Table))
	}
	return from, parent.Key
}

// sortForRouting puts each table after those that its rules go via, and refuses loops.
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
				b.faults.Add(d.entry.Send[i].Line, "the rules go in a loop, %s → %s; send one of these tables by a list or a parameter, or to all",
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

// bindRouting lists the columns that Rules and Was read.
func (b *binder) bindRouting() {
	for _, d := range b.tables {
		d.Routing = slices.Clone(d.Key)
		for _, sql := range d.Tests {
			d.Routing = union(d.Routing, columnsReadBy(b.dialect, d.Table.Table, sql))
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
