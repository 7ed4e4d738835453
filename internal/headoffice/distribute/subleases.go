package distribute

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/sublease"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// This file leases keys at a branch, and to one. Package sublease decides on the numbers.

// openStock returns a branch's keys of a table, and what the branch remembers of them.
func openStock(l ledger.Ledger, p *plan.Plan, t *plan.Table) (sublease.Table, sublease.Stock, error) {
	keys, err := l.Leases().BranchTable(p, t)
	if err != nil {
		return keys, sublease.Stock{}, err
	}
	stock, err := l.Leases().Stock(t.ID)
	return keys, stock, err
}

// reviewStocks takes note of the blocks that a branch has had from above, and asks for more where that is due.
func (u *upkeep) reviewStocks() error {
	branch := engine.BranchOf(u.ledger.Tx)
	if branch == nil {
		return nil
	}
	chain, err := branch.Chain()
	if err != nil {
		return err
	}
	var report protocol.Report
	for _, t := range u.config.Plan.Tables {
		if t.Bits == 0 {
			continue
		}
		want, err := u.reviewStock(t, chain)
		if err != nil {
			return err
		}
		if want.Count > 0 {
			request := protocol.KeyRequest{Table: t.ID, Count: want.Count, Stop: want.Stop}
			report.Reserves = append(report.Reserves, request)
		}
	}
	if report.Reserves == nil {
		return nil
	}
	return u.ledger.ReportAbove(report, u.state.Cycle)
}

// reviewStock does so for one table, and returns what the branch is to ask for.
func (u *upkeep) reviewStock(t *plan.Table, chain string) (sequence.Want, error) {
	keys, stock, err := openStock(u.ledger, u.config.Plan, t)
	if err != nil {
		return sequence.Want{}, err
	}
	before := stock
	if renewAll := stock.Observe(keys, u.config.Now()); renewAll {
		if err := u.ledger.Incarnations().RequireFileForAll(); err != nil {
			return sequence.Want{}, err
		}
	}
	want := stock.Ask(keys, chain, u.config.Now())
	if stock == before {
		return want, nil
	}
	u.dirty = true
	return want, u.ledger.Leases().SaveStock(t.ID, stock)
}

// readStaleKeys returns, by table, the key below which a branch replaces its nodes' rising blocks.
func (d *Distribution) readStaleKeys() (map[txfile.TableID]int64, error) {
	below := map[txfile.TableID]int64{}
	if !d.ledger.Leases().AtBranch() {
		return below, nil
	}
	for table := range d.outbox.risingTables {
		stock, err := d.ledger.Leases().Stock(table)
		if err != nil {
			return nil, err
		}
		below[table] = stock.StaleBelow
	}
	return below, nil
}

// subleaseRising is raiseBlocksOf at a branch. A node that gets no block keeps its last one, until keys have come from
// above.
func (d *Distribution) subleaseRising(t *plan.Table, requests []blockRequest) error {
	keys, stock, err := openStock(d.ledger, d.plan, t)
	if err != nil {
		return err
	}
	free := keys.Highest()
	isFutile := func(r blockRequest) bool { return r.onlyOutgrown && r.highestSent >= free.Stop }
	if slices.ContainsFunc(requests, isFutile) {
		stock.Short = true
		requests = slices.DeleteFunc(requests, isFutile)
	}
	needs := make([]sublease.Need, len(requests))
	for n, r := range requests {
		needs[n] = r.subleaseNeed(t.ID, keys)
	}
	sizes := stock.Rise(keys, needs, d.config.Now())
	taken := sequence.Block{Next: free.Next, Stop: free.Next}
	for n, r := range requests {
		if sizes[n] == 0 {
			continue
		}
		r.incarnation.GrantRisingBlock(t.ID, sequence.Block{Next: taken.Stop, Stop: taken.Stop + sizes[n]})
		r.incarnation.RequireFile()
		taken.Stop += sizes[n]
	}
	if slices.Contains(sizes, 0) {
		const format = "%w: this branch has leased all its keys of %s, so plain inserts may collide until it has synced"
		d.config.Warn(fmt.Errorf(format, sequence.ErrNoKeys, t.Label))
	}
	if err := d.ledger.Leases().TakeAtBranch(t, taken); err != nil {
		return err
	}
	return d.ledger.Leases().SaveStock(t.ID, stock)
}

// subleaseNeed returns the request as a need, and records what of it counts for the node's next block.
func (r blockRequest) subleaseNeed(table txfile.TableID, keys sublease.Table) sublease.Need {
	i := r.incarnation
	need := sublease.Need{Asked: max(i.Asked[table], r.want.Count), ForBranch: i.IsBranch, OnlyStale: r.onlyStale}
	if !i.IsBranch {
		i.SetAsked(table, keys.Fade(need.Asked))
	}
	return need
}

// subleaseFixed is grantBlock at a branch, for a want that is due. The node may get fewer keys than it wants, or none.
func subleaseFixed(c Config, l ledger.Ledger, t *plan.Table, i *ledger.Incarnation, count int64) error {
	if t.Rising {
		return nil // the branch has had no keys for a rising block either
	}
	keys, stock, err := openStock(l, c.Plan, t)
	if err != nil {
		return err
	}
	blocks, _, err := sequence.Take(keys.Blocks, stock.Share(keys, count, c.Now()))
	if err != nil {
		return err
	}
	for _, block := range blocks {
		if err := l.Leases().TakeAtBranch(t, block); err != nil {
			return err
		}
		i.Granted[t.ID] = max(i.Granted[t.ID], block.Stop)
		i.Next.Leases = append(i.Next.Leases, protocol.Lease{Table: t.ID, Block: block})
	}
	return l.Leases().SaveStock(t.ID, stock)
}

// allowBranch returns the size of a branch's next rising block, and charges the branch for it.
func (d *Distribution) allowBranch(t *plan.Table, r *blockRequest, standard int64) (int64, error) {
	nodes, err := d.ledger.Counters().Get(ledger.NodeCounter)
	if err != nil {
		return 0, err
	}
	node, err := d.ledger.Nodes().ByName(r.incarnation.Name)
	if err != nil {
		return 0, err
	}
	wish := max(r.incarnation.Asked[t.ID], r.want.Count, standard)
	space := ledger.LeaseSpace(t)
	extra, spentUntil := sublease.Allow(space, nodes, wish-standard, node.SpentUntil[t.ID], d.config.Now())
	if node.SpentUntil == nil {
		node.SpentUntil = map[txfile.TableID]time.Time{}
	}
	node.SpentUntil[t.ID] = spentUntil
	return standard + extra, d.ledger.Nodes().Save(node)
}
