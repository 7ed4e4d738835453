package office

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// This file has what only a database server needs: it can go silent, and it has roles.

// ErrUnreachable says that the hub's database is stopped, frozen or cut off.
var ErrUnreachable = engine.ErrUnreachable

// WhileReachable returns a context that ends, with ErrUnreachable as its cause, once the
// database has answered nothing for that long. Work that is only slow, or that waits for
// a lock, goes on. The caller must call stop.
func (h *Hub) WhileReachable(ctx context.Context, timeout time.Duration) (watched context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop = func() { cancel(nil) }
	server, ok := h.store.db.(engine.Remote)
	if !ok {
		return ctx, stop
	}
	// Silence is counted in steps, so that a time for which this process was suspended counts as one step.
	const steps = 10
	var silent atomic.Int32
	go func() {
		for sleep(ctx, timeout/steps) {
			if err := server.Ping(ctx); err == nil {
				silent.Store(0)
			}
		}
	}()
	go func() {
		for sleep(ctx, timeout/steps) {
			if silent.Add(1) >= steps {
				cancel(ErrUnreachable)
			}
		}
	}()
	return ctx, stop
}

// GrantStatus lets a role of a PostgreSQL database call Status and Health, and nothing
// else; or with false, takes that back. Setup leaves the grant as it is.
func (h *Hub) GrantStatus(ctx context.Context, role string, granted bool) error {
	server, ok := h.store.db.(engine.Remote)
	if !ok {
		return errors.New("SQLite has no roles, and whoever can read the file can read the nodes' keys; " +
			"give a viewer's account with `satchel operator add NAME --role viewer` instead")
	}
	return h.writer.locked(ctx, func() error {
		if err := h.store.transact(ctx, engine.Read, func(*view) error { return nil }); err != nil {
			return err
		}
		return server.GrantStatus(ctx, role, granted)
	})
}

// readStatus is read, for work that a role with GrantStatus may do too. For such a role, limited
// is set: the view has none of the user's tables, and its state has no secret.
func (s *store) readStatus(ctx context.Context, work func(v *view, limited bool) error) error {
	server, ok := s.db.(engine.Remote)
	if !ok {
		return s.read(ctx, func(v *view) error { return work(v, false) })
	}
	return retryTransient(ctx, func() error {
		tx, limited, err := server.BeginStatus(ctx)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		v, err := newView(tx)
		if err != nil {
			return err
		}
		return work(v, limited)
	})
}

// driftMemo has the last drift that stopped a cycle, after a line with the fingerprint that was installed then.
const driftMemo = "drift"

// recordDrift records why a cycle stopped, for roles that cannot look at the schema themselves.
func (s *store) recordDrift(ctx context.Context, failure error) {
	if _, ok := s.db.(engine.Remote); !ok || !errors.Is(failure, ErrDrift) {
		return
	}
	// The cycle reports its own failure, and the next notes it again.
	_ = s.transact(ctx, engine.ReadWrite, func(v *view) error {
		old, err := v.ledger.Memos().Get(driftMemo)
		memo := v.state.Fingerprint + "\n" + failure.Error()
		if err != nil || memo == old {
			return err
		}
		_, err = v.ledger.Memos().Swap(driftMemo, old, memo)
		return err
	})
}

// recordedDrift returns what recordDrift stored, unless capture has been found whole since.
func (v *view) recordedDrift() (string, error) {
	memo, err := v.ledger.Memos().Get(driftMemo)
	text, holds := strings.CutPrefix(memo, v.state.Fingerprint+"\n")
	if !holds {
		return "", err
	}
	return text, err
}

var errStandby = errors.New("the database is a standby, and nodes must not leave their work here; " +
	"if the primary is lost, run `satchel hub promote` first")

// checkNotStandby fails if the database only follows another.
func (s *store) checkNotStandby(ctx context.Context) error {
	standby, ok := s.db.(engine.Standby)
	if !ok {
		return nil
	}
	recovering, err := standby.Recovering(ctx)
	if err != nil {
		return err
	}
	if recovering {
		return errStandby
	}
	return nil
}
