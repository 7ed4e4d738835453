package nodedb

import (
	"cmp"
	"fmt"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// AddSavedRow stores an OwnData, and gives k its ID.
func (d *DB) AddSavedRow(k *store.SavedRow, own *store.OwnData) (err error) {
	k.ID, err = d.conn.Int("INSERT INTO satchel_own VALUES (NULL, 0, 0, 0, ?, x'', x'', ?) RETURNING id", k.Table, k.Change)
	if err != nil {
		return err
	}
	if err := d.UpdateOwnData(k, own); err != nil {
		return err
	}
	return d.UpdateSavedRow(k)
}

// UpdateOwnData replaces what is kept under k.
func (d *DB) UpdateOwnData(k *store.SavedRow, own *store.OwnData) error {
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
		lists = append(lists, []any{r.Table, int64(r.State)}, toValues(r.By), toValues(r.Names), r.Values)
	}
	content, err := appendLists(nil, lists...)
	if err != nil {
		return err
	}
	return d.exec("UPDATE satchel_own SET content = ? WHERE id = ?", content, k.ID)
}

// UpdateSavedRow stores a change to k.
func (d *DB) UpdateSavedRow(k *store.SavedRow) error {
	key, err := appendLists(nil, k.Key)
	if err != nil {
		return err
	}
	return d.exec("UPDATE satchel_own SET tx = ?, base = ?, standing = ?, key = ? WHERE id = ?",
		k.Tx, k.Base, k.KeyState, key, k.ID)
}

// SavedRows returns all that AddSavedRow has stored, oldest first.
func (d *DB) SavedRows() (all []*store.SavedRow, err error) {
	err = d.conn.Query("SELECT id, tx, base, standing, tbl, key, change FROM satchel_own ORDER BY id", func(row []any) error {
		d.decoder.start(row[5])
		all = append(all, &store.SavedRow{
			ID: integer(row[0]), Tx: uint64(integer(row[1])), Base: uint64(integer(row[2])), Change: int(integer(row[6])),
			KeyState: store.KeyState(integer(row[3])), Table: txfile.TableID(integer(row[4])), Key: d.decoder.values(),
		})
		return nil
	})
	return all, err
}

// OwnDataOf reads what is kept under k.
func (d *DB) OwnDataOf(k *store.SavedRow) (*store.OwnData, error) {
	row, err := d.conn.Row("SELECT content FROM satchel_own WHERE id = ?", k.ID)
	if row == nil {
		return &store.OwnData{}, err
	}
	r := &d.decoder
	r.start(row[0])
	own := &store.OwnData{Names: toNames(r.values()), Values: r.values(), Key: r.values(), Moved: r.values() != nil}
	sent := r.values()
	for len(r.rest) > 0 && !r.bad {
		if head := r.values(); len(head) == 2 {
			referrer := store.Referrer{Table: text(head[0]), State: store.ReferrerState(integer(head[1]))}
			referrer.By, referrer.Names, referrer.Values = toNames(r.values()), toNames(r.values()), r.values()
			own.Referrers = append(own.Referrers, referrer)
		}
	}
	if r.bad {
		return nil, fmt.Errorf("row %d of satchel_own cannot be read; delete it: %w", k.ID, store.ErrLogDamaged)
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
	all, err := d.SavedRows()
	if err != nil {
		return err
	}
	for _, k := range all {
		if k.Table != table {
			continue
		}
		own, err := d.OwnDataOf(k)
		if err != nil {
			return err
		}
		for i, name := range own.Names {
			own.Names[i] = cmp.Or(names[name], name)
		}
		if err := d.UpdateOwnData(k, own); err != nil {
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

// DropSavedRow forgets what is kept under k.
func (d *DB) DropSavedRow(k *store.SavedRow) error {
	return d.exec("DELETE FROM satchel_own WHERE id = ?", k.ID)
}

// SaveDeletedValue stores a value of the node's own from a row that a transaction
// deletes. Of several rows with one key, the first is the one that was there before.
func (d *DB) SaveDeletedValue(tx uint64, row schema.Row, name string, v any) error {
	return d.exec("INSERT OR IGNORE INTO satchel_own_deleted VALUES (?, ?, ?, ?, ?)",
		tx, row.Table, row.Key.Bytes(), name, v)
}

// DeletedValues returns what SaveDeletedValue has for a row.
func (d *DB) DeletedValues(tx uint64, row schema.Row) (*store.OwnData, error) {
	own := &store.OwnData{}
	const sql = "SELECT col, value FROM satchel_own_deleted WHERE tx = ? AND tbl = ? AND key = ?"
	err := d.conn.Query(sql, func(found []any) error {
		own.Names, own.Values = append(own.Names, text(found[0])), append(own.Values, found[1])
		return nil
	}, tx, row.Table, row.Key.Bytes())
	return own, err
}

// ForgetDeletedValues drops all that SaveDeletedValue has stored.
func (d *DB) ForgetDeletedValues() error {
	return d.exec("DELETE FROM satchel_own_deleted WHERE tx >= 0")
}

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
