package plan

import "github.com/satchel/satchel/internal/model/schema"

// bindFill makes a query of each entry of a table's `fill`.
func (b *binder) bindFill(d *draft) {
	for _, e := range d.rule.Fill {
		column := b.column(d, e.Name, e.Line)
		if column < 0 {
			continue
		}
		if c := d.Columns[column]; c.Generated || d.Query != nil {
			b.faults.Add(e.Line, "the hub works out %s.%s itself; take it out of `fill`", d.Label, c.Name)
			continue
		}
		use := usage{"the fill of " + d.Label + "." + e.Name, e.Line, []string{"node"}, d}
		columns := mentioned(b.dialect, d.Table.Table, e.Value)
		asQuery := func(sql string) string { return b.syntax.SelectValueOfParameters(d.Table.Table, columns, sql) }
		sql := b.expression(use, e.Value, asQuery)
		d.Fill = append(d.Fill, Fill{Column: column, SQL: asQuery(sql)})
	}
}

// shareFills gives nodes the fills that are constants, of the columns that they have.
func (b *binder) shareFills(d *draft) {
	for _, e := range d.rule.Fill {
		column := d.Column(e.Name)
		if column < 0 || d.Field(d.Columns[column].ID) == nil || !literal().MatchString(e.Value) {
			continue
		}
		fill := schema.Fill{Table: d.ID, Column: d.Columns[column].ID, SQL: e.Value}
		b.plan.Node.Fills = append(b.plan.Node.Fills, fill)
	}
}

// literal matches what means the same in both dialects.
var literal = Pattern(`(?i)^\s*('([^']|'')*'|-?\d+(\.\d+)?|true|false)\s*$`)
