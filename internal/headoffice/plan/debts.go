package plan

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// RulesChanged reports whether Was and Rules differ in more than their Text.
func (t *Table) RulesChanged() bool {
	return !slices.EqualFunc(t.Was, t.Rules, func(a, b Rule) bool {
		return a.Accept == b.Accept && a.Test == b.Test && a.List == b.List && a.Via == b.Via && a.Follow == b.Follow &&
			slices.Equal(a.By, b.By) && slices.Equal(a.Theirs, b.Theirs)
	})
}

// planTransition works out what the next cycle owes the nodes: Was, Reload and Resend.
func (b *binder) planTransition() {
	for _, d := range b.tables {
		redefined := b.bindFunctions(d)
		keepsRows := b.planKeepingRows(d)
		d.Reload = d.Reload || redefined || !keepsRows
	}
	for _, d := range b.tables {
		if d.Reload && !d.Logged {
			b.plan.MarkReload(d.Table)
		}
	}
	for _, d := range b.tables {
		if d.Reload {
			d.Resend = nil
		}
	}
	b.bindRouting()
	b.plan.FindSums()
}

// bindFunctions sets Functions, and reports whether the previous plan had others.
func (b *binder) bindFunctions(d *draft) bool {
	was := ""
	if d.previous != nil {
		was = d.previous.Functions
	}
	redefined, err := b.hub().recordFunctions(d.Table, was)
	b.fail(err)
	return redefined
}

// planKeepingRows sets Was and Resend, and reports whether nodes can keep the rows that they hold.
func (b *binder) planKeepingRows(d *draft) bool {
	if !d.keepsID() {
		return false
	}
	tests := d.Tests
	carried := b.bindOldRules(d)
	if !carried {
		d.Was = nil
		d.Tests = tests
		return false
	}
	lapsed := slices.Contains(b.input.Lapsed, d.FullName()) || slices.Contains(b.input.Lapsed, d.previous.FullName())
	if lapsed || d.previous.replaced || d.previous.Reload {
		return false
	}
	return b.planResend(d)
}

// bindOldRules sets Was, and reports whether this plan can express all of it.
func (b *binder) bindOldRules(d *draft) bool {
	held := d.previous.Rules
	if b.previous.Fresh {
		held = d.previous.Was
	}
	for _, rule := range held {
		var ok bool
		rule.By, ok = d.currentColumns(rule.By)
		if !ok {
			return false
		}
		if rule.Via != 0 {
			via := b.byID(rule.Via)
			// Routing order must hold for Was too.
			if via == nil || slices.Index(b.tables, via) > slices.Index(b.tables, d) {
				return false
			}
			rule.Theirs, ok = via.currentColumns(rule.Theirs)
			if !ok {
				return false
			}
		}
		if rule.Test >= 0 {
			sql, ok := b.updateExpression(d, d.previous.Tests[rule.Test])
			if !ok {
				return false
			}
			if err := b.inspectRowExpression(d, sql, true); err != nil {
				return false
			}
			rule.Test = b.addTest(d, sql)
		}
		d.Was = append(d.Was, rule)
	}
	return true
}

// planResend sets Resend, and reports whether a node can alter its table with the rows in it.
func (b *binder) planResend(d *draft) bool {
	before := b.previous.Node.Table(d.ID)
	if !slices.Equal(fixedConstraints(b.previous.Node, before), fixedConstraints(b.plan.Node, d.node)) {
		return false
	}
	for _, c := range d.node.Columns {
		at, f := before.ColumnByID(c.ID), d.Field(c.ID)
		unsent := slices.Contains(d.previous.Resend, c.ID)
		switch {
		case at >= 0 && fixedDefinition(before, before.Columns[at]) != fixedDefinition(d.node, c):
			return false
		case at < 0 || unsent:
			if !atnode.CanAddColumn(c) {
				return false
			}
			d.Resend = append(d.Resend, c.ID)
		case f == nil:
		case f.Column < 0:
			if !b.computesSameValues(d, d.previous.Field(c.ID).Compute, f.Compute) {
				d.Resend = append(d.Resend, c.ID)
			}
		default:
			if !d.keepsDefinition(c.ID) {
				return false
			}
		}
	}
	return true
}

// keepsDefinition reports whether a column of the hub's has the type and the expression of the previous plan.
func (d *draft) keepsDefinition(id txfile.ColumnID) bool {
	before, after := d.previous.Table.Table, d.Table.Table
	was, now := &before.Columns[before.ColumnByID(id)], &after.Columns[after.ColumnByID(id)]
	return sameType(was, now) &&
		canonical(schema.NodeDialect, before, was.Expression) == canonical(schema.NodeDialect, after, now.Expression)
}

// computesSameValues reports whether a `compute` gives what the previous plan's gave.
func (b *binder) computesSameValues(d *draft, was, now string) bool {
	was, ok := b.updateExpression(d, was)
	return ok && canonical(b.dialect, d.Table.Table, was) == canonical(b.dialect, d.Table.Table, now)
}

// fixedDefinition is what a node cannot change of a column in place.
func fixedDefinition(t *schema.Table, c schema.Column) schema.Column {
	c.Name, c.Default, c.Merge, c.Source = "", "", "", ""
	c.Expression = canonical(schema.NodeDialect, t, c.Expression)
	return c
}

// fixedConstraints describes, by ids, what a node cannot change of a table in place.
func fixedConstraints(node *schema.Node, t *schema.Table) []string {
	ids := func(t *schema.Table, columns []int) []txfile.ColumnID {
		return collect(columns, func(c int) txfile.ColumnID { return t.Columns[c].ID })
	}
	form := func(sql string) string { return canonical(schema.NodeDialect, t, sql) }
	parts := []string{fmt.Sprintln("key", ids(t, t.Key), t.KeyUndeclared, t.RowID, t.WithoutRowID, t.Strict, t.Generator)}
	for _, check := range t.Checks {
		parts = append(parts, "check "+form(check.Expression))
	}
	for _, index := range t.Indexes {
		if index.Unique || index.Name == "" {
			terms := collect(index.Terms, func(term schema.Term) string {
				if term.Expression == "" {
					return fmt.Sprintln(ids(t, []int{t.Column(term.Column)}), term.Collation, term.Descending)
				}
				return fmt.Sprintln(form(term.Expression), term.Collation, term.Descending)
			})
			parts = append(parts, fmt.Sprintln("unique", index.Name == "", terms, form(index.Where), index.OnConflict))
		}
	}
	for _, r := range t.References {
		if r.Undeclared {
			continue
		}
		parent := node.Named(r.Table)
		from, to := ids(t, r.Columns), ids(parent, collect(r.To, parent.Column))
		parts = append(parts, fmt.Sprintln("references", from, parent.ID, to, r.OnDelete, r.OnUpdate, r.Deferred))
	}
	slices.Sort(parts)
	return parts
}
