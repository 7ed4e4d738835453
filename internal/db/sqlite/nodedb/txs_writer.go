package nodedb

import (
	"cmp"
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// txWriter stores new transactions, one after another.
type txWriter struct {
	d *DB
	// previousTx is the number of the last transaction when the writer started.
	previousTx txfile.TxNumber
	// tx is the open transaction.
	tx store.Tx
	// relay describes it further, if a branch's hub half has begun it.
	relay engine.Relay
	// lastID is the highest id that a change of the open transaction has been given.
	lastID int64

	// firstTag, the tag of the first change, makes the upper half of the transaction's digest.
	firstTag uint32
	// tagHash, a hash of the tags of all its changes, makes the lower half.
	tagHash uint32
	// keepsFirstTag is set while firstTag stays that of the transaction before.
	keepsFirstTag bool

	// With preview set, the writer stores nothing, and lists the transactions in previewed.
	preview   bool
	previewed []store.Tx
	// postpone, unless it is nil, takes each write to make later, with about how many bytes it stores.
	postpone func(size int, write func() error)
}

func (d *DB) newTxWriter(s *schema.NodeSchema, base txfile.Cycle, state store.TxState) (*txWriter, error) {
	last, err := d.LastTx()
	if err != nil {
		return nil, err
	}
	tx := store.Tx{Number: last + 1, Tx: txfile.Tx{Base: base}, Schema: s.Version, State: state}
	below, _ := changeIDBounds(tx.Number)
	return &txWriter{d: d, previousTx: last, tx: tx, lastID: below}, nil
}

// write makes a write of about that many bytes: at once, later, or in a preview not at all.
func (w *txWriter) write(size int, write func() error) error {
	switch {
	case w.preview:
		return nil
	case w.postpone != nil:
		w.postpone(size, write)
		return nil
	}
	return write()
}

// exec is write for one statement.
func (w *txWriter) exec(sql string, args ...any) error {
	return w.write(value.Size(args), func() error { return w.d.exec(sql, args...) })
}

// add puts a change at the end of the open transaction, and returns its id.
func (w *txWriter) add(c txfile.Change, tag uint32) (int64, error) {
	stored, err := encodeInParts(c)
	if err != nil {
		return 0, err
	}
	if w.tx.Changes == 0 {
		w.tagHash = 0
		if !w.keepsFirstTag {
			w.firstTag = tag
		}
	}
	w.tagHash = w.tagHash*0x9e3779b1 + tag
	w.tx.Changes++
	w.lastID++
	id := w.lastID
	return id, w.write(totalLength(stored), func() error { return w.d.insertChange(keptChanges, id, stored) })
}

// remove takes a change out of the open transaction.
func (w *txWriter) remove(id int64) error {
	w.tx.Changes--
	return w.exec("DELETE FROM satchel_changes WHERE id = ?", id)
}

// moveToEnd moves a change to the end of the open transaction, and returns its new id.
func (w *txWriter) moveToEnd(id int64) (int64, error) {
	w.lastID++
	if err := w.exec("UPDATE satchel_changes SET id = ? WHERE id = ?", w.lastID, id); err != nil {
		return 0, err
	}
	return w.lastID, nil
}

// edit modifies the first change of the open transaction whose id is from first to last, if there is one.
func (w *txWriter) edit(first, last int64, modify func(*txfile.Change)) error {
	return w.write(0, func() error { return w.d.editChange(first, last, modify) })
}

func (d *DB) editChange(first, last int64, modify func(*txfile.Change)) error {
	err := d.scanChanges(keptChanges, "id > ? AND id <= ? ORDER BY id LIMIT 1", func(id int64, c txfile.Change) error {
		modify(&c)
		stored, err := encodeInParts(c)
		if err != nil {
			return err
		}
		if err := d.exec("DELETE FROM satchel_changes WHERE id = ?", id); err != nil {
			return err
		}
		return cmp.Or(d.insertChange(keptChanges, id, stored), errLimitReached)
	}, first-1, last)
	if errors.Is(err, errLimitReached) {
		return nil
	}
	return err
}

// endTx stores the open transaction, unless it is empty, and opens another.
func (w *txWriter) endTx() error {
	tx := &w.tx
	if tx.Changes > 0 {
		tx.Digest = w.firstTag&0xffff0000 | (w.tagHash^w.tagHash>>16)&0xffff
		if err := w.store(w.asRelayed()); err != nil {
			return err
		}
		tx.Number++
		w.keepsFirstTag = true
	}
	w.relay = engine.Relay{}
	tx.Label = ""
	tx.Changes = 0
	tx.Damaged = false
	w.lastID, _ = changeIDBounds(tx.Number)
	return nil
}

// store stores all of the open transaction but its changes.
func (w *txWriter) store(tx store.Tx) error {
	if w.preview {
		w.previewed = append(w.previewed, tx)
	}
	err := w.exec("INSERT INTO satchel_txs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		tx.Number, tx.Base, tx.Digest, tx.Label, tx.Changes, tx.Schema, tx.State, tx.Damaged)
	if err != nil {
		return err
	}
	return w.storeOrigin()
}

// close stores the open transaction, and records the number of the last one.
func (w *txWriter) close() error {
	if err := w.endTx(); err != nil {
		return err
	}
	last := w.tx.Number - 1
	if last == w.previousTx {
		return nil
	}
	return w.exec("UPDATE satchel_capture SET last = ?", last)
}
