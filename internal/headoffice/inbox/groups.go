package inbox

import (
	"errors"
	"iter"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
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
		err := txfile.Each(blocks, func(c txfile.Change) error {
			if c.Op == txfile.Begin && g.isFull() {
				if !yield(g.transactions, nil) {
					return errStopped
				}
				g.reset()
			}
			return g.add(c)
		})
		if errors.Is(err, errStopped) {
			return
		}
		if err != nil {
			yield(nil, err)
			return
		}
		yield(g.transactions, nil)
	}
}

// errStopped says that the caller of groupTransactions wants no more groups.
var errStopped = errors.New("no more groups are wanted")

// group collects transactions. Its last transaction spills to disk if it is large.
type group struct {
	transactions []*apply.Transaction
	// current has the changes of the last transaction. Transactions share its array, to save allocations.
	current []txfile.Change
	// spill has the changes of the last transaction in place of current, once they are too large for memory.
	spill *spool.Changes
	// changes counts the group's changes, and size is the bytes of those that were kept in memory.
	changes, size int
}

func (g *group) isFull() bool { return g.changes >= groupChanges || g.size > maxInMemory }

func (g *group) add(c txfile.Change) error {
	g.changes++
	if c.Op == txfile.Begin {
		g.size += len(c.Tx.Label)
		g.transactions = append(g.transactions, &apply.Transaction{Tx: *c.Tx})
		g.current = g.current[len(g.current):]
		return nil
	}
	if len(g.transactions) == 0 {
		return txfile.ErrDamaged
	}
	tx := g.transactions[len(g.transactions)-1]
	tx.Count++
	if g.spill != nil {
		return g.spill.Write(c)
	}
	if len(g.current) == cap(g.current) {
		g.current = append(make([]txfile.Change, 0, 2*len(g.current)+128), g.current...)
	}
	g.current = append(g.current, c)
	tx.Memory = g.current
	g.size += sizeOf(c)
	if g.size <= 2*maxInMemory {
		return nil
	}
	return g.startSpill(tx)
}

// startSpill moves the changes of the last transaction out of memory.
func (g *group) startSpill(tx *apply.Transaction) error {
	g.spill = spool.NewChanges()
	for _, c := range g.current {
		if err := g.spill.Write(c); err != nil {
			return err
		}
	}
	tx.Memory = nil
	tx.Stream = g.spill.Read
	g.current = nil
	return nil
}

func (g *group) reset() {
	if g.spill != nil {
		g.spill.Close()
	}
	*g = group{}
}
