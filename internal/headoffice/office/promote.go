package office

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/witness"
	"github.com/satchel/satchel/txfile"
)

// PromoteOptions adjust Promote.
type PromoteOptions struct {
	// Force goes ahead although another hub seems to be at work.
	Force bool
}

// Epoch describes an epoch that has just begun.
type Epoch struct {
	Number int `json:"epoch"`
	// Cycle is the last cycle that the database had.
	Cycle txfile.Cycle `json:"cycle"`
	// CycleAt is the time of that cycle, if it is within `retain`.
	CycleAt time.Time `json:"cycle_at,omitzero"`
	// Revoked names the nodes with keys that the database did not know to be ended.
	Revoked []string `json:"revoked"`
	// Kept is the file that holds what Restore replaced, if there was anything.
	Kept string `json:"kept,omitempty"`
}

// Promote makes a standby's copy the hub, in a new epoch. A PostgreSQL standby is taken out
// of recovery. The hub's applications may start once it returns, and not before.
//
// It changes nothing while the primary is alive: while it streams to this server, or while
// a hub answers at `url`.
func (h *Hub) Promote(ctx context.Context, options PromoteOptions) (Epoch, error) {
	if !options.Force {
		if err := h.checkNoPrimary(ctx); err != nil {
			return Epoch{}, fmt.Errorf("%w; nothing has changed", err)
		}
	}
	if standby, ok := h.store.db.(engine.Standby); ok {
		if err := standby.Promote(ctx); err != nil {
			return Epoch{}, err
		}
	}
	if err := h.upgrade(ctx); err != nil {
		return Epoch{}, err
	}
	return h.takeOver(ctx, ledger.Used{}, nil)
}

// checkNoPrimary fails if another hub is at work.
func (h *Hub) checkNoPrimary(ctx context.Context) error {
	state, err := h.store.readState(ctx)
	if err != nil {
		return err
	}
	// A standby's copy may lag behind the start of its primary's epoch. So having a copy does not show
	// that this machine was ever the hub, and the copy is not passed as the present database.
	m := h.witnesses.readMachineHistory(ctx, state, nil)
	m.addState(state)
	if state.Fenced() || m.wasReplaced() {
		return fmt.Errorf("%w: %s; if that hub is gone for good, add --force", ErrFenced, fencedCause(m.successor))
	}
	if standby, ok := h.store.db.(engine.Standby); ok {
		following, err := standby.Following(ctx)
		if err != nil {
			return err
		}
		if following {
			return errors.New("the primary is alive, and streams to this standby; stop it first")
		}
	}
	for _, address := range h.rulesFile.urls() {
		if _, alive := probeHub(ctx, address, state.Hub); alive {
			return fmt.Errorf("the hub is alive at %s; "+
				"stop its `satchel hub serve` and its applications first", address)
		}
	}
	return nil
}

// takeOver begins an epoch on a copy of the hub. replaced has what is known of the database
// that the copy replaces. backup, if not nil, is the state of a copy that has just been put in place, and to which
// no application can have written. A running server may have begun that copy's epoch already.
func (h *Hub) takeOver(ctx context.Context, replaced ledger.Used, backup *ledger.State) (epoch Epoch, err error) {
	untouched := backup != nil
	begun := false // a retry must not begin a second epoch
	err = h.lock.hold(ctx, func() error {
		local, shared := h.witnesses.read(ctx, true)
		err := h.store.transact(ctx, engine.ReadWrite, func(v *view) error {
			report, err := v.compareWitnesses(local, shared)
			if err != nil || begun {
				return err
			}
			if backup != nil && v.state.Epoch() != backup.Epoch() {
				epoch, err = v.begunEpoch(backup.Cycle, nil)
				return err
			}
			// Applications may have been running since the database was swapped by hand.
			untouched = untouched || !report.restored
			used := &report.record.Used
			used.Keys = replaced.Keys
			used.Reject = replaced.Reject
			used.AddEpoch(replaced.Epoch)
			if replaced.Partings != nil {
				used.Partings = replaced.Partings
			}
			epoch, err = h.epochs.beginOnCopy(v, report.record)
			return err
		})
		if err != nil {
			return err
		}
		begun = true
		if !untouched {
			return nil
		}
		return h.distributeShared(ctx)
	})
	return epoch, err
}

// beginOnCopy gives a copy of the hub what its witnesses know, and begins an epoch at its last cycle.
func (e *epochs) beginOnCopy(v *view, record witness.Record) (epoch Epoch, err error) {
	revoked, err := e.replayWitness(v, record)
	if err != nil {
		return epoch, err
	}
	if err := v.ledger.Nodes().PauseActive(record.Paused); err != nil {
		return epoch, err
	}
	cycle := v.state.Cycle
	if err := e.begin(v, record.Used, ledger.Parting{Shared: cycle, MaybeShared: cycle}); err != nil {
		return epoch, err
	}
	return v.begunEpoch(cycle, revoked)
}

// begunEpoch describes the present epoch, which began after a cycle.
func (v *view) begunEpoch(cycle txfile.Cycle, revoked []string) (Epoch, error) {
	epoch := Epoch{Number: int(v.state.Epoch().Number()), Cycle: cycle}
	epoch.Revoked = append([]string{}, slices.Compact(revoked)...)
	last, err := v.ledger.Cycles().ByNumber(cycle)
	if last != nil {
		epoch.CycleAt = last.At
	}
	return epoch, err
}

// distributeShared gives what the copy's log holds a cycle of its own, so that history tells
// what was written before the parting from what is written after it.
func (h *Hub) distributeShared(ctx context.Context) error {
	_, err := h.pipeline.distribute(ctx, &Cycle{})
	if errors.Is(err, ErrDrift) {
		h.options.Warn(err)
		return nil
	}
	if err != nil {
		return err
	}
	return h.store.transact(ctx, engine.ReadWrite, func(v *view) error {
		parting := &v.state.Partings[len(v.state.Partings)-1]
		parting.Shared = v.state.Cycle
		parting.MaybeShared = v.state.Cycle
		return v.ledger.Meta().SaveState(v.state)
	})
}
