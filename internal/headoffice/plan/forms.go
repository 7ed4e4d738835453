package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file chooses the form in which nodes hold each column of a PostgreSQL hub.

// Describe returns the hub's schema as it is now, with the plan's forms.
func (p *Plan) Describe(tx engine.Tx) (*schema.Database, error) {
	tables := map[string]*Table{}
	for _, t := range p.Tables {
		tables[t.FullName()] = t
	}
	return tx.DescribeIn(func(now *schema.Table, c *schema.Column, _ form.Type) form.Form {
		t := tables[now.FullName()]
		if t == nil || t.Column(c.Name) < 0 {
			return form.Form{}
		}
		return t.Columns[t.Column(c.Name)].Form
	})
}

// formRules is the part of the rules that chooses forms.
type formRules struct{ file *rules.File }

func (r formRules) framework() form.Framework { return form.Framework(r.file.Framework.Value) }

// describe describes the hub with the forms that the rules choose.
func (r formRules) describe(tx engine.Tx) (*schema.Database, error) {
	return tx.DescribeIn(func(t *schema.Table, c *schema.Column, hubType form.Type) form.Form {
		ruleName := func(rule rules.Table) string { return rule.Name }
		at := schema.Find(r.file.Tables, t.FullName(), ruleName)
		if at < 0 {
			at = schema.Find(r.file.Tables, t.Namespace+"."+t.Name, ruleName)
		}
		if at < 0 || hubType.Family == "" {
			return form.Form{}
		}
		name, _ := r.choose(&r.file.Tables[at], c, hubType)
		return hubType.Form(name)
	})
}

// choose returns the name of a column's form. For a wide numeric about which the rules say
// nothing, that is text, and chosen is false.
func (r formRules) choose(table *rules.Table, c *schema.Column, hubType form.Type) (name form.Name, chosen bool) {
	e := r.entryFor(table, c, hubType)
	if e != nil && slices.Contains(hubType.Family.Names(), formNamedBy(e)) {
		return formNamedBy(e), true
	}
	if hubType.Wide() && r.framework() == "" {
		return form.Text, false
	}
	return r.framework().FormOf(hubType.Family), true
}

// entryFor returns the most specific entry of `types` that applies to a column, or nil.
func (r formRules) entryFor(table *rules.Table, c *schema.Column, hubType form.Type) *rules.Entry[string] {
	entryName := func(e rules.Entry[string]) string { return e.Name }
	if at := schema.Find(table.Types, c.Name, entryName); at >= 0 {
		return &table.Types[at]
	}
	namesItsType := func(e rules.Entry[string]) bool { return isDeclaredAs(c, e.Name) }
	if at := slices.IndexFunc(r.file.Types, namesItsType); at >= 0 {
		return &r.file.Types[at]
	}
	return r.entryForFamily(hubType.Family)
}

// entryForFamily returns the entry of the file's `types` for a whole family, or nil.
func (r formRules) entryForFamily(family form.Family) *rules.Entry[string] {
	for i, e := range r.file.Types {
		if slices.Contains(form.Families[value.Fold(e.Name)], family) {
			return &r.file.Types[i]
		}
	}
	return nil
}

// isDeclaredAs reports whether a column was declared with that very type, such as a domain.
func isDeclaredAs(c *schema.Column, typeName string) bool {
	bare := strings.NewReplacer(" ", "", `"`, "")
	return sameName(bare.Replace(c.Native), bare.Replace(typeName))
}

// formNamedBy returns the form that an entry of `types` names.
func formNamedBy(e *rules.Entry[string]) form.Name { return form.Name(value.Fold(e.Value)) }

// typeOf returns the type of a column of the hub's.
func (b *binder) typeOf(c *schema.Column) form.Type {
	hubType, err := b.tx.(engine.TypeDescriber).TypeOf(c)
	b.fail(err)
	return hubType
}

// checkHasForms reports whether the hub's values need forms at nodes. If they do not, it refuses the given
// `types`.
func (b *binder) checkHasForms(types []rules.Entry[string]) bool {
	_, hasForms := b.tx.(engine.TypeDescriber)
	if !hasForms && len(types) > 0 {
		b.faults.Add(types[0].Line, "`types` is for a PostgreSQL hub, "+
			"and nodes get a SQLite hub's values as they are; remove it")
	}
	return hasForms
}

