package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gofrs/flock"
)

// lockPoll is how often a process asks for a lock that another one holds.
const lockPoll = 5 * time.Millisecond

// Lock waits for the lock of the empty file at path. If it has to make that file, whoever can
// open the file at model can open this one too, whatever user and umask it runs under.
func Lock(ctx context.Context, path, model string) (unlock func(), err error) {
	lock, err := lockFile(ctx, path, model)
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil // the lock ends with the process in any case
}

func lockFile(ctx context.Context, path, model string) (*flock.Flock, error) {
	if err := createIfMissing(path, model); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	_, err := lock.TryLockContext(ctx, lockPoll)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; another user made that file, so remove it while Satchel is not running", err)
	}
	return lock, err
}
