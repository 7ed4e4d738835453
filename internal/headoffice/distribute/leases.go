package distribute

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/sublease"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// This file leases fixed blocks of keys. Package sequence decides on the numbers, and the ledger stores them.

// Grant leases an incarnation, for its next file, the keys that it has asked for, and a first block of each table
// of which it has had none. With Next.NewBlocks every table counts as new. Grant leaves out the tables of which
// the incarnation has a rising block. The caller saves the incarnation.
func Grant(c Config, l ledger.Ledger, node *ledger.Node, i *ledger.Incarnation) error {
	if i.Granted == nil || i.Next.NewBlocks {
		i.Granted = map[txfile.TableID]int64{}
		i.Next.Leases = nil
	}
	wants := i.WantsByTable()
	i.Wants, i.Renewals = nil, nil
	leasesBefore := len(i.Next.Leases)
	for _, t := range c.Plan.Tables {
		if !t.Rising {
			delete(i.Rising, t.ID)
		}
		if !takesFixedBlocks(i, t) {
			continue
		}
		err := grantBlock(c, l, t, node, i, wants[t.ID])
		if errors.Is(err, sequence.ErrNoKeys) {
			c.Warn(withKeysAdvice(err))
			continue
		}
		if err != nil {
			return err
		}
	}
	if len(i.Next.Leases) == leasesBefore {
		return nil
	}
	return l.Nodes().Save(node)
}

// takesFixedBlocks reports whether an incarnation gets its keys of a table in fixed blocks.
func takesFixedBlocks(i *ledger.Incarnation, t *plan.Table) bool {
	if _, rises := i.Rising[t.ID]; rises || t.Bits == 0 {
		return false
	}
	return t.Serial == 0 || i.AcceptsRisingBlocks() // format 1 has blocks only for keys of one column
}

// grantBlock leases an incarnation a block of one table, if a block is due. The error wraps sequence.ErrNoKeys
// if the table or the node's allowance is used up.
func grantBlock(c Config, l ledger.Ledger, t *plan.Table, node *ledger.Node, i *ledger.Incarnation, want sequence.Want,
) error {
	space := ledger.KeySpace(t)
	want, due := space.Due(want, i.Granted[t.ID])
	if !due {
		return nil
	}
	if l.Leases().AtBranch() {
		return subleaseFixed(c, l, t, i, want.Count)
	}
	next, err := l.Leases().NextKey(t)
	if err != nil {
		return err
	}
	leased := node.Leased[t.ID]
	if i.IsBranch {
		leased = sublease.Counted(leased)
	}
	skip, count := space.Grant(want, next, leased)
	if count == 0 && want.Count > 0 {
		return fmt.Errorf("%w: %s has had the most of %s that one node may", sequence.ErrNoKeys, node.Name, t.Label)
	}
	if count == 0 {
		return nil
	}
	block, err := l.Leases().Take(t, next+skip, count)
	if err != nil {
		return err
	}
	countLeased(node, t.ID, skip+count)
	i.Granted[t.ID] = block.Stop
	i.Next.Leases = append(i.Next.Leases, protocol.Lease{Table: t.ID, Block: block})
	return nil
}

// countLeased counts keys against a node's allowance. The caller saves the node.
func countLeased(node *ledger.Node, table txfile.TableID, count int64) {
	if node.Leased == nil {
		node.Leased = map[txfile.TableID]int64{}
	}
	node.Leased[table] += count
}

// RenewBlocks leases the hub the keys that it is short of, and reports whether it leased any.
func RenewBlocks(l ledger.Ledger, p *plan.Plan, warn func(error)) (leased bool, err error) {
	if l.Leases().AtBranch() {
		return false, nil
	}
	blocks, err := l.Leases().HubBlocks()
	if err != nil {
		return false, err
	}
	for _, t := range p.Tables {
		if t.Bits == 0 {
			continue
		}
		need := ledger.LeaseSpace(t).HubNeed(blocks[t.ID])
		if need <= 0 {
			continue
		}
		block, err := l.Leases().Take(t, 0, need)
		if errors.Is(err, sequence.ErrNoKeys) {
			warn(withKeysAdvice(err))
			continue
		}
		if err != nil {
			return false, err
		}
		if err := l.Leases().AddHubBlock(t, block); err != nil {
			return false, err
		}
		leased = true
	}
	return leased, nil
}

// withKeysAdvice adds to an error about too few keys what the operator can do.
func withKeysAdvice(err error) error {
	return fmt.Errorf("%w; make the key a BIGINT if it is narrower, give the table `ids: {bits: 64}`, "+
		"and run `satchel hub setup`", err)
}

// repairGenerators keeps the generators of the tables that have new rows above all leases.
func (d *Distribution) repairGenerators() error {
	if d.ledger.Leases().AtBranch() {
		return nil
	}
	for _, t := range d.plan.Tables {
		if t.Bits == 0 || !t.Generator || d.outbox.inserts[t.ID] == 0 {
			continue
		}
		if err := d.ledger.Leases().RepairGenerator(t); err != nil {
			return err
		}
	}
	return nil
}
