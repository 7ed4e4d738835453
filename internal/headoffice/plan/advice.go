package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// advise warns of what the rules may do, but is likely to surprise.
func (b *binder) advise() {
	if len(b.tables) == 0 {
		b.warn("no table is sent; list some under `tables`")
	}
	if len(b.db.Readers) > 0 && len(b.previous.Tables) == 0 {
		b.warn("these roles cannot read Satchel's tables, which hold the nodes' keys, "+
			"so pg_dump fails under them: %s; "+
			"grant a role that makes backups pg_read_all_data, or Satchel's role", strings.Join(b.db.Readers, ", "))
	}
	b.adviseDefaults()
	b.adviseLists()
	b.adviseWrites()
	b.adviseRouting()
}

func (b *binder) adviseLists() {
	for _, list := range b.lists {
		if !list.used {
			b.warn("no rule uses list %s; name it in a `send`, or remove it", list.name)
		}
	}
}

// adviseWrites warns of the ways in which a node's writes may be rejected, or may fail at the node.
func (b *binder) adviseWrites() {
	var dangling, rowids []string
	for _, d := range b.tables {
		b.adviseInserts(d)
		b.adviseCascade(d)
		dangling = append(dangling, d.dangling...)
		avoidsClashes := d.Generator || d.Renumber || d.Rising
		if d.Bits != 0 && ChoosesKeys(d.atHub()) && !avoidsClashes {
			rowids = append(rowids, d.Label)
		}
	}
	if len(dangling) > 0 {
		b.warn("these foreign keys may dangle at a node, which can hold a row without the one that it refers to: %s; "+
			"where that matters, send the second table to all, or add {referenced_by: FIRST} to its rules",
			strings.Join(dangling, ", "))
	}
	if len(rowids) > 0 {
		b.warn("where an insert leaves the key to SQLite, it takes the next above the highest, "+
			"which may be in another site's block, in: %s; "+
			"set `ids: {bits: 64}`, or take keys from satchel_next_id at every site", strings.Join(rowids, ", "))
	}
}

// adviseRouting warns of the collations and missing indexes of the columns that route rows.
func (b *binder) adviseRouting() {
	for _, d := range b.tables {
		for _, rule := range d.Rules {
			via := b.byID(rule.Via)
			if rule.Follow {
				b.adviseCollation(via, rule.Theirs)
			} else {
				b.adviseCollation(d, rule.By)
			}
			b.adviseIndex(d, rule.By)
			b.adviseIndex(via, rule.Theirs)
		}
	}
}

// adviseDefaults warns of a column that `defaults` omits or makes read-only, and that no table has. If the
// name is misspelled, the column that was meant is open to nodes.
func (b *binder) adviseDefaults() {
	var guarded, columns []string
	for _, d := range b.tables {
		columns = append(columns, collect(d.Columns, columnName)...)
		for _, name := range slices.Concat(d.entry.Omit, d.entry.Readonly) {
			if d.entry.Inherited[name.Line] && !slices.Contains(guarded, name.Value) {
				guarded = append(guarded, name.Value)
			}
		}
	}
	for _, name := range guarded {
		if !slices.ContainsFunc(columns, func(column string) bool { return sameName(column, name) }) {
			b.warn("`defaults` names the column %s, which no listed table has; %s", name, rules.Suggest(name, columns))
		}
	}
}

// adviseInserts warns of each column that an insert needs and a node cannot give.
func (b *binder) adviseInserts(d *draft) {
	if !d.accepts(rules.Insert) || d.Instead[txfile.Insert] != "" {
		return
	}
	for i, c := range d.Columns {
		f := d.Field(c.ID)
		settable := f != nil && !f.Readonly
		if c.Generated || settable {
			continue
		}
		routes := d.routesNewRows(i)
		required := c.NotNull && c.Default == "" && i != d.generatedKey && !slices.Contains(d.Filled, c.Name)
		if !routes && !required {
			continue
		}
		why := "is NOT NULL and has no default"
		if routes {
			why = "decides who holds a row"
		}
		remedy := "send it"
		if f != nil {
			remedy = "take it out of `readonly`"
		}
		b.warn("nodes cannot set %s.%s, which %s, so their inserts may be rejected; "+
			"%s, or set `accept: [update, delete]`",
			d.Label, c.Name, why, remedy)
	}
}

