package plan

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/lineage"
	"github.com/satchel/satchel/internal/model/schema"
)

// origins returns, for each column of a query's table, the omitted column that it is made from, if any. The
// function omitted is given a table's FullName.
func (h Hub) origins(t *Table, omitted func(table, column string) bool) ([]lineage.Origin, error) {
	hub := lineage.Hub{
		Catalog: h.Tx,
		Schema:  h.Schema,
		Omitted: func(t *schema.Table, column string) bool { return omitted(t.FullName(), column) },
	}
	return hub.Trace(t.Query.SQL, collect(t.Columns, columnName), t.Query.Reads)
}

// guardQuery refuses each sent column of a query that is made from an omitted one, unless
// `columns` names it. It records those that are named.
func (b *binder) guardQuery(d *draft) {
	origins, err := b.hub().origins(d.Table, func(table, column string) bool {
		source := b.byFullName(table)
		return source != nil && source.omits(column)
	})
	if err != nil {
		b.failure = err
		return
	}
	d.Reveals = &Reveals{Listed: len(d.entry.Columns) > 0}
	for i, origin := range origins {
		if origin == (lineage.Origin{}) || d.nodeNames[i] == "" {
			continue
		}
		why := "is made from the omitted column " + origin.String()
		switch name := d.Columns[i].Name; {
		case !d.listsColumn(i):
			b.refuseUnlisted(d, i, why)
		case d.wasListedAsHarmless(i):
			b.refuseReusedName(d, i, why)
		default:
			d.Reveals.Columns = append(d.Reveals.Columns, name)
		}
	}
}

// wasListedAsHarmless reports whether `columns` already named a query's column when no omitted column went
// into it. If so, that name in `columns` is no consent to reveal one.
func (d *draft) wasListedAsHarmless(column int) bool {
	if !d.tookSentName(column) || d.previous.Reveals == nil {
		return false
	}
	return d.previous.Reveals.Listed && !slices.Contains(d.previous.Reveals.Columns, d.Columns[column].Name)
}

// newlyRevealed says which sent column of a query has come to be made from an omitted one, or returns "". It
// fills in the Reveals that a plan of format 1 lacks.
func (p *Plan) newlyRevealed(h Hub, t *Table) (string, error) {
	origins, err := h.origins(t, p.omits)
	if err != nil {
		return "", err
	}
	var revealed []string
	for i, origin := range origins {
		if origin == (lineage.Origin{}) || !p.sends(t, i) {
			continue
		}
		name := t.Columns[i].Name
		if t.Reveals != nil && !slices.Contains(t.Reveals.Columns, name) {
			return fmt.Sprintf("column %s.%s has come to be made from the omitted column %s; "+
				"run `satchel hub setup`", t.Label, name, origin), nil
		}
		revealed = append(revealed, name)
	}
	if t.Reveals == nil {
		t.Reveals = &Reveals{Columns: revealed}
	}
	return "", nil
}

// omits reports whether the plan has a table, and nodes lack that column of it.
func (p *Plan) omits(table, column string) bool {
	t := lookup(p.Tables, table, func(t *Table) string { return t.FullName() })
	if t == nil {
		return false
	}
	c := t.Column(column)
	return c < 0 || !p.sends(t, c)
}
