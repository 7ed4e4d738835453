package ledger

import (
	"encoding/json"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/sublease"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// A branch has no keys but those that the hub above has leased to its node half. It keeps no blocks for itself as a
// hub, and moves a generator only past keys that it takes from the node half.

// AtBranch reports whether the hub leases from a branch's blocks.
func (s LeaseStore) AtBranch() bool { return s.branch != nil }

// BranchTable returns the keys that a branch has of a table.
func (s LeaseStore) BranchTable(p *plan.Plan, t *plan.Table) (sublease.Table, error) {
	nodes, err := s.counters().Get(NodeCounter)
	if err != nil {
		return sublease.Table{}, err
	}
	blocks, err := s.branch.FreeKeys(t.Table)
	atNodes := p.Node.Table(t.ID)
	return sublease.Table{
		Space:     LeaseSpace(t),
		Rising:    t.Rising,
		Generator: atNodes != nil && atNodes.Generator,
		Nodes:     nodes,
		Blocks:    blocks,
	}, err
}

// TakeAtBranch takes the first keys of one of a BranchTable's blocks.
func (s LeaseStore) TakeAtBranch(t *plan.Table, keys sequence.Block) error {
	return s.branch.TakeKeys(t.Table, keys)
}

// takeFromBranch is Take at a branch.
func (s LeaseStore) takeFromBranch(t *plan.Table, count int64) (sequence.Block, error) {
	blocks, err := s.branch.FreeKeys(t.Table)
	if err != nil {
		return sequence.Block{}, err
	}
	for _, b := range blocks {
		if b.Size() >= count {
			keys := sequence.Block{Next: b.Next, Stop: b.Next + count}
			return keys, s.TakeAtBranch(t, keys)
		}
	}
	return sequence.Block{}, fmt.Errorf("lease keys of %s: %w at this branch", t.Label, sequence.ErrNoKeys)
}

// BranchReach returns the end of the keys that a node may name in a table whose blocks rise. The branch's own inserts
// continue above any key that it holds, so a higher one would cost it many of its keys, or all.
func (s LeaseStore) BranchReach(t *plan.Table) (int64, error) {
	blocks, err := s.branch.FreeKeys(t.Table)
	if err != nil {
		return 0, err
	}
	highest, _, err := s.HighestKey(t, 0, KeySpace(t).Stop)
	if err != nil {
		return 0, err
	}
	return sublease.Table{Blocks: blocks}.Reach(highest), nil
}

// skipBranchKeys passes over the keys that a restored branch may have leased since its backup.
func (s LeaseStore) skipBranchKeys(t *plan.Table, offset epochOffset) error {
	if t.Bits == 0 {
		return nil
	}
	blocks, err := s.branch.FreeKeys(t.Table)
	if err != nil {
		return err
	}
	for _, b := range blocks {
		// The branch asks for a new block once half is spent.
		b.Stop = b.Next + offset.toStart(b.Size()/2+b.Size()/8, b.Size()/4)
		if err := s.TakeAtBranch(t, b); err != nil {
			return err
		}
	}
	return nil
}

func stockName(table txfile.TableID) string { return fmt.Sprint("stock ", table) }

// Stock returns what a branch remembers of a table's keys.
func (s LeaseStore) Stock(table txfile.TableID) (stock sublease.Stock, err error) {
	memo, err := MemoStore{s.db}.Get(stockName(table))
	if err != nil || memo == "" {
		return stock, err
	}
	err = json.Unmarshal([]byte(memo), &stock)
	return stock, err
}

// SaveStock stores what Stock returns.
func (s LeaseStore) SaveStock(table txfile.TableID, stock sublease.Stock) error {
	return MemoStore{s.db}.Set(stockName(table), encode(stock))
}

// ReportAbove queues a branch's own report for the hub above. last is the branch's last cycle.
func (l Ledger) ReportAbove(r protocol.Report, last txfile.Cycle) error {
	return engine.RelayReport(engine.BranchOf(l.Tx), engine.Relay{Cycle: last + 1}, r)
}