// routesNewRows reports whether the value of a column decides who holds a row that a node inserts.
func (d *draft) routesNewRows(column int) bool {
	return slices.ContainsFunc(d.Rules, func(r Rule) bool {
		return (r.Via == 0 || r.Follow) && slices.Contains(r.By, column)
	})
}

// adviseCollation warns of each routing column whose collation the rules do not apply.
func (b *binder) adviseCollation(d *draft, columns []int) {
	for _, i := range columns {
		if c := &d.Columns[i]; c.Kind().HasCustomCollation() {
			b.warn("%s.%s has the collation %s, but rules match it letter for letter; "+
				"spell its values alike in lists, parameters and the rows that refer to it",
				d.Label, c.Name, c.Collation)
		}
	}
}

// adviseIndex warns if no index finds a table's rows by these routing columns.
func (b *binder) adviseIndex(d *draft, columns []int) {
	if len(columns) == 0 || d.Query != nil || isIndexed(d.atHub(), columns) {
		return
	}
	b.warn("%s(%s) has no index, so moving rows by it reads the whole table; run: %s;",
		d.Label, strings.Join(d.Names(columns), ", "), b.syntax.CreateIndex(d.atHub(), columns))
}

// isIndexed reports whether an index of t starts with one of the columns.
func isIndexed(t *schema.Table, columns []int) bool {
	if !t.KeyUndeclared && slices.Contains(columns, t.Key[0]) {
		return true
	}
	return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
		c := t.Column(index.Terms[0].Column)
		return index.Where == "" && slices.Contains(columns, c) && index.Terms[0].Collation == t.Columns[c].Collation
	})
}

// sendsParentWithChild reports whether the rules give every holder of a row of child also the row of parent
// whose columns `to` equal the child's columns `from`.
func (b *binder) sendsParentWithChild(child, parent *draft, from, to []int) bool {
	for _, childRule := range child.Rules {
		if childRule.Follow && childRule.Via == parent.ID && slices.Equal(childRule.By, from) {
			continue
		}
		// by is the child's By, as columns of the parent.
		by := collect(childRule.By, func(c int) int {
			if i := slices.Index(from, c); i >= 0 {
				return to[i]
			}
			return -1
		})
		covers := func(r Rule) bool {
			everyone := r.List == "" && r.Via == 0
			referred := r.Via == child.ID && !r.Follow && slices.Equal(r.Theirs, from)
			alike := b.sameSource(r, childRule) && slices.Equal(r.By, by)
			return r.Test < 0 && (everyone || referred || alike)
		}
		if !slices.ContainsFunc(parent.Rules, covers) {
			return false
		}
	}
	return true
}

// sameSource reports whether two rules compare rows with the same list, or the same columns of another table.
func (b *binder) sameSource(x, y Rule) bool {
	return b.listName(x) == b.listName(y) && x.Via == y.Via && slices.Equal(x.Theirs, y.Theirs)
}

// listName returns the name of a rule's list, or "" if the rule has none.
func (b *binder) listName(r Rule) string {
	if list := first(b.plan.Lists, func(l *List) bool { return l.ID == r.List }); list != nil {
		return list.Name
	}
	return ""
}

// recordUnlistedTables sets Others, and warns of each table that has come since the last setup and that no
// rule lists.
func (b *binder) recordUnlistedTables() {
	b.plan.Others = []string{}
	listed := slices.Concat(b.tables, b.local)
	for _, t := range b.db.Tables {
		name := t.FullName()
		if t.Extension != "" || slices.ContainsFunc(listed, func(d *draft) bool { return d.FullName() == name }) {
			continue
		}
		b.plan.Others = append(b.plan.Others, name)
		known := slices.Contains(b.previous.Others, name) || b.previous.Named(name) != nil ||
			b.previousLocalTable(t.Name) != nil
		if !known && b.previous.Others != nil {
			b.warn("the new table %s is in no rule, so nodes do not get it; if they need it, list it under `tables`",
				name)
		}
	}
}
