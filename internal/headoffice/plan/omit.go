package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// omitColumns takes from atNode the columns that `omit` names or `columns` leaves
// out, and those that are generated from them.
func (b *binder) omitColumns(d *draft) {
	const needed = "%s.%s is in the key, which nodes need; %s, or identify rows by another `key`"
	for _, name := range d.rule.Omit {
		if c := b.column(d, name.Value, name.Line); slices.Contains(d.Key, c) {
			b.faults.Add(name.Line, needed, d.Label, name.Value, "take it out of `omit`")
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
			b.faults.Add(d.rule.Columns[0].Line, needed, d.Label, c.Name, "add it to `columns`")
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
		cause := fmt.Sprintf("%s.%s is generated from %s, which nodes do not get",
			d.Label, c.Name, d.Columns[sources[at]].Name)
		const anyway = "to send its values all the same, write its expression under `compute`"
		switch {
		case slices.Contains(d.Key, i):
			b.faults.Add(d.rule.Line, "%s; identify rows by another `key`", cause)
		case d.names(i):
			b.faults.Add(d.rule.Columns[0].Line, "%s; take it out of `columns`, and %s", cause, anyway)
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
		columns = union(columns, mentioned(schema.NodeDialect, t, c.Expression))
		columns = union(columns, mentioned(schema.SourceDialect, t, c.Source))
	}
	return columns[1:]
}

// omits reports whether the table has that column, and nodes do not get it.
func (d *draft) omits(column string) bool {
	c := d.Column(column)
	return c >= 0 && d.atNode[c] == ""
}

// guardOmissions refuses to start sending, unasked, what seems not meant for nodes.
func (b *binder) guardOmissions() {
	for _, d := range b.tables {
		if d.Query != nil {
			b.guardQuery(d)
		} else {
			b.guardRenamed(d)
		}
		b.guardSecrets(d)
	}
}

// guardRenamed refuses each sent column that seems to be an omitted one under another name.
func (b *binder) guardRenamed(d *draft) {
	for i := range d.Columns {
		why := d.omittedAs(i)
		switch {
		case why == "" || d.atNode[i] == "":
		case d.tookSentName(i):
			b.refuseListed(d, i, why)
		case !d.names(i):
			b.refuseUnlisted(d, i, why)
		}
	}
}

// guardSecrets refuses each sent column that looks like a secret, unless the rules name
// it. Of those that nodes have already, it only warns.
func (b *binder) guardSecrets(d *draft) {
	if len(d.Rules) == 0 {
		return // no row of an upload-only table leaves the hub
	}
	var known []string
	for i, c := range d.Columns {
		secret := SecretIn(c)
		selected := d.Query != nil && namesIn(b.dialect, d.Query.SQL).has(c.Name)
		switch {
		case secret == "" || d.atNode[i] == "" || d.names(i) || selected:
		case d.wasSent(i):
			known = append(known, c.Name)
		default:
			b.refuseUnlisted(d, i, "looks like "+string(secret))
		}
	}
	if len(known) > 0 {
		b.warn("nodes get these columns of %s, which look like secrets: %s; add them to `omit`, "+
			"or name them in `columns` if nodes may have them", d.Label, strings.Join(known, ", "))
	}
}

// wasSent reports whether the previous plan gave nodes the column's values.
func (d *draft) wasSent(column int) bool {
	if d.past == nil || len(d.past.Rules) == 0 {
		return false
	}
	was := slices.Index(d.past.now, column)
	return was >= 0 && d.past.sent[was]
}

// refuseUnlisted records a fault whose remedy is to say whether a column is sent.
func (b *binder) refuseUnlisted(d *draft, column int, why string) {
	var sent []string
	for i, c := range d.Columns {
		if d.atNode[i] != "" {
			sent = append(sent, rules.Quote(rules.Escape(c.Name)))
		}
	}
	b.refuseColumn(d, column, why, "give the table `columns: ["+strings.Join(sent, ", ")+"]`")
}

// refuseListed is refuseUnlisted for a name that meant another column when it was last sent.
func (b *binder) refuseListed(d *draft, column int, why string) {
	b.refuseColumn(d, column, why, "run `satchel hub setup` once with it omitted, and then with it in `columns`")
}

func (b *binder) refuseColumn(d *draft, column int, why, toSend string) {
	toKeep := "add it to the table's `omit`"
	if slices.Contains(d.Key, column) {
		toKeep = "identify rows by another `key` and " + toKeep
	}
	b.faults.Add(d.rule.Line, "column %s.%s %s; %s, or if nodes may have it, %s",
		d.Label, d.Columns[column].Name, why, toKeep, toSend)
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
var copyAffix = Pattern(`^(old|new|tmp|temp|orig|prev|legacy)_|` +
	`_(old|new|tmp|temp|orig|prev|legacy|bak|backup|copy)$|_?v?\d$`)

// omittedAs says how a column seems to be an omitted one under another name, or "".
func (d *draft) omittedAs(column int) string {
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
		case d.isNew(column) && copyAffix().ReplaceAllString(Words(name), "") == Words(c.Name):
			return "is new, and looks like a copy of the omitted column " + c.Name
		}
	}
	return ""
}
