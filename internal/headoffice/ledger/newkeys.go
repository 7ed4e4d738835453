package ledger

import (
	"encoding/json"

	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

type newKey struct {
	rejects.Mark
	Table txfile.TableID  `json:"Table"`
	Old   rejects.Literal `json:"Old"`
	New   rejects.Literal `json:"New"`
}

// SaveNewKey stores a renumbered key of a node.
func (l Ledger) SaveNewKey(node int64, k rejects.NewKey) error {
	return l.Tx.Post("INSERT INTO satchel_new_keys (node, cycle, data) VALUES (?, ?, ?)",
		node, k.Until, encode(newKey{k.Mark, k.Table, rejects.Literal{Value: k.Old}, rejects.Literal{Value: k.New}}))
}

// NewKeys gives those whose old keys a node may have used after a cycle.
func (l Ledger) NewKeys(node int64, cycle uint64, each func(rejects.NewKey)) error {
	return l.Tx.Query("SELECT cycle, data FROM satchel_new_keys WHERE node = ? AND (cycle = 0 OR cycle > ?)", func(row []any) error {
		var k newKey
		err := json.Unmarshal([]byte(row[1].(string)), &k)
		k.Until = uint64(row[0].(int64))
		each(rejects.NewKey{Mark: k.Mark, Table: k.Table, Old: k.Old.Value, New: k.New.Value})
		return err
	}, node, cycle)
}
