package ledger

import (
	"encoding/json"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// storedNewKey is a renumber.NewKey as JSON.
type storedNewKey struct {
	depend.Mark
	Table txfile.TableID  `json:"Table"`
	Old   rejects.Literal `json:"Old"`
	New   rejects.Literal `json:"New"`
}

// NewKeyStore holds the keys that the hub gave to nodes' rows in place of their own.
type NewKeyStore struct{ db engine.Ledger }

// Save stores a renumbered key of a node.
func (s NewKeyStore) Save(node engine.NodeID, k renumber.NewKey) error {
	stored := storedNewKey{
		Mark:  k.Mark,
		Table: k.Table,
		Old:   rejects.Literal{Value: k.Old},
		New:   rejects.Literal{Value: k.New},
	}
	const sql = "INSERT INTO satchel_new_keys (node, cycle, data) VALUES (?, ?, ?)"
	return s.db.ExecQueued(sql, node, k.Until, encode(stored))
}

// After gives the new keys whose old keys a node may have used after a cycle.
func (s NewKeyStore) After(node engine.NodeID, cycle txfile.Cycle, each func(renumber.NewKey)) error {
	const sql = "SELECT cycle, data FROM satchel_new_keys WHERE node = ? AND (cycle = 0 OR cycle > ?)"
	return s.db.Query(sql, func(row []any) error {
		var k storedNewKey
		if err := json.Unmarshal([]byte(row[1].(string)), &k); err != nil {
			return err
		}
		k.Until = txfile.Cycle(row[0].(int64))
		each(renumber.NewKey{Mark: k.Mark, Table: k.Table, Old: k.Old.Value, New: k.New.Value})
		return nil
	}, node, cycle)
}
