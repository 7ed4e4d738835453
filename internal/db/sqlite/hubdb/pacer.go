package hubdb

import (
	"sync"
	"time"
)

// Applications wait for the write lock in SQLite's busy handler, which sleeps up
// to 100 ms between tries, and so would never find it free between two of the
// hub's transactions. So after longestHold the hub leaves the lock free for lockPause.
const (
	longestHold = time.Second
	lockPause   = 105 * time.Millisecond
)

// lockPacer knows for how long the hub has had the write lock with hardly a break.
type lockPacer struct {
	mutex           sync.Mutex
	since, released time.Time
}

// await comes before taking the lock, and sleeps if the applications are due their turn.
func (c *lockPacer) await() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	free := time.Since(c.released)
	if free >= lockPause || c.released.Sub(c.since) > longestHold {
		time.Sleep(lockPause - free)
		c.since = time.Now()
	}
}

func (c *lockPacer) release() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.released = time.Now()
}
