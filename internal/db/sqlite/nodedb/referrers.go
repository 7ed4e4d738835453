package nodedb

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
)

// OwnLinks are the foreign keys that the node has declared for itself, in its own tables
// and on its own columns. Post-comms runs with foreign keys off, so it keeps them by hand.
type OwnLinks struct {
	d      *DB
	schema *schema.Node
	// to has them by the folded name of the parent. Those to a sent table lead to its key.
	to     map[string][]ownLink
	tables map[string]*schema.Table
	// reserved has the referrers of rows that are out. They belong to no other row with that key.
	reserved map[value.Key]bool
}

type ownLink struct {
	child *schema.Table
	// by names the child's columns, and targets the parent's.
	by, targets []string
	onDelete    string
}

// OwnLinks finds them, for as long as the schema stays as it is. They take over what is
// reserved in former, which may be nil.
func (d *DB) OwnLinks(s *schema.Node, former store.OwnLinks) (store.OwnLinks, error) {
	links := &OwnLinks{
		d: d, schema: s, to: map[string][]ownLink{}, tables: map[string]*schema.Table{}, reserved: map[value.Key]bool{},
	}
	if former, ok := former.(*OwnLinks); ok {
		links.reserved = former.reserved
	}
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
	link := ownLink{child: child, targets: reference.To, onDelete: reference.OnDelete}
	if parent := o.schema.Named(reference.Table); parent != nil {
		link.targets = parent.Names(parent.Key)
	}
	if len(link.targets) != len(reference.Columns) {
		return
	}
	sent := o.schema.Named(child.Name)
	for _, target := range link.targets {
		at := findName(reference.To, target)
		if at < 0 {
			return
		}
		name := child.Columns[reference.Columns[at]].Name
		if sent != nil && sent.Column(name) >= 0 {
			return
		}
		link.by = append(link.by, name)
	}
	parent := value.Fold(reference.Table)
	o.to[parent] = append(o.to[parent], link)
}

// LeadTo reports whether any lead to the table.
func (o *OwnLinks) LeadTo(to *schema.Table) bool { return len(o.to[value.Fold(to.Name)]) > 0 }

// Reserve keeps the referrers of a row that is out for that row, until Attach.
func (o *OwnLinks) Reserve(own *store.OwnData) {
	for _, r := range own.Referrers {
		if r.State != store.ReferrerGone {
			o.reserved[o.name(&r)] = true
		}
	}
}

// Referrers returns those of the sent row with that key.
func (o *OwnLinks) Referrers(to *schema.Table, key []any) ([]store.Referrer, error) {
	all, err := o.AllReferrers(to, key)
	return o.unreserved(all), err
}

func (o *OwnLinks) unreserved(all []store.Referrer) []store.Referrer {
	return slices.DeleteFunc(all, func(r store.Referrer) bool { return len(o.reserved) > 0 && o.reserved[o.name(&r)] })
}

// AllReferrers returns all rows that name that key, whichever row they mean.
func (o *OwnLinks) AllReferrers(to *schema.Table, key []any) (found []store.Referrer, err error) {
	for _, link := range o.to[value.Fold(to.Name)] {
		rows, err := o.referrers(link, key)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

func (o *OwnLinks) referrers(link ownLink, values []any) (found []store.Referrer, err error) {
	names := identity(link.child)
	for _, c := range link.child.Columns {
		if !c.Generated && !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	sql := "SELECT " + list(names, "", ", ") + " FROM " + sqlite.InMain(link.child.Name) +
		" WHERE " + list(link.by, " = ?", " AND ")
	err = o.d.conn.Query(sql, func(row []any) error {
		found = append(found, store.Referrer{Table: link.child.Name, By: link.by, Names: names, Values: row})
		return nil
	}, values...)
	return found, err
}

// byName indexes referrers by their links, identities and references.
func (o *OwnLinks) byName(referrers []store.Referrer) map[value.Key]*store.Referrer {
	named := map[value.Key]*store.Referrer{}
	for i := range referrers {
		named[o.name(&referrers[i])] = &referrers[i]
	}
	return named
}

func (o *OwnLinks) name(r *store.Referrer) value.Key {
	parts := []value.Key{value.Kind{}.Key(linkOf(*r))}
	if child := o.tables[r.Table]; child != nil {
		values, _ := r.Pick(slices.Concat(identity(child), r.By))
		for _, v := range values {
			parts = append(parts, value.Kind{}.Key(v))
		}
	}
	return value.Join(parts)
}

// NoteReferrerStates sets those of the referrers of a row that has just been deleted.
func (o *OwnLinks) NoteReferrerStates(to *schema.Table, own *store.OwnData) error {
	if len(own.Referrers) == 0 {
		return nil
	}
	left, err := o.Referrers(to, own.Key)
	if err != nil {
		return err
	}
	named := o.byName(left)
	for i := range own.Referrers {
		r := &own.Referrers[i]
		switch now := named[o.name(r)]; {
		case now == nil:
			r.State = store.ReferrerGone
		case sameValues(now.Values, r.Values):
			r.State = store.ReferrerUnchanged
		default:
			r.State = store.ReferrerChanged
		}
	}
	return nil
}

func linkOf(r store.Referrer) string { return list(append([]string{r.Table}, r.By...), "", ",") }

// whereOf returns the condition that finds the referrer by its identity and its reference.
func whereOf(r *store.Referrer, child *schema.Table) (where string, args []any) {
	names := slices.Concat(identity(child), r.By)
	args, _ = r.Pick(names)
	return list(names, " IS ?", " AND "), args
}

func findName(names []string, name string) int {
	return schema.Find(names, name, func(name string) string { return name })
}

// identity names the columns that tell a table's rows apart.
func identity(t *schema.Table) []string {
	if len(t.Key) == 0 {
		return []string{sqlite.RowIDName(t)}
	}
	return t.Names(t.Key)
}

func sameValues(a, b []any) bool { return slices.EqualFunc(a, b, value.Same) }

// list quotes each name, puts a suffix after it, and joins them.
func list(names []string, suffix, separator string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = sqlite.Quote(name) + suffix
	}
	return strings.Join(parts, separator)
}
