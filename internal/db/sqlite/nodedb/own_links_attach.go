package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
)

// Attach makes the referrers refer to their row, which is back, now with that key. Those that a
// trigger deleted with the row take the place of any that a trigger has just made for it. taken says
// that another row has its former key. Attach returns the referrers that no longer fit their tables.
func (o *ownLinks) Attach(own *store.OwnData, key []any, taken bool) (unfit []store.Referrer, err error) {
	// kept has the links whose present rows are not to be deleted: those by which any row stayed,
	// and those that have been cleared already.
	kept := map[string]bool{}
	for _, r := range own.Referrers {
		if hasStayed(&r) {
			kept[linkName(r)] = true
		}
		delete(o.reserved, o.identify(&r))
	}
	for _, r := range own.Referrers {
		child := o.tables[r.Table]
		if child == nil || !r.HasAll(identityColumns(child)) {
			unfit = append(unfit, r)
			continue
		}
		err := o.clearAndAttach(&r, key, taken, kept)
		if o.isRecoverableRefusal(err) {
			unfit = append(unfit, r)
		} else if err != nil {
			return nil, err
		}
	}
	return unfit, nil
}

// hasStayed reports whether a referrer stayed in its table when the row that it refers to left.
func hasStayed(r *store.Referrer) bool {
	return r.State == store.ReferrerUnchanged || r.State == store.ReferrerChanged
}

// clearAndAttach is attach, after deleting the rows that now refer to key by r's link, unless that is in kept.
func (o *ownLinks) clearAndAttach(r *store.Referrer, key []any, taken bool, kept map[string]bool) error {
	if link := linkName(*r); !kept[link] && !o.isInSentTable(r) {
		kept[link] = true
		sql := "DELETE FROM " + sqlite.InMain(r.Table) + " WHERE " + quoteList(r.By, " = ?", " AND ")
		if err := o.d.exec(sql, key...); err != nil {
			return err
		}
	}
	return o.attach(r, key, taken)
}

// attach makes one referrer refer to key. It changes the referrer's reference if that is the old
// key or has been cleared, and otherwise inserts the referrer again.
func (o *ownLinks) attach(r *store.Referrer, key []any, taken bool) error {
	moved, err := o.repointFromOldKey(r, key, taken)
	if err != nil {
		return err
	}
	if moved || hasStayed(r) {
		return nil // if it stayed and is not there now, the application has deleted it
	}
	cleared := r.ReferringTo(make([]any, len(key)))
	moved, err = o.repoint(cleared, key)
	if err != nil {
		return err
	}
	if moved || o.isInSentTable(r) {
		return nil
	}
	if err := o.insert(r.ReferringTo(key)); err != nil {
		return err
	}
	return o.cascadeUpdate(r, r.ReferringTo(key))
}

// repointFromOldKey is repoint for a referrer that may still be in its table, referring to another key.
func (o *ownLinks) repointFromOldKey(r *store.Referrer, key []any, taken bool) (moved bool, err error) {
	from, _ := r.Pick(r.By)
	if r.State == store.ReferrerGone || sameValues(from, key) {
		return false, nil
	}
	now, err := o.findAgain(r, taken)
	if err != nil {
		return false, err
	}
	if now == nil {
		return false, nil
	}
	return o.repoint(now, key)
}

// findAgain returns a referrer with the identity that it has now, or nil. A rowid that is no
// column may have changed, or gone to another row. So such a referrer is known by its values,
// and by its rowid only if no other row's referrers can be taken for it.
func (o *ownLinks) findAgain(r *store.Referrer, taken bool) (*store.Referrer, error) {
	child := o.tables[r.Table]
	if len(child.Key) > 0 {
		return r, nil
	}
	names := slices.DeleteFunc(slices.Clone(r.Names[1:]), func(name string) bool { return child.Column(name) < 0 })
	values, _ := r.Pick(names)
	sql := "SELECT " + r.Names[0] + " FROM " + sqlite.InMain(r.Table) +
		" WHERE " + quoteList(names, " IS ?", " AND ") + " LIMIT 1"
	row, err := o.d.conn.Row(sql, values...)
	if err != nil {
		return nil, err
	}
	switch {
	case row == nil && taken:
		return nil, nil
	case row == nil:
		return r, nil
	}
	now := *r
	now.Values = slices.Concat(row, r.Values[1:])
	return &now, nil
}

// Reset makes the referrers of a row that has just been inserted again what AllReferrers gave
// before that, since the node's triggers have taken the row for a new one. It leaves the referrers
// that triggers changed when the row went, since triggers have now changed them back.
func (o *ownLinks) Reset(to *schema.Table, key []any, own *store.OwnData, before []store.Referrer) error {
	after, err := o.AllReferrers(to, key)
	if err != nil {
		return err
	}
	were := o.byIdentity(before)
	are := o.byIdentity(after)
	saved := o.byIdentity(own.Referrers)
	for _, r := range slices.Concat(after, before) {
		id := o.identify(&r)
		was, is := were[id], are[id]
		delete(were, id)
		delete(are, id)
		changedBack := saved[id] != nil && saved[id].State == store.ReferrerChanged
		if changedBack || o.isInSentTable(&r) {
			continue
		}
		if err := o.revert(was, is); err != nil && !o.isRecoverableRefusal(err) {
			return err
		}
	}
	return nil
}

// revert takes a referrer from what it is to what it was. Either may be nil.
func (o *ownLinks) revert(was, is *store.Referrer) error {
	switch {
	case was == nil && is == nil:
		return nil
	case was == nil:
		_, err := o.delete(is)
		return err
	case is == nil:
		return o.insert(was)
	case sameValues(was.Values, is.Values):
		return nil
	}
	return o.overwrite(was)
}
