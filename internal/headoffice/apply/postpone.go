package apply

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// A node checks a foreign key when a statement ends, so one that inserts or deletes a
// tree logs its rows in any order, and it does not check an exclusion constraint at all.
// PostgreSQL cannot defer a constraint that is not declared so. There, a write that one
// refuses waits for the rest of its transaction.

// maxPasses bounds the tries of each. Rows in order, or in reverse, need two.
const maxPasses = 32

type postponedWrite struct {
	table  *table
	key    []any
	write  engine.Write
	number int
}

// writeOrPostpone makes a write, now or by writePostponed.
func (a *attempt) writeOrPostpone(t *table, key []any, w engine.Write) error {
	if a.session.mode != deferredMode || a.session.DB.Dialect() != sqltext.Postgres {
		return a.writeNow(t, key, w)
	}
	p := postponedWrite{t, key, w, a.number}
	early, err := a.tryWrite(p)
	if early != nil {
		a.postponed = append(a.postponed, p)
		if a.stale == nil {
			a.stale = map[schema.Row]bool{}
		}
		a.stale[t.Row(key)] = true
	}
	return err
}

// writeNow makes a write by itself.
func (a *attempt) writeNow(t *table, key []any, w engine.Write) error {
	err := a.ledger.Tx.Write([]engine.Write{w})
	if errors.Is(err, engine.ErrMissed) {
		return a.handleSuppressed(t, key, w)
	}
	return refused(err, t, key)
}

// tryWrite returns a refusal that another order might avoid apart, and then has changed nothing.
func (a *attempt) tryWrite(p postponedWrite) (early *failure, err error) {
	if err := a.ledger.Tx.Savepoint(); err != nil {
		return nil, err
	}
	err = a.writeNow(p.table, p.key, p.write)
	f := asFailure(err)
	if err == nil {
		return nil, a.ledger.Tx.Release()
	}
	if f == nil {
		return nil, err
	}
	if err := a.ledger.Tx.Undo(); err != nil {
		return nil, err
	}
	f.change = p.number
	if f.mayPassDeferred {
		return f, nil
	}
	return nil, f
}

// writePostponed makes the postponed writes, or fails with the first that cannot be made.
func (a *attempt) writePostponed() error {
	waiting := a.postponed
	a.postponed, a.stale = nil, nil
	for pass := 1; len(waiting) > 0; pass++ {
		var left []postponedWrite
		var first *failure
		for _, p := range slices.Backward(waiting) {
			early, err := a.tryWrite(p)
			if err != nil {
				return err
			}
			if early != nil {
				left = append(left, p)
				if first == nil || early.change < first.change {
					first = early
				}
			}
		}
		if len(left) == len(waiting) || len(left) > 0 && pass == maxPasses {
			return first
		}
		waiting = left
	}
	return nil
}
