package nodedb

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
)

// Attach makes the referrers refer to their row, which is back, now with that key.
// Those that a trigger deleted with it take the place of any that a trigger has
// just made for it. taken says that another row has its former key. Attach returns the
// referrers that no longer fit their tables.
func (o *OwnLinks) Attach(own *store.OwnData, key []any, taken bool) (unfit []store.Referrer, err error) {
	// A link by which any row stayed is not cleared.
	cleared := map[string]bool{}
	for _, r := range own.Referrers {
		cleared[linkOf(r)] = cleared[linkOf(r)] || r.State == store.ReferrerUnchanged || r.State == store.ReferrerChanged
		delete(o.reserved, o.name(&r))
	}
	for _, r := range own.Referrers {
		child := o.tables[r.Table]
		if child == nil || !r.HasAll(identity(child)) {
			unfit = append(unfit, r)
			continue
		}
		var err error
		if !cleared[linkOf(r)] && !o.inSentTable(&r) {
			cleared[linkOf(r)] = true
			err = o.d.exec("DELETE FROM "+sqlite.InMain(r.Table)+" WHERE "+list(r.By, " = ?", " AND "), key...)
		}
		if err == nil {
			err = o.attach(&r, key, taken)
		}
		if o.declined(err) {
			unfit = append(unfit, r)
		} else if err != nil {
			return nil, err
		}
	}
	return unfit, nil
}

// declined reports whether the node's schema has refused a write, and left the transaction open.
func (o *OwnLinks) declined(err error) bool { return refused(err) && o.d.conn.InTransaction() }

func (o *OwnLinks) inSentTable(r *store.Referrer) bool { return o.schema.Named(r.Table) != nil }

func (o *OwnLinks) attach(r *store.Referrer, key []any, taken bool) error {
	from, _ := r.Pick(r.By)
	if r.State != store.ReferrerGone && !sameValues(from, key) {
		now, err := o.findAgain(r, taken)
		if err != nil {
			return err
		}
		if now != nil {
			moved, err := o.repoint(now, key)
			if err != nil || moved {
				return err
			}
		}
	}
	if r.State == store.ReferrerUnchanged || r.State == store.ReferrerChanged {
		return nil // if it is not there now, the application has deleted it
	}
	cleared := r.ReferringTo(make([]any, len(key)))
	moved, err := o.repoint(cleared, key)
	if err != nil || moved || o.inSentTable(r) {
		return err
	}
	if err := o.insert(r.ReferringTo(key)); err != nil {
		return err
	}
	return o.follow(r, r.ReferringTo(key))
}

// findAgain returns a referrer with the identity that it has now, or nil. A rowid that is no
// column may have changed, or gone to another row. So such a referrer is known by its values,
// and by its rowid only if no other row's referrers can be taken for it.
func (o *OwnLinks) findAgain(r *store.Referrer, taken bool) (*store.Referrer, error) {
	child := o.tables[r.Table]
	if len(child.Key) > 0 {
		return r, nil
	}
	names := slices.DeleteFunc(slices.Clone(r.Names[1:]), func(name string) bool { return child.Column(name) < 0 })
	values, _ := r.Pick(names)
	sql := "SELECT " + r.Names[0] + " FROM " + sqlite.InMain(r.Table) + " WHERE " + list(names, " IS ?", " AND ") + " LIMIT 1"
	row, err := o.d.conn.Row(sql, values...)
	switch {
	case err != nil, row == nil && taken:
		return nil, err
	case row == nil:
		return r, nil
	}
	now := *r
	now.Values = slices.Concat(row, r.Values[1:])
	return &now, nil
}

// repoint changes a referrer's reference, and reports whether it had the old one.
func (o *OwnLinks) repoint(r *store.Referrer, to []any) (bool, error) {
	where, args := whereOf(r, o.tables[r.Table])
	sql := "UPDATE OR ABORT " + sqlite.InMain(r.Table) + " SET " + list(r.By, " = ?", ", ") + " WHERE " + where
	changed, err := o.d.conn.Exec(sql, slices.Concat(to, args)...)
	if err != nil || changed == 0 {
		return false, err
	}
	return true, o.follow(r, r.ReferringTo(to))
}

