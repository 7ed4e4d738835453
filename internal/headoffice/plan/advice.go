package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// advise warns of what is allowed, and likely to surprise.
func (b *binder) advise() {
	if len(b.tables) == 0 {
		b.warn("no table is sent; list some under `tables`")
	}
	if len(b.db.Readers) > 0 && len(b.Previous.Tables) == 0 {
		b.warn("these roles cannot read Satchel's tables, which hold the nodes' keys, so pg_dump fails under them: %s; "+
			"grant a role that makes backups pg_read_all_data, or Satchel's role", strings.Join(b.db.Readers, ", "))
	}
	b.suspectDefaults()
	for _, list := range b.lists {
		if !list.used {
			b.warn("no rule uses list %s; name it in a `send`, or remove it", list.name)
		}
	}
	var dangling, rowids []string
	for _, d := range b.tables {
		b.adviseInserts(d)
		b.adviseCascade(d)
		dangling = append(dangling, d.dangling...)
		if d.Bits != 0 && ChoosesKeys(d.Table.Table) && !d.Generator && !d.Renumber && !d.Rising {
			rowids = append(rowids, d.Label)
		}
	}
	if len(dangling) > 0 {
		b.warn("these foreign keys may dangle at a node, which can hold a row without the one that it refers to: %s; "+
			"where that matters, send the second table to all, or add {referenced_by: FIRST} to its rules", strings.Join(dangling, ", "))
	}
	if len(rowids) > 0 {
		b.warn("where an insert leaves the key to SQLite, it takes the next above the highest, which may be in another site's block, in: %s; "+
			"set `ids: {bits: 64}`, or take keys from satchel_next_id at every site", strings.Join(rowids, ", "))
	}
	for _, d := range b.tables {
		for _, rule := range d.Rules {
			if via := b.byID(rule.Via); rule.Follow {
				b.adviseCollation(via, rule.Theirs)
			} else {
				b.adviseCollation(d, rule.By)
			}
			b.adviseIndex(d, rule.By)
			b.adviseIndex(b.byID(rule.Via), rule.Theirs)
		}
	}
}

// suspectDefaults warns of a column that `defaults` guards and no table has: if
// it is misspelled, the column that was meant is open to nodes.
func (b *binder) suspectDefaults() {
	var guarded, columns []string
	for _, d := range b.tables {
		columns = append(columns, collect(d.Columns, columnName)...)
		for _, name := range slices.Concat(d.rule.Omit, d.rule.Readonly) {
			if d.rule.Inherited[name.Line] && !slices.Contains(guarded, name.Value) {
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
	if !d.takesInserts() || d.Instead[txfile.Insert] != "" {
		return
	}
	for i, c := range d.Columns {
		f := d.Field(c.ID)
		routes := slices.ContainsFunc(d.Rules, func(r Rule) bool { return (r.Via == 0 || r.Follow) && slices.Contains(r.By, i) })
		required := c.NotNull && c.Default == "" && i != d.assigned && !slices.Contains(d.Filled, c.Name)
		if c.Generated || f != nil && !f.Readonly || !routes && !required {
			continue
		}
		why, remedy := "is NOT NULL and has no default", "send it"
		if routes {
			why = "decides who holds a row"
		}
		if f != nil {
			remedy = "take it out of `readonly`"
		}
		b.warn("nodes cannot set %s.%s, which %s, so their inserts may be rejected; %s, or set `accept: [update, delete]`",
			d.Label, c.Name, why, remedy)
	}
}

func (b *binder) adviseCollation(d *draft, columns []int) {
	for _, i := range columns {
		if c := &d.Columns[i]; c.Kind().Foreign() {
			b.warn("%s.%s has the collation %s, but rules match it letter for letter; spell its values alike in lists, parameters and the rows that refer to it",
				d.Label, c.Name, c.Collation)
		}
	}
}

func (b *binder) adviseIndex(d *draft, columns []int) {
	if len(columns) == 0 || d.Query != nil || indexed(d.Table.Table, columns) {
		return
	}
	names := d.Names(columns)
	b.warn("%s(%s) has no index, so moving rows by it reads the whole table; run: CREATE INDEX %s ON %s (%s);", d.Label, strings.Join(names, ", "),
		sqlite.Quote(d.Name+"_by_"+strings.Join(names, "_")), sqlName(d.Table.Table), sqlColumns(d.Table.Table, columns))
}

// indexed reports whether an index of t starts with one of the columns.
func indexed(t *schema.Table, columns []int) bool {
	return !t.KeyUndeclared && slices.Contains(columns, t.Key[0]) || slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
		c := t.Column(index.Terms[0].Column)
		return index.Where == "" && slices.Contains(columns, c) && index.Terms[0].Collation == t.Columns[c].Collation
	})
}

// implied reports whether the rules give every holder of a row of child the row
// of parent whose columns `to` equal its columns `from`.
func (b *binder) implied(child, parent *draft, from, to []int) bool {
	listName := func(r Rule) string {
		if list := first(b.plan.Lists, func(l *List) bool { return l.ID == r.List }); list != nil {
			return list.Name
		}
		return ""
	}
	for _, held := range child.Rules {
		if held.Follow && held.Via == parent.ID && slices.Equal(held.By, from) {
			continue
		}
		// The child's By, as columns of the parent.
		by := collect(held.By, func(c int) int {
			if i := slices.Index(from, c); i >= 0 {
				return to[i]
			}
			return -1
		})
		covers := func(r Rule) bool {
			everyone := r.List == "" && r.Via == 0
			referred := r.Via == child.ID && !r.Follow && slices.Equal(r.Theirs, from)
			alike := listName(r) == listName(held) && r.Via == held.Via && slices.Equal(r.Theirs, held.Theirs) && slices.Equal(r.By, by)
			return r.Test < 0 && (everyone || referred || alike)
		}
		if !slices.ContainsFunc(parent.Rules, covers) {
			return false
		}
	}
	return true
}
