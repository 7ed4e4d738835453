package nodedb

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// writer stores new transactions, one after another.
type writer struct {
	d *DB
	// tx is the open transaction, and id that of its latest change.
	tx store.Tx
	id int64
	// first and mix make its digest. While inherits is set, first stays that of the transaction before.
	first, mix uint32
	inherits   bool
	// before is the number of the last transaction when the writer started.
	before uint64
	// With preview set, it stores nothing, and lists the transactions in previewed.
	preview   bool
	previewed []store.Tx
}

func (d *DB) newWriter(s *schema.Node, base uint64, state store.TxState) (*writer, error) {
	last, err := d.LastTx()
	w := &writer{d: d, before: last, tx: store.Tx{Number: last + 1, Tx: txfile.Tx{Base: base}, Schema: s.Version, State: state}}
	w.id, _ = bounds(w.tx.Number)
	return w, err
}

func (w *writer) exec(sql string, args ...any) error {
	if w.preview {
		return nil
	}
	return w.d.exec(sql, args...)
}

// add puts a change at the end of the open transaction, and returns its id.
func (w *writer) add(c txfile.Change, tag uint32) (int64, error) {
	stored, err := encode(c)
	if err != nil {
		return 0, err
	}
	if w.tx.Changes == 0 {
		w.mix = 0
		if !w.inherits {
			w.first = tag
		}
	}
	w.mix = w.mix*0x9e3779b1 + tag
	w.tx.Changes++
	w.id++
	return w.id, w.exec("INSERT INTO satchel_changes VALUES (?, ?)", w.id, stored)
}

// cancel takes a change out of the open transaction.
func (w *writer) cancel(id int64) error {
	w.tx.Changes--
	return w.exec("DELETE FROM satchel_changes WHERE id = ?", id)
}

// postpone moves a change to the end of the open transaction, and returns its new id.
func (w *writer) postpone(id int64) (int64, error) {
	w.id++
	return w.id, w.exec("UPDATE satchel_changes SET id = ? WHERE id = ?", w.id, id)
}

// amend edits the first change of the open transaction whose id is from first to last, if there is one.
func (w *writer) amend(first, last int64, edit func(*txfile.Change)) error {
	if w.preview {
		return nil
	}
	row, err := w.d.conn.Row("SELECT id, change FROM satchel_changes WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 1", first, last)
	if row == nil {
		return err
	}
	c, err := w.d.decoder.decode(row[1])
	if err != nil {
		return err
	}
	edit(&c)
	stored, err := encode(c)
	if err != nil {
		return err
	}
	return w.exec("UPDATE satchel_changes SET change = ? WHERE id = ?", stored, row[0])
}

// next stores the open transaction, unless it is empty, and opens another.
func (w *writer) next() (err error) {
	tx := &w.tx
	if tx.Changes > 0 {
		tx.Digest = w.first&0xffff0000 | (w.mix^w.mix>>16)&0xffff
		err = w.exec("INSERT INTO satchel_txs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			tx.Number, tx.Base, tx.Digest, tx.Label, tx.Changes, tx.Schema, tx.State, tx.Damaged)
		if w.preview {
			w.previewed = append(w.previewed, *tx)
		}
		tx.Number++
		w.inherits = true
	}
	tx.Label, tx.Changes, tx.Damaged = "", 0, false
	w.id, _ = bounds(tx.Number)
	return err
}

func (w *writer) close() error {
	if err := w.next(); err != nil || w.tx.Number-1 == w.before {
		return err
	}
	return w.exec("UPDATE satchel_capture SET last = ?", w.tx.Number-1)
}
