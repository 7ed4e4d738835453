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

// A node may insert a key that no lease covers. If the hub's generator were to give that key later, an
// insert by the hub's own applications would fail. So the generator is first moved past the key. A key is
// refused if the generator has given it already, or if moving the generator would leave the hub too few keys.

const (
	causeKeyDrawn     = "the hub's applications have been given that key"
	causeKeyFar       = "that key is so high that the hub would run out of keys above it"
	causeKeyNotLeased = "that key is far above those that the branch has leased"
)

// keyGuard is what a session knows of the keys that a table's generator will not give.
type keyGuard struct {
	// safeBelow is the end of the keys that need no further check.
	safeBelow int64
	// passed has the keys that this session has moved the generator over. A rollback does not move
	// the generator back, but it does undo the ledger's record. So each attempt records the move again.
	passed sequence.Block
	// recordedBy is the attempt that last recorded passed.
	recordedBy *attempt
}

func (g *keyGuard) hasPassed(serial int64) bool {
	return g.passed.Next <= serial && serial < g.passed.Stop
}

// serialIn returns the value that a write gives the table's serial column, if any.
func (t *table) serialIn(w engine.Write) (int64, bool) {
	if w.Op == txfile.Delete || !t.Generator && !t.Rising && t.FallsFrom == nil {
		return 0, false
	}
	at := slices.Index(w.Columns, t.Key[t.SerialPlace()])
	if at < 0 {
		return 0, false
	}
	serial, isInteger := w.Values[at].(int64)
	return serial, isInteger
}

// reserveKey keeps the hub's generator from giving the key that a write uses, or fails the write.
func (a *attempt) reserveKey(t *table, key []any, w engine.Write) error {
	serial, hasSerial := t.serialIn(w)
	switch {
	case !hasSerial || t.Generator && serial < t.keys.safeBelow:
		return nil
	case t.keys.hasPassed(serial):
		return a.recordPassed(t)
	}
	mustPass, err := a.judgeKey(t, key, serial)
	if err != nil || !mustPass {
		return err
	}
	return a.passKey(t, key, serial)
}

// passKey moves the table's generator past a serial.
func (a *attempt) passKey(t *table, key []any, serial int64) error {
	guard := &t.keys
	// Such keys come in runs, so each move is twice as long as the one before.
	count := int64(1)
	if serial == guard.passed.Stop {
		count = min(guard.passed.Size(), sequence.LeastRise)
	}
	first, err := a.ledger.Tx.Reserve(t.Table.Table, serial, count)
	switch {
	case errors.Is(err, sequence.ErrNoKeys):
		return a.failFarKey(t, key)
	case err != nil:
		return err
	case first > serial: // an application may have drawn the key since judgeKey read the generator
		return a.refuseDrawn(t, key)
	}
	if guard.passed.Size() == 0 {
		guard.passed.Next = serial
	}
	guard.passed.Stop = serial + count
	guard.recordedBy = nil
	return a.recordPassed(t)
}

// recordPassed stores how far the generator has been moved, unless this attempt has stored that already.
func (a *attempt) recordPassed(t *table) error {
	if t.keys.recordedBy == a || t.Bits == 0 {
		return nil
	}
	t.keys.recordedBy = a
	return a.ledger.Leases().AdvanceTo(t.Table, t.keys.passed.Stop)
}

// judgeKey fails a row that cannot have that serial, or else reports whether the generator must be moved past it.
func (a *attempt) judgeKey(t *table, key []any, serial int64) (mustPass bool, err error) {
	if a.session.Plan.Depth > 0 {
		return false, a.judgeKeyAtBranch(t, key, serial)
	}
	guard := &t.keys
	if t.FallsFrom != nil && serial <= *t.FallsFrom && serial > *t.FallsFrom-ledger.KeySpace(t.Table).Stop/2 {
		return false, a.refuseDrawn(t, key) // a falling generator keeps half of the keys for itself
	}
	if !t.Generator || serial < guard.safeBelow || guard.hasPassed(serial) {
		return false, nil
	}
	leased, err := a.ledger.Leases().NextKey(t.Table)
	if err != nil {
		return false, err
	}
	if serial < leased {
		guard.safeBelow = max(guard.safeBelow, leased)
		return false, nil
	}
	return a.judgeUnleasedKey(t, key, serial)
}

