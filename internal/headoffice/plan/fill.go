package plan

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// bindFill makes a query of each entry of a table's `fill`.
func (b *binder) bindFill(d *draft) {
	for _, e := range d.rule.Fill {
		column := b.column(d, e.Name, e.Line)
		if column < 0 {
			continue
		}
		if c := d.Columns[column]; c.Generated || d.Query != nil {
			b.Add(e.Line, "the hub works out %s.%s itself; take it out of `fill`", d.Label, c.Name)
			continue
		}
		use := usage{"the fill of " + d.Label + "." + e.Name, e.Line, []string{"node"}, d}
		from := b.rowOfParameters(d, mentioned(b.Dialect, d.Table.Table, e.Value))
		sql := b.expression(use, "SELECT", e.Value, from)
		d.Fill = append(d.Fill, Fill{Column: column, SQL: "SELECT (" + sql + "\n) " + from})
	}
}

// rowOfParameters returns a FROM clause with one row, whose columns come from the parameters of a Fill.
func (b *binder) rowOfParameters(d *draft, columns []int) string {
	if len(columns) == 0 {
		return ""
	}
	terms := collect(columns, func(i int) string {
		term := fmt.Sprint(":c", i)
		if b.Dialect == sqltext.Postgres {
			term = "CAST(" + term + " AS " + d.Columns[i].Native + ")"
		}
		return term + " AS " + sqlite.Quote(d.Columns[i].Name)
	})
	return "FROM (SELECT " + strings.Join(terms, ", ") + ") AS " + sqlite.Quote(d.Name)
}

// shareFills gives nodes the fills that are constants, of the columns that they have.
func (b *binder) shareFills(d *draft) {
	for _, e := range d.rule.Fill {
		column := d.Column(e.Name)
		if column < 0 || d.Field(d.Columns[column].ID) == nil || !literal.MatchString(e.Value) {
			continue
		}
		fill := schema.Fill{Table: d.ID, Column: d.Columns[column].ID, SQL: e.Value}
		b.plan.Node.Fills = append(b.plan.Node.Fills, fill)
	}
}

// literal matches what means the same in both dialects.
var literal = regexp.MustCompile(`(?i)^\s*('([^']|'')*'|-?\d+(\.\d+)?|true|false)\s*$`)
