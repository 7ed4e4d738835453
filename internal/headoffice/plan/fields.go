package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// bindFields settles what travels, and under which names. It makes a Field of
// every generated column; shapeNode takes away those that nodes compute.
func (b *binder) bindFields(d *draft) {
	b.nameColumns(d)
	readonly := map[int]bool{}
	for _, name := range d.rule.Readonly {
		readonly[b.column(d, name.Value, name.Line)] = true
	}
	field := func(i int) Field {
		c := &d.Columns[i]
		return Field{
			ID: c.ID, Name: d.atNode[i], Column: i, Mask: d.mask([]int{i}),
			Readonly: readonly[i] || c.Generated || d.Query != nil, Merge: rules.Merge{Rule: "reject"},
		}
	}
	d.KeyFields = collect(d.Key, field)
	for i, name := range d.atNode {
		if name != "" && !slices.Contains(d.Key, i) {
			d.Fields = append(d.Fields, field(i))
		}
	}
	b.bindMerges(d)
	for _, e := range d.rule.Compute {
		b.bindCompute(d, e)
	}
}

func (b *binder) nameColumns(d *draft) {
	d.atNode = collect(d.Columns, columnName)
	lines := map[int]int{}
	for _, e := range d.rule.Rename {
		if c := b.column(d, e.Name, e.Line); c >= 0 {
			d.atNode[c], lines[c] = e.Value, e.Line
		}
	}
	b.omitColumns(d)
	taken := map[string]int{}
	for i, name := range d.atNode {
		if name == "" {
			continue
		}
		if c := d.Columns[i]; c.Unusable != "" {
			b.Add(d.rule.Line, "column %s.%s cannot be sent: %s; add it to the table's `omit`", d.Label, c.Name, c.Unusable)
		}
		if other, clash := taken[value.Fold(name)]; clash {
			b.Add(cmp.Or(lines[i], lines[other], d.rule.Line), "columns %s and %s of %s would both be %s at nodes; give one another name with `rename`",
				d.Columns[other].Name, d.Columns[i].Name, d.Label, name)
		} else if lines[i] != 0 && reserved(name) {
			b.Add(lines[i], "%s: names that start with satchel_ are Satchel's own; choose another", name)
		}
		taken[value.Fold(name)] = i
	}
}

// mask returns the columns whose change may change any of these.
func (d *draft) mask(columns []int) (mask engine.Mask) {
	columns = slices.Clone(columns)
	for i := 0; i < len(columns); i++ { // columns grows by what generated ones read
		c := &d.Columns[columns[i]]
		if c.Generated && c.Expression == "" {
			return engine.Every
		}
		mask |= engine.Bit(c.ID)
		columns = union(columns, mentioned(sqltext.SQLite, d.Table.Table, c.Expression))
	}
	return mask
}

