package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
)

// ownLinks implements store.OwnLinks: the foreign keys that the node has declared for itself, in its
// own tables and on its own columns. Post-comms runs with foreign keys off, so it keeps them by hand.
type ownLinks struct {
	d      *DB
	schema *schema.NodeSchema
	// byParent has the links by the folded name of their parent. Those to a sent table lead to its key.
	byParent map[string][]ownLink
	// tables has the tables that declare any foreign key, by name.
	tables map[string]*schema.Table
	// reserved has the referrers of rows that are out of their tables. They belong to no other row with that key.
	reserved map[value.Key]bool
}

// ownLink is one foreign key.
type ownLink struct {
	child *schema.Table
	// by names the child's columns, and targets the parent's.
	by, targets []string
	onDelete    string
}

// OwnLinks finds the node's own foreign keys, which hold for as long as the schema stays as it is.
// They take over what is reserved in former, which may be nil.
func (d *DB) OwnLinks(s *schema.NodeSchema, former store.OwnLinks) (store.OwnLinks, error) {
	links := &ownLinks{
		d:        d,
		schema:   s,
		byParent: map[string][]ownLink{},
		tables:   map[string]*schema.Table{},
		reserved: map[value.Key]bool{},
	}
	if former, ok := former.(*ownLinks); ok {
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

// add adds a foreign key, unless it uses a sent column, or refers to a sent table by other than its key.
func (o *ownLinks) add(child *schema.Table, reference schema.Reference) {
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
	o.byParent[parent] = append(o.byParent[parent], link)
}

// LeadTo reports whether any of the foreign keys refers to a table.
func (o *ownLinks) LeadTo(to *schema.Table) bool { return len(o.byParent[value.Fold(to.Name)]) > 0 }

// Reserve keeps the referrers of a row that is out for that row, until Attach.
func (o *ownLinks) Reserve(own *store.OwnData) {
	for _, r := range own.Referrers {
		if r.State != store.ReferrerGone {
			o.reserved[o.identify(&r)] = true
		}
	}
}

// Referrers returns the rows that refer to a sent row, but for those reserved for another.
func (o *ownLinks) Referrers(to *schema.Table, key []any) ([]store.Referrer, error) {
	all, err := o.AllReferrers(to, key)
	if err != nil {
		return nil, err
	}
	return o.unreserved(all), nil
}

func (o *ownLinks) unreserved(all []store.Referrer) []store.Referrer {
	return slices.DeleteFunc(all, func(r store.Referrer) bool {
		return len(o.reserved) > 0 && o.reserved[o.identify(&r)]
	})
}

// AllReferrers returns all rows that name that key, whichever row they mean.
func (o *ownLinks) AllReferrers(to *schema.Table, key []any) (found []store.Referrer, err error) {
	for _, link := range o.byParent[value.Fold(to.Name)] {
		rows, err := o.referrers(link, key)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// referrers returns the rows that refer to these values by one link. Their identityColumns come first.
func (o *ownLinks) referrers(link ownLink, values []any) (found []store.Referrer, err error) {
	names := identityColumns(link.child)
	for _, c := range link.child.Columns {
		if !c.Generated && !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	sql := "SELECT " + quoteList(names, "", ", ") + " FROM " + sqlite.InMain(link.child.Name) +
		" WHERE " + quoteList(link.by, " = ?", " AND ")
	err = o.d.conn.Query(sql, func(row []any) error {
		found = append(found, store.Referrer{Table: link.child.Name, By: link.by, Names: names, Values: row})
		return nil
	}, values...)
	return found, err
}

// NoteReferrerStates sets the states of the referrers of a row that has just been deleted.
func (o *ownLinks) NoteReferrerStates(to *schema.Table, own *store.OwnData) error {
	if len(own.Referrers) == 0 {
		return nil
	}
	left, err := o.Referrers(to, own.Key)
	if err != nil {
		return err
	}
	remaining := o.byIdentity(left)
	for i := range own.Referrers {
		r := &own.Referrers[i]
		switch now := remaining[o.identify(r)]; {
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

// byIdentity indexes referrers by what identify returns.
func (o *ownLinks) byIdentity(referrers []store.Referrer) map[value.Key]*store.Referrer {
	indexed := map[value.Key]*store.Referrer{}
	for i := range referrers {
		indexed[o.identify(&referrers[i])] = &referrers[i]
	}
	return indexed
}

// identify returns what tells a referrer from all others: its link, its row's identity, and its reference.
func (o *ownLinks) identify(r *store.Referrer) value.Key {
	parts := []value.Key{value.Kind{}.Key(linkName(*r))}
	if child := o.tables[r.Table]; child != nil {
		values, _ := r.Pick(slices.Concat(identityColumns(child), r.By))
		for _, v := range values {
			parts = append(parts, value.Kind{}.Key(v))
		}
	}
	return value.Join(parts)
}

// linkName spells the table and the columns of a referrer's foreign key.
func linkName(r store.Referrer) string {
	return quoteList(append([]string{r.Table}, r.By...), "", ",")
}

// whereOf returns the condition that finds the referrer by its identity and its reference.
func whereOf(r *store.Referrer, child *schema.Table) (where string, args []any) {
	names := slices.Concat(identityColumns(child), r.By)
	args, _ = r.Pick(names)
	return quoteList(names, " IS ?", " AND "), args
}

// findName returns the index of a name as SQLite compares names, or -1.
func findName(names []string, name string) int {
	return schema.Find(names, name, func(name string) string { return name })
}

// identityColumns names the columns that tell a table's rows apart.
func identityColumns(t *schema.Table) []string {
	if len(t.Key) == 0 {
		return []string{sqlite.RowIDName(t)}
	}
	return t.Names(t.Key)
}

func sameValues(a, b []any) bool { return slices.EqualFunc(a, b, value.Same) }
