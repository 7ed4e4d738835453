package nodedb

import (
	"cmp"
	"fmt"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// AddSavedRow stores own under saved, and gives saved its ID.
func (d *DB) AddSavedRow(saved *store.SavedRow, own *store.OwnData) error {
	const sql = "INSERT INTO satchel_own VALUES (NULL, 0, 0, 0, ?, x'', x'', ?) RETURNING id"
	id, err := d.conn.Int(sql, saved.Table, saved.Change)
	if err != nil {
		return err
	}
	saved.ID = id
	if err := d.UpdateOwnData(saved, own); err != nil {
		return err
	}
	return d.UpdateSavedRow(saved)
}

// UpdateSavedRow stores a change to the fields of saved.
func (d *DB) UpdateSavedRow(saved *store.SavedRow) error {
	key, err := appendLists(nil, saved.Key)
	if err != nil {
		return err
	}
	return d.exec("UPDATE satchel_own SET tx = ?, base = ?, standing = ?, key = ? WHERE id = ?",
		saved.Tx, saved.Base, saved.KeyState, key, saved.ID)
}

// SavedRows returns all that AddSavedRow has stored, oldest first.
func (d *DB) SavedRows() (all []*store.SavedRow, err error) {
	const sql = "SELECT id, tx, base, standing, tbl, key, change FROM satchel_own ORDER BY id"
	err = d.conn.Query(sql, func(row []any) error {
		d.decoder.start(row[5])
		all = append(all, &store.SavedRow{
			ID:       integer(row[0]),
			Tx:       txfile.TxNumber(integer(row[1])),
			Base:     txfile.Cycle(integer(row[2])),
			KeyState: store.KeyState(integer(row[3])),
			Table:    txfile.TableID(integer(row[4])),
			Key:      d.decoder.values(),
			Change:   int(integer(row[6])),
		})
		return nil
	})
	return all, err
}

// DropSavedRow forgets saved and its OwnData.
func (d *DB) DropSavedRow(saved *store.SavedRow) error {
	return d.exec("DELETE FROM satchel_own WHERE id = ?", saved.ID)
}

// UpdateOwnData replaces what is stored under saved. The stored form is five lists of values (Names,
// Values, Key, Moved and Row), and then four for each referrer.
func (d *DB) UpdateOwnData(saved *store.SavedRow, own *store.OwnData) error {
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
	return d.exec("UPDATE satchel_own SET content = ? WHERE id = ?", content, saved.ID)
}

// OwnDataOf reads what is stored under saved.
func (d *DB) OwnDataOf(saved *store.SavedRow) (*store.OwnData, error) {
	row, err := d.conn.Row("SELECT content FROM satchel_own WHERE id = ?", saved.ID)
	if err != nil {
		return nil, err
	}
	own := &store.OwnData{}
	if row == nil {
		return own, nil
	}
	r := &d.decoder
	r.start(row[0])
	own.Names = toNames(r.values())
	own.Values = r.values()
	own.Key = r.values()
	own.Moved = r.values() != nil
	sent := r.values()
	own.Referrers = r.referrers()
	if r.bad {
		return nil, fmt.Errorf("row %d of satchel_own cannot be read; delete it: %w", saved.ID, store.ErrLogDamaged)
	}
	if sent == nil {
		return own, nil
	}
	insert, err := r.decode(sent[0])
	if err != nil {
		return nil, err
	}
	own.Row = &insert
	return own, nil
}

// referrers reads the referrers that end a stored OwnData.
func (r *decoder) referrers() (referrers []store.Referrer) {
	for len(r.rest) > 0 && !r.bad {
		head := r.values()
		if len(head) != 2 {
			continue
		}
		referrer := store.Referrer{Table: text(head[0]), State: store.ReferrerState(integer(head[1]))}
		referrer.By = toNames(r.values())
		referrer.Names = toNames(r.values())
		referrer.Values = r.values()
		referrers = append(referrers, referrer)
	}
	return referrers
}

// SaveDeletedValue stores a value of the node's own from a row that a transaction deletes.
// Of several rows with one key the first counts, since it was there before the transaction.
func (d *DB) SaveDeletedValue(tx txfile.TxNumber, row schema.Row, name string, v any) error {
	return d.exec("INSERT OR IGNORE INTO satchel_own_deleted VALUES (?, ?, ?, ?, ?)",
		tx, row.Table, row.Key.Bytes(), name, v)
}

// DeletedValues returns what SaveDeletedValue has stored for a row.
func (d *DB) DeletedValues(tx txfile.TxNumber, row schema.Row) (*store.OwnData, error) {
	own := &store.OwnData{}
	const sql = "SELECT col, value FROM satchel_own_deleted WHERE tx = ? AND tbl = ? AND key = ?"
	err := d.conn.Query(sql, func(found []any) error {
		own.Names = append(own.Names, text(found[0]))
		own.Values = append(own.Values, found[1])
		return nil
	}, tx, row.Table, row.Key.Bytes())
	return own, err
}

// ForgetDeletedValues drops all that SaveDeletedValue has stored.
func (d *DB) ForgetDeletedValues() error {
	return d.exec("DELETE FROM satchel_own_deleted WHERE tx >= 0")
}

// renameSavedColumns renames a table's own columns in the saved rows and in the deleted values.
// names has the new names by the old.
func (d *DB) renameSavedColumns(table txfile.TableID, names map[string]string) error {
	all, err := d.SavedRows()
	if err != nil {
		return err
	}
	for _, saved := range all {
		if saved.Table != table {
			continue
		}
		own, err := d.OwnDataOf(saved)
		if err != nil {
			return err
		}
		for i, name := range own.Names {
			own.Names[i] = cmp.Or(names[name], name)
		}
		if err := d.UpdateOwnData(saved, own); err != nil {
			return err
		}
	}
	// Names may swap, so the rows are deleted and inserted again.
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
