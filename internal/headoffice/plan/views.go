package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// shapeViews gives nodes the hub's views that work there, and leaves those in the model.
func (b *binder) shapeViews(model *sqlite.Conn) {
	omitted := b.omittedNames()
	dependent, err := b.viewsOfOmitted()
	if err != nil {
		b.failure = err
		return
	}
	var created []schema.View
	var lacking []string
	refuse := func(view schema.View, err error) {
		if cause := err.Error(); strings.Contains(cause, "no such table") || strings.Contains(cause, "no such column") {
			lacking = append(lacking, view.Name)
		} else {
			b.warn("nodes do not get view %s, which does not compile there: %v; write one for them in node_sql", view.Name, err)
		}
	}
	for _, view := range b.db.Views {
		if b.plan.Node.Named(view.Name) != nil {
			continue // a table stands in for it
		}
		sql, sent := b.translateView(view.SQL)
		view.SQL = sql
		if !sent || dependent.has(view.Name) {
			lacking = append(lacking, view.Name)
		} else if err := b.createView(model, strictly(view.SQL, omitted)); err != nil {
			refuse(view, err)
		} else {
			created = append(created, view)
		}
	}
	// A view is compiled when it is used, and may read one that was created after it.
	for _, view := range created {
		err := compile(model, "SELECT * FROM "+sqlite.Quote(view.Name))
		if err == nil {
			b.plan.Node.Views = append(b.plan.Node.Views, view)
			continue
		}
		refuse(view, err)
		if err := model.Script("DROP VIEW IF EXISTS " + sqlite.Quote(view.Name)); err != nil {
			b.failure = err
		}
	}
	for _, view := range b.db.Untranslated {
		if b.plan.Node.Named(view.Name) == nil {
			b.warn("nodes do not get view %s: %s; write one for them in node_sql, or send its rows with `query`",
				view.Name, view.Why)
		}
	}
	if len(lacking) > 0 {
		b.warn("nodes do not get these views, which read what is not sent: %s", strings.Join(lacking, ", "))
	}
}

// translateView makes a view read the node's tables. Where nodes have other
// names, its query stays as it is, inside a WITH that supplies the hub's: so it
// keeps its meaning and its columns, however it joins, and so do views on it.
func (b *binder) translateView(sql string) (translated string, sent bool) {
	tokens := sqltext.SQLite.Tokens(sql)
	as := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("AS") })
	query := sqltext.SQLite.Statements(sqltext.Join(tokens[as+1:]))
	if as < 0 || len(query) != 1 {
		return sql, true // for the model to refuse
	}
	names := namesIn(sqltext.SQLite, query[0])
	var outer, inner []string
	for _, t := range b.db.Tables {
		if !names.has(t.Name) {
			continue
		}
		d := b.byFullName(t.FullName())
		if d == nil && !t.Qualified && b.plan.Node.Named(t.Name) != nil {
			return "", false // at nodes that name is another table's
		}
		if d == nil || !d.reshaped() {
			continue
		}
		var columns []string
		for i, name := range d.atNode {
			if name != "" {
				columns = append(columns, sqlite.Quote(name)+" AS "+sqlite.Quote(d.Columns[i].Name))
			}
		}
		// Two steps, since a WITH cannot read the table whose name it takes.
		outer = append(outer, fmt.Sprintf("satchel_%d AS (SELECT %s FROM %s)", d.ID, strings.Join(columns, ", "), sqlite.Quote(d.node.Name)))
		inner = append(inner, fmt.Sprintf("%s AS (SELECT * FROM satchel_%d)", sqlite.Quote(d.Name), d.ID))
	}
	if outer == nil {
		return sql, true
	}
	return fmt.Sprintf("%s\nWITH %s\nSELECT * FROM (WITH %s\nSELECT * FROM (%s))",
		sqltext.Join(tokens[:as+1]), strings.Join(outer, ", "), strings.Join(inner, ", "), query[0]), true
}

// reshaped reports whether nodes know the table or a column by a name that the hub does not.
func (d *draft) reshaped() bool {
	return !sameName(d.node.Name, d.Name) || slices.ContainsFunc(d.node.Columns, func(c schema.Column) bool {
		hub := d.ColumnByID(c.ID)
		return hub < 0 || !sameName(c.Name, d.Columns[hub].Name)
	})
}
