package office

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// hubLock is the lock that keeps cycles and operators' changes apart, across processes.
// Appliers share it, by engine.DB.Share. All other work holds it exclusively.
type hubLock struct {
	store     *store
	witnesses *witnesses
}

// hold is alone for a caller that has heeded the witnesses itself.
func (l *hubLock) hold(ctx context.Context, work func() error) error {
	return locked(ctx, l.store.db.Exclude, func() error {
		defer l.witnesses.update(ctx)
		return work()
	})
}

// transact runs work in one transaction while it holds the lock. It may run work again.
func (l *hubLock) transact(ctx context.Context, work func(*view) error) error {
	return l.hold(ctx, func() error { return l.store.transact(ctx, engine.ReadWrite, work) })
}

func locked(ctx context.Context, lock func(context.Context) (func(), error), work func() error) error {
	return persist(ctx, func() error {
		release, err := lock(ctx)
		if err != nil {
			return err
		}
		defer release()
		return work()
	})
}

// writer is how a change normally takes the hub's lock. It checks the local witness first,
// so that no change is made to a restored backup whose epoch has not begun.
type writer struct {
	store  *store
	lock   *hubLock
	epochs *epochs
}

// locked runs work under the hub's lock, with no one else. It may run work again.
func (w *writer) locked(ctx context.Context, work func() error) error {
	err := w.epochs.checkWitnesses(ctx, false)
	if err != nil && !errors.Is(err, ErrNotSetUp) && !errors.Is(err, ledger.ErrOldFormat) {
		return err
	}
	return w.lock.hold(ctx, work)
}

// transact runs work in one transaction, while no cycle runs. It may run work again.
func (w *writer) transact(ctx context.Context, work func(*view) error) error {
	return w.locked(ctx, func() error { return w.store.transact(ctx, engine.ReadWrite, work) })
}
