package ledger

import (
	"encoding/json"
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// RisingBlock is the last block that an incarnation was given of a table. An incarnation has one for each table
// whose blocks rise, and is read at every sync, so a block is stored as two numbers.
type RisingBlock sequence.Block

// MarshalJSON implements json.Marshaler.
func (b RisingBlock) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, "[%d,%d]", b.Next, b.Stop), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *RisingBlock) UnmarshalJSON(data []byte) error {
	var ends [2]int64
	if err := json.Unmarshal(data, &ends); err != nil {
		return err
	}
	*b = RisingBlock{Next: ends[0], Stop: ends[1]}
	return nil
}

// AcceptsRisingBlocks reports whether the node can be sent rising blocks. A node that has had files, and has no Format,
// has not called since the hub was upgraded.
func (i *Incarnation) AcceptsRisingBlocks() bool {
	return i.Format > 1 || i.Format == 0 && i.LastSent.Number == 0
}

// GrantRisingBlock has the next file bring a block that replaces the node's other blocks of the table.
func (i *Incarnation) GrantRisingBlock(table txfile.TableID, b sequence.Block) {
	if i.Rising == nil {
		i.Rising = map[txfile.TableID]RisingBlock{}
	}
	i.Rising[table] = RisingBlock(b)
	delete(i.Granted, table)
	i.Next.RisingBlocks = append(i.Next.RisingBlocks, protocol.RisingBlock{Table: table, Block: b})
}

// Rise returns the present shape of a table's rising blocks.
func (s LeaseStore) Rise(t *plan.Table) (sequence.Rise, error) {
	next, err := s.NextKey(t)
	if err != nil {
		return sequence.Rise{}, err
	}
	nodes, err := s.counters().Get(NodeCounter)
	if err != nil {
		return sequence.Rise{}, err
	}
	return LeaseSpace(t).Rise(next, nodes, t.Generator), nil
}

func insertCounter(t *plan.Table) string { return fmt.Sprint("inserts ", t.ID) }

// Inserts returns how many rows a table has gained since every node was given a rising block.
func (s LeaseStore) Inserts(t *plan.Table) (int64, error) { return s.counters().Get(insertCounter(t)) }

// SetInserts stores the count that Inserts returns.
func (s LeaseStore) SetInserts(t *plan.Table, count int64) error {
	const sql = "INSERT INTO satchel_counters (name, n) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET n = excluded.n"
	return s.db.ExecQueued(sql, insertCounter(t), count)
}
