package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// KeySpace returns the keys that a table's rules allow, or with none leased, its column.
func KeySpace(t *plan.Table) sequence.Space {
	return sequence.SpaceOf(cmp.Or(t.Bits, 64), t.SerialColumn().MaxInteger)
}

// LeaseSpace returns the keys that a table's blocks come from, until that space runs out.
func LeaseSpace(t *plan.Table) sequence.Space {
	if t.Rising {
		return KeySpace(t).Rising()
	}
	return sequence.SpaceOf(t.Bits, t.SerialColumn().MaxInteger)
}

// LeaseStore leases blocks of row keys, and holds the hub's own blocks.
type LeaseStore struct {
	db     engine.Ledger
	tables keySource
	// branch is nil unless the hub is a branch.
	branch engine.BranchKeys
}

// keySource is what leasing needs of the user's tables: their keys, their generators, and a way to undo a failed move.
type keySource interface {
	Highest(t *schema.Table, from, to int64) (key int64, found bool, err error)
	NextKey(t *schema.Table) (int64, error)
	Reserve(t *schema.Table, floor, count int64) (first int64, err error)
	Savepoint() error
	Release() error
	Undo() error
}

func (s LeaseStore) counters() CounterStore { return CounterStore{s.db} }

// KeysLeft returns how many keys of a table's LeaseSpace have not been leased.
func (s LeaseStore) KeysLeft(t *plan.Table) (int64, error) {
	if s.AtBranch() {
		blocks, err := s.branch.FreeKeys(t.Table)
		return sequence.InHand(blocks), err
	}
	next, err := s.NextKey(t)
	if err != nil {
		return 0, err
	}
	return LeaseSpace(t).Left(next), nil
}

// HighestKey returns a table's highest key in a range. It finds none for a serial that does not start the table's
// key, since that would read the whole table. Such a serial has a generator, which knows.
func (s LeaseStore) HighestKey(t *plan.Table, from, to int64) (key int64, found bool, err error) {
	if t.SerialPlace() > 0 || from >= to {
		return 0, false, nil
	}
	return s.tables.Highest(t.Table, from, to)
}

// AdvanceTo records that the table's generator gives none of the keys below stop any more.
func (s LeaseStore) AdvanceTo(t *plan.Table, stop int64) error {
	return s.db.ExecQueued("UPDATE satchel_counters SET n = ? WHERE name = ? AND n < ?", stop, leaseCounter(t), stop)
}

// PassesFarKeys reports whether RepairGenerator looks ahead of a table's generator.
func PassesFarKeys(t *plan.Table) bool {
	return t.Bits != 0 && t.SerialPlace() == 0 && KeySpace(t).Stop >= math.MaxInt32
}

// RepairGenerator moves a generator past all leases, if an application has set it back, for example to the table's
// highest key. It also moves the generator past any far keys that it has come near.
func (s LeaseStore) RepairGenerator(t *plan.Table) error {
	floor, err := s.NextKey(t)
	if err != nil {
		return err
	}
	next, err := s.tables.NextKey(t.Table)
	if err != nil {
		return err
	}
	ahead, isFar := KeySpace(t).Ahead(next, t.Rising)
	if PassesFarKeys(t) && isFar {
		far, _, err := s.HighestKey(t, ahead.Next, ahead.Stop)
		if err != nil {
			return err
		}
		floor = max(floor, far+1)
	}
	if next >= floor {
		return nil
	}
	_, err = s.tables.Reserve(t.Table, floor-1, 1)
	if errors.Is(err, sequence.ErrNoKeys) {
		return nil // the next lease says so
	}
	return err
}

func leaseCounter(t *plan.Table) string { return engine.LeaseCounter(t.ID) }

// Take takes count keys of a table, none below floor, that no site has been given. A branch has no choice
// of keys, and ignores floor.
func (s LeaseStore) Take(t *plan.Table, floor, count int64) (sequence.Block, error) {
	if s.AtBranch() {
		return s.takeFromBranch(t, count)
	}
	next, err := s.NextKey(t)
	if err != nil {
		return sequence.Block{}, err
	}
	if next == 0 {
		if err := s.skipLostLeases(t); err != nil {
			return sequence.Block{}, err
		}
	}
	return s.take(t, floor, count)
}

func (s LeaseStore) take(t *plan.Table, floor, count int64) (sequence.Block, error) {
	next, err := s.counters().Add(leaseCounter(t), 0)
	if err != nil {
		return sequence.Block{}, err
	}
	block, err := s.reserveBlock(t, max(next, floor), count)
	if err != nil {
		return block, fmt.Errorf("lease keys of %s: %w", t.Label, err)
	}
	_, err = s.counters().Add(leaseCounter(t), block.Stop-next)
	return block, err
}

// reserveBlock finds count unused keys, none below floor, and moves the table's generator past them.
func (s LeaseStore) reserveBlock(t *plan.Table, floor, count int64) (sequence.Block, error) {
	space := KeySpace(t).Extended()
	if t.FallsFrom != nil && *t.FallsFrom < space.Stop/2 {
		floor = max(floor, *t.FallsFrom+1)
	}
	highest := func(from, to int64) (int64, bool, error) { return s.HighestKey(t, from, to) }
	block, err := space.Lease(floor, count, highest)
	if err != nil {
		return block, err
	}
	if !t.Generator {
		return block, nil
	}
	first, err := s.tables.Reserve(t.Table, block.Next, count)
	block = sequence.Block{Next: first, Stop: first + count}
	if err != nil {
		return block, err
	}
	if block.Stop > space.Stop {
		return block, fmt.Errorf("%w: its generator has passed %d", sequence.ErrNoKeys, space.Stop-1)
	}
	return block, nil
}

// NextKey returns the key at or above which a table's next block will start.
func (s LeaseStore) NextKey(t *plan.Table) (int64, error) {
	return s.counters().Get(leaseCounter(t))
}

// HubBlocks returns the hub's own blocks, by table.
func (s LeaseStore) HubBlocks() (map[txfile.TableID][]sequence.Block, error) {
	blocks := map[txfile.TableID][]sequence.Block{}
	err := s.db.Query("SELECT tbl, next, stop FROM satchel_blocks", func(row []any) error {
		table := txfile.TableID(row[0].(int64))
		blocks[table] = append(blocks[table], sequence.Block{Next: row[1].(int64), Stop: row[2].(int64)})
		return nil
	})
	return blocks, err
}

// AddHubBlock gives the hub a block, and drops the blocks that the hub has used up.
func (s LeaseStore) AddHubBlock(t *plan.Table, b sequence.Block) error {
	if err := s.db.ExecQueued("DELETE FROM satchel_blocks WHERE tbl = ? AND next >= stop", t.ID); err != nil {
		return err
	}
	const sql = "INSERT INTO satchel_blocks (tbl, name, next, stop) VALUES (?, ?, ?, ?)"
	return s.db.ExecQueued(sql, t.ID, t.Label, b.Next, b.Stop)
}

// DropHubBlocks takes away the hub's own blocks of a table.
func (s LeaseStore) DropHubBlocks(table txfile.TableID) error {
	return s.db.ExecQueued("DELETE FROM satchel_blocks WHERE tbl = ?", table)
}

// RenameHubBlocks files the hub's own blocks under the table's present name.
func (s LeaseStore) RenameHubBlocks(t *plan.Table) error {
	return s.db.ExecQueued("UPDATE satchel_blocks SET name = ? WHERE tbl = ? AND name <> ?", t.Label, t.ID, t.Label)
}
