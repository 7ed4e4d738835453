package ledger

import (
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
)

// Moves gives the nodes that cycles after a given one recorded under a subject and a key, with each cycle.
func (l Ledger) Moves(
	subject routing.Subject, key value.Key, after uint64, each func(uint64, *routing.Audience),
) error {
	const sql = "SELECT cycle, nodes FROM satchel_losses WHERE subject = ? AND key = ? AND cycle + 0 > ?"
	return l.Tx.Query(sql, func(row []any) error {
		each(uint64(row[0].(int64)), routing.ReadAudience(row[1].([]byte)))
		return nil
	}, string(subject), key.Bytes(), after)
}