// union appends those of more that columns lacks.
func union(columns, more []int) []int {
	for _, c := range more {
		if !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

func (b *binder) bindMerges(d *draft) {
	merges := map[int]rules.Entry[rules.Merge]{}
	var others rules.Entry[rules.Merge]
	for _, e := range d.rule.Merge {
		if e.Value.Rule == "sql" {
			use := usage{what: "the merge of " + e.Name, line: e.Line, parameters: []string{"base", "hub", "incoming", "node"}}
			e.Value.SQL = b.expression(use, "SELECT", e.Value.SQL, "")
		}
		if e.Name == "*" {
			others = e
			continue
		}
		c := b.column(d, e.Name, e.Line)
		if slices.Contains(d.Key, c) && !d.rule.Inherited[e.Line] {
			b.Add(e.Line, "%s.%s is in the key, which is never merged; take it out of `merge`", d.Label, e.Name)
		}
		merges[c] = e
	}
	for i, f := range d.Fields {
		e := cmp.Or(merges[f.Column], others)
		if e.Line == 0 || f.Readonly {
			continue
		}
		if c := d.Columns[f.Column]; e.Value.Rule == "add" && c.Affinity == value.Text && !c.Decimal {
			b.Add(e.Line, "%s.%s holds text, which cannot be added; give it another merge rule, such as max or node", d.Label, c.Name)
		}
		d.Fields[i].Merge = e.Value
	}
}

// bindTogether finds the columns of each group. They may be omitted ones.
func (b *binder) bindTogether(d *draft) {
	for _, group := range d.rule.Together {
		columns := collect(group, func(name rules.Column) int { return b.column(d, name.Value, name.Line) })
		var ids []txfile.ColumnID
		for i, c := range d.Columns {
			switch named := slices.Index(columns, i); {
			case c.Generated && named >= 0:
				b.Add(group[named].Line, "%s.%s is generated; in `together`, name the columns that it comes from",
					d.Label, c.Name)
			case named >= 0, len(group) == 0 && !c.Generated:
				ids = append(ids, c.ID)
			}
		}
		if len(ids) > 1 {
			d.Together = append(d.Together, ids)
		}
	}
}

func (b *binder) bindCompute(d *draft, e rules.Entry[string]) {
	called := func(f Field) bool { return sameName(f.Name, e.Name) }
	if slices.ContainsFunc(d.Fields, called) || slices.ContainsFunc(d.KeyFields, called) {
		b.Add(e.Line, "nodes already get a column %s.%s; compute it under another name, or `omit` or `rename` the hub's", d.Label, e.Name)
	} else if reserved(e.Name) {
		b.Add(e.Line, "%s: names that start with satchel_ are Satchel's own; choose another", e.Name)
	}
	sql, _ := b.ofRow(usage{what: "the computed column " + d.Label + "." + e.Name, line: e.Line, table: d}, e.Value, false)
	d.Fields = append(d.Fields, Field{
		ID: d.computeID(e.Name), Name: e.Name, Column: -1, Compute: sql,
		Mask: d.mask(mentioned(b.Dialect, d.Table.Table, sql)), Readonly: true, Merge: rules.Merge{Rule: "reject"},
	})
}

func (d *draft) computeID(name string) txfile.ColumnID {
	if d.continues() {
		for _, f := range d.past.Fields {
			if f.Column < 0 && sameName(f.Name, name) {
				return f.ID
			}
		}
	}
	return d.nextColumn()
}

// bindWrites settles what becomes of the nodes' changes.
func (b *binder) bindWrites(d *draft) {
	rule := d.rule
	integerKey := len(d.Key) == 1 && d.Columns[d.Key[0]].Affinity == value.Integer
	if rule.Renumber.Value && !integerKey && !rule.Inherited[rule.Renumber.Line] {
		b.Add(rule.Renumber.Line, "the rows of %s cannot be renumbered, since its key is not one integer; remove `renumber`", d.Label)
	}
	if d.Query != nil {
		return
	}
	d.Accept, d.Pause, d.Renumber = rule.Accept.Value, rule.Pause, rule.Renumber.Value && integerKey
	d.Split = rule.Split
	b.bindKeys(d)
	if rule.Check.Line != 0 {
		use := usage{"the check of " + d.Label, rule.Check.Line, []string{"node"}, d}
		d.Check = b.expression(use, "SELECT 1 FROM "+sqlName(d.Table.Table)+" WHERE", rule.Check.Value, "")
	}
	for _, e := range rule.Instead {
		b.bindInstead(d, e)
	}
}

// takesInserts reports whether any node may insert.
func (d *draft) takesInserts() bool {
	inserts := func(r rules.Rule) bool { return r.Accept&rules.Insert != 0 }
	return d.Accept&rules.Insert != 0 && (len(d.rule.Send) == 0 || slices.ContainsFunc(d.rule.Send, inserts))
}

// bindInstead keeps the SQL with each column of :new and :old spelled as the hub spells it.
func (b *binder) bindInstead(d *draft, e rules.Entry[string]) {
	op := map[string]txfile.Op{"insert": txfile.Insert, "update": txfile.Update, "delete": txfile.Delete}[e.Name]
	rows := map[txfile.Op][]string{txfile.Insert: {"new"}, txfile.Update: {"new", "old"}, txfile.Delete: {"old"}}[op]
	use := usage{"`instead: " + e.Name + "` of " + d.Label, e.Line, []string{"node"}, d}
	tokens := b.Dialect.Tokens(e.Value)
	for i, t := range tokens {
		if t.Kind != sqltext.Parameter || t.Name() == "node" {
			continue
		}
		row, name, dotted := strings.Cut(t.Name(), ".")
		row = value.Fold(row)
		if !dotted || !slices.Contains(rows, row) {
			b.Add(e.Line, "%s uses the unknown parameter %s; it may use :%s.COLUMN and :node", use.what, t.Text, strings.Join(rows, ".COLUMN, :"))
			return
		}
		c := b.columns(d, []string{name}, e.Line)
		if c == nil {
			return
		}
		name = d.Columns[c[0]].Name
		if t.Name() != row+"."+name {
			tokens[i].Text = ":" + row + "." + sqlite.Quote(name)
		}
		use.parameters = append(use.parameters, row+"."+name)
	}
	if d.Instead == nil {
		d.Instead = map[txfile.Op]string{}
	}
	d.Instead[op] = sqltext.Join(tokens)
	b.script(use, d.Instead[op])
}
