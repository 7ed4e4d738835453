package ledger

import (
	"fmt"

	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// Space returns the keys that a table's blocks come from.
func Space(t *plan.Table) sequence.Space {
	return sequence.SpaceOf(t.Bits, t.Columns[t.Key[0]].MaxInteger)
}

func leaseCounter(t *plan.Table) string { return fmt.Sprint("keys ", t.ID) }

// Lease takes count keys of a table, none below floor, that no site has been given.
func (l Ledger) Lease(t *plan.Table, floor, count int64) (sequence.Block, error) {
	next, err := l.NextLease(t)
	if err == nil && next == 0 {
		err = l.skipLostLeases(t)
	}
	if err != nil {
		return sequence.Block{}, err
	}
	return l.lease(t, floor, count)
}

func (l Ledger) lease(t *plan.Table, floor, count int64) (sequence.Block, error) {
	next, err := l.Count(leaseCounter(t), 0)
	if err != nil {
		return sequence.Block{}, err
	}
	space := Space(t)
	block, err := space.Lease(max(next, floor), count, func(from, to int64) (int64, bool, error) { return l.Highest(t.Table, from, to) })
	if err == nil && t.Generator {
		block.Next, err = l.Reserve(t.Table, block.Next, count)
		if block.Stop = block.Next + count; err == nil && block.Stop > space.Stop {
			err = fmt.Errorf("%w: its generator has passed %d", sequence.ErrNoKeys, space.Stop-1)
		}
	}
	if err != nil {
		return block, fmt.Errorf("lease keys of %s: %w", t.Label, err)
	}
	_, err = l.Count(leaseCounter(t), block.Stop-next)
	return block, err
}

// NextLease returns the key at or above which a table's next block will start.
func (l Ledger) NextLease(t *plan.Table) (int64, error) {
	return l.Counter(leaseCounter(t))
}

// Blocks returns the hub's own, by table.
func (l Ledger) Blocks() (map[txfile.TableID][]sequence.Block, error) {
	blocks := map[txfile.TableID][]sequence.Block{}
	return blocks, l.Query("SELECT tbl, next, stop FROM satchel_blocks", func(row []any) error {
		table := txfile.TableID(row[0].(int64))
		blocks[table] = append(blocks[table], sequence.Block{Next: row[1].(int64), Stop: row[2].(int64)})
		return nil
	})
}

// AddBlock gives the hub a block, and drops those that it has used up.
func (l Ledger) AddBlock(t *plan.Table, b sequence.Block) error {
	if err := l.Post("DELETE FROM satchel_blocks WHERE tbl = ? AND next >= stop", t.ID); err != nil {
		return err
	}
	return l.Post("INSERT INTO satchel_blocks (tbl, name, next, stop) VALUES (?, ?, ?, ?)", t.ID, t.Label, b.Next, b.Stop)
}

// DropBlocks takes away the hub's own blocks of a table.
func (l Ledger) DropBlocks(table txfile.TableID) error {
	return l.Post("DELETE FROM satchel_blocks WHERE tbl = ?", table)
}

// RenameBlocks files the hub's own blocks under the table's present name.
func (l Ledger) RenameBlocks(t *plan.Table) error {
	return l.Post("UPDATE satchel_blocks SET name = ? WHERE tbl = ? AND name <> ?", t.Label, t.ID, t.Label)
}
