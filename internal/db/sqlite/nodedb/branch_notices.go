package nodedb

import (
	"encoding/json"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
)

// belowTable has the notices that wait for a branch's hub half to pass them down.
const belowTable = `
CREATE TABLE satchel_below (id INTEGER PRIMARY KEY, notice TEXT NOT NULL, is_call INTEGER NOT NULL);
`

// PassDown implements store.Below.
func (d *DB) PassDown(n protocol.Notice) error {
	const sql = "INSERT INTO satchel_below (notice, is_call) VALUES (?, ?)"
	return d.exec(sql, string(protocol.Encode(n)), flagValue(n.Call != nil))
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

// HasStrandedCalls implements store.Below.
func (d *DB) HasStrandedCalls() (bool, error) {
	hasHub, err := d.hasHub()
	if err != nil || hasHub {
		return false, err
	}
	row, err := d.conn.Row("SELECT 1 FROM satchel_below WHERE is_call LIMIT 1")
	return row != nil, err
}

// RefuseStrandedCalls implements store.Below.
func (d *DB) RefuseStrandedCalls() error {
	half := Half{d}
	notices, _, err := half.NoticesForBelow()
	if err != nil {
		return err
	}
	const firstCycle = 1 // of any hub half that is set up before the answers have their verdicts
	for _, n := range notices {
		if n.Call == nil {
			continue
		}
		if err := engine.RefuseCall(half, n, protocol.ErrNoSuchNode.Error(), firstCycle); err != nil {
			return err
		}
	}
	return d.exec("DELETE FROM satchel_below WHERE is_call")
}

// RelayedRejects implements store.Below.
func (d *DB) RelayedRejects() ([]protocol.Notice, error) { return d.rejectNotices("path NOT NULL") }

// RejectsFromAbove implements engine.Branch.
func (h Half) RejectsFromAbove(node string) ([]protocol.Notice, error) {
	return h.d.rejectNotices("path = ?1 OR substr(path, 1, length(?1) + 1) = ?1 || '/'", node)
}

// rejectNotices returns a notice of each reject whose source passes a test.
func (d *DB) rejectNotices(test string, args ...any) (notices []protocol.Notice, err error) {
	sql := `SELECT id, state, kind, label, message, changes, path, incarnation, number, 0
		FROM satchel_rejects JOIN satchel_reject_sources ON reject = id WHERE ` + test + " ORDER BY id"
	err = d.conn.Query(sql, func(row []any) error {
		reject := &protocol.Reject{
			ID: integer(row[0]), State: text(row[1]), Kind: text(row[2]),
			Label: text(row[3]), Message: text(row[4]), Changes: text(row[5]),
		}
		notices = append(notices, protocol.Notice{Reject: reject, For: originOf(row[6:])})
		return nil
	}, args...)
	return notices, err
}
