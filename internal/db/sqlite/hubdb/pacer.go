package hubdb

import (
	"sync"
	"time"
)

// Applications wait for the write lock in SQLite's busy handler, which sleeps up
// to 100 ms between tries, and so would never find it free between two of the
// hub's transactions. So after longestHold the hub leaves the lock free for lockPause.
const (
	stretch  = time.Second
	breather = 105 * time.Millisecond
)

// courtesy knows for how long the hub has had the write lock with hardly a break.
type courtesy struct {
	mutex           sync.Mutex
	since, released time.Time
}

// await comes before taking the lock, and sleeps if the applications are due their turn.
func (c *courtesy) await() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	free := time.Since(c.released)
	if free >= breather || c.released.Sub(c.since) > stretch {
		time.Sleep(breather - free)
		c.since = time.Now()
	}
}

func (c *courtesy) release() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.released = time.Now()
}
