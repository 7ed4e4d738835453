package nodedb

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// A change's id is its transaction's number, then this many bits that order it.
const orderBits = 32

// bounds returns two ids that enclose the changes of a transaction.
func bounds(number uint64) (below, above int64) {
	return int64(number << orderBits), int64((number + 1) << orderBits)
}

// LastTx returns the number of the last transaction ever made.
func (d *DB) LastTx() (uint64, error) {
	last, err := d.conn.Int("SELECT last FROM satchel_capture")
	return uint64(last), err
}

// Txs returns the transactions still kept whose numbers are above after, in order.
func (d *DB) Txs(after uint64) (txs []store.Tx, err error) {
	err = d.conn.Query("SELECT number, base, digest, label, changes, version, state, damaged FROM satchel_txs WHERE number > ? ORDER BY number",
		func(row []any) error {
			txs = append(txs, store.Tx{
				Number:  uint64(integer(row[0])),
				Tx:      txfile.Tx{Base: uint64(integer(row[1])), Digest: uint32(integer(row[2])), Label: text(row[3])},
				Changes: int(integer(row[4])),
				Schema:  uint32(integer(row[5])),
				State:   store.TxState(integer(row[6])),
				Damaged: integer(row[7]) != 0,
			})
			return nil
		}, after)
	return txs, err
}

// TxsFit reports whether the transactions after that number take at most so many bytes.
func (d *DB) TxsFit(after uint64, size int64) (bool, error) {
	_, start := bounds(after)
	err := d.conn.Query("SELECT length(change) FROM satchel_changes WHERE id > ?", func(row []any) error {
		size -= integer(row[0])
		if size < 0 {
			return errFull
		}
		return nil
	}, start)
	if errors.Is(err, errFull) {
		return false, nil
	}
	return err == nil, err
}

// Changes streams the changes of tx, under the ids that they were written with.
// each may write to the database. If tx is not whole, each gets nothing and the
// error wraps ErrLogDamaged.
func (d *DB) Changes(tx store.Tx, reverse bool, each func(txfile.Change) error) error {
	below, above := bounds(tx.Number)
	damaged := func() error { return fmt.Errorf("transaction %d has lost changes: %w", tx.Number, store.ErrLogDamaged) }
	if tx.Damaged {
		return damaged()
	}
	if tx.Changes > 1 { // a single change is all there or not at all
		kept, err := d.conn.Int("SELECT count(*) FROM satchel_changes WHERE id > ? AND id < ?", below, above)
		if err != nil {
			return err
		}
		if kept != int64(tx.Changes) {
			return damaged()
		}
	}
	sql, start, end := "SELECT id, change FROM satchel_changes WHERE id > ? AND id < ? ORDER BY id", below, above
	if reverse {
		sql, start, end = "SELECT id, change FROM satchel_changes WHERE id < ? AND id > ? ORDER BY id DESC", above, below
	}
	given := 0
	err := d.scan(sql, func(row []any) error {
		given++
		return d.give(row[1], each)
	}, start, end)
	if err == nil && given != tx.Changes {
		return damaged()
	}
	return err
}

// IntactChanges is Changes, in order, for a caller to whom a transaction that is not whole has none.
func (d *DB) IntactChanges(tx store.Tx, each func(txfile.Change) error) error {
	if err := d.Changes(tx, false, each); !errors.Is(err, store.ErrLogDamaged) {
		return err
	}
	return nil
}

func (d *DB) give(stored any, each func(txfile.Change) error) error {
	c, err := d.decoder.decode(stored)
	if err != nil {
		return err
	}
	return each(c)
}

// SetTxState records how a transaction now stands.
func (d *DB) SetTxState(number uint64, s store.TxState) error {
	return d.exec("UPDATE satchel_txs SET state = ? WHERE number = ?", s, number)
}

// Append makes a transaction in state TxReport out of the changes that write adds,
// if it adds any.
func (d *DB) Append(s *schema.Node, base uint64, write func(add func(txfile.Change) error) error) error {
	w, err := d.newWriter(s, base, store.TxReport)
	if err != nil {
		return err
	}
	err = write(func(c txfile.Change) error {
		_, err := w.add(c, rand.Uint32())
		return err
	})
	if err != nil {
		return err
	}
	return w.close()
}

// JoinTx records that a later transaction has taken in the changes of one that is not yet
// in a file. That keeps its number and digest, and becomes a TxReport of just the report.
func (d *DB) JoinTx(tx, into uint64, report txfile.Change) error {
	stored, err := encode(report)
	if err != nil {
		return err
	}
	below, above := bounds(tx)
	if err := d.exec("DELETE FROM satchel_changes WHERE id > ? AND id < ?", below, above); err != nil {
		return err
	}
	if err := d.exec("INSERT INTO satchel_changes VALUES (?, ?)", below+1, stored); err != nil {
		return err
	}
	if err := d.exec("UPDATE OR IGNORE satchel_own_deleted SET tx = ? WHERE tx = ?", into, tx); err != nil {
		return err
	}
	return d.exec("UPDATE satchel_txs SET state = ?, changes = 1, damaged = 0 WHERE number = ?", store.TxReport, tx)
}

// AppendOne makes a transaction of one change, which is not in the tables, and returns its number.
func (d *DB) AppendOne(s *schema.Node, base uint64, c txfile.Change) (uint64, error) {
	if err := d.Append(s, base, func(add func(txfile.Change) error) error { return add(c) }); err != nil {
		return 0, err
	}
	number, err := d.LastTx()
	if err != nil {
		return 0, err
	}
	return number, d.SetTxState(number, store.TxRedone)
}

// RewriteTx replaces the changes of a transaction that is in no file, and has been taken back.
// Without any, it becomes a TxReport.
func (d *DB) RewriteTx(tx uint64, changes []txfile.Change) error {
	below, above := bounds(tx)
	if err := d.exec("DELETE FROM satchel_changes WHERE id > ? AND id < ?", below, above); err != nil {
		return err
	}
	for i, c := range changes {
		stored, err := encode(c)
		if err != nil {
			return err
		}
		if err := d.exec("INSERT INTO satchel_changes VALUES (?, ?)", below+int64(i)+1, stored); err != nil {
			return err
		}
	}
	return d.exec("UPDATE satchel_txs SET changes = ?1, state = iif(?1 = 0, ?2, state) WHERE number = ?3", len(changes), store.TxReport, tx)
}

// ForgetTxs drops the transactions up to that number.
func (d *DB) ForgetTxs(through uint64) error {
	through = min(through, math.MaxInt64>>orderBits-1)
	_, above := bounds(through)
	if err := d.exec("DELETE FROM satchel_changes WHERE id < ?", above); err != nil {
		return err
	}
	return d.exec("DELETE FROM satchel_txs WHERE number <= ?", through)
}
