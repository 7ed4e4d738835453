package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// A node checks a foreign key when a statement ends, so a statement that inserts or deletes a tree logs
// its rows in any order. A node does not check an exclusion constraint at all. But a hub's database that
// NeedsWriteOrder cannot defer a constraint unless the schema allows that. There, a write that such a
// constraint refuses waits for the rest of its transaction.

// maxPasses bounds the tries of each postponed write. Rows in order, or in reverse order, need two.
const maxPasses = 32

// postponedWrite is a write that waits, with the number of its change.
type postponedWrite struct {
	table  *table
	key    []any
	write  engine.Write
	number int
}

// writeOrPostpone makes a write now, or leaves it to writePostponed.
func (a *attempt) writeOrPostpone(t *table, key []any, w engine.Write) error {
	if a.session.mode != deferredMode || !a.session.DB.Traits().NeedsWriteOrder {
		return a.writeNow(t, key, w)
	}
	p := postponedWrite{t, key, w, a.number}
	tooEarly, err := a.tryWrite(p)
	if err != nil || tooEarly == nil {
		return err
	}
	a.writes.postponed = append(a.writes.postponed, p)
	if a.writes.postponedRows == nil {
		a.writes.postponedRows = map[schema.Row]bool{}
	}
	a.writes.postponedRows[t.Row(key)] = true
	return nil
}

// tryWrite makes a write within a savepoint, which it undoes if the write fails. A failure that another
// order of writes might avoid is returned as tooEarly, and any other failure as the error.
func (a *attempt) tryWrite(p postponedWrite) (tooEarly *failure, err error) {
	if err := a.ledger.Tx.Savepoint(); err != nil {
		return nil, err
	}
	err = a.writeNow(p.table, p.key, p.write)
	if err == nil {
		return nil, a.ledger.Tx.Release()
	}
	f := asFailure(err)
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
	waiting := a.writes.postponed
	a.writes.postponed, a.writes.postponedRows = nil, nil
	return writeInPasses(waiting, a.tryWrite)
}

// writeInPasses tries the writes again and again, each pass in the reverse order of the one before, until
// all are made. If a pass makes none, or is the last, it returns the failure with the lowest change number.
func writeInPasses(waiting []postponedWrite, try func(postponedWrite) (tooEarly *failure, err error)) error {
	for pass := 1; len(waiting) > 0; pass++ {
		var left []postponedWrite
		var first *failure
		for _, p := range slices.Backward(waiting) {
			tooEarly, err := try(p)
			if err != nil {
				return err
			}
			if tooEarly == nil {
				continue
			}
			left = append(left, p)
			if first == nil || tooEarly.change < first.change {
				first = tooEarly
			}
		}
		if len(left) == len(waiting) || len(left) > 0 && pass == maxPasses {
			return first
		}
		waiting = left
	}
	return nil
}
