package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/rules"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqltext"
)

// omitColumns takes from atNode the columns that `omit` names or `columns` leaves
// out, and those that are generated from them.
func (b *binder) omitColumns(d *draft) {
	const needed = "%s.%s is in the key, which nodes need; %s, or identify rows by another `key`"
	for _, name := range d.rule.Omit {
		if c := b.column(d, name.Value, name.Line); slices.Contains(d.Key, c) {
			b.Add(name.Line, needed, d.Label, name.Value, "take it out of `omit`")
		} else if c >= 0 {
			d.atNode[c] = ""
		}
	}
	for _, name := range d.rule.Columns {
		b.column(d, name.Value, name.Line)
	}
	for i, c := range d.Columns {
		switch {
		case len(d.rule.Columns) == 0 || d.names(i):
		case slices.Contains(d.Key, i):
			b.Add(d.rule.Columns[0].Line, needed, d.Label, c.Name, "add it to `columns`")
		default:
			if d.isNew(i) && d.atNode[i] != "" {
				b.warn("the new column %s.%s stays at the hub; to send it, add it to `columns`", d.Label, c.Name)
			}
			d.atNode[i] = ""
		}
	}
	b.omitGenerated(d)
}

// names reports whether `columns` names the column.
func (d *draft) names(column int) bool {
	return slices.ContainsFunc(d.rule.Columns, func(name rules.Column) bool { return d.Column(name.Value) == column })
}

// isNew reports whether the column has come to a table that the previous plan had.
func (d *draft) isNew(column int) bool { return d.past != nil && !slices.Contains(d.past.now, column) }

func (b *binder) omitGenerated(d *draft) {
	omitted := slices.Clone(d.atNode)
	for i, c := range d.Columns {
		sources := Sources(d.Table.Table, i)
		at := slices.IndexFunc(sources, func(source int) bool { return omitted[source] == "" })
		if at < 0 || omitted[i] == "" {
			continue
		}
		cause := fmt.Sprintf("%s.%s is generated from %s, which nodes do not get", d.Label, c.Name, d.Columns[sources[at]].Name)
		const anyway = "to send its values all the same, write its expression under `compute`"
		switch {
		case slices.Contains(d.Key, i):
			b.Add(d.rule.Line, "%s; identify rows by another `key`", cause)
		case d.names(i):
			b.Add(d.rule.Columns[0].Line, "%s; take it out of `columns`, and %s", cause, anyway)
		default:
			d.atNode[i] = ""
			b.warn("%s, so it stays at the hub too; add it to `omit`, and %s", cause, anyway)
		}
	}
}

// Sources returns the columns that one is generated from, also by way of others.
// Where the engine does not say, that is all the others.
func Sources(t *schema.Table, column int) []int {
	columns := []int{column}
	for i := 0; i < len(columns); i++ { // columns grows by what generated ones read
		c := &t.Columns[columns[i]]
		if c.Generated && c.Expression == "" && c.Source == "" {
			for other := range t.Columns {
				columns = union(columns, []int{other})
			}
		}
		columns = union(columns, mentioned(sqltext.SQLite, t, c.Expression))
		columns = union(columns, mentioned(sqltext.Postgres, t, c.Source))
	}
	return columns[1:]
}

// guardOmissions refuses to start sending, unasked, what seems not meant for nodes.
func (b *binder) guardOmissions() {
	for _, d := range b.tables {
		var known []string
		for i, c := range d.Columns {
			if d.atNode[i] == "" {
				continue
			}
			secret := SecretIn(c)
			switch was := b.omittedAs(d, i); {
			case was != "":
				b.refuseColumn(d, i, was)
			case secret == "" || d.names(i):
			case d.isNew(i):
				b.refuseColumn(d, i, "is new, and looks like "+string(secret))
			default:
				known = append(known, c.Name)
			}
		}
		if len(known) > 0 {
			b.warn("nodes get these columns of %s, which look like secrets: %s; add them to `omit`, or name them in `columns` if nodes may have them",
				d.Label, strings.Join(known, ", "))
		}
	}
}

// refuseColumn records a fault whose remedy is to say whether a column is sent.
func (b *binder) refuseColumn(d *draft, column int, why string) {
	remedy := "if nodes may have it, run `satchel hub setup` once with it omitted, and then again without"
	if len(d.rule.Columns) == 0 {
		var sent []string
		for i, c := range d.Columns {
			if d.atNode[i] != "" {
				sent = append(sent, rules.Quote(rules.Escape(c.Name)))
			}
		}
		if !d.tookSentName(column) {
			remedy = "if nodes may have it, give the table `columns: [" + strings.Join(sent, ", ") + "]`"
		}
	}
	b.Add(d.rule.Line, "column %s.%s %s; add it to the table's `omit`, or %s", d.Label, d.Columns[column].Name, why, remedy)
}

// tookSentName reports whether a column has the name of one that the previous plan sent.
// That `columns` has the name then says nothing of this column.
func (d *draft) tookSentName(column int) bool {
	if d.past == nil {
		return false
	}
	was := d.past.Column(d.Columns[column].Name)
	return was >= 0 && d.past.sent[was]
}

// copyAffix matches what tells a column's copy from the column, while its type is changed.
var copyAffix = regexp.MustCompile(`^(old|new|tmp|temp|orig|prev|legacy)_|_(old|new|tmp|temp|orig|prev|legacy|bak|backup|copy)$|_?v?\d$`)

// omittedAs says how a column seems to be an omitted one under another name, or "".
func (b *binder) omittedAs(d *draft, column int) string {
	if d.names(column) && !d.tookSentName(column) {
		return ""
	}
	if d.Query != nil {
		return b.omittedInQuery(d, column)
	}
	if d.past == nil {
		return ""
	}
	name := d.Columns[column].Name
	for was, c := range d.past.Columns {
		renamed := d.past.now[was] == column || d.Column(d.past.aside[was]) == column
		switch {
		case d.past.sent[was] || c.Name == name:
		case renamed:
			return "is the omitted column " + c.Name + " under a new name"
		case d.isNew(column) && copyAffix.ReplaceAllString(Words(name), "") == Words(c.Name):
			return "is new, and looks like a copy of the omitted column " + c.Name
		}
	}
	return ""
}

// omittedInQuery is omittedAs for what a query gets through * or a view. A column
// that the query's own SQL names is meant.
func (b *binder) omittedInQuery(d *draft, column int) string {
	name := d.Columns[column].Name
	stated := namesIn(b.Dialect, d.Query.SQL)
	if stated.has(name) {
		return ""
	}
	origins := b.aliasesInViews(name)
	for _, source := range b.tables {
		if !slices.Contains(d.Query.Reads, source.FullName()) {
			continue
		}
		for i, c := range source.Columns {
			if source.atNode[i] == "" && origins.has(c.Name) {
				return "looks like the omitted column " + source.Label + "." + c.Name
			}
		}
	}
	return ""
}

// aliasesInViews returns a name, and each that a view turns into it with AS.
func (b *binder) aliasesInViews(name string) nameSet {
	origins := nameSet{}
	origins.add(name)
	for before := 0; before < len(origins); {
		before = len(origins)
		for _, view := range b.db.Views {
			tokens := sqltext.Solid(sqltext.SQLite.Tokens(view.SQL))
			for i := 2; i < len(tokens); i++ {
				if tokens[i-1].Is("AS") && isName(tokens[i-2]) && origins.has(tokens[i].Name()) {
					origins.add(tokens[i-2].Name())
				}
			}
		}
	}
	return origins
}
