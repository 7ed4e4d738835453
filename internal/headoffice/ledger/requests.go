package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
)

// A request goes to its node under a random number, its call; ids would not do, as SQLite
// gives them again. The number is drawn when the row is inserted, so that a backup has
// it too, and is negative until a cycle takes the request up.

// Request is a row of the hub's satchel_requests: a call to a node.
type Request struct {
	ID     int64  `json:"id"`
	Node   string `json:"node"`
	Name   string `json:"name"`
	Args   string `json:"args"`
	State  string `json:"state"`
	Result string `json:"result"`
}

// RequestStore holds the requests that the hub sends to nodes.
type RequestStore struct{ db engine.Ledger }

// Add queues a request, and returns its id.
func (s RequestStore) Add(node, name, args string) (int64, error) {
	const sql = "INSERT INTO satchel_requests (node, name, args) VALUES (?, ?, ?) RETURNING id"
	return queryInt(s.db, sql, node, name, args)
}

// List returns all requests, or with unsent, only the requests that no cycle has taken up.
func (s RequestStore) List(unsent bool) (requests []Request, err error) {
	sql := "SELECT id, node, name, coalesce(args, ''), state, coalesce(result, '') FROM satchel_requests"
	if unsent {
		sql += " WHERE call IS NULL UNION ALL " + sql + " WHERE call < 0 AND state = 'pending'"
	}
	err = s.db.Query(sql+" ORDER BY 1", func(row []any) error {
		requests = append(requests, requestOf(row))
		return nil
	})
	return requests, err
}

func requestOf(row []any) Request {
	text := func(i int) string { return fmt.Sprintf("%s", row[i]) }
	return Request{row[0].(int64), text(1), text(2), text(3), text(4), text(5)}
}

// MarkCalled records that a cycle has taken a request up, and returns its call. A row of format 1 has no call, and
// gets the same number each time.
func (s RequestStore) MarkCalled(r Request) (call int64, err error) {
	sum := sha256.Sum256([]byte(encode(r)))
	derived := int64(binary.BigEndian.Uint64(sum[:]) >> 1)
	const sql = "UPDATE satchel_requests SET call = coalesce(-call, ?) WHERE id = ? RETURNING call"
	return queryInt(s.db, sql, derived, r.ID)
}

// CallState returns the state of a node's request, or "" if the hub has no row for the call.
func (s RequestStore) CallState(node string, call int64) (string, error) {
	const sql = "SELECT state FROM satchel_requests WHERE call IN (?, ?) AND node = ?"
	states, err := queryTexts(s.db, sql, call, -call, node)
	if err != nil {
		return "", err
	}
	if len(states) == 0 {
		return "", nil
	}
	return states[0], nil
}

// SaveResult stores a node's answer to a call. After a restore, that may come before the call has gone.
func (s RequestStore) SaveResult(node string, r protocol.Result) error {
	if r.State != protocol.Done {
		r.State = protocol.Rejected
	}
	return s.db.ExecQueued(`UPDATE satchel_requests SET state = ?, result = ?, call = abs(call)
		WHERE call IN (?, ?) AND node = ? AND state = 'pending'`,
		r.State, strings.ReplaceAll(r.Result, "\x00", ""), r.ID, -r.ID, node)
}
