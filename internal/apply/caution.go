package apply

import (
	"errors"

	"github.com/satchel/satchel/internal/engine"
)

// Level is how far an upload is kept from sharing a commit that may be refused. A
// refusal names no transaction, so each one raises the level of all that it took.
type Level int

// The levels. Each includes those before it.
const (
	Trusting Level = iota
	// Wary checks the deferred foreign keys between listed tables as it goes.
	Wary
	// ByFile shares no commit with other uploads.
	ByFile
	// ByTransaction commits each by itself.
	ByTransaction
)

// Caution keeps an upload's transactions from taking others with them. It lasts from
// one Take of the upload to the next.
type Caution struct {
	Level Level
	// Those from first to last, around the latest rollback, commit by themselves.
	first, last uint64
	rollbacks   int
}

func (c *Caution) alone(tx *Transaction) bool {
	return c.Level == ByTransaction || c.first <= tx.Number && tx.Number <= c.last
}

// ended notes that one of the transactions rolled back the database's own, and
// returns the error that has them done again. Each time it takes in twice as many
// of those that follow, so that a file full of such is read only a few times.
func (c *Caution) ended(txs ...*Transaction) error {
	c.first, c.last = txs[0].Number, txs[len(txs)-1].Number+1<<min(c.rollbacks, 32)
	c.rollbacks++
	return errors.Join(ErrRedo, engine.ErrEnded)
}
