package plan

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// bindFields decides which columns travel, and under which names. It makes a Field of every generated column;
// generateColumns later removes those that nodes compute.
func (b *binder) bindFields(d *draft) {
	b.nameColumns(d)
	readonly := map[int]bool{}
	for _, name := range d.entry.Readonly {
		column := b.findColumn(d, name.Value, name.Line)
		readonly[column] = true
	}
	field := func(i int) Field {
		c := &d.Columns[i]
		return Field{
			ID:       c.ID,
			Name:     d.nodeNames[i],
			Column:   i,
			Mask:     d.mask([]int{i}),
			Readonly: readonly[i] || c.Generated || d.Query != nil,
			Merge:    rules.Merge{Rule: merge.Reject},
		}
	}
	d.KeyFields = collect(d.Key, field)
	for i, name := range d.nodeNames {
		if name != "" && !slices.Contains(d.Key, i) {
			d.Fields = append(d.Fields, field(i))
		}
	}
	b.bindMerges(d)
	for _, e := range d.entry.Compute {
		b.bindCompute(d, e)
	}
}

// nameColumns sets nodeNames from the table's `rename`, `omit` and `columns`, and checks those names.
func (b *binder) nameColumns(d *draft) {
	d.nodeNames = collect(d.Columns, columnName)
	renameLines := map[int]int{}
	for _, e := range d.entry.Rename {
		c := b.findColumn(d, e.Name, e.Line)
		if c >= 0 {
			d.nodeNames[c] = e.Value
			renameLines[c] = e.Line
		}
	}
	b.omitColumns(d)
	taken := map[string]int{}
	for i, name := range d.nodeNames {
		if name == "" {
			continue
		}
		if c := d.Columns[i]; c.Unusable != "" {
			b.faults.Add(d.entry.Line, "column %s.%s cannot be sent: %s; add it to the table's `omit`",
				d.Label, c.Name, c.Unusable)
		}
		if other, clash := taken[value.Fold(name)]; clash {
			line := cmp.Or(renameLines[i], renameLines[other], d.entry.Line)
			b.faults.Add(line, "columns %s and %s of %s would both be %s at nodes; give one another name with `rename`",
				d.Columns[other].Name, d.Columns[i].Name, d.Label, name)
		} else if renameLines[i] != 0 && isReserved(name) {
			b.faults.Add(renameLines[i], "%s: names that start with satchel_ are Satchel's own; choose another", name)
		}
		taken[value.Fold(name)] = i
	}
}

// mask returns the columns whose change may change one of the given columns.
func (d *draft) mask(columns []int) (mask engine.Mask) {
	columns = slices.Clone(columns)
	for i := 0; i < len(columns); i++ { // columns grows by what generated ones read
		c := &d.Columns[columns[i]]
		if c.Generated && c.Expression == "" {
			return engine.Every
		}
		mask |= engine.Bit(c.ID)
		columns = union(columns, columnsReadBy(schema.NodeDialect, d.atHub(), c.Expression))
	}
	return mask
}

// bindMerges gives each writable field its rule from the table's `merge`.
func (b *binder) bindMerges(d *draft) {
	merges := map[int]rules.Entry[rules.Merge]{}
	var fallback rules.Entry[rules.Merge]
	for _, e := range d.entry.Merge {
		if e.Value.Rule == merge.SQL {
			parameters := []string{"base", "hub", "incoming", "node"}
			use := usage{what: "the merge of " + e.Name, line: e.Line, parameters: parameters}
			e.Value.SQL = b.checkExpression(use, e.Value.SQL, b.syntax.SelectValue)
		}
		if e.Name == "*" {
			fallback = e
			continue
		}
		c := b.findColumn(d, e.Name, e.Line)
		if slices.Contains(d.Key, c) && !d.entry.Inherited[e.Line] {
			b.faults.Add(e.Line, "%s.%s is in the key, which is never merged; take it out of `merge`", d.Label, e.Name)
		}
		merges[c] = e
	}
	for i, f := range d.Fields {
		e := cmp.Or(merges[f.Column], fallback)
		if e.Line == 0 || f.Readonly {
			continue
		}
		if c := d.Columns[f.Column]; e.Value.Rule == merge.Add && c.Affinity == value.Text && !c.Decimal {
			b.faults.Add(e.Line, "%s.%s holds text, which cannot be added; "+
				"give it another merge rule, such as max or node", d.Label, c.Name)
		}
		d.Fields[i].Merge = e.Value
	}
}

// bindTogether finds the columns of each group of `together`. They may be omitted columns.
func (b *binder) bindTogether(d *draft) {
	for _, group := range d.entry.Together {
		columns := collect(group, func(name rules.Column) int { return b.findColumn(d, name.Value, name.Line) })
		var ids []txfile.ColumnID
		for i, c := range d.Columns {
			switch named := slices.Index(columns, i); {
			case c.Generated && named >= 0:
				b.faults.Add(group[named].Line, "%s.%s is generated; "+
					"in `together`, name the columns that it comes from",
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

// bindCompute adds the field for one entry of `compute`.
func (b *binder) bindCompute(d *draft, e rules.Entry[string]) {
	called := func(f Field) bool { return sameName(f.Name, e.Name) }
	if slices.ContainsFunc(d.Fields, called) || slices.ContainsFunc(d.KeyFields, called) {
		b.faults.Add(e.Line, "nodes already get a column %s.%s; "+
			"compute it under another name, or `omit` or `rename` the hub's", d.Label, e.Name)
	} else if isReserved(e.Name) {
		b.faults.Add(e.Line, "%s: names that start with satchel_ are Satchel's own; choose another", e.Name)
	}
	use := usage{what: "the computed column " + d.Label + "." + e.Name, line: e.Line, table: d}
	sql, _ := b.checkRowExpression(use, e.Value, computedValue)
	d.Fields = append(d.Fields, Field{
		ID:       d.computeID(e.Name),
		Name:     e.Name,
		Column:   -1,
		Compute:  sql,
		Mask:     d.mask(columnsReadBy(b.dialect, d.atHub(), sql)),
		Readonly: true,
		Merge:    rules.Merge{Rule: merge.Reject},
	})
}
