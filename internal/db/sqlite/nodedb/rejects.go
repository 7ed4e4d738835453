package nodedb

import (
	"math"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// sourcesTable says which rejects stand above the node's hub, and has the origins of those that a branch relayed.
const sourcesTable = `
CREATE TABLE satchel_reject_sources (reject INTEGER PRIMARY KEY, above INTEGER NOT NULL, path TEXT,
  incarnation INTEGER, number INTEGER);
`

// isAbove is SQL that tests a row of satchel_rejects.
const isAbove = "id IN (SELECT reject FROM satchel_reject_sources WHERE above)"

// PutReject implements store.Rejects.
func (d *DB) PutReject(r *protocol.Reject) error {
	return d.exec(`INSERT INTO satchel_rejects (id, state, kind, label, message, changes, tx, until)
		VALUES (?1, ?2, ?3, nullif(?4, ''), ?5, coalesce(nullif(?6, ''), '[]'), ?7, ?8)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, kind = excluded.kind, label = excluded.label,
		message = excluded.message, changes = iif(?6 = '', changes, ?6),
		tx = iif(?9, tx, ?7), until = iif(?9, until, ?8)`,
		r.ID, r.State, r.Kind, r.Label, r.Message, r.Changes, r.Tx, r.Until, flagValue(r.Above))
}

// SetRejectSource implements store.Rejects.
func (d *DB) SetRejectSource(id int64, above bool, origin *txfile.Origin) error {
	place := []any{nil, nil, nil}
	if origin != nil {
		place = originValues(origin)[:len(place)]
	}
	const sql = "INSERT OR REPLACE INTO satchel_reject_sources VALUES (?, ?, ?, ?, ?)"
	return d.exec(sql, append([]any{id, flagValue(above)}, place...)...)
}

// SetRejectPart implements store.Rejects.
func (d *DB) SetRejectPart(id int64, part *protocol.Span) error {
	if part == nil {
		return d.exec("DELETE FROM satchel_parts WHERE reject = ?", id)
	}
	return d.exec("INSERT OR REPLACE INTO satchel_parts VALUES (?, ?, ?)", id, part.First, part.Last)
}

// DropReject implements store.Rejects.
func (d *DB) DropReject(id int64) error {
	if err := d.exec("DELETE FROM satchel_reject_sources WHERE reject = ?", id); err != nil {
		return err
	}
	return d.exec("DELETE FROM satchel_rejects WHERE id = ?", id)
}

// DropAllRejects implements store.Rejects.
func (d *DB) DropAllRejects() error {
	if err := d.exec("DELETE FROM satchel_reject_sources"); err != nil {
		return err
	}
	return d.exec("DELETE FROM satchel_rejects")
}

// RejectState implements store.Rejects.
func (d *DB) RejectState(id int64) (state rejects.State, known bool, err error) {
	row, err := d.conn.Row("SELECT state FROM satchel_rejects WHERE id = ?", id)
	if err != nil {
		return "", false, err
	}
	if row == nil {
		return "", false, nil
	}
	return rejects.State(text(row[0])), true, nil
}

// Rejects implements store.Rejects.
func (d *DB) Rejects() (all []store.Reject, err error) {
	const sql = "SELECT id, state, kind, label, message, changes FROM satchel_rejects ORDER BY id"
	err = d.conn.Query(sql, func(row []any) error {
		all = append(all, store.Reject{
			ID: row[0].(int64), State: text(row[1]), Kind: text(row[2]),
			Label: text(row[3]), Message: text(row[4]), Changes: text(row[5]),
		})
		return nil
	})
	return all, err
}

// CountOpenRejects implements store.Rejects.
func (d *DB) CountOpenRejects() (int, error) {
	count, err := d.conn.Int("SELECT count(*) FROM satchel_rejects WHERE state IN ('open', 'held')")
	return int(count), err
}

// RejectedTxs implements store.Rejects.
func (d *DB) RejectedTxs() (all []protocol.PastReject, err error) {
	const sql = `SELECT tx, state, kind, until FROM satchel_rejects
		WHERE tx > 0 AND NOT (state = 'applied' AND message LIKE ?) AND id NOT IN (SELECT reject FROM satchel_parts)
		AND NOT ` + isAbove + " ORDER BY tx"
	err = d.conn.Query(sql, func(row []any) error {
		tx := txfile.TxNumber(row[0].(int64))
		all = append(all, protocol.PastReject{
			First: tx, Last: tx, State: text(row[1]), Kind: text(row[2]), Until: txfile.Cycle(row[3].(int64)),
		})
		return nil
	}, rejects.WasHeld+"%")
	return all, err
}

// RejectedSpans implements store.Rejects.
func (d *DB) RejectedSpans(from txfile.Cycle) (map[txfile.TxNumber][]store.RejectedSpan, error) {
	const sql = `SELECT tx, state, until, coalesce(first, 0), coalesce(last, ?), state = 'applied' AND message LIKE ?
		FROM satchel_rejects LEFT JOIN satchel_parts ON reject = id
		WHERE tx > 0 AND until >= ? AND state <> 'split' ORDER BY id`
	spans := map[txfile.TxNumber][]store.RejectedSpan{}
	err := d.conn.Query(sql, func(row []any) error {
		tx := txfile.TxNumber(row[0].(int64))
		span := protocol.Span{First: int(row[3].(int64)), Last: int(row[4].(int64))}
		spans[tx] = append(spans[tx], store.RejectedSpan{
			Span:     span,
			State:    rejects.State(row[1].(string)),
			Until:    txfile.Cycle(row[2].(int64)),
			Part:     span.First > 0,
			OnlyHeld: row[5] == int64(1),
		})
		return nil
	}, math.MaxInt32, rejects.WasHeld+"%", from)
	return spans, err
}
