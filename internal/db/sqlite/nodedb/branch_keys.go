package nodedb

import (
	"fmt"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/sequence"
)

// FreeKeys implements engine.BranchKeys. It passes the keys that rows have or that AUTOINCREMENT has counted, since a
// table that the application has rebuilt has no trigger to move its blocks.
func (h Half) FreeKeys(t *schema.Table) (blocks []sequence.Block, err error) {
	const format = `SELECT max(next,
		coalesce((SELECT max(t.%[1]s) + 1 FROM %[2]s t WHERE t.%[1]s >= b.next AND t.%[1]s < b.stop), 0),
		coalesce((SELECT max(seq) + 1 FROM sqlite_sequence WHERE name = ?2 COLLATE NOCASE AND seq < b.stop), 0)), stop
		FROM satchel_blocks b WHERE tbl = ?1 ORDER BY stop`
	sql := fmt.Sprintf(format, sqlite.Quote(t.SerialColumn().Name), sqlite.InMain(t.Name))
	err = h.d.conn.Query(sql, func(row []any) error {
		if b := (sequence.Block{Next: integer(row[0]), Stop: integer(row[1])}); b.Size() > 0 {
			blocks = append(blocks, b)
		}
		return nil
	}, t.ID, t.Name)
	return blocks, err
}

// TakeKeys implements engine.BranchKeys.
func (h Half) TakeKeys(t *schema.Table, keys sequence.Block) error {
	const sql = "UPDATE satchel_blocks SET next = ?3 WHERE tbl = ?1 AND next <= ?2 AND stop >= ?3"
	if err := h.exec(sql, t.ID, keys.Next, keys.Stop); err != nil {
		return err
	}
	return h.d.PassCounter(t, keys.Stop)
}
