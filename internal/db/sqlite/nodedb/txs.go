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

// A change's id is its transaction's number, followed by orderBits bits that order it.
const orderBits = 32

// changeIDBounds returns two ids that enclose the changes of a transaction.
func changeIDBounds(number txfile.TxNumber) (below, above int64) {
	return int64(number << orderBits), int64((number + 1) << orderBits)
}

// LastTx returns the number of the last transaction ever made.
func (d *DB) LastTx() (txfile.TxNumber, error) {
	last, err := d.conn.Int("SELECT last FROM satchel_capture")
	return txfile.TxNumber(last), err
}

// Txs returns, in order, the kept transactions whose numbers are above after.
func (d *DB) Txs(after txfile.TxNumber) ([]store.Tx, error) {
	return d.txsThrough(after, math.MaxInt64)
}

// Tx implements store.Txs.
func (d *DB) Tx(number txfile.TxNumber) (tx store.Tx, kept bool, err error) {
	found, err := d.txsThrough(number-1, number)
	if err != nil || len(found) == 0 {
		return store.Tx{}, false, err
	}
	return found[0], true, nil
}

func (d *DB) txsThrough(after, through txfile.TxNumber) (txs []store.Tx, err error) {
	const sql = `SELECT t.number, base, digest, label, changes, version, state, damaged,
		path, incarnation, o.number, unapplied FROM satchel_txs t LEFT JOIN satchel_origins o ON tx = t.number
		WHERE t.number > ? AND t.number <= min(?, ` + lastTxSQL + ") ORDER BY t.number"
	err = d.conn.Query(sql, func(row []any) error {
		header := txfile.Tx{Base: txfile.Cycle(integer(row[1])), Digest: uint32(integer(row[2])), Label: text(row[3])}
		header.Origin = originOf(row[8:])
		txs = append(txs, store.Tx{
			Number:  txfile.TxNumber(integer(row[0])),
			Tx:      header,
			Changes: int(integer(row[4])),
			Schema:  uint32(integer(row[5])),
			State:   store.TxState(integer(row[6])),
			Damaged: integer(row[7]) != 0,
		})
		return nil
	}, after, through)
	return txs, err
}

// TxsFit reports whether the transactions above after take at most size bytes.
func (d *DB) TxsFit(after txfile.TxNumber, size int64) (bool, error) {
	_, start := changeIDBounds(after)
	err := d.conn.Query("SELECT length(change) FROM satchel_changes WHERE id > ?", func(row []any) error {
		size -= integer(row[0])
		if size < 0 {
			return errLimitReached
		}
		return nil
	}, start)
	if errors.Is(err, errLimitReached) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, nil
}

// Changes streams the changes of tx, under the ids that they were written with. each may write to
// the database. If tx is not whole, each gets nothing and the error wraps store.ErrLogDamaged.
func (d *DB) Changes(tx store.Tx, reverse bool, each func(txfile.Change) error) error {
	if tx.Damaged {
		return lostChangesError(tx.Number)
	}
	below, above := changeIDBounds(tx.Number)
	if tx.Changes > 1 { // a single change is all there or not at all
		kept, err := d.conn.Int("SELECT count(*) FROM satchel_changes WHERE id > ? AND id < ?", below, above)
		if err != nil {
			return err
		}
		if kept != int64(tx.Changes) {
			return lostChangesError(tx.Number)
		}
	}
	where := "id > ? AND id < ? ORDER BY id"
	start, end := below, above
	if reverse {
		where = "id < ? AND id > ? ORDER BY id DESC"
		start, end = above, below
	}
	given := 0
	err := d.scanChanges(keptChanges, where, func(_ int64, c txfile.Change) error {
		given++
		return each(c)
	}, start, end)
	if err != nil {
		return err
	}
	if given != tx.Changes {
		return lostChangesError(tx.Number)
	}
	return nil
}

func lostChangesError(tx txfile.TxNumber) error {
	return fmt.Errorf("transaction %d has lost changes: %w", tx, store.ErrLogDamaged)
}

