package hubdb

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/system/disk"
)

// The hub's lock is a disk.Lease. It changes hands against its holder's will only under
// SQLite's write lock, and each transaction makes sure of it under that lock too. So a
// process that was frozen either has committed before the next holder starts, or never does.

const lockSuffix = sqlite.HubLockSuffix

// leaseTerm is the term of the hub's lock. It is a variable for the sake of tests.
var leaseTerm = sqlite.HubLockTerm

// LockShared admits one applier at a time, as SQLite would.
func (db *database) LockShared(ctx context.Context) (func(), error) { return db.LockExclusive(ctx) }

func (db *database) LockExclusive(ctx context.Context) (func(), error) {
	select {
	case db.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	options := disk.LeaseOptions{Term: leaseTerm, Displace: db.evictHolder}
	held, err := disk.TakeLease(ctx, db.path+lockSuffix, db.path, options)
	if err != nil {
		<-db.turn
		return nil, fmt.Errorf("take the hub's lock: %w", err)
	}
	db.held.Store(held)
	return sync.OnceFunc(func() {
		db.held.Store(nil)
		held.Release()
		<-db.turn
	}), nil
}

// evictHolder removes the lock of a frozen holder, under SQLite's write lock.
func (db *database) evictHolder(holder string, remove func() error) error {
	c, err := db.acquireConn()
	if err != nil {
		return err
	}
	defer db.releaseConn(c)
	for began := time.Now(); time.Since(began) < leaseTerm/5; {
		err = c.conn.Script("BEGIN IMMEDIATE")
		if !errors.Is(err, engine.ErrTransient) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("process %s has it, and seems frozen in the middle of a write; continue or kill it: %w",
			holder, err)
	}
	defer c.conn.Rollback()
	return remove()
}

// checkLock fails if this process believes that it holds the hub's lock, and does not.
func (db *database) checkLock() error {
	if held := db.held.Load(); held != nil && !held.Held() {
		return fmt.Errorf("%w: another process has taken the hub's lock, since this one stood still",
			engine.ErrTransient)
	}
	return nil
}
