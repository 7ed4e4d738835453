package distribute

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// This file gives nodes their rising blocks. Package sequence says what those are, and decides on their sizes.

// highestKeys has, by table, the highest key among the changes that go to a node.
type highestKeys map[txfile.TableID]int64

// note records the key of a change, if the change's table is among the rising.
func (h *highestKeys) note(rising map[txfile.TableID]*plan.Table, c *txfile.Change) {
	t := rising[c.Table]
	if t == nil || c.Op == txfile.Delete {
		return
	}
	key, _ := c.Key[t.SerialPlace()].(int64)
	if key <= (*h)[c.Table] {
		return
	}
	if *h == nil {
		*h = highestKeys{}
	}
	(*h)[c.Table] = key
}

// highestKeysOf returns the highest keys that a recipient is sent.
func highestKeysOf(r *recipient) highestKeys {
	highest := highestKeys{}
	add := func(ofPiece highestKeys) {
		for table, key := range ofPiece {
			highest[table] = max(highest[table], key)
		}
	}
	for _, p := range r.pieces {
		add(p.highest)
	}
	for _, p := range r.missed {
		add(p.Highest)
	}
	return highest
}

func risingTables(p *plan.Plan) map[txfile.TableID]*plan.Table {
	rising := map[txfile.TableID]*plan.Table{}
	for _, t := range p.Tables {
		if t.Rising {
			rising[t.ID] = t
		}
	}
	return rising
}

// findCrowdedTables finds the tables of which every node is to get a new block. A hub without a
// generator continues in the gap below some node's block, and must not reach the end of the gap.
func (d *Distribution) findCrowdedTables() error {
	d.insertCounts = map[txfile.TableID]int64{}
	d.crowded = map[txfile.TableID]bool{}
	for table, inserts := range d.outbox.inserts {
		t := d.outbox.risingTables[table]
		if t == nil || t.Generator || d.ledger.Leases().AtBranch() {
			continue
		}
		before, err := d.ledger.Leases().Inserts(t)
		if err != nil {
			return err
		}
		rise, err := d.ledger.Leases().Rise(t)
		if err != nil {
			return err
		}
		d.insertCounts[table] = before + inserts
		if rise.Crowded(before + inserts) {
			d.crowded[table] = true
			d.insertCounts[table] = 0
		}
	}
	return nil
}

// blockRequest says that an incarnation is to get a new rising block of a table.
type blockRequest struct {
	incarnation *ledger.Incarnation
	// highestSent is the highest key that this cycle sends the incarnation.
	highestSent int64
	want        sequence.Want
	// onlyOutgrown is set if the only reason is that highestSent lies above the incarnation's block.
	onlyOutgrown bool
	// onlyStale is set if the only reason is that the block lies below a branch's sublease.Stock.StaleBelow.
	onlyStale bool
	// size is the size of the new block, once it is decided.
	size int64
}

// requestBlock returns an incarnation's request for a new block of a table, and whether it needs the block.
func requestBlock(i *ledger.Incarnation, table txfile.TableID, wants map[txfile.TableID]sequence.Want,
	highestSent int64, crowded bool,
) (blockRequest, bool) {
	last, hasBlock := i.Rising[table]
	want, asked := wants[table]
	wantsAnother := asked && want.Replaces(sequence.Block(last))
	needs := !hasBlock || wantsAnother || i.NeedsRefresh || i.Next.NewBlocks || crowded
	request := blockRequest{incarnation: i, highestSent: highestSent, want: want, onlyOutgrown: !needs}
	return request, needs || highestSent >= last.Stop
}

// collectBlockRequests returns, by table, the requests of the recipients and the seeds. It replaces the blocks that
// end below a table's entry in staleBelow.
func (d *Distribution) collectBlockRequests(staleBelow map[txfile.TableID]int64) map[txfile.TableID][]blockRequest {
	requests := map[txfile.TableID][]blockRequest{}
	add := func(i *ledger.Incarnation, sent highestKeys) {
		if !i.AcceptsRisingBlocks() || awaitsRefresh(i) {
			return
		}
		wants := i.WantsByTable()
		for table := range d.outbox.risingTables {
			request, needed := requestBlock(i, table, wants, sent[table], d.crowded[table])
			request.onlyStale = !needed && i.Rising[table].Stop <= staleBelow[table]
			if needed || request.onlyStale {
				requests[table] = append(requests[table], request)
			}
		}
	}
	for _, r := range d.recipients {
		add(r.incarnation, highestKeysOf(r))
	}
	for _, s := range d.seeds {
		add(s.incarnation, s.highest)
	}
	return requests
}

// raiseBlocks gives a rising block to each recipient and seed that needs one.
func (d *Distribution) raiseBlocks() error {
	if len(d.outbox.risingTables) == 0 {
		return nil
	}
	staleBelow, err := d.readStaleKeys()
	if err != nil {
		return err
	}
	requests := d.collectBlockRequests(staleBelow)
	for _, t := range d.plan.Tables {
		if count, changed := d.insertCounts[t.ID]; changed {
			if err := d.ledger.Leases().SetInserts(t, count); err != nil {
				return err
			}
		}
		if len(requests[t.ID]) == 0 {
			continue
		}
		if err := d.raiseBlocksOf(t, requests[t.ID]); err != nil {
			return err
		}
	}
	return nil
}

