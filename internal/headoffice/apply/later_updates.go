package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// rowColumn is one column of a row.
type rowColumn struct {
	row    schema.Row
	column txfile.ColumnID
}

// laterUpdates has the last transaction that updates each reference, of those in
// an incarnation's waiting files from number first on.
type laterUpdates struct {
	incarnation txfile.Incarnation
	first       uint64
	last        map[rowColumn]uint64
}

// movedLater reports whether a transaction after the one in hand updates any of those
// columns of a row. A reject that is retried has no later ones.
func (a *attempt) movedLater(t *table, key []any, columns []int) (bool, error) {
	u := a.work.upload
	if u == nil {
		return false, nil
	}
	if r := a.session.laterUpdates; r == nil || r.incarnation != u.Incarnation || r.first > u.Position.Number {
		if err := a.session.readLaterUpdates(u); err != nil {
			return false, err
		}
	}
	return slices.ContainsFunc(columns, func(column int) bool {
		return a.session.laterUpdates.last[rowColumn{t.Row(key), t.Columns[column].ID}] > a.tx.Number
	}), nil
}

func (s *Session) readLaterUpdates(u *Upload) error {
	r := &laterUpdates{incarnation: u.Incarnation, first: u.Position.Number, last: map[rowColumn]uint64{}}
	for ; u != nil; u = u.following() {
		number := u.Txs
		for group, err := range u.Groups {
			if err != nil {
				return err
			}
			for _, tx := range group {
				number++
				err := txfile.Each(tx.changes, func(c txfile.Change) error { return s.catalog.noteLaterUpdate(r, number, c) })
				if err != nil {
					return err
				}
			}
		}
	}
	s.laterUpdates = r
	return nil
}

func (cat *catalog) noteLaterUpdate(r *laterUpdates, tx uint64, c txfile.Change) error {
	t := cat.tables[c.Table]
	if t == nil || c.Op != txfile.Update || len(c.Key) != len(t.Key) || !wellFormed(c) {
		return nil
	}
	if !slices.ContainsFunc(t.parents, func(l parentLink) bool { return t.Writes(c, l.Columns) }) {
		return nil
	}
	key, err := cat.canonicalKey(t, c.Key)
	if err != nil {
		return engine.Trouble(err)
	}
	for _, id := range c.Columns {
		r.last[rowColumn{t.Row(key), id}] = tx
	}
	return nil
}

// following returns the next file of the chain, if that is at hand.
func (u *Upload) following() *Upload {
	if u.Next == nil {
		return nil
	}
	next := u.Next()
	if next == nil || next.Address != u.Address || next.Previous != u.Position {
		return nil
	}
	return next
}