// IntactChanges is Changes, in order, but a transaction that is not whole is no error.
func (d *DB) IntactChanges(tx store.Tx, each func(txfile.Change) error) error {
	err := d.Changes(tx, false, each)
	if errors.Is(err, store.ErrLogDamaged) {
		return nil
	}
	return err
}

// SetTxState records how a transaction now stands in the tables.
func (d *DB) SetTxState(number txfile.TxNumber, s store.TxState) error {
	return d.exec("UPDATE satchel_txs SET state = ? WHERE number = ?", s, number)
}

// Append makes a transaction in state TxReport out of the changes that write adds,
// if it adds any.
func (d *DB) Append(s *schema.NodeSchema, base txfile.Cycle, write func(add func(txfile.Change) error) error) error {
	w, err := d.newTxWriter(s, base, store.TxReport)
	if err != nil {
		return err
	}
	err = write(func(c txfile.Change) error {
		if w.tx.Changes == 0 {
			if err := d.discardStaged(); err != nil {
				return err
			}
		}
		_, err := w.add(c, rand.Uint32())
		return err
	})
	if err != nil {
		return err
	}
	return w.close()
}

// AppendOne makes a transaction of one change, which is not in the tables, and returns its number.
func (d *DB) AppendOne(s *schema.NodeSchema, base txfile.Cycle, c txfile.Change) (txfile.TxNumber, error) {
	if err := d.Append(s, base, func(add func(txfile.Change) error) error { return add(c) }); err != nil {
		return 0, err
	}
	number, err := d.LastTx()
	if err != nil {
		return 0, err
	}
	if err := d.SetTxState(number, store.TxRedone); err != nil {
		return 0, err
	}
	return number, nil
}

// JoinTx records that a later transaction has taken in the changes of tx, which is in no file.
// tx keeps its number and digest, and becomes a TxReport that holds only the report.
func (d *DB) JoinTx(tx, into txfile.TxNumber, report txfile.Change) error {
	if err := d.replaceChanges(tx, []txfile.Change{report}); err != nil {
		return err
	}
	if err := d.exec("UPDATE OR IGNORE satchel_own_deleted SET tx = ? WHERE tx = ?", into, tx); err != nil {
		return err
	}
	return d.exec("UPDATE satchel_txs SET state = ?, changes = 1, damaged = 0 WHERE number = ?", store.TxReport, tx)
}

// RewriteTx replaces the changes of a transaction that is in no file, and has been taken back.
// A transaction that is left without changes becomes a TxReport.
func (d *DB) RewriteTx(tx txfile.TxNumber, changes []txfile.Change) error {
	if err := d.replaceChanges(tx, changes); err != nil {
		return err
	}
	return d.exec("UPDATE satchel_txs SET changes = ?1, state = iif(?1 = 0, ?2, state) WHERE number = ?3",
		len(changes), store.TxReport, tx)
}

func (d *DB) replaceChanges(tx txfile.TxNumber, changes []txfile.Change) error {
	below, above := changeIDBounds(tx)
	if err := d.exec("DELETE FROM satchel_changes WHERE id > ? AND id < ?", below, above); err != nil {
		return err
	}
	for i, c := range changes {
		stored, err := encodeInParts(c)
		if err != nil {
			return err
		}
		if err := d.insertChange(keptChanges, below+int64(i)+1, stored); err != nil {
			return err
		}
	}
	return nil
}

// ForgetTxs drops the transactions up to that number.
func (d *DB) ForgetTxs(through txfile.TxNumber) error {
	through = min(through, math.MaxInt64>>orderBits-1)
	_, above := changeIDBounds(through)
	if err := d.exec("DELETE FROM satchel_changes WHERE id < ?", above); err != nil {
		return err
	}
	if err := d.exec("DELETE FROM satchel_origins WHERE tx <= ?", through); err != nil {
		return err
	}
	return d.exec("DELETE FROM satchel_txs WHERE number <= ?", through)
}