// raiseBlocksOf meets all the requests for one table with a single lease. If the table's rising keys are spent,
// Grant later leases fixed blocks.
func (d *Distribution) raiseBlocksOf(t *plan.Table, requests []blockRequest) error {
	if d.ledger.Leases().AtBranch() {
		return d.subleaseRising(t, requests)
	}
	next, err := d.ledger.Leases().NextKey(t)
	if err != nil {
		return err
	}
	ceiling, err := d.keyCeiling(t, next)
	if err != nil {
		return err
	}
	// No block can rise above a stray key beyond the ceiling, so a block that only such a key has outgrown stays.
	isFutile := func(r blockRequest) bool { return r.onlyOutgrown && r.highestSent >= ceiling }
	requests = slices.DeleteFunc(requests, isFutile)
	if len(requests) == 0 {
		return nil
	}
	rise, err := d.ledger.Leases().Rise(t)
	if err != nil {
		return err
	}
	floor, err := d.keyFloor(t, requests, next, ceiling)
	if err != nil {
		return err
	}
	total, err := d.sizeBlocks(t, requests, rise)
	if err != nil {
		return err
	}
	if floor >= ceiling-total {
		d.stopRising(t, requests)
		return nil
	}
	keys, err := d.ledger.Leases().Take(t, floor, total)
	if errors.Is(err, sequence.ErrNoKeys) {
		d.stopRising(t, requests)
		return nil
	}
	if err != nil {
		return err
	}
	for _, r := range requests {
		var block sequence.Block
		block, keys = rise.Cut(keys, r.size)
		r.incarnation.GrantRisingBlock(t.ID, block)
		r.incarnation.RequireFile()
	}
	return nil
}

// stopRising leaves the requests to Grant.
func (d *Distribution) stopRising(t *plan.Table, requests []blockRequest) {
	stopped := false
	for _, r := range requests {
		if _, rose := r.incarnation.Rising[t.ID]; rose {
			delete(r.incarnation.Rising, t.ID)
			r.incarnation.RequireFile()
			stopped = true
		}
	}
	if stopped {
		const format = "%w: the blocks of %s can rise no further, so plain inserts may now collide"
		d.config.Warn(withKeysAdvice(fmt.Errorf(format, sequence.ErrNoKeys, t.Label)))
	}
}

// keyCeiling returns the end of the keys that a table's blocks rise through, if the next lease starts at next.
func (d *Distribution) keyCeiling(t *plan.Table, next int64) (int64, error) {
	var nextDrawn func() (int64, error)
	if t.Generator {
		nextDrawn = func() (int64, error) { return d.ledger.Tx.NextKey(t.Table) }
	}
	return ledger.LeaseSpace(t).Ceiling(next, nextDrawn)
}

// keyFloor returns the lowest key that the requested blocks may have: it lies above the table's rows, above the rows
// that the nodes are sent, and above the nodes' earlier blocks.
func (d *Distribution) keyFloor(t *plan.Table, requests []blockRequest, next, ceiling int64) (int64, error) {
	highestHeld, _, err := d.ledger.Leases().HighestKey(t, next, ceiling)
	if err != nil {
		return 0, err
	}
	floor := max(next, highestHeld+1)
	for _, r := range requests {
		if r.highestSent < ceiling {
			floor = max(floor, r.highestSent+1)
		}
		if r.want.Stop <= floor {
			continue
		}
		// A block that ends beyond all leases is one that a restore made the hub forget.
		forgotten, err := d.chargeNode(t, r.incarnation.Name, r.want.Stop-floor)
		if err != nil {
			return 0, err
		}
		floor += forgotten
	}
	return floor, nil
}

// sizeBlocks sets the size of each request, and returns how many keys the blocks take with their gaps.
func (d *Distribution) sizeBlocks(t *plan.Table, requests []blockRequest, rise sequence.Rise) (int64, error) {
	var total int64
	for n := range requests {
		r := &requests[n]
		size, err := d.sizeBlock(t, r, rise)
		if err != nil {
			return 0, err
		}
		r.size = size
		total += rise.Gap + size
	}
	return total, nil
}

// sizeBlock returns the size of the block that meets a request, and charges the node for it.
func (d *Distribution) sizeBlock(t *plan.Table, r *blockRequest, rise sequence.Rise) (int64, error) {
	i := r.incarnation
	if i.Asked[t.ID] > 0 {
		return d.allowBranch(t, r, rise.Size)
	}
	free, extra := rise.SizeFor(sequence.Block(i.Rising[t.ID]), r.want, i.Tally.Files > 0)
	if extra == 0 {
		return free, nil
	}
	allowed, err := d.chargeNode(t, i.Name, extra)
	return free + allowed, err
}

// chargeNode counts up to count keys against a node's allowance, and returns how many the allowance covers.
func (d *Distribution) chargeNode(t *plan.Table, name string, count int64) (int64, error) {
	node, err := d.ledger.Nodes().ByName(name)
	if err != nil {
		return 0, err
	}
	count = ledger.LeaseSpace(t).Charge(count, node.Leased[t.ID])
	if count == 0 {
		return 0, nil
	}
	countLeased(node, t.ID, count)
	return count, d.ledger.Nodes().Save(node)
}
