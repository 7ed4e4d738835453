package plan

import "github.com/satchel/satchel/internal/model/schema"

// bindFill makes a query of each entry of a table's `fill`.
func (b *binder) bindFill(d *draft) {
	for _, e := range d.entry.Fill {
		column := b.findColumn(d, e.Name, e.Line)
		if column < 0 {
			continue
		}
		if c := d.Columns[column]; c.Generated || d.Query != nil {
			b.faults.Add(e.Line, "the hub works out %s.%s itself; take it out of `fill`", d.Label, c.Name)
			continue
		}
		use := usage{"the fill of " + d.Label + "." + e.Name, e.Line, []string{"node"}, d}
		columns := columnsReadBy(b.dialect, d.Table.Table, e.Value)
		asQuery := func(sql string) string { return b.syntax.SelectValueOfParameters(d.Table.Table, columns, sql) }
		sql := b.checkExpression(use, e.Value, asQuery)
		d.Fill = append(d.Fill, Fill{Column: column, SQL: asQuery(sql)})
	}
}

// shareFills gives nodes the fills that are constants, of the columns that they have.
func (b *binder) shareFills(d *draft) {
	for _, e := range d.entry.Fill {
		column := d.Column(e.Name)
		if column < 0 || d.Field(d.Columns[column].ID) == nil || !portableLiteral().MatchString(e.Value) {
			continue
		}
		fill := schema.Fill{Table: d.ID, Column: d.Columns[column].ID, SQL: e.Value}
		b.plan.Node.Fills = append(b.plan.Node.Fills, fill)
	}
}

// portableLiteral matches what means the same in both dialects.
var portableLiteral = Pattern(`(?i)^\s*('([^']|'')*'|-?\d+(\.\d+)?|true|false)\s*$`)
