package hubdb

import (
	"context"
	"fmt"
	"sync"

	"github.com/satchel/satchel/internal/disk"
)

const lockSuffix = "-satchel.lock"

// Share admits one applier at a time, as SQLite would.
func (db *database) Share(ctx context.Context) (func(), error) { return db.Exclude(ctx) }

func (db *database) Exclude(ctx context.Context) (func(), error) {
	select {
	case db.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	unlock, err := disk.Lock(ctx, db.path+lockSuffix, db.path)
	if err != nil {
		<-db.turn
		return nil, fmt.Errorf("take the hub's lock: %w", err)
	}
	return sync.OnceFunc(func() {
		unlock()
		<-db.turn
	}), nil
}