// judgeKeyAtBranch fails a row whose serial would take plain inserts far into the branch's block, or beyond it.
// A node that has outrun its own block by a little does no such harm.
func (a *attempt) judgeKeyAtBranch(t *table, key []any, serial int64) error {
	guard := &t.keys
	// A restored branch has forgotten its later blocks.
	if !t.Rising || serial < guard.safeBelow || a.tx.writer.Lost {
		return nil
	}
	reach, err := a.ledger.Leases().BranchReach(t.Table)
	if err != nil {
		return err
	}
	if serial >= max(reach, guard.safeBelow+sequence.LeastRise) {
		return a.tx.unlessApproved(t.fail(rejects.Collision, key, causeKeyNotLeased))
	}
	guard.safeBelow = max(reach, serial+1)
	return nil
}

// judgeUnleasedKey is judgeKey for a serial above all leases.
func (a *attempt) judgeUnleasedKey(t *table, key []any, serial int64) (mustPass bool, err error) {
	next, err := a.ledger.Tx.NextKey(t.Table.Table)
	if err != nil {
		return false, err
	}
	reach := ledger.KeySpace(t.Table).Reach(next, t.Rising)
	drawsAhead := a.session.DB.Traits().DrawsKeysAhead
	switch {
	case serial >= reach && t.toleratesFarKey(serial, drawsAhead):
		return false, nil
	case serial >= reach:
		return false, a.failFarKey(t, key)
	case !drawsAhead: // the database moves its generator itself, and gives a key only as it inserts the row
		t.keys.safeBelow = reach
		return false, nil
	case serial < next && t.Bits != 0:
		return false, a.refuseDrawn(t, key)
	}
	return serial >= next, nil
}

// toleratesFarKey reports whether a key far above the generator does no harm: no block must rise over it, and
// the generator can skip it once it comes near. A generator that does not draw ahead goes on from it at once.
func (t *table) toleratesFarKey(serial int64, drawsAhead bool) bool {
	if !drawsAhead {
		return !t.Rising && serial < math.MaxInt64/2
	}
	return !t.Rising && ledger.PassesFarKeys(t.Table)
}

func (a *attempt) failFarKey(t *table, key []any) error {
	return a.tx.unlessApproved(t.fail(rejects.Collision, key, causeKeyFar))
}

// addRefusedKeys adds to taken those of some one-column keys that a new row cannot have, though no row has them.
func (a *attempt) addRefusedKeys(t *table, keys [][]any, taken map[schema.Row]bool) error {
	for _, key := range keys {
		serial, isInteger := key[0].(int64)
		if !isInteger || taken[t.Row(key)] {
			continue
		}
		_, err := a.judgeKey(t, key, serial)
		switch {
		case asFailure(err) != nil:
			taken[t.Row(key)] = true
		case err != nil:
			return err
		}
	}
	return nil
}

// refuseDrawn fails a row whose key an application has drawn, and may be about to insert. That cannot happen
// with a key that a row has had already, nor with any key by the time of a retry that does not renumber.
func (a *attempt) refuseDrawn(t *table, key []any) error {
	if a.tx.retried && !a.tx.correction.Renumber {
		return nil
	}
	id := t.Row(key).Key
	past, err := a.session.pastEditsOf(t, id, true, 0)
	if err != nil {
		return err
	}
	recent, err := a.searchLog(t, [][]any{key})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(slices.Concat(past, recent[id]), history.Edit.MayEnd) {
		return nil
	}
	return t.fail(rejects.Collision, key, causeKeyDrawn)
}
