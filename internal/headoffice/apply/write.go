package apply

import (
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// pendingWrites are the writes that an attempt has decided on, and not yet made.
type pendingWrites struct {
	// queued has those of an attempt in sets, until the next flush.
	queued []engine.Write
	// postponed has those that came too early for a constraint, and postponedRows has their rows.
	postponed     []postponedWrite
	postponedRows map[schema.Row]bool
}

// write changes one of the hub's rows. Step by step it does so at once, and in sets at the next flush.
func (a *attempt) write(t *table, key []any, w engine.Write) error {
	if err := a.reserveKey(t, key, w); err != nil {
		return err
	}
	w.Table = t.Table.Table
	a.progress.wrote = true
	if a.watch != nil {
		a.watch.noteWrite(a.number, t, key)
	}
	if a.stepwise {
		w.Expect = nil
		return a.writeOrPostpone(t, key, w)
	}
	a.writes.queued = append(a.writes.queued, w)
	return nil
}

// writeNow makes a write by itself, so that a failure can name its row.
func (a *attempt) writeNow(t *table, key []any, w engine.Write) error {
	err := a.ledger.Tx.Write([]engine.Write{w})
	if errors.Is(err, engine.ErrNoRowChanged) {
		return a.handleSuppressed(t, key, w)
	}
	return wrapRefusal(err, t, key)
}

// flush makes the queued writes.
func (a *attempt) flush() error {
	if len(a.writes.queued) == 0 {
		return nil
	}
	err := a.ledger.Tx.Write(a.writes.queued)
	clear(a.writes.queued)
	a.writes.queued = a.writes.queued[:0]
	return wrapRefusal(err, nil, nil)
}

// flushAndDropRows makes all pending writes and empties the cache of rows, for SQL that may change any row.
func (a *attempt) flushAndDropRows() error {
	clear(a.rows)
	if err := a.writePostponed(); err != nil {
		return err
	}
	return a.flush()
}
