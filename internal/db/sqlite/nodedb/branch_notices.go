package nodedb

import (
	"encoding/json"

	"github.com/satchel/satchel/internal/model/protocol"
)

// belowTable has the notices that wait for a branch's hub half to pass them down.
const belowTable = `
CREATE TABLE satchel_below (id INTEGER PRIMARY KEY, notice TEXT NOT NULL);
`

// PassDown implements store.Below.
func (d *DB) PassDown(n protocol.Notice) error {
	return d.exec("INSERT INTO satchel_below (notice) VALUES (?)", string(protocol.Encode(n)))
}

// NoticesForBelow implements engine.Branch.
func (h Half) NoticesForBelow() (notices []protocol.Notice, through int64, err error) {
	err = h.d.conn.Query("SELECT id, notice FROM satchel_below ORDER BY id", func(row []any) error {
		through = integer(row[0])
		notices = append(notices, protocol.Notice{})
		return json.Unmarshal([]byte(text(row[1])), &notices[len(notices)-1])
	})
	return notices, through, err
}

// DropNoticesForBelow implements engine.Branch.
func (h Half) DropNoticesForBelow(through int64) error {
	return h.exec("DELETE FROM satchel_below WHERE id <= ?", through)
}

// RejectsFromAbove implements engine.Branch.
func (h Half) RejectsFromAbove(node string) (notices []protocol.Notice, err error) {
	const sql = `SELECT id, state, kind, label, message, changes, path, incarnation, number, 0
		FROM satchel_rejects JOIN satchel_reject_sources ON reject = id
		WHERE path = ?1 OR substr(path, 1, length(?1) + 1) = ?1 || '/' ORDER BY id`
	err = h.d.conn.Query(sql, func(row []any) error {
		reject := &protocol.Reject{
			ID: integer(row[0]), State: text(row[1]), Kind: text(row[2]),
			Label: text(row[3]), Message: text(row[4]), Changes: text(row[5]),
		}
		notices = append(notices, protocol.Notice{Reject: reject, For: originOf(row[6:])})
		return nil
	}, node)
	return notices, err
}
