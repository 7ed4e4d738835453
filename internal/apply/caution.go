package apply

import (
	"errors"

	"github.com/satchel/satchel/internal/engine"
)

// Caution says which of an upload's transactions commit by themselves, since they
// may take others with them. It lasts from one Take of the upload to the next.
type Caution struct {
	// All is set where a commit was refused, which names no transaction.
	All bool
	// Those from first to last are around the latest rollback.
	first, last uint64
	rollbacks   int
}

func (c *Caution) alone(tx *Transaction) bool {
	return c.All || c.first <= tx.Number && tx.Number <= c.last
}

// ended notes that one of the transactions rolled back the database's own, and
// returns the error that has them done again. Each time it takes in twice as many
// of those that follow, so that a file full of such is read only a few times.
func (c *Caution) ended(txs ...*Transaction) error {
	c.first, c.last = txs[0].Number, txs[len(txs)-1].Number+1<<min(c.rollbacks, 32)
	c.rollbacks++
	return errors.Join(ErrRedo, engine.ErrEnded)
}
