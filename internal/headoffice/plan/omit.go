package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/lazyregexp"
)

// omitColumns clears in nodeNames the columns that `omit` names or `columns` leaves out, and the columns that
// are generated from those.
func (b *binder) omitColumns(d *draft) {
	const needed = "%s.%s is in the key, which nodes need; %s, or identify rows by another `key`"
	for _, name := range d.entry.Omit {
		c := b.findColumn(d, name.Value, name.Line)
		if slices.Contains(d.Key, c) {
			b.faults.Add(name.Line, needed, d.Label, name.Value, "take it out of `omit`")
		} else if c >= 0 {
			d.nodeNames[c] = ""
		}
	}
	for _, name := range d.entry.Columns {
		b.findColumn(d, name.Value, name.Line)
	}
	for i, c := range d.Columns {
		switch {
		case len(d.entry.Columns) == 0 || d.listsColumn(i):
		case slices.Contains(d.Key, i):
			b.faults.Add(d.entry.Columns[0].Line, needed, d.Label, c.Name, "add it to `columns`")
		default:
			if d.isNew(i) && d.nodeNames[i] != "" {
				b.warn("the new column %s.%s stays at the hub; to send it, add it to `columns`", d.Label, c.Name)
			}
			d.nodeNames[i] = ""
		}
	}
	b.omitGenerated(d)
}

// listsColumn reports whether the table's `columns` names the column.
func (d *draft) listsColumn(column int) bool {
	return slices.ContainsFunc(d.entry.Columns, func(name rules.Column) bool { return d.Column(name.Value) == column })
}

// isNew reports whether the column has come to a table that the previous plan had.
func (d *draft) isNew(column int) bool {
	return d.previous != nil && !slices.Contains(d.previous.currentIndexes, column)
}

// omitGenerated omits each column that is generated from an omitted one, since it would reveal that column.
func (b *binder) omitGenerated(d *draft) {
	names := slices.Clone(d.nodeNames) // the loop clears items of nodeNames
	for i, c := range d.Columns {
		sources := GeneratedFrom(d.atHub(), i)
		at := slices.IndexFunc(sources, func(source int) bool { return names[source] == "" })
		if at < 0 || names[i] == "" {
			continue
		}
		cause := fmt.Sprintf("%s.%s is generated from %s, which nodes do not get",
			d.Label, c.Name, d.Columns[sources[at]].Name)
		const anyway = "to send its values all the same, write its expression under `compute`"
		switch {
		case slices.Contains(d.Key, i):
			b.faults.Add(d.entry.Line, "%s; identify rows by another `key`", cause)
		case d.listsColumn(i):
			b.faults.Add(d.entry.Columns[0].Line, "%s; take it out of `columns`, and %s", cause, anyway)
		default:
			d.nodeNames[i] = ""
			b.warn("%s, so it stays at the hub too; add it to `omit`, and %s", cause, anyway)
		}
	}
}

// GeneratedFrom returns the columns that a column is generated from, directly or not. Where the engine does
// not say, it returns all the others.
func GeneratedFrom(t *schema.Table, column int) []int {
	columns := []int{column}
	for i := 0; i < len(columns); i++ { // columns grows by what generated ones read
		c := &t.Columns[columns[i]]
		if c.Generated && c.Expression == "" && c.Source == "" {
			for other := range t.Columns {
				columns = union(columns, []int{other})
			}
		}
		columns = union(columns, columnsReadBy(schema.NodeDialect, t, c.Expression))
		columns = union(columns, columnsReadBy(schema.SourceDialect, t, c.Source))
	}
	return columns[1:]
}

// omits reports whether the table has that column, and nodes do not get it.
func (d *draft) omits(column string) bool {
	c := d.Column(column)
	return c >= 0 && d.nodeNames[c] == ""
}

// guardOmissions refuses to start sending a column that seems not meant for nodes, unless the rules ask for
// it.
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
		why := d.whySeemsOmitted(i)
		switch {
		case why == "" || d.nodeNames[i] == "":
		case d.tookSentName(i):
			b.refuseReusedName(d, i, why)
		case !d.listsColumn(i):
			b.refuseUnlisted(d, i, why)
		}
	}
}

// guardSecrets refuses each sent column that looks like a secret, unless the rules name it. It only warns of a
// column that nodes have already.
func (b *binder) guardSecrets(d *draft) {
	if len(d.Rules) == 0 {
		return // no row of an upload-only table leaves the hub
	}
	var known []string
	for i, c := range d.Columns {
		secret := SecretIn(c)
		selected := d.Query != nil && namesIn(b.dialect, d.Query.SQL).has(c.Name)
		switch {
		case secret == "" || d.nodeNames[i] == "" || d.listsColumn(i) || selected:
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
	if d.previous == nil || len(d.previous.Rules) == 0 {
		return false
	}
	was := slices.Index(d.previous.currentIndexes, column)
	return was >= 0 && d.previous.sent[was]
}

// refuseUnlisted refuses to send a column until the rules either omit it or name it in `columns`.
func (b *binder) refuseUnlisted(d *draft, column int, why string) {
	var sent []string
	for i, c := range d.Columns {
		if d.nodeNames[i] != "" {
			sent = append(sent, rules.Quote(rules.Escape(c.Name)))
		}
	}
	b.refuseColumn(d, column, why, "give the table `columns: ["+strings.Join(sent, ", ")+"]`")
}

// refuseReusedName refuses to send a column whose name meant other values when nodes last got it.
func (b *binder) refuseReusedName(d *draft, column int, why string) {
	b.refuseColumn(d, column, why, "run `satchel hub setup` once with it omitted, and then with it in `columns`")
}

// refuseColumn records a fault that says why a column is not sent, how to keep it back, and how to send it.
func (b *binder) refuseColumn(d *draft, column int, why, toSend string) {
	toKeep := "add it to the table's `omit`"
	if slices.Contains(d.Key, column) {
		toKeep = "identify rows by another `key` and " + toKeep
	}
	b.faults.Add(d.entry.Line, "column %s.%s %s; %s, or if nodes may have it, %s",
		d.Label, d.Columns[column].Name, why, toKeep, toSend)
}

// tookSentName reports whether a column has the name of one that the previous plan sent. If so, that name in
// `columns` is no consent to send this column.
func (d *draft) tookSentName(column int) bool {
	if d.previous == nil {
		return false
	}
	was := d.previous.Column(d.Columns[column].Name)
	return was >= 0 && d.previous.sent[was]
}

// copyAffix matches what tells a column's copy from the column, while its type is changed.
var copyAffix = lazyregexp.New(
	`^(old|new|tmp|temp|orig|prev|legacy)_`,
	`_(old|new|tmp|temp|orig|prev|legacy|bak|backup|copy)$`,
	`_?v?\d$`,
)

// whySeemsOmitted says why a column seems to be an omitted one under another name, or returns "".
func (d *draft) whySeemsOmitted(column int) string {
	if d.previous == nil {
		return ""
	}
	name := d.Columns[column].Name
	for was, c := range d.previous.Columns {
		renamed := d.previous.currentIndexes[was] == column || d.Column(d.previous.displacedTo[was]) == column
		switch {
		case d.previous.sent[was] || c.Name == name:
		case renamed:
			return "is the omitted column " + c.Name + " under a new name"
		case d.isNew(column) && copyAffix().ReplaceAllString(Words(name), "") == Words(c.Name):
			return "is new, and looks like a copy of the omitted column " + c.Name
		}
	}
	return ""
}