// bindTypes checks the file's `types`, and gives requests their forms.
func (b *binder) bindTypes() {
	if !b.checkHasForms(b.file.Types) {
		return
	}
	for i := range b.file.Types {
		e := &b.file.Types[i]
		family, known := b.familyNamed(e.Name)
		if known {
			b.checkForm(e, "type "+e.Name, family)
		} else {
			remedy := rules.Suggest(e.Name, slices.Sorted(maps.Keys(form.Families)))
			b.faults.Add(e.Line, "`types` names %s, which no column has, and which has no forms; %s", e.Name, remedy)
		}
	}
	r := formRules{b.file}
	for _, family := range form.Scalars {
		name := r.framework().FormOf(family)
		if e := r.entryForFamily(family); e != nil {
			name = formNamedBy(e)
		} else if r.framework() == "" {
			continue
		}
		b.plan.Forms = append(b.plan.Forms, form.Type{Family: family}.Form(name))
	}
}

// familyNamed returns the family of a name under `types`, which is a family's own name or the type of some
// column.
func (b *binder) familyNamed(typeName string) (family form.Family, known bool) {
	if families := form.Families[value.Fold(typeName)]; families != nil {
		return families[0], true
	}
	for _, t := range b.db.Tables {
		for i := range t.Columns {
			if isDeclaredAs(&t.Columns[i], typeName) {
				return b.typeOf(&t.Columns[i]).Family, true
			}
		}
	}
	return "", false
}

// checkForm refuses an entry of `types` unless the family has that form.
func (b *binder) checkForm(e *rules.Entry[string], subject string, family form.Family) {
	names := collect(family.Names(), func(name form.Name) string { return string(name) })
	if len(names) == 0 {
		b.faults.Add(e.Line, "%s has only one form at nodes; take it out of `types`", subject)
	} else if !slices.Contains(names, string(formNamedBy(e))) {
		b.faults.Add(e.Line, "%s has no form %q; write one of: %s", subject, e.Value, strings.Join(names, ", "))
	}
}

// bindForms decides the form, and the declared type at nodes, of each column and `compute`.
func (b *binder) bindForms(d *draft) {
	if !b.checkHasForms(d.entry.Types) {
		return
	}
	for _, e := range d.entry.Types {
		if slices.ContainsFunc(d.Fields, func(f Field) bool { return f.Column < 0 && sameName(f.Name, e.Name) }) {
			continue // a `compute` is checked once its type is known
		}
		column := b.findColumn(d, e.Name, e.Line)
		if column >= 0 {
			b.checkColumnForm(d, &d.Columns[column])
		}
	}
	for i := range d.Columns {
		rowID := d.RowID && d.Key[0] == i // it must be declared INTEGER
		if d.nodeNames[i] != "" && !rowID {
			b.bindForm(d, &d.Columns[i], d.isIdentifying(i))
		}
	}
	for _, f := range d.Fields {
		if f.Column < 0 && b.faults.Err() == nil {
			b.bindComputedForm(d, f)
		}
	}
}

// isIdentifying reports whether a column is in the key, a foreign key or a unique index.
func (d *draft) isIdentifying(column int) bool {
	refers := func(r schema.Reference) bool { return slices.Contains(r.Columns, column) }
	indexes := func(index schema.Index) bool {
		return index.Unique && slices.ContainsFunc(index.Terms, func(term schema.Term) bool {
			return term.Column == d.Columns[column].Name
		})
	}
	return slices.Contains(d.Key, column) || slices.ContainsFunc(d.References, refers) ||
		slices.ContainsFunc(d.Indexes, indexes)
}

// bindComputedForm compiles a `compute` to learn its type, and then decides its form.
func (b *binder) bindComputedForm(d *draft, f Field) {
	statement, err := b.inspect(b.syntax.SelectValues(d.atHub(), f.Compute))
	if err != nil {
		b.fail(err)
		return
	}
	c := statement.Columns[0]
	c.ID = f.ID
	c.Name = f.Name
	b.checkColumnForm(d, &c)
	b.bindForm(d, &c, false)
	if c.Form.Family != "" {
		d.computed = append(d.computed, c)
	}
}

