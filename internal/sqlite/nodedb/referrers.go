package nodedb

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/internal/value"
)

// Referrer is a row that refers to a sent row by a foreign key of the node's own.
type Referrer struct {
	Table string
	// By names the foreign key's columns, in the order of the sent row's key.
	By []string
	// Names and Values are the whole row.
	Names  []string
	Values []any
	Fate   Fate
}

// Fate is what became of a referrer when the row that it refers to left its table.
type Fate int64

// The fates.
const (
	Undecided Fate = iota // that row has not left yet
	Stayed                // nothing
	Gone                  // a trigger deleted it, or cleared its reference
)

// OwnLinks are the foreign keys that the node has declared for itself, and that lead
// to the keys of sent tables: those of its own tables, and of its own columns.
type OwnLinks struct {
	d      *DB
	schema *schema.Node
	to     map[*schema.Table][]ownLink
	tables map[string]*schema.Table
}

type ownLink struct {
	child *schema.Table
	by    []string
}

// OwnLinks finds them, for as long as the schema stays as it is.
func (d *DB) OwnLinks(s *schema.Node) (*OwnLinks, error) {
	links := &OwnLinks{d: d, schema: s, to: map[*schema.Table][]ownLink{}, tables: map[string]*schema.Table{}}
	rows, err := d.conn.Rows("SELECT name FROM main.sqlite_master WHERE type = 'table' AND sql LIKE '%REFERENCES%'")
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		child, err := d.describe(text(row[0]))
		if err != nil {
			return nil, err
		}
		links.tables[child.Name] = child
		for _, reference := range child.References {
			links.add(child, reference)
		}
	}
	return links, nil
}

func (o *OwnLinks) add(child *schema.Table, reference schema.Reference) {
	parent, sent := o.schema.Named(reference.Table), o.schema.Named(child.Name)
	if parent == nil || len(reference.To) != len(parent.Key) {
		return
	}
	link := ownLink{child: child}
	for _, column := range parent.Key {
		at := slices.IndexFunc(reference.To, func(name string) bool { return parent.Column(name) == column })
		if at < 0 {
			return
		}
		name := child.Columns[reference.Columns[at]].Name
		if sent != nil && sent.Column(name) >= 0 {
			return
		}
		link.by = append(link.by, name)
	}
	o.to[parent] = append(o.to[parent], link)
}

// Lead reports whether any lead to the table.
func (o *OwnLinks) Lead(to *schema.Table) bool { return len(o.to[to]) > 0 }

