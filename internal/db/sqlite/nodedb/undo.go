package nodedb

import (
	"math"

	"github.com/satchel/satchel/txfile"
)

// PushUndo pushes onto the undo record what the redo of a transaction's change with that
// number did. Changes must come in order.
func (d *DB) PushUndo(tx uint64, number int, c txfile.Change) error {
	stored, err := encode(c)
	if err != nil {
		return err
	}
	below, _ := bounds(tx)
	return d.exec("INSERT INTO satchel_undo VALUES (?, ?)", below+int64(number), stored)
}

// EachUndo streams the undo record, oldest first.
func (d *DB) EachUndo(each func(txfile.Change) error) error {
	give := func(row []any) error { return d.give(row[1], each) }
	return d.scan("SELECT id, change FROM satchel_undo WHERE id > ? ORDER BY id", give, 0)
}

// PopUndo streams the undo record, newest first, and empties it. each may write
// to the database, but not PushUndo.
func (d *DB) PopUndo(each func(tx uint64, number int, c txfile.Change) error) error {
	err := d.scan("SELECT id, change FROM satchel_undo WHERE id < ? ORDER BY id DESC", func(row []any) error {
		id := integer(row[0])
		return d.give(row[1], func(c txfile.Change) error { return each(uint64(id>>orderBits), int(id&(1<<orderBits-1)), c) })
	}, math.MaxInt64)
	if err != nil {
		return err
	}
	return d.exec("DELETE FROM satchel_undo WHERE id > 0")
}
