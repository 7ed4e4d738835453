package inbox

import (
	"iter"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// A group of transactions is applied together, and tried again if one of them fails. A group ends with
// the transaction that brings it to groupChanges changes.
const groupChanges = 1024

// groupTransactions cuts changes into groups of transactions. A group is valid until the next is asked for.
func groupTransactions(blocks ledger.Changes) iter.Seq2[[]*apply.Transaction, error] {
	return func(yield func([]*apply.Transaction, error) bool) {
		g := &group{}
		defer g.reset()
		for block, err := range blocks {
			if err != nil {
				yield(nil, err)
				return
			}
			for len(block) > 0 {
				if isBegin(block[0]) && g.isFull() {
					if !yield(g.transactions, nil) {
						return
					}
					g.reset()
				}
				taken, err := g.take(block)
				if err != nil {
					yield(nil, err)
					return
				}
				block = block[taken:]
			}
		}
		yield(g.transactions, nil)
	}
}

func isBegin(c txfile.Change) bool { return c.Op == txfile.Begin }

// group collects transactions. Its last transaction spills to disk if it is large.
type group struct {
	transactions []*apply.Transaction
	// spill has the changes of the last transaction, once they are too large for memory.
	spill *spool.Changes
	// changes counts the group's changes, and size is the bytes of those that were kept in memory.
	changes, size int
}

func (g *group) isFull() bool { return g.changes >= groupChanges || g.size > maxInMemory }

// take adds the Begin at the start of a block, or else the changes before the next Begin. It returns their number.
func (g *group) take(block []txfile.Change) (int, error) {
	if begin := block[0]; isBegin(begin) {
		g.changes++
		g.size += begin.Tx.Size()
		g.transactions = append(g.transactions, &apply.Transaction{Tx: *begin.Tx})
		return 1, nil
	}
	if end := slices.IndexFunc(block, isBegin); end >= 0 {
		block = block[:end]
	}
	return len(block), g.extend(block)
}

// extend adds changes to the last transaction. One that lies within a block shares that block's array.
func (g *group) extend(changes []txfile.Change) error {
	if len(g.transactions) == 0 {
		return txfile.ErrDamaged
	}
	tx := g.transactions[len(g.transactions)-1]
	g.changes += len(changes)
	tx.Count += len(changes)
	for i := range changes {
		tx.HasPatches = tx.HasPatches || changes[i].Patched
		tx.WritesLarge = tx.WritesLarge || slices.ContainsFunc(changes[i].New, delta.IsLarge)
	}
	if g.spill != nil {
		return g.writeToSpill(changes)
	}
	if tx.Memory == nil {
		tx.Memory = slices.Clip(changes)
	} else {
		tx.Memory = append(tx.Memory, changes...)
	}
	for _, c := range changes {
		g.size += sizeOf(c)
	}
	if g.size <= 2*maxInMemory {
		return nil
	}
	return g.startSpill(tx)
}

// startSpill moves the changes of the last transaction out of memory.
func (g *group) startSpill(tx *apply.Transaction) error {
	g.spill = spool.NewChanges()
	changes := tx.Memory
	tx.Memory = nil
	tx.Stream = g.spill.Read
	return g.writeToSpill(changes)
}

func (g *group) writeToSpill(changes []txfile.Change) error {
	for _, c := range changes {
		if err := g.spill.Write(c); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) reset() {
	if g.spill != nil {
		g.spill.Close()
	}
	*g = group{}
}
