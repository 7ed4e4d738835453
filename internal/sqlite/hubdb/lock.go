package hubdb

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockSuffix = "-satchel.lock"
	// lockPoll is how often a process asks for a lock that another one holds.
	lockPoll = 5 * time.Millisecond
)

// Share admits one applier at a time, as SQLite would.
func (db *database) Share(ctx context.Context) (func(), error) { return db.Exclude(ctx) }

func (db *database) Exclude(ctx context.Context) (func(), error) {
	select {
	case db.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// The file is empty, and whoever may run the hub must be able to open it.
	file := flock.New(db.path+lockSuffix, flock.SetPermissions(0o644))
	if _, err := file.TryLockContext(ctx, lockPoll); err != nil {
		<-db.turn
		return nil, fmt.Errorf("take the hub's lock: %w", err)
	}
	return sync.OnceFunc(func() {
		_ = file.Close() // the lock ends with the process in any case
		<-db.turn
	}), nil
}
