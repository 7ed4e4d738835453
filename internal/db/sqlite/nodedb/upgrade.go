package nodedb

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// Upgrade implements store.Setup. It must leave the tables that Install would make.
// The next InstallCapture renews the triggers.
func (d *DB) Upgrade(format int, s *schema.NodeSchema, cycle txfile.Cycle) error {
	if format != 2 {
		return nil
	}
	if err := d.conn.Script(tablesOfFormat2); err != nil {
		return err
	}
	if err := d.numberUndoRecord(s); err != nil {
		return err
	}
	redefined := []struct{ table, ddl string }{
		{"satchel_blocks", blocksTable},
		{"satchel_renumbered", renumberedTable},
		{"satchel_calls", callsTable},
	}
	for _, r := range redefined {
		if err := d.conn.Rebuild(r.table, func() error { return d.conn.Script(r.ddl) }); err != nil {
			return err
		}
	}
	// In format 1, acked was a time.
	return d.exec("UPDATE satchel_files SET acked = ? WHERE acked IS NOT NULL", cycle)
}

// numberUndoRecord gives the entries of an undo record of format 1 the numbers of their transactions,
// which it tells by the rows that they insert. The record follows the redone transactions in order.
func (d *DB) numberUndoRecord(s *schema.NodeSchema) error {
	inserters, err := d.redoneInserts(s)
	if err != nil {
		return err
	}
	const unnumbered = "SELECT id, change FROM satchel_undo WHERE id > ? AND id < ? ORDER BY id"
	var tx txfile.TxNumber
	return d.scanInBatches(unnumbered, func(entry []any) error {
		if c, err := d.decoder.decode(entry[1]); err == nil && makesRow(s, c) {
			row := s.Table(c.Table).Row(c.Key)
			if queue := inserters[row]; len(queue) > 0 {
				tx = max(tx, queue[0])
				inserters[row] = queue[1:]
			}
		}
		below, _ := changeIDBounds(tx)
		return d.exec("UPDATE satchel_undo SET id = id + ? WHERE id = ?", below, entry[0])
	}, 0, int64(1)<<orderBits)
}

// redoneInserts returns, for each row, the redone transactions that insert it or
// give it another key, in order.
func (d *DB) redoneInserts(s *schema.NodeSchema) (map[schema.Row][]txfile.TxNumber, error) {
	txs, err := d.Txs(0)
	if err != nil {
		return nil, err
	}
	inserters := map[schema.Row][]txfile.TxNumber{}
	for _, tx := range txs {
		if tx.State != store.TxRedone {
			continue
		}
		err := d.IntactChanges(tx, func(c txfile.Change) error {
			if makesRow(s, c) {
				row := s.Table(c.Table).Row(c.Key)
				inserters[row] = append(inserters[row], tx.Number)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return inserters, nil
}

// makesRow reports whether a change inserts a row, or gives it another key.
func makesRow(s *schema.NodeSchema, c txfile.Change) bool {
	t := s.Table(c.Table)
	return t != nil && len(c.Key) == len(t.Key) && t.Writes(c, t.Key)
}
