package plan

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// This file compares each table with the previous plan, to work out what the next cycle must send.

// RulesChanged reports whether Was and Rules differ in more than their Text.
func (t *Table) RulesChanged() bool { return !slices.EqualFunc(t.Was, t.Rules, sameRule) }

func sameRule(a, b Rule) bool {
	return a.Accept == b.Accept && a.Test == b.Test && a.List == b.List && a.Via == b.Via && a.Follow == b.Follow &&
		slices.Equal(a.By, b.By) && slices.Equal(a.Theirs, b.Theirs)
}

// planTransition sets each table's Was, Reload and Resend, and then the columns that the hub must log.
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

// bindFunctions sets the table's Functions, and reports whether they differ from the previous plan's.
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
	bound := b.bindOldRules(d)
	if !bound {
		d.Was = nil
		d.Tests = tests
		return false
	}
	lapsed := slices.Contains(b.input.Lapsed, d.FullName()) ||
		slices.Contains(b.input.Lapsed, d.previous.FullName())
	if lapsed || d.previous.replaced || d.previous.Reload {
		return false
	}
	return b.planResend(d)
}

// bindOldRules sets Was, and reports whether this plan can express all of those rules.
func (b *binder) bindOldRules(d *draft) bool {
	oldRules := d.previous.Rules
	if b.previous.Fresh { // no cycle has applied the previous plan's own rules
		oldRules = d.previous.Was
	}
	for _, old := range oldRules {
		rule, ok := b.updateRule(d, old)
		if !ok {
			return false
		}
		d.Was = append(d.Was, rule)
	}
	return true
}

// updateRule returns a rule of the previous plan with this plan's indexes, if this plan can express it.
func (b *binder) updateRule(d *draft, rule Rule) (updated Rule, ok bool) {
	rule.By, ok = d.currentColumns(rule.By)
	if !ok {
		return Rule{}, false
	}
	if rule.Via != 0 {
		via := b.byID(rule.Via)
		// Routing order must hold for Was too.
		if via == nil || slices.Index(b.tables, via) > slices.Index(b.tables, d) {
			return Rule{}, false
		}
		rule.Theirs, ok = via.currentColumns(rule.Theirs)
		if !ok {
			return Rule{}, false
		}
	}
	if rule.Test >= 0 {
		sql, ok := b.updateExpression(d, d.previous.Tests[rule.Test])
		if !ok {
			return Rule{}, false
		}
		if err := b.inspectRowExpression(d, sql, whereClause); err != nil {
			return Rule{}, false
		}
		rule.Test = b.addTest(d, sql)
	}
	return rule, true
}

// planResend sets Resend, and reports whether a node can alter its table with the rows in it.
func (b *binder) planResend(d *draft) bool {
	before := b.previous.Node.Table(d.ID)
	if !slices.Equal(fixedConstraints(b.previous.Node, before), fixedConstraints(b.plan.Node, d.node)) {
		return false
	}
	for _, c := range d.node.Columns {
		at := before.ColumnByID(c.ID)
		f := d.Field(c.ID)
		unsent := slices.Contains(d.previous.Resend, c.ID)
		switch {
		case at >= 0 && fixedDefinition(before, before.Columns[at]) != fixedDefinition(d.node, c):
			return false
		case at < 0 || unsent:
			if !atnode.CanAddColumn(c) {
				return false
			}
			d.Resend = append(d.Resend, c.ID)
		case f == nil: // nodes generate the column themselves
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
	was := &d.previous.Columns[d.previous.ColumnByID(id)]
	now := &d.Columns[d.ColumnByID(id)]
	oldExpression := canonical(schema.NodeDialect, d.previous.atHub(), was.Expression)
	newExpression := canonical(schema.NodeDialect, d.atHub(), now.Expression)
	return sameType(was, now) && oldExpression == newExpression
}

// computesSameValues reports whether a `compute` is the same expression as it was in the previous plan.
func (b *binder) computesSameValues(d *draft, was, now string) bool {
	was, ok := b.updateExpression(d, was)
	return ok && canonical(b.dialect, d.atHub(), was) == canonical(b.dialect, d.atHub(), now)
}

// fixedDefinition returns the part of a column's definition that a node cannot change in place.
func fixedDefinition(t *schema.Table, c schema.Column) schema.Column {
	c.Name = ""
	c.Default = ""
	c.Merge = ""
	c.Source = ""
	c.Expression = canonical(schema.NodeDialect, t, c.Expression)
	return c
}

// fixedConstraints describes the constraints of a table that a node cannot change in place. It calls columns
// and tables by their ids, so a rename does not change it.
func fixedConstraints(node *schema.NodeSchema, t *schema.Table) []string {
	key := fmt.Sprintln("key", columnIDs(t, t.Key), t.KeyUndeclared, t.RowID, t.WithoutRowID, t.Strict, t.Generator)
	parts := []string{key}
	for _, check := range t.Checks {
		parts = append(parts, "check "+canonical(schema.NodeDialect, t, check.Expression))
	}
	for _, index := range t.Indexes {
		if index.Unique || index.Name == "" {
			parts = append(parts, describeUniqueIndex(t, index))
		}
	}
	for _, r := range t.References {
		if r.Undeclared {
			continue
		}
		parent := node.Named(r.Table)
		from := columnIDs(t, r.Columns)
		to := columnIDs(parent, collect(r.To, parent.Column))
		parts = append(parts, fmt.Sprintln("references", from, parent.ID, to, r.OnDelete, r.OnUpdate, r.Deferred))
	}
	slices.Sort(parts)
	return parts
}

func describeUniqueIndex(t *schema.Table, index schema.Index) string {
	terms := collect(index.Terms, func(term schema.Term) string {
		if term.Expression == "" {
			return fmt.Sprintln(columnIDs(t, []int{t.Column(term.Column)}), term.Collation, term.Descending)
		}
		return fmt.Sprintln(canonical(schema.NodeDialect, t, term.Expression), term.Collation, term.Descending)
	})
	where := canonical(schema.NodeDialect, t, index.Where)
	return fmt.Sprintln("unique", index.Name == "", terms, where, index.OnConflict)
}

func columnIDs(t *schema.Table, columns []int) []txfile.ColumnID {
	return collect(columns, func(c int) txfile.ColumnID { return t.Columns[c].ID })
}

// sameType reports whether two columns hold and compare values alike.
func sameType(a, b *schema.Column) bool {
	return a.Kind() == b.Kind() && a.Native == b.Native && a.Form.HasSeveralSpellings() == b.Form.HasSeveralSpellings()
}

// currentColumns returns the present indexes of columns of the previous plan, and whether all of them are
// still there with their types.
func (d *draft) currentColumns(columns []int) (now []int, ok bool) {
	for _, was := range columns {
		c := d.previous.currentIndexes[was]
		if c < 0 || !sameType(&d.previous.Columns[was], &d.Columns[c]) {
			return nil, false
		}
		now = append(now, c)
	}
	return now, true
}

// updateExpression returns an expression of the previous plan with today's names, and whether all its columns
// are still there with their types.
func (b *binder) updateExpression(d *draft, sql string) (string, bool) {
	was := d.previous.atHub()
	_, ok := d.currentColumns(columnsReadBy(b.dialect, was, sql))
	return renameIn(b.dialect, sql, was, d.Name, d.previous.currentNames), ok
}
