package ledger

import (
	"encoding/json"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Notice is news that waits for a node.
type Notice struct {
	protocol.Notice
	// RejectID stands for that reject, as it is when the notice goes out.
	RejectID int64 `json:"RejectID,omitempty"`
	// ByTrigger is set on the new key of a row that triggers at both ends inserted.
	ByTrigger bool `json:"ByTrigger,omitempty"`
	// About is the transaction that the notice concerns, if the notice is only for the incarnations that share that
	// transaction.
	About *depend.Mark `json:"About,omitempty"`
	ID    int64        `json:"-"`
	// Cycle is the cycle that first carried the notice, or 0.
	Cycle txfile.Cycle `json:"-"`
}

// NoticeStore holds the notices that wait for nodes.
type NoticeStore struct{ db engine.Ledger }

// Add queues a notice. The caller saves the node, and marks its incarnations as needing a file.
func (s NoticeStore) Add(n *Node, notice Notice) error {
	n.LastNotice++
	const sql = "INSERT INTO satchel_notices (node, id, cycle, data) VALUES (?, ?, 0, ?)"
	return s.db.ExecQueued(sql, n.ID, n.LastNotice, encode(notice))
}

// After gives a node's notices after the given id, one at a time, since results may be large.
func (s NoticeStore) After(node engine.NodeID, after int64, each func(Notice)) error {
	const sql = "SELECT id, cycle, data FROM satchel_notices WHERE node = ? AND id > ? ORDER BY id"
	return s.db.Query(sql, func(row []any) error {
		n := Notice{ID: row[0].(int64), Cycle: txfile.Cycle(row[1].(int64))}
		if err := json.Unmarshal([]byte(row[2].(string)), &n); err != nil {
			return err
		}
		each(n)
		return nil
	}, node, after)
}

// NoticeWeight is what a notice counts for beside its text.
const NoticeWeight = 1 << 10

// WeightAfter returns the total weight of a node's notices after the given id.
func (s NoticeStore) WeightAfter(node engine.NodeID, after int64) (int64, error) {
	return queryInt(s.db, `SELECT CAST(sum(octet_length(data)) + count(*) * ? AS BIGINT) FROM satchel_notices
		WHERE node = ? AND id > ?`, NoticeWeight, node, after)
}

// MarkSent records the cycle that first carries a node's unsent notices, new keys and rejects.
func (s NoticeStore) MarkSent(node engine.NodeID, name string, cycle txfile.Cycle) error {
	err := s.db.ExecQueued("UPDATE satchel_notices SET cycle = ? WHERE node = ? AND cycle = 0", cycle, node)
	if err != nil {
		return err
	}
	err = s.db.ExecQueued("UPDATE satchel_new_keys SET cycle = ? WHERE node = ? AND cycle = 0", cycle, node)
	if err != nil {
		return err
	}
	return s.db.ExecQueued("UPDATE satchel_rejects SET cycle = ? WHERE node = ? AND cycle = 0", cycle, name)
}

// Purge drops the notices that a node has received, from cycles up to horizon. The node's new keys go too, unless
// one of its rejects may yet need them. The caller saves the node.
func (s NoticeStore) Purge(n *Node, horizon txfile.Cycle) error {
	const sql = "DELETE FROM satchel_notices WHERE node = ? AND id <= ? AND cycle BETWEEN 1 AND ?"
	err := s.db.ExecQueued(sql, n.ID, n.AckedNotice, horizon)
	if err != nil {
		return err
	}
	const dropNewKeys = `DELETE FROM satchel_new_keys WHERE node = ? AND cycle BETWEEN 1 AND ?
		AND NOT EXISTS (SELECT 1 FROM satchel_rejects WHERE node = ? AND state IN ('open', 'held')) RETURNING cycle`
	return s.db.Query(dropNewKeys, func(row []any) error {
		n.PurgedThrough = max(n.PurgedThrough, txfile.Cycle(row[0].(int64)))
		return nil
	}, n.ID, horizon, n.Name)
}
