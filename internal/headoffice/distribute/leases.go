package distribute

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// Grant leases an incarnation the keys that it has asked for, and a first block
// of each table that it has had none of, for its next file. With Next.NewBlocks
// it starts again. It leaves out the tables of which the incarnation has a rising
// block. The caller saves the incarnation.
func Grant(l ledger.Ledger, p *plan.Plan, node *ledger.Node, i *ledger.Incarnation, warn func(error)) error {
	if i.Granted == nil || i.Next.NewBlocks {
		i.Granted, i.Next.Leases = map[txfile.TableID]int64{}, nil
	}
	if node.Leased == nil {
		node.Leased = map[txfile.TableID]int64{}
	}
	wants := wantsByTable(i.Wants)
	i.Wants = nil
	granted := false
	for _, t := range p.Tables {
		if !t.Rising {
			delete(i.Rising, t.ID)
		}
		if _, rises := i.Rising[t.ID]; rises || t.Bits == 0 {
			continue
		}
		if t.Serial != 0 && !i.AcceptsRisingBlocks() {
			continue // format 1 has blocks only for keys of one column
		}
		space, want := ledger.KeySpace(t), wants[t.ID]
		if last := i.Granted[t.ID]; last == 0 {
			want.Count = max(want.Count, space.Need(0, 0))
		} else if want.Stop < last {
			continue // it asked before its last block reached it
		}
		if want.Count <= 0 && want.Stop == 0 {
			continue
		}
		next, err := l.Leases().NextKey(t)
		if err != nil {
			return err
		}
		// A block that ends beyond all leases is one that a restore made the hub
		// forget. Passing over it counts against the node, which may be lying.
		allowed := space.Most() - node.Leased[t.ID]
		skip := max(min(want.Stop-next, allowed/2), 0)
		count := min(max(want.Count, min(skip, 1)), allowed-skip)
		if count <= 0 {
			if want.Count > 0 {
				warn(outOfKeys(fmt.Errorf("%w: %s has had the most of %s that one node may", sequence.ErrNoKeys, node.Name, t.Label)))
			}
			continue
		}
		block, err := l.Leases().Take(t, next+skip, count)
		if errors.Is(err, sequence.ErrNoKeys) {
			warn(outOfKeys(err))
			continue
		}
		if err != nil {
			return err
		}
		node.Leased[t.ID] += skip + count
		i.Granted[t.ID], granted = block.Stop, true
		i.Next.Leases = append(i.Next.Leases, protocol.Lease{Table: t.ID, Block: block})
	}
	if !granted {
		return nil
	}
	return l.Nodes().Save(node)
}

func wantsByTable(wants []protocol.Want) map[txfile.TableID]protocol.Want {
	byTable := map[txfile.TableID]protocol.Want{}
	for _, want := range wants {
		byTable[want.Table] = want
	}
	return byTable
}

// mendGenerators keeps those of the tables that have new rows above all leases.
func (cy *cycle) mendGenerators() error {
	for _, t := range cy.Plan.Tables {
		if t.Bits == 0 || !t.Generator || cy.outbox.inserts[t.ID] == 0 {
			continue
		}
		if err := cy.ledger.Leases().RepairGenerator(t); err != nil {
			return err
		}
	}
	return nil
}
