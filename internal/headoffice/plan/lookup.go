package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// sameName compares names as a node does.
func sameName(a, b string) bool { return value.Fold(a) == value.Fold(b) }

// isReserved reports whether a name is kept for Satchel's own tables and columns.
func isReserved(name string) bool { return strings.HasPrefix(value.Fold(name), "satchel_") }

func columnName(c schema.Column) string { return c.Name }

// findHubTable returns the hub's table of that name. If there is none, it records a fault and returns nil.
func (b *binder) findHubTable(name string, line int) *schema.Table {
	if t := b.db.Table(name); t != nil {
		return t
	}
	p := first(b.previousTables, func(p *previousTable) bool { return p.Query == nil && sameName(p.Label, name) })
	switch {
	case isReserved(name):
		b.faults.Add(line, "%s: names that start with satchel_ are Satchel's own; remove it", name)
	case p != nil && b.db.Table(p.currentName) != nil:
		b.faults.Add(line, "table %s was renamed to %s; "+
			"write the new name here, with `as: %[1]s` if nodes are to keep the old one", name, p.currentName)
	case p != nil:
		b.faults.Add(line, "table %s was dropped from the database; "+
			"remove it here, or if it was renamed, write the new name and run `satchel hub setup --renamed %[1]s=NEW`",
			name)
	case isView(b.db, name):
		b.faults.Add(line, "%s is a view; to send its rows, list a table with `query: %s` and a `key`",
			name, b.syntax.SelectView(name))
	default:
		known := slices.Concat(collect(b.db.Tables, (*schema.Table).FullName), collect(b.tables, draftLabel))
		slices.Sort(known)
		b.faults.Add(line, "the database has no table %q; %s", name, rules.Suggest(name, slices.Compact(known)))
	}
	return nil
}

func isView(db *schema.Database, name string) bool {
	return schema.Find(db.Views, name, func(v schema.View) string { return v.Name }) >= 0 ||
		schema.Find(db.Untranslated, name, func(v schema.UntranslatedView) string { return v.Name }) >= 0
}

// listedTable returns the table that the rules list under that name, or nil.
func (b *binder) listedTable(name string) *draft {
	if d := lookup(b.tables, name, draftLabel); d != nil {
		return d
	}
	if t := b.db.Table(name); t != nil {
		return b.byFullName(t.FullName())
	}
	return nil
}

// findSentTable returns the named table if nodes hold its rows. Otherwise it records a fault and returns nil.
func (b *binder) findSentTable(name string, line int) *draft {
	d := b.listedTable(name)
	if d == nil {
		t := b.findHubTable(name, line)
		if t != nil {
			b.faults.Add(line, "no node holds rows of %s, since it is not under `tables`; list it there", name)
		}
		return nil
	}
	if len(d.entry.Send) == 0 {
		b.faults.Add(line, "no node holds rows of %s, since it is upload-only; "+
			"give it another `send`, or use another table here", name)
		return nil
	}
	return d
}

// findColumn returns the index of the named column. If there is none it returns -1,
// and records a fault unless the name comes from `defaults`.
func (b *binder) findColumn(d *draft, name string, line int) int {
	c := d.Column(name)
	// A renamed column is a fault even in `defaults`, or else an omitted column would start to travel.
	if c < 0 && (!d.entry.Inherited[line] || d.previous.newNameOf(name) != "") {
		b.reportMissingColumn(d, name, line)
	}
	return c
}

// findColumns returns the indexes of columns that must all be there, or records a fault and returns nil.
func (b *binder) findColumns(d *draft, names []string, line int) []int {
	indexes := collect(names, d.Column)
	for i, c := range indexes {
		if c < 0 {
			b.reportMissingColumn(d, names[i], line)
			return nil
		}
		if slices.Index(indexes, c) < i {
			b.faults.Add(line, "column %s is named twice; keep one", names[i])
			return nil
		}
	}
	return indexes
}

// reportMissingColumn records the fault of a name that is no column of the table, with the likeliest cause.
func (b *binder) reportMissingColumn(d *draft, name string, line int) {
	alias := slices.IndexFunc(d.entry.Rename, func(e rules.Entry[string]) bool { return sameName(e.Value, name) })
	switch now := d.previous.newNameOf(name); {
	case now != "":
		b.faults.Add(line, "column %s.%s was renamed to %s; write the new name here", d.Label, name, now)
	case d.previous != nil && d.Query == nil && d.previous.Column(name) >= 0:
		b.faults.Add(line, "column %s.%s was dropped from the database; "+
			"remove it here, or if it was renamed, "+
			"write the new name and run `satchel hub setup --renamed %[1]s.%[2]s=NEW`", d.Label, name)
	case alias >= 0:
		b.faults.Add(line, "%s.%s is a name at nodes; write the hub's, %s", d.Label, name, d.entry.Rename[alias].Name)
	default:
		remedy := rules.Suggest(name, collect(d.Columns, columnName))
		b.faults.Add(line, "table %s has no column %q; %s", d.Label, name, remedy)
	}
}

// byID returns the table with that id, or nil.
func (b *binder) byID(id txfile.TableID) *draft {
	return first(b.tables, func(d *draft) bool { return d.ID == id })
}

// byFullName returns the table with that FullName, or nil.
func (b *binder) byFullName(name string) *draft {
	return lookup(b.tables, name, func(d *draft) string { return d.FullName() })
}

func draftLabel(d *draft) string { return d.Label }

// hasColumns reports whether the table has all the named columns.
func hasColumns(t *schema.Table, names []string) bool {
	return !slices.Contains(collect(names, t.Column), -1)
}
