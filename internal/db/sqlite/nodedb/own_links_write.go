package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
)

// Cascade runs the ON DELETE actions for a sent row that the hub has deleted.
func (o *ownLinks) Cascade(to *schema.Table, key []any) (*store.Orphans, error) {
	orphans := &store.Orphans{}
	for _, link := range o.byParent[value.Fold(to.Name)] {
		if err := o.cascadeDelete(link, key, orphans); err != nil {
			return nil, err
		}
	}
	return orphans, nil
}

// cascadeDelete runs one link's ON DELETE action on the rows that refer to these values.
func (o *ownLinks) cascadeDelete(link ownLink, values []any, orphans *store.Orphans) error {
	rows, err := o.referrers(link, values)
	if err != nil {
		return err
	}
	for _, r := range o.unreserved(rows) {
		err := o.runDeleteAction(link, &r, orphans)
		if o.isRecoverableRefusal(err) {
			orphans.Dangling++
		} else if err != nil {
			return err
		}
	}
	return nil
}

// runDeleteAction runs a link's ON DELETE action on one referrer. A sent row is never deleted: it loses its reference.
func (o *ownLinks) runDeleteAction(link ownLink, r *store.Referrer, orphans *store.Orphans) error {
	switch {
	case link.onDelete == "CASCADE" && !o.isInSentTable(r):
		return o.deleteWithReferrers(r, orphans)
	case link.onDelete == "CASCADE", link.onDelete == "SET NULL":
		_, err := o.repoint(r, make([]any, len(link.by)))
		return err
	}
	orphans.Dangling++
	return nil
}

func (o *ownLinks) deleteWithReferrers(r *store.Referrer, orphans *store.Orphans) error {
	deleted, err := o.delete(r)
	if err != nil {
		return err
	}
	if !deleted {
		return nil
	}
	orphans.Deleted = append(orphans.Deleted, *r)
	return o.eachLinkTo(r, func(link ownLink, values []any) error { return o.cascadeDelete(link, values, orphans) })
}

// repoint changes a referrer's reference, and reports whether the referrer was there with the old one.
func (o *ownLinks) repoint(r *store.Referrer, to []any) (bool, error) {
	where, args := whereOf(r, o.tables[r.Table])
	sql := "UPDATE OR ABORT " + sqlite.InMain(r.Table) + " SET " + quoteList(r.By, " = ?", ", ") + " WHERE " + where
	changed, err := o.d.conn.Exec(sql, slices.Concat(to, args)...)
	if err != nil {
		return false, err
	}
	if changed == 0 {
		return false, nil
	}
	if err := o.cascadeUpdate(r, r.ReferringTo(to)); err != nil {
		return false, err
	}
	return true, nil
}

// cascadeUpdate repoints the rows that refer to a referrer by columns that have changed.
func (o *ownLinks) cascadeUpdate(was, is *store.Referrer) error {
	return o.eachLinkTo(was, func(link ownLink, from []any) error {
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

// eachLinkTo calls each with every link that leads to a referrer, and the referrer's values in the link's targets.
func (o *ownLinks) eachLinkTo(r *store.Referrer, each func(link ownLink, values []any) error) error {
	for _, link := range o.byParent[value.Fold(r.Table)] {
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

// insert puts a referrer back, with another rowid if another row has taken its own.
func (o *ownLinks) insert(r *store.Referrer) error {
	sql := "INSERT OR ABORT INTO " + sqlite.InMain(r.Table) + " (" + quoteList(r.Names, "", ", ") + ") VALUES " +
		placeholders(len(r.Values))
	err := o.d.exec(sql, r.Values...)
	child := o.tables[r.Table]
	byRowID := child.RowID || len(child.Key) == 0
	if !isRefusal(err) || !byRowID || slices.Contains(r.By, r.Names[0]) {
		return err
	}
	return o.d.exec(sql, slices.Concat([]any{nil}, r.Values[1:])...)
}

// delete removes a referrer, and reports whether it was there.
func (o *ownLinks) delete(r *store.Referrer) (bool, error) {
	where, args := whereOf(r, o.tables[r.Table])
	deleted, err := o.d.conn.Exec("DELETE FROM "+sqlite.InMain(r.Table)+" WHERE "+where, args...)
	return deleted > 0, err
}

// overwrite gives the row with a referrer's identity that referrer's values.
func (o *ownLinks) overwrite(r *store.Referrer) error {
	where, args := whereOf(r, o.tables[r.Table])
	sql := "UPDATE OR ABORT " + sqlite.InMain(r.Table) + " SET " + quoteList(r.Names, " = ?", ", ") + " WHERE " + where
	return o.d.exec(sql, slices.Concat(r.Values, args)...)
}

// isRecoverableRefusal reports whether the node's schema has refused a write, and left the transaction open.
func (o *ownLinks) isRecoverableRefusal(err error) bool {
	return isRefusal(err) && o.d.conn.InTransaction()
}

func (o *ownLinks) isInSentTable(r *store.Referrer) bool { return o.schema.Named(r.Table) != nil }
