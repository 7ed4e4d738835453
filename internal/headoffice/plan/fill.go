package plan

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/lazyregexp"
)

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
		use := writeUsage(d, "the fill of "+d.Label+"."+e.Name, e.Line)
		columns := columnsReadBy(b.dialect, d.atHub(), e.Value)
		asQuery := func(sql string) string { return b.syntax.SelectValueOfParameters(d.atHub(), columns, sql) }
		sql := b.checkExpression(use, e.Value, asQuery)
		d.Fill = append(d.Fill, Fill{Column: column, SQL: asQuery(sql)})
	}
}

// shareFills gives nodes each `fill` that is a constant, for the columns that they have.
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

// portableLiteral matches the constants that mean the same in both dialects.
var portableLiteral = lazyregexp.New(`(?i)^\s*('([^']|'')*'|-?\d+(\.\d+)?|true|false)\s*$`)