// Referrers returns the rows that refer to the row with that key.
func (o *OwnLinks) Referrers(to *schema.Table, key []any) (found []Referrer, err error) {
	for _, link := range o.to[to] {
		names := identity(link.child)
		for _, c := range link.child.Columns {
			if !c.Generated && !slices.Contains(names, c.Name) {
				names = append(names, c.Name)
			}
		}
		sql := "SELECT " + list(names, "", ", ") + " FROM " + inMain(link.child.Name) +
			" WHERE " + list(link.by, " = ?", " AND ")
		err := o.d.conn.Query(sql, func(row []any) error {
			found = append(found, Referrer{Table: link.child.Name, By: link.by, Names: names, Values: row})
			return nil
		}, key...)
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// NoteFates sets those of the referrers of a row that has just been deleted.
func (o *OwnLinks) NoteFates(own *Own) error {
	for i := range own.Referrers {
		r := &own.Referrers[i]
		where, args := r.find(o.tables[r.Table], own.Key)
		found, err := o.d.conn.Int("SELECT count(*) FROM "+inMain(r.Table)+" WHERE "+where, args...)
		if err != nil {
			return err
		}
		r.Fate = Gone
		if found > 0 {
			r.Fate = Stayed
		}
	}
	return nil
}

// Attach makes the referrers refer to their row, which is back, now with that key.
// Those that a trigger deleted with it take the place of any that a trigger has
// just made for it. Attach returns the referrers that no longer fit their tables.
func (o *OwnLinks) Attach(own *Own, key []any) (unfit []Referrer, err error) {
	// A link by which any row stayed is not cleared.
	cleared := map[string]bool{}
	for _, r := range own.Referrers {
		cleared[r.link()] = cleared[r.link()] || r.Fate == Stayed
	}
	for _, r := range own.Referrers {
		child := o.tables[r.Table]
		if child == nil || !r.hasAll(identity(child)) {
			unfit = append(unfit, r)
			continue
		}
		err := o.attach(child, &r, own.Key, key, cleared)
		if refused(err) && !o.d.conn.Raw().AutoCommit() {
			unfit = append(unfit, r)
		} else if err != nil {
			return nil, err
		}
	}
	return unfit, nil
}

func (o *OwnLinks) attach(child *schema.Table, r *Referrer, from, to []any, cleared map[string]bool) error {
	sent := o.schema.Named(r.Table) != nil
	if !sent && !cleared[r.link()] {
		cleared[r.link()] = true
		if err := o.d.exec("DELETE FROM "+inMain(r.Table)+" WHERE "+list(r.By, " = ?", " AND "), to...); err != nil {
			return err
		}
	}
	if r.Fate != Gone && !sameValues(from, to) {
		if moved, err := o.repoint(child, r, from, to); err != nil || moved {
			return err
		}
	}
	if r.Fate == Stayed {
		return nil // if it is not there now, the application has deleted it
	}
	if moved, err := o.repoint(child, r, make([]any, len(from)), to); err != nil || moved || sent {
		return err
	}
	return o.insert(child, r, to)
}

func (r *Referrer) link() string { return list(append([]string{r.Table}, r.By...), "", ",") }

// repoint changes a referrer's reference, and reports whether it had the old one.
func (o *OwnLinks) repoint(child *schema.Table, r *Referrer, from, to []any) (bool, error) {
	where, args := r.find(child, from)
	sql := "UPDATE OR ABORT " + inMain(r.Table) + " SET " + list(r.By, " = ?", ", ") + " WHERE " + where
	changed, err := o.d.conn.Exec(sql, slices.Concat(to, args)...)
	return changed > 0, err
}

// insert puts a referrer back, with another rowid if its own has been given again.
func (o *OwnLinks) insert(child *schema.Table, r *Referrer, key []any) error {
	values := slices.Clone(r.Values)
	for i, name := range r.By {
		values[slices.Index(r.Names, name)] = key[i]
	}
	sql := "INSERT OR ABORT INTO " + inMain(r.Table) + " (" + list(r.Names, "", ", ") + ") VALUES (?" +
		strings.Repeat(", ?", len(values)-1) + ")"
	err := o.d.exec(sql, values...)
	if byRowID := child.RowID || len(child.Key) == 0; !refused(err) || !byRowID || slices.Contains(r.By, r.Names[0]) {
		return err
	}
	values[0] = nil
	return o.d.exec(sql, values...)
}

// find returns the condition that finds the referrer if it refers to that key.
func (r *Referrer) find(child *schema.Table, key []any) (where string, args []any) {
	names := slices.DeleteFunc(identity(child), func(name string) bool { return slices.Contains(r.By, name) })
	for _, name := range names {
		args = append(args, r.Values[slices.Index(r.Names, name)])
	}
	return list(append(names, r.By...), " IS ?", " AND "), append(args, key...)
}

func (r *Referrer) hasAll(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(r.Names, name) })
}

// identity names the columns that tell a table's rows apart.
func identity(t *schema.Table) []string {
	if len(t.Key) == 0 {
		return []string{sqlite.RowIDName(t)}
	}
	return t.Names(t.Key)
}

func sameValues(a, b []any) bool { return slices.EqualFunc(a, b, value.Same) }

func inMain(table string) string { return "main." + sqlite.Quote(table) }

// list quotes each name, puts a suffix after it, and joins them.
func list(names []string, suffix, separator string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = sqlite.Quote(name) + suffix
	}
	return strings.Join(parts, separator)
}
