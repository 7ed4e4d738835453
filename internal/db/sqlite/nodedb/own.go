package nodedb

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Own is what the node has attached to a sent row, and never sends.
type Own struct {
	// Names and Values are those of the node's own columns.
	Names  []string
	Values []any
	// Key is the key by which the Referrers were left referring to the row.
	Key       []any
	Referrers []Referrer
	// Row has the row's sent values, as an Insert. It is nil where only the node's own
	// columns are known.
	Row *txfile.Change
	// Moved is set if the row itself has stayed at Key, and its change of key is what is out.
	Moved bool
}

// Empty reports whether there is nothing to keep.
func (o *Own) Empty() bool { return len(o.Names)+len(o.Referrers) == 0 && o.Row == nil }

// Unique reports whether it has values that the tables lack while its row is out.
func (o *Own) Unique() bool {
	return !o.Moved && (len(o.Gone()) > 0 || slices.ContainsFunc(o.Values, func(v any) bool { return v != nil }))
}

// Gone returns the referrers that are no longer in their tables.
func (o *Own) Gone() []Referrer {
	return slices.DeleteFunc(slices.Clone(o.Referrers), func(r Referrer) bool { return r.Fate != Gone })
}

// Standing says what is at the key of a kept row meanwhile.
type Standing uint8

// The standings.
const (
	Vacant     Standing = iota // nothing; a row that is found there later is another
	Replacing                  // the row that its transaction deleted and saved again
	Shared                     // the hub's row, with the same attachments; adoption could not tell them apart
	Succeeding                 // as Replacing, but the deleted row is out too, and lacks the referrers
)

// Kept names the Own of a row that a transaction made, while that row is out of its table.
type Kept struct {
	ID int64
	// Tx is that transaction, and Base its base.
	Tx, Base uint64
	// Change numbers the change that made the row, from 1, or is 0 where that is not known.
	Change   int
	Standing Standing
	Table    txfile.TableID
	Key      []any
}

// Keep stores an Own, and gives k its ID.
func (d *DB) Keep(k *Kept, own *Own) (err error) {
	k.ID, err = d.conn.Int("INSERT INTO satchel_own VALUES (NULL, 0, 0, 0, ?, x'', x'', ?) RETURNING id", k.Table, k.Change)
	if err != nil {
		return err
	}
	if err := d.SaveOwn(k, own); err != nil {
		return err
	}
	return d.SaveKept(k)
}

// SaveOwn replaces what is kept under k.
func (d *DB) SaveOwn(k *Kept, own *Own) error {
	var row, moved []any
	if own.Row != nil {
		stored, err := encode(*own.Row)
		if err != nil {
			return err
		}
		row = []any{stored}
	}
	if own.Moved {
		moved = []any{int64(1)}
	}
	lists := [][]any{toValues(own.Names), own.Values, own.Key, moved, row}
	for _, r := range own.Referrers {
		lists = append(lists, []any{r.Table, int64(r.Fate)}, toValues(r.By), toValues(r.Names), r.Values)
	}
	content, err := appendLists(nil, lists...)
	if err != nil {
		return err
	}
	return d.exec("UPDATE satchel_own SET content = ? WHERE id = ?", content, k.ID)
}

// SaveKept stores a change to k.
func (d *DB) SaveKept(k *Kept) error {
	key, err := appendLists(nil, k.Key)
	if err != nil {
		return err
	}
	return d.exec("UPDATE satchel_own SET tx = ?, base = ?, standing = ?, key = ? WHERE id = ?",
		k.Tx, k.Base, k.Standing, key, k.ID)
}

// AllKept returns all that Keep has stored, oldest first.
func (d *DB) AllKept() (all []*Kept, err error) {
	err = d.conn.Query("SELECT id, tx, base, standing, tbl, key, change FROM satchel_own ORDER BY id", func(row []any) error {
		d.decoder.start(row[5])
		all = append(all, &Kept{
			ID: integer(row[0]), Tx: uint64(integer(row[1])), Base: uint64(integer(row[2])), Change: int(integer(row[6])),
			Standing: Standing(integer(row[3])), Table: txfile.TableID(integer(row[4])), Key: d.decoder.values(),
		})
		return nil
	})
	return all, err
}

