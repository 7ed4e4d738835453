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
	return persist(ctx, func() error { return s.transact(ctx, engine.Read, work) })
}

// writeUnlocked runs work in one transaction, on tables that cycles leave alone. It waits for
// no cycle, and may run work again.
func (s *store) writeUnlocked(ctx context.Context, mode engine.Mode, work func(*view) error) error {
	return persist(ctx, func() error { return s.transact(ctx, mode, work) })
}

// editMemo changes a text that the hub's processes share, such as which alerts
// have been sent. It starts empty. edit runs again if another process got in
// first. It waits for no cycle, and writes only if the text changes.
func (s *store) editMemo(ctx context.Context, name string, edit func(memo string) (string, error)) error {
	for {
		var old string
		err := s.read(ctx, func(v *view) (err error) {
			old, err = v.ledger.Memos().Get(name)
			return err
		})
		if err != nil {
			return err
		}
		text, err := edit(old)
		if err != nil || text == old {
			return err
		}
		swapped := false
		err = persist(ctx, func() error {
			return s.transact(ctx, engine.ReadWrite, func(v *view) (err error) {
				swapped, err = v.ledger.Memos().Swap(name, old, text)
				return err
			})
		})
		if err != nil || swapped {
			return err
		}
	}
}

// patience is how long a hub keeps trying through deadlocks and restarts.
const patience = 2 * time.Minute

// persist runs work again for as long as it fails in passing.
func persist(ctx context.Context, work func() error) error {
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
		noteWait(ctx, err, time.Since(began))
		if since.IsZero() {
			defer noteWait(ctx, nil, 0)
			since = time.Now()
		} else if time.Since(since) > patience {
			return fmt.Errorf("%w; nothing is lost, so try again later", err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pauses.NextBackOff()):
		}
	}
}
