package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// addViews gives nodes the hub's views that work there, and leaves those views in the model.
func (b *binder) addViews(model atnode.Model) {
	omitted := b.omittedNames()
	dependent, err := b.findViewsOfOmitted()
	if err != nil {
		b.failure = err
		return
	}
	var created []schema.View
	var lacking []string
	refuse := func(view schema.View, err error) {
		if model.LacksName(err) {
			lacking = append(lacking, view.Name)
		} else {
			b.warn("nodes do not get view %s, which does not compile there: %v; write one for them in node_sql",
				view.Name, err)
		}
	}
	for _, view := range b.db.Views {
		if b.plan.Node.Named(view.Name) != nil {
			continue // a table stands in for it
		}
		sql, sent := b.translateView(model, view.SQL)
		view.SQL = sql
		if !sent || dependent.has(view.Name) {
			lacking = append(lacking, view.Name)
			continue
		}
		if err := model.CreateView(view.SQL, omitted.has); err != nil {
			refuse(view, err)
			continue
		}
		created = append(created, view)
	}
	// A view is compiled when it is used, and may read one that was created after it.
	for _, view := range created {
		err := model.TryView(view.Name)
		if err == nil {
			b.plan.Node.Views = append(b.plan.Node.Views, view)
			continue
		}
		refuse(view, err)
		if err := model.DropView(view.Name); err != nil {
			b.failure = err
		}
	}
	b.warnOfMissingViews(lacking)
}

// warnOfMissingViews names the views that could not be translated, and those that read what nodes lack.
func (b *binder) warnOfMissingViews(lacking []string) {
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

// translateView makes a view read the node's tables, and reports whether nodes can get it. Where nodes have
// other names, its query stays as it is, inside a WITH that supplies the hub's names. So the view keeps its
// meaning and its columns, however it joins, and so do the views that read it.
func (b *binder) translateView(model atnode.Model, sql string) (translated string, sent bool) {
	tokens := schema.NodeDialect.Tokens(sql)
	as := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("AS") })
	query := schema.NodeDialect.Statements(sqltext.Join(tokens[as+1:]))
	if as < 0 || len(query) != 1 {
		return sql, true // for the model to refuse
	}
	names := namesIn(schema.NodeDialect, query[0])
	var aliases []atnode.Alias
	for _, t := range b.db.Tables {
		if !names.has(t.Name) {
			continue
		}
		d := b.byFullName(t.FullName())
		if d == nil && !t.Qualified && b.plan.Node.Named(t.Name) != nil {
			return "", false // at nodes that name is another table's
		}
		if d != nil && d.hasOwnNamesAtNodes() {
			aliases = append(aliases, atnode.Alias{Hub: d.atHub(), Table: d.node.Name, Columns: d.nodeNames})
		}
	}
	if aliases == nil {
		return sql, true
	}
	return sqltext.Join(tokens[:as+1]) + "\n" + model.WithAliases(query[0], aliases), true
}

// hasOwnNamesAtNodes reports whether nodes know the table or a column by a name that the hub does not.
func (d *draft) hasOwnNamesAtNodes() bool {
	return !sameName(d.node.Name, d.Name) || slices.ContainsFunc(d.node.Columns, func(c schema.Column) bool {
		hub := d.ColumnByID(c.ID)
		return hub < 0 || !sameName(c.Name, d.Columns[hub].Name)
	})
}
