package distribute

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// This file gives nodes their rising blocks; package sequence says what those are.

// topKeys has, by table, the highest key among the changes that go to a node.
type topKeys map[txfile.TableID]int64

// note takes in a change, if its table is among the rising.
func (top *topKeys) note(rising map[txfile.TableID]*plan.Table, c *txfile.Change) {
	t := rising[c.Table]
	if t == nil || c.Op == txfile.Delete {
		return
	}
	if key, _ := c.Key[t.SerialPlace()].(int64); key > (*top)[c.Table] {
		if *top == nil {
			*top = topKeys{}
		}
		(*top)[c.Table] = key
	}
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

// claim is an incarnation's reason to get a new block of a table.
type claim struct {
	*recipient
	// top is the highest key that this cycle sends it.
	top  int64
	want protocol.Want
	// outgrown is set if top is its only reason.
	outgrown bool
	size     int64
}

// findCrowded finds the tables of which every node is to get a new block. A hub without a
// generator continues in the gap below some node's block, and must not reach its end.
func (cy *cycle) findCrowded() error {
	cy.inserts, cy.crowded = map[txfile.TableID]int64{}, map[txfile.TableID]bool{}
	for table, added := range cy.outbox.inserts {
		t := cy.outbox.rising[table]
		if t == nil || t.Generator {
			continue
		}
		before, err := cy.ledger.Leases().Inserts(t)
		if err != nil {
			return err
		}
		rise, err := cy.ledger.Leases().Rise(t)
		if err != nil {
			return err
		}
		cy.inserts[table] = before + added
		if cy.inserts[table] >= rise.Gap/2 {
			cy.crowded[table], cy.inserts[table] = true, 0
		}
	}
	return nil
}

// raiseBlocks gives a rising block to each recipient and seed that needs one. It leases
// the keys of a table once, for all of them.
func (cy *cycle) raiseBlocks() error {
	if len(cy.outbox.rising) == 0 {
		return nil
	}
	claims := map[txfile.TableID][]claim{}
	for _, r := range slices.Concat(cy.recipients, cy.seeds) {
		if r.AcceptsRisingBlocks() && (!r.NeedsRefresh || r.Refreshing()) {
			cy.addClaims(claims, r)
		}
	}
	for _, t := range cy.Plan.Tables {
		if count, changed := cy.inserts[t.ID]; changed {
			if err := cy.ledger.Leases().SetInserts(t, count); err != nil {
				return err
			}
		}
		if len(claims[t.ID]) > 0 {
			if err := cy.raise(t, claims[t.ID]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (cy *cycle) addClaims(claims map[txfile.TableID][]claim, r *recipient) {
	top, wants := topKeys{}, wantsByTable(r.Wants)
	for _, p := range r.pieces {
		for table, key := range p.top {
			top[table] = max(top[table], key)
		}
	}
	for table := range cy.outbox.rising {
		last, has := r.Rising[table]
		want, asks := wants[table]
		// A wish from before its last block reached it counts only if that block is too small.
		asks = asks && (want.Stop >= last.Stop || want.Count > last.Stop-last.Next)
		needs := !has || asks || r.NeedsRefresh || r.Next.NewBlocks || cy.crowded[table]
		if needs || top[table] >= last.Stop {
			claims[table] = append(claims[table], claim{recipient: r, top: top[table], want: want, outgrown: !needs})
		}
	}
}

// raise meets the claims to one table. If its rising keys are spent, Grant leases fixed blocks.
func (cy *cycle) raise(t *plan.Table, claims []claim) error {
	next, err := cy.ledger.Leases().NextKey(t)
	if err != nil {
		return err
	}
	ceiling, err := cy.ceiling(t, next)
	if err != nil {
		return err
	}
	// No block can be above a stray key, so one that is only below that stays.
	claims = slices.DeleteFunc(claims, func(c claim) bool { return c.outgrown && c.top >= ceiling })
	if len(claims) == 0 {
		return nil
	}
	rise, err := cy.ledger.Leases().Rise(t)
	if err != nil {
		return err
	}
	floor, err := cy.floor(t, claims, next, ceiling)
	if err != nil {
		return err
	}
	total := int64(0)
	for i := range claims {
		claims[i].size, err = cy.blockSize(t, claims[i], rise.Size)
		if err != nil {
			return err
		}
		total += rise.Gap + claims[i].size
	}
	keys, err := sequence.Block{}, sequence.ErrNoKeys
	if floor < ceiling-total {
		keys, err = cy.ledger.Leases().Take(t, floor, total)
	}
	if errors.Is(err, sequence.ErrNoKeys) {
		cy.stopRising(t, claims)
		return nil
	}
	if err != nil {
		return err
	}
	for _, c := range claims {
		first := keys.Next + rise.Gap
		keys.Next = first + c.size
		c.GrantRisingBlock(t.ID, sequence.Block{Next: first, Stop: keys.Next})
		c.RequireFile()
	}
	return nil
}

// stopRising leaves the claims to Grant.
func (cy *cycle) stopRising(t *plan.Table, claims []claim) {
	stopped := false
	for _, c := range claims {
		if _, rose := c.Rising[t.ID]; rose {
			delete(c.Rising, t.ID)
			c.RequireFile()
			stopped = true
		}
	}
	if stopped {
		cy.Warn(outOfKeys(fmt.Errorf("%w: the blocks of %s can rise no further, so plain inserts may now collide",
			sequence.ErrNoKeys, t.Label)))
	}
}

// ceiling returns the end of the keys that blocks rise through. Past the 64-bit space they
// follow the table's own keys, but never take a generator there.
func (cy *cycle) ceiling(t *plan.Table, next int64) (int64, error) {
	const highest = math.MaxInt64 - 1<<53
	space := ledger.LeaseSpace(t)
	switch {
	case !space.Wide():
		return space.Stop, nil
	case !t.Generator || next >= space.Stop:
		return highest, nil
	}
	drawn, err := cy.ledger.Tx.NextKey(t.Table)
	if drawn >= space.Stop {
		return highest, err
	}
	return space.Stop, err
}

// floor returns the lowest key that the claims' blocks may have.
func (cy *cycle) floor(t *plan.Table, claims []claim, next, ceiling int64) (int64, error) {
	held, _, err := cy.ledger.Leases().HighestKey(t, next, ceiling)
	if err != nil {
		return 0, err
	}
	floor := max(next, held+1)
	for _, c := range claims {
		if c.top < ceiling {
			floor = max(floor, c.top+1)
		}
		if c.want.Stop <= floor {
			continue
		}
		// A block that ends beyond all leases is one that a restore made the hub forget.
		lost, err := cy.charge(t, c.Name, c.want.Stop-floor)
		if err != nil {
			return 0, err
		}
		floor += lost
	}
	return floor, nil
}

// freeSizes is how many standard blocks a node may have as one, without being charged.
const freeSizes = 16

// blockSize returns that of a claim's block. A node that has asked for more than the standard
// keeps getting it, less an eighth for each time that it has sent work since.
func (cy *cycle) blockSize(t *plan.Table, c claim, standard int64) (int64, error) {
	last := sequence.Block(c.Rising[t.ID]).Size()
	if c.Tally.Files > 0 {
		last -= last / 8
	}
	size, free := max(standard, last, c.want.Count), freeSizes*standard
	if size <= free {
		return size, nil
	}
	extra, err := cy.charge(t, c.Name, size-free)
	return free + extra, err
}

// charge counts up to so many keys against a node, which may be lying, and returns how many.
func (cy *cycle) charge(t *plan.Table, name string, count int64) (int64, error) {
	node, err := cy.ledger.Nodes().ByName(name)
	if err != nil {
		return 0, err
	}
	count = min(count, (ledger.LeaseSpace(t).Most()-node.Leased[t.ID])/2)
	if count <= 0 {
		return 0, nil
	}
	if node.Leased == nil {
		node.Leased = map[txfile.TableID]int64{}
	}
	node.Leased[t.ID] += count
	return count, cy.ledger.Nodes().Save(node)
}
