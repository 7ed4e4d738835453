package apply

import (
	"errors"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// A node may name a key that no lease covers. If the hub's generator were to give that key
// later, an insert of the hub's own applications would fail. So the generator is first moved
// past the key. A key is refused if the generator has given it already, or if the generator
// would have to move so far that the hub is left too few.

const (
	causeKeyDrawn = "the hub's applications have been given that key"
	causeKeyFar   = "that key is so high that the hub would run out of keys above it"
)

// keyGuard is what a session knows of the keys that a table's generator will not give.
type keyGuard struct {
	// safe is the end of the keys that need no further look.
	safe int64
	// passed has the keys that this session has moved the generator over. A rollback does
	// not take that back, though it does the record of it, which recorder last made.
	passed   sequence.Block
	recorder *attempt
}

// serialIn returns the value that a write gives the table's serial column, if any.
func (t *table) serialIn(w engine.Write) (int64, bool) {
	if w.Op == txfile.Delete || !t.Generator && t.FallsFrom == nil {
		return 0, false
	}
	at := slices.Index(w.Columns, t.Key[t.SerialPlace()])
	if at < 0 {
		return 0, false
	}
	serial, is := w.Values[at].(int64)
	return serial, is
}

// reserveKey keeps the hub's generator from giving the key that a write names, or fails the write.
func (a *attempt) reserveKey(t *table, key []any, w engine.Write) error {
	serial, named := t.serialIn(w)
	guard := &t.keys
	switch {
	case !named || t.Generator && serial < guard.safe:
		return nil
	case guard.passed.Next <= serial && serial < guard.passed.Stop:
		return a.recordPassed(t)
	}
	ahead, err := a.judgeKey(t, key, serial)
	if err != nil || !ahead {
		return err
	}
	// Such keys come in runs, so each move is twice as long as the one before.
	count := int64(1)
	if serial == guard.passed.Stop {
		count = min(guard.passed.Size(), sequence.LeastRise)
	}
	first, err := a.ledger.Tx.Reserve(t.Table.Table, serial, count)
	switch {
	case errors.Is(err, sequence.ErrNoKeys):
		return a.tx.unlessApproved(t.fail(rejects.Collision, key, causeKeyFar))
	case err != nil:
		return err
	case first > serial: // it may have been drawn since the look
		return a.refuseDrawn(t, key)
	}
	if guard.passed.Size() == 0 {
		guard.passed.Next = serial
	}
	guard.passed.Stop, guard.recorder = serial+count, nil
	return a.recordPassed(t)
}

func (a *attempt) recordPassed(t *table) error {
	if t.keys.recorder == a || t.Bits == 0 {
		return nil
	}
	t.keys.recorder = a
	return a.ledger.Leases().AdvanceTo(t.Table, t.keys.passed.Stop)
}

// judgeKey returns the failure of a row with that serial, or else whether the generator must
// be moved past it. SQLite moves its own, and gives a key only as it inserts the row.
func (a *attempt) judgeKey(t *table, key []any, serial int64) (ahead bool, err error) {
	guard, space := &t.keys, ledger.KeySpace(t.Table)
	if t.FallsFrom != nil && serial <= *t.FallsFrom && serial > *t.FallsFrom-space.Stop/2 {
		return false, a.refuseDrawn(t, key)
	}
	if !t.Generator || serial < guard.safe || guard.passed.Next <= serial && serial < guard.passed.Stop {
		return false, nil
	}
	leased, err := a.ledger.Leases().NextKey(t.Table)
	if err != nil || serial < leased {
		guard.safe = max(guard.safe, leased)
		return false, err
	}
	next, err := a.ledger.Tx.NextKey(t.Table.Table)
	if err != nil {
		return false, err
	}
	reach := space.Reach(next, t.Rising)
	_, drawsAhead := a.ledger.Tx.(engine.Yielder)
	switch {
	case serial >= reach && t.toleratesFarKey(serial, drawsAhead):
		return false, nil
	case serial >= reach:
		return false, a.tx.unlessApproved(t.fail(rejects.Collision, key, causeKeyFar))
	case !drawsAhead:
		guard.safe = reach
		return false, nil
	case serial < next && t.Bits != 0:
		return false, a.refuseDrawn(t, key)
	}
	return serial >= next, nil
}

// toleratesFarKey reports whether a key far above the generator does no harm: no block must rise
// over it, and MendGenerator can pass it once it comes near. SQLite goes on from it at once.
func (t *table) toleratesFarKey(serial int64, drawsAhead bool) bool {
	if !drawsAhead {
		return !t.Rising && serial < math.MaxInt64/2
	}
	return !t.Rising && ledger.PassesFarKeys(t.Table)
}

// addRefusedKeys adds to taken those of some keys of one column that a new row cannot have,
// though no row has them.
func (a *attempt) addRefusedKeys(t *table, keys [][]any, taken map[schema.Row]bool) error {
	for _, key := range keys {
		serial, is := key[0].(int64)
		if !is || taken[t.Row(key)] {
			continue
		}
		_, err := a.judgeKey(t, key, serial)
		if asFailure(err) != nil {
			taken[t.Row(key)] = true
		} else if err != nil {
			return err
		}
	}
	return nil
}

// refuseDrawn fails a row whose key an application may be about to insert. One that a row
// has had is spent, and by the time of a plain retry, so is any other.
func (a *attempt) refuseDrawn(t *table, key []any) error {
	if a.tx.retried && !a.tx.correction.Renumber {
		return nil
	}
	past, err := a.session.readPastEdits(t, true, 0)
	if err != nil {
		return err
	}
	recent, err := a.searchLog(t, [][]any{key})
	if err != nil {
		return err
	}
	name := t.Row(key).Key
	if slices.ContainsFunc(slices.Concat(past.rows[name], recent[name]), history.Edit.MayEnd) {
		return nil
	}
	return t.fail(rejects.Collision, key, causeKeyDrawn)
}