// OwnOf reads what is kept under k.
func (d *DB) OwnOf(k *Kept) (*Own, error) {
	row, err := d.conn.Row("SELECT content FROM satchel_own WHERE id = ?", k.ID)
	if row == nil {
		return &Own{}, err
	}
	r := &d.decoder
	r.start(row[0])
	own := &Own{Names: toNames(r.values()), Values: r.values(), Key: r.values(), Moved: r.values() != nil}
	sent := r.values()
	for len(r.rest) > 0 && !r.bad {
		if head := r.values(); len(head) == 2 {
			referrer := Referrer{Table: text(head[0]), Fate: Fate(integer(head[1]))}
			referrer.By, referrer.Names, referrer.Values = toNames(r.values()), toNames(r.values()), r.values()
			own.Referrers = append(own.Referrers, referrer)
		}
	}
	if r.bad {
		return nil, fmt.Errorf("row %d of satchel_own cannot be read; delete it: %w", k.ID, ErrLogDamaged)
	}
	if sent == nil {
		return own, nil
	}
	insert, err := r.decode(sent[0])
	own.Row = &insert
	return own, err
}

// renameKept gives the node's own columns of a table their new names in all that is kept.
func (d *DB) renameKept(table txfile.TableID, names map[string]string) error {
	all, err := d.AllKept()
	if err != nil {
		return err
	}
	for _, k := range all {
		if k.Table != table {
			continue
		}
		own, err := d.OwnOf(k)
		if err != nil {
			return err
		}
		for i, name := range own.Names {
			own.Names[i] = cmp.Or(names[name], name)
		}
		if err := d.SaveOwn(k, own); err != nil {
			return err
		}
	}
	// Names may swap, so the rows are made anew.
	deleted, err := d.conn.Rows("DELETE FROM satchel_own_deleted WHERE tbl = ? RETURNING *", table)
	if err != nil {
		return err
	}
	for _, row := range deleted {
		row[3] = cmp.Or(names[text(row[3])], text(row[3]))
		if err := d.exec("INSERT OR IGNORE INTO satchel_own_deleted VALUES (?, ?, ?, ?, ?)", row...); err != nil {
			return err
		}
	}
	return nil
}

// DropKept forgets what is kept under k.
func (d *DB) DropKept(k *Kept) error { return d.exec("DELETE FROM satchel_own WHERE id = ?", k.ID) }

// KeepDeleted stores a value of the node's own from a row that a transaction
// deletes. Of several rows with one key, the first is the one that was there before.
func (d *DB) KeepDeleted(tx uint64, row schema.Row, name string, v any) error {
	return d.exec("INSERT OR IGNORE INTO satchel_own_deleted VALUES (?, ?, ?, ?, ?)",
		tx, row.Table, row.Key.Bytes(), name, v)
}

// Deleted returns what KeepDeleted has for a row.
func (d *DB) Deleted(tx uint64, row schema.Row) (*Own, error) {
	own := &Own{}
	const sql = "SELECT col, value FROM satchel_own_deleted WHERE tx = ? AND tbl = ? AND key = ?"
	err := d.conn.Query(sql, func(found []any) error {
		own.Names, own.Values = append(own.Names, text(found[0])), append(own.Values, found[1])
		return nil
	}, tx, row.Table, row.Key.Bytes())
	return own, err
}

// ForgetDeleted drops all that KeepDeleted has stored.
func (d *DB) ForgetDeleted() error { return d.exec("DELETE FROM satchel_own_deleted WHERE tx >= 0") }

func toValues(names []string) []any {
	values := make([]any, len(names))
	for i, name := range names {
		values[i] = name
	}
	return values
}

func toNames(values []any) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = text(v)
	}
	return names
}
