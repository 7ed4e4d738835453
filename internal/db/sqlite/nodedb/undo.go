package nodedb

import (
	"math"

	"github.com/satchel/satchel/txfile"
)

// PushUndo records what redoing a transaction's change with that number did. Changes must come in order.
func (d *DB) PushUndo(tx txfile.TxNumber, number int, c txfile.Change) error {
	stored, err := encodeInParts(c)
	if err != nil {
		return err
	}
	below, _ := changeIDBounds(tx)
	return d.insertChange(undoChanges, below+int64(number), stored)
}

// EachUndo streams the undo record, oldest first.
func (d *DB) EachUndo(each func(txfile.Change) error) error {
	const where = "id > ? ORDER BY id"
	return d.scanChanges(undoChanges, where, func(_ int64, c txfile.Change) error { return each(c) }, 0)
}

// PopUndo streams the undo record, newest first, and empties it. each may write
// to the database, but not PushUndo.
func (d *DB) PopUndo(each func(tx txfile.TxNumber, number int, c txfile.Change) error) error {
	const where = "id < ? ORDER BY id DESC"
	err := d.scanChanges(undoChanges, where, func(id int64, c txfile.Change) error {
		tx := txfile.TxNumber(id >> orderBits)
		number := int(id & (1<<orderBits - 1))
		return each(tx, number, c)
	}, math.MaxInt64)
	if err != nil {
		return err
	}
	return d.exec("DELETE FROM satchel_undo WHERE id > 0")
}