// follow moves the rows that refer to a referrer by columns that have changed.
func (o *OwnLinks) follow(was, is *store.Referrer) error {
	return o.eachBelow(was, func(link ownLink, from []any) error {
		to, _ := is.Pick(link.targets)
		if sameValues(from, to) {
			return nil
		}
		rows, err := o.referrers(link, from)
		if err != nil {
			return err
		}
		for _, r := range rows {
			if _, err := o.repoint(&r, to); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachBelow gives the links that lead to a referrer, each with its values there.
func (o *OwnLinks) eachBelow(r *store.Referrer, each func(link ownLink, values []any) error) error {
	for _, link := range o.to[value.Fold(r.Table)] {
		values, known := r.Pick(link.targets)
		if !known {
			continue
		}
		if err := each(link, values); err != nil {
			return err
		}
	}
	return nil
}

// insert puts a referrer back, with another rowid if its own has been given again.
func (o *OwnLinks) insert(r *store.Referrer) error {
	sql := "INSERT OR ABORT INTO " + sqlite.InMain(r.Table) + " (" + list(r.Names, "", ", ") + ") VALUES (?" +
		strings.Repeat(", ?", len(r.Values)-1) + ")"
	err := o.d.exec(sql, r.Values...)
	child := o.tables[r.Table]
	byRowID := child.RowID || len(child.Key) == 0
	if !refused(err) || !byRowID || slices.Contains(r.By, r.Names[0]) {
		return err
	}
	return o.d.exec(sql, slices.Concat([]any{nil}, r.Values[1:])...)
}

// delete removes a referrer, and reports whether it was there.
func (o *OwnLinks) delete(r *store.Referrer) (bool, error) {
	where, args := whereOf(r, o.tables[r.Table])
	deleted, err := o.d.conn.Exec("DELETE FROM "+sqlite.InMain(r.Table)+" WHERE "+where, args...)
	return deleted > 0, err
}

// overwrite gives the row with a referrer's identity that referrer's values.
func (o *OwnLinks) overwrite(r *store.Referrer) error {
	where, args := whereOf(r, o.tables[r.Table])
	sql := "UPDATE OR ABORT " + sqlite.InMain(r.Table) + " SET " + list(r.Names, " = ?", ", ") + " WHERE " + where
	return o.d.exec(sql, slices.Concat(r.Values, args)...)
}

// Reset makes the referrers of a row, which has just been inserted again, what AllReferrers gave
// before that: the node's triggers have taken it for a new one. It leaves those that
// triggers changed when the row went, since they have now changed them back.
func (o *OwnLinks) Reset(to *schema.Table, key []any, own *store.OwnData, before []store.Referrer) error {
	after, err := o.AllReferrers(to, key)
	if err != nil {
		return err
	}
	were, are, taken := o.byName(before), o.byName(after), o.byName(own.Referrers)
	for _, r := range slices.Concat(after, before) {
		name := o.name(&r)
		was, is := were[name], are[name]
		delete(were, name)
		delete(are, name)
		var err error
		switch {
		case was == nil && is == nil, o.inSentTable(&r), taken[name] != nil && taken[name].State == store.ReferrerChanged:
		case was == nil:
			_, err = o.delete(is)
		case is == nil:
			err = o.insert(was)
		case !sameValues(was.Values, is.Values):
			err = o.overwrite(was)
		}
		if err != nil && !o.declined(err) {
			return err
		}
	}
	return nil
}

// Cascade runs the ON DELETE actions for a sent row that the hub has deleted.
func (o *OwnLinks) Cascade(to *schema.Table, key []any) (*store.Orphans, error) {
	orphans := &store.Orphans{}
	for _, link := range o.to[value.Fold(to.Name)] {
		if err := o.cascade(link, key, orphans); err != nil {
			return nil, err
		}
	}
	return orphans, nil
}

func (o *OwnLinks) cascade(link ownLink, values []any, orphans *store.Orphans) error {
	rows, err := o.referrers(link, values)
	if err != nil {
		return err
	}
	for _, r := range o.unreserved(rows) {
		var err error
		switch {
		case link.onDelete == "CASCADE" && !o.inSentTable(&r):
			err = o.deleteWithReferrers(&r, orphans)
		case link.onDelete == "CASCADE", link.onDelete == "SET NULL":
			_, err = o.repoint(&r, make([]any, len(values)))
		default:
			orphans.Dangling++
		}
		if o.declined(err) {
			orphans.Dangling++
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (o *OwnLinks) deleteWithReferrers(r *store.Referrer, orphans *store.Orphans) error {
	deleted, err := o.delete(r)
	if !deleted {
		return err
	}
	orphans.Deleted = append(orphans.Deleted, *r)
	return o.eachBelow(r, func(link ownLink, values []any) error { return o.cascade(link, values, orphans) })
}
