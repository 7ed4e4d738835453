package ledger

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// epochOffset moves the counters of keys and ids to where a new epoch starts. An epoch leaves a gap for the
// previous epoch. It then starts at a place in some further room, which it draws from the time at which it began.
// So two hubs that go on from one copy, and know nothing of each other, start far apart.
type epochOffset struct {
	// lost counts the epochs between the copy's and the new one.
	lost int64
	// place is the fraction of the room, in 64 bits.
	place uint64
}

// goldenRatio, as a fraction in 64 bits, spreads the multiples of near numbers evenly.
const goldenRatio = 0x9e3779b97f4a7c15

func newEpochOffset(b Parting, lost int64) epochOffset {
	if b.Unconfirmed {
		return epochOffset{lost: lost} // a node's word may be false, and must cost few keys
	}
	return epochOffset{lost: lost, place: uint64(b.Epoch.Began().UnixMilli()) * goldenRatio}
}

// overLost is the most that the lost epochs have moved a counter.
func (o epochOffset) overLost(gap, room int64) int64 { return o.lost * (gap + room) }

// toStart is how far the new epoch moves a counter.
func (o epochOffset) toStart(gap, room int64) int64 {
	drawn, _ := bits.Mul64(o.place, uint64(room))
	return gap + int64(drawn)
}

// An epoch's ids of rejects and of requests start at a multiple of idStep, one of idPlaces.
const (
	idStep   = 1_000_000
	idPlaces = 1000
)

// startOfIDs returns the id after which the new epoch's ids start. last is the copy's last id, and highest the
// highest that is known to have been given.
func (o epochOffset) startOfIDs(last, highest int64) int64 {
	const gap = 2 // last may lie just below a step
	passed := max(last/idStep+o.overLost(gap, idPlaces), highest/idStep)
	return (passed + o.toStart(gap, idPlaces)) * idStep
}

// skipIDs moves the counter of rejects past the ids that lost epochs may have given.
func (s RejectStore) skipIDs(highest int64, offset epochOffset) error {
	last, err := s.counters().Get(rejectCounter)
	if err != nil {
		return err
	}
	_, err = s.counters().Add(rejectCounter, offset.startOfIDs(last, highest)-last)
	return err
}

// givesKeys reports whether the hub can move the source of a table's keys.
func givesKeys(t *plan.Table) bool { return t.Bits != 0 || t.Generator && t.Query == nil }

// EpochGap returns how many keys of a table an epoch leaves to the one before it: more
// than the hub's applications and its nodes are likely to have taken since a backup.
func (s LeaseStore) EpochGap(t *plan.Table) (int64, error) {
	if !givesKeys(t) {
		return 0, nil
	}
	nodes, err := s.counters().Get(NodeCounter)
	if err != nil {
		return 0, err
	}
	return LeaseSpace(t).EpochGap(nodes, t.Rising, t.Generator), nil
}

// skipLostKeys passes over the keys of lost epochs, and all below floor. A table that has too few is a warning.
func (s LeaseStore) skipLostKeys(t *plan.Table, floor int64, offset epochOffset, warn func(error)) error {
	if s.AtBranch() {
		return s.skipBranchKeys(t, offset)
	}
	gap, err := s.EpochGap(t)
	if err != nil {
		return err
	}
	if gap == 0 {
		return nil
	}
	if err := s.tables.Savepoint(); err != nil {
		return err
	}
	err = s.skipToEpochStart(t, floor, gap, offset)
	if errors.Is(err, engine.ErrTransient) {
		return err
	}
	if err != nil {
		warn(fmt.Errorf("keys of %s that were used after the backup may be given again: %w", t.Label, err))
		return s.tables.Undo()
	}
	if err := s.DropHubBlocks(t.ID); err != nil {
		return err
	}
	return s.tables.Release()
}

// skipToEpochStart passes over the keys of the lost epochs, and then over the new epoch's own gap.
func (s LeaseStore) skipToEpochStart(t *plan.Table, floor, gap int64, offset epochOffset) error {
	space := LeaseSpace(t)
	room := min((space.Stop-space.Next)/128, 1<<40)
	if offset.lost > 0 {
		if _, err := s.skip(t, 0, offset.overLost(gap, room)); err != nil {
			return err
		}
	}
	_, err := s.skip(t, floor, offset.toStart(gap, room))
	return err
}

// skip gives count keys, none below floor, to nobody, and returns the key after them.
func (s LeaseStore) skip(t *plan.Table, floor, count int64) (int64, error) {
	if t.Bits == 0 {
		first, err := s.tables.Reserve(t.Table, floor, count)
		return first + count, err
	}
	block, err := s.take(t, floor, count)
	return block.Stop, err
}

// skipLostLeases comes before a table's first lease. An epoch that the hub has lost may
// have sent that table too, and leased its first keys.
func (s LeaseStore) skipLostLeases(t *plan.Table) error {
	epochs, err := s.counters().Get(epochCounter)
	if err != nil {
		return err
	}
	if epochs == 0 {
		return nil
	}
	count, err := s.EpochGap(t)
	if err != nil {
		return err
	}
	_, err = s.take(t, 0, min(count*epochs, LeaseSpace(t).Most()))
	return err
}
