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

// hold runs work while it holds the lock exclusively, and then updates the witnesses. It may run work again.
// Use writer.locked instead, unless the witnesses have been checked.
func (l *hubLock) hold(ctx context.Context, work func() error) error {
	return withLock(ctx, l.store.db.LockExclusive, func() error {
		defer l.witnesses.update(ctx)
		return work()
	})
}

// transact runs work in one transaction while it holds the lock. It may run work again.
func (l *hubLock) transact(ctx context.Context, work func(*view) error) error {
	return l.hold(ctx, func() error { return l.store.transact(ctx, engine.ReadWrite, work) })
}

// lockFunc takes the hub's lock. It is engine.DB's LockShared or LockExclusive.
type lockFunc func(context.Context) (release func(), err error)

// withLock runs work under a lock, and takes the lock anew for each retry.
func withLock(ctx context.Context, lock lockFunc, work func() error) error {
	return retryTransient(ctx, func() error {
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

// locked runs work while it holds the lock exclusively. It may run work again.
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