// checkColumnForm checks what the table's `types` says of a column, if anything.
func (b *binder) checkColumnForm(d *draft, c *schema.Column) {
	if at := schema.Find(d.entry.Types, c.Name, func(e rules.Entry[string]) string { return e.Name }); at >= 0 {
		b.checkForm(&d.entry.Types[at], d.Label+"."+c.Name, b.typeOf(c).Family)
	}
}

// bindForm sets a column's Form and its Type at nodes. identifies is as isIdentifying reports it.
func (b *binder) bindForm(d *draft, c *schema.Column, identifies bool) {
	r := formRules{b.file}
	hubType := b.typeOf(c)
	if hubType.Family == "" {
		c.Type = cmp.Or(r.framework().DeclaredType(hubType, ""), c.Type)
		return
	}
	before := b.previousNodeColumn(d, c.ID)
	name, chosen := r.choose(d.entry, c, hubType)
	if !chosen {
		name = b.defaultWideForm(d, c, before)
	}
	c.Type = cmp.Or(r.framework().DeclaredType(hubType, name), c.Type)
	c.Form = hubType.Form(name)
	c.Form.Identifies = identifies && (hubType.Family.Numeric() || name == form.Microseconds)
	if before != nil && before.Form.Family != "" { // pending work may be in that form
		c.Form.EverNumber = c.Form.EverNumber || before.Form.EverNumber && before.Form.Family == hubType.Family
	} else if c.Form.Plain() && value.AffinityOf(c.Type) == c.Affinity {
		c.Form = form.Form{}
	}
}

// previousNodeColumn returns a column as the previous plan gave it to nodes, or nil.
func (b *binder) previousNodeColumn(d *draft, id txfile.ColumnID) *schema.Column {
	if !d.keepsID() {
		return nil
	}
	t := b.previous.Node.Table(d.ID)
	if at := t.ColumnByID(id); at >= 0 {
		return &t.Columns[at]
	}
	return nil
}

// defaultWideForm returns the form of a wide numeric about which the rules say nothing.
func (b *binder) defaultWideForm(d *draft, c, before *schema.Column) form.Name {
	column := rules.Quote(c.Name)
	choices := fmt.Sprintf("give the table `types: {%s: number}` to compare it as a number, "+
		"or `types: {%[1]s: text}` to keep every digit", column)
	derived := d.Query != nil || d.ColumnByID(c.ID) < 0
	switch {
	case before != nil && !before.Form.Name.IsNumber() && (before.Decimal || derived):
		b.warn("%s.%s stays text at nodes, where 9 sorts after 100, since it may have more than 15 digits; %s",
			d.Label, c.Name, choices)
	case derived: // nodes cannot write it, and a value that does not fit is reported
		return form.Number
	default:
		b.faults.Add(d.entry.Line, "%s.%s is a %s, which may have more than the 15 digits of a number at nodes; %s",
			d.Label, c.Name, c.Native, choices)
	}
	return form.Text
}

// matchForms refuses a foreign key whose two ends nodes would hold in different forms.
func (b *binder) matchForms(d *draft) {
	for _, r := range d.References {
		parent := b.byFullName(r.Table)
		if parent == nil {
			continue
		}
		for i := range min(len(r.Columns), len(r.To)) {
			from, to := r.Columns[i], parent.Column(r.To[i])
			if to < 0 || d.nodeNames[from] == "" || parent.nodeNames[to] == "" {
				continue
			}
			referring, referred := &d.Columns[from], &parent.Columns[to]
			withInteger := referring.Decimal != referred.Decimal // SQLite then compares numbers
			if !withInteger && !referring.Form.JoinsWith(referred.Form) {
				b.faults.Add(d.entry.Line, "%s.%s refers to %s.%s, which has another form at nodes; "+
					"give both the same under `types`",
					d.Label, referring.Name, parent.Label, referred.Name)
			}
		}
	}
}

// applyForms gives the columns of the node's table the types and affinities of their forms.
func (d *draft) applyForms() {
	for _, c := range d.computed {
		column := &d.node.Columns[d.node.ColumnByID(c.ID)]
		column.Type = c.Type
		column.Form = c.Form
	}
	for i := range d.node.Columns {
		if c := &d.node.Columns[i]; c.Form.Family != "" {
			c.Affinity = value.AffinityOf(c.Type)
		}
	}
}
