package nodedb

import (
	"encoding/json"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// AddRequest implements store.Requests.
func (d *DB) AddRequest(name string, args any) (id int64, err error) {
	return d.conn.Int("INSERT INTO satchel_requests (name, args) VALUES (?, ?) RETURNING id", name, args)
}

// SetRequestResult implements store.Requests.
func (d *DB) SetRequestResult(r *protocol.Result) error {
	return d.exec("UPDATE satchel_requests SET state = ?, result = ? WHERE id = ?", r.State, r.Result, r.ID)
}

// PendingRequests implements store.Requests.
func (d *DB) PendingRequests(after int64, each func(id int64, request txfile.Change) error) error {
	const sql = "SELECT id, name, args FROM satchel_requests WHERE id > ? AND state = 'pending' ORDER BY id"
	return d.conn.Query(sql, func(row []any) error {
		request := txfile.Change{Op: txfile.Request, Key: row[:1], Columns: []txfile.ColumnID{0, 1}, New: row[1:]}
		return each(row[0].(int64), request)
	}, after)
}

// AddCall implements store.Requests.
func (d *DB) AddCall(c *protocol.Call) error {
	return d.exec("INSERT OR IGNORE INTO satchel_calls (id, name, args, receipt, hops) VALUES (?, ?, ?, ?, ?)",
		c.ID, c.Name, c.Args, string(protocol.Encode(c.Receipt)), c.Hops)
}

// WaitingCalls implements store.Requests.
func (d *DB) WaitingCalls() (calls []protocol.Call, err error) {
	const sql = "SELECT id, name, args, receipt, hops FROM satchel_calls WHERE name IS NOT NULL ORDER BY rowid"
	err = d.conn.Query(sql, func(row []any) error {
		call := protocol.Call{ID: row[0].(int64), Name: text(row[1]), Args: text(row[2]), Hops: int(integer(row[4]))}
		if err := json.Unmarshal([]byte(text(row[3])), &call.Receipt); err != nil {
			call.Receipt = nil // a call of format 1 has none
		}
		calls = append(calls, call)
		return nil
	})
	return calls, err
}

// FinishCall implements store.Requests.
func (d *DB) FinishCall(id int64) error {
	return d.exec("UPDATE satchel_calls SET name = NULL, args = NULL, receipt = NULL WHERE id = ?", id)
}

// Run implements store.Requests.
func (d *DB) Run(sql string, args map[string]any, each engine.Each) (columns []string, err error) {
	columns, err = d.conn.Run(sql, args, each)
	if sqlite.IsSQLError(err) {
		return nil, &engine.Refusal{Detail: err.Error()}
	}
	return columns, err
}
