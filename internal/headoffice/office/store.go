package office

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// store runs transactions on the hub's database. It takes no lock of the hub's; see hubLock for that.
type store struct {
	db engine.DB
}

// view is a transaction on a hub that is set up.
type view struct {
	ledger ledger.Ledger
	state  *ledger.State
}

// plan returns the installed plan.
func (v *view) plan() (*plan.Plan, error) {
	p, err := v.ledger.Meta().Plan()
	if err == nil && p == nil {
		return nil, ErrNotSetUp
	}
	return p, err
}

// newView reads the hub's state through a transaction.
func newView(tx engine.Tx) (v *view, err error) {
	v = &view{ledger: ledger.Ledger{Tx: tx}}
	v.state, err = v.ledger.Meta().State()
	return v, err
}

// transact runs work in a transaction, and commits it.
func (s *store) transact(ctx context.Context, mode engine.Mode, work func(*view) error) error {
	tx, err := s.db.Begin(ctx, mode)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	v, err := newView(tx)
	if err != nil {
		return err
	}
	if err := work(v); err != nil {
		return err
	}
	return tx.Commit()
}

// read runs work on a snapshot. It waits for no writer, and may run work again.
func (s *store) read(ctx context.Context, work func(*view) error) error {
	return retryTransient(ctx, func() error { return s.transact(ctx, engine.Read, work) })
}

// writeUnlocked runs work in one transaction, on tables that cycles leave alone. It waits for
// no cycle, and may run work again.
func (s *store) writeUnlocked(ctx context.Context, mode engine.Mode, work func(*view) error) error {
	return retryTransient(ctx, func() error { return s.transact(ctx, mode, work) })
}

// readState returns the hub's state as it is now.
func (s *store) readState(ctx context.Context) (state *ledger.State, err error) {
	err = s.read(ctx, func(v *view) error {
		state = v.state
		return nil
	})
	return state, err
}

// retryTimeout is how long a hub keeps trying through deadlocks and restarts of its database.
const retryTimeout = 2 * time.Minute

// retryTransient runs work again, with growing pauses, while it fails with engine.ErrTransient.
func retryTransient(ctx context.Context, work func() error) error {
	var since time.Time
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, MaxInterval: 2 * time.Second, Multiplier: 2, RandomizationFactor: 0.5,
	}
	for {
		began := time.Now()
		err := work()
		if !errors.Is(err, engine.ErrTransient) {
			return err
		}
		recordWait(ctx, err, time.Since(began))
		if since.IsZero() {
			defer recordWait(ctx, nil, 0)
			since = time.Now()
		} else if time.Since(since) > retryTimeout {
			return fmt.Errorf("%w; nothing is lost, so try again later", err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pauses.NextBackOff()):
		}
	}
}
