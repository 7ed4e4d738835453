package hub

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/rules"
)

// addresses follows `url` in satchel.yaml, so that a server needs no restart for it.
type addresses struct {
	mutex sync.Mutex
	// urls are as of the file that was modified at that time.
	urls     []string
	modified time.Time
	// published is set once this process has stored them. It does that once for each
	// change of its file, so that servers whose files differ do not take turns.
	published bool
}

// urls returns the hub's addresses, as satchel.yaml has them now.
func (h *Hub) urls() []string {
	a := &h.addresses
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.modified.IsZero() {
		a.urls = h.rules.URLs
	}
	info, err := os.Stat(h.rules.Path)
	if err != nil || info.ModTime().Equal(a.modified) {
		return a.urls
	}
	a.modified = info.ModTime()
	file, err := rules.Load(h.rules.Path)
	if err != nil {
		h.options.Warn(fmt.Errorf("%w\n`url` stays as it was", err))
		return a.urls
	}
	if !slices.Equal(file.URLs, a.urls) {
		a.urls, a.published = file.URLs, false
	}
	return a.urls
}

// publishURLs has the next distribution tell every node of a change to `url`. The
// caller holds the lock alone.
func (h *Hub) publishURLs(ctx context.Context) error {
	urls, a := h.urls(), &h.addresses
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.published {
		return nil
	}
	known := false
	err := h.transact(ctx, engine.Read, func(v *view) error {
		known = slices.Equal(urls, v.state.Bulletin.URLs)
		return nil
	})
	if err == nil && !known {
		err = h.transact(ctx, engine.Durable, func(v *view) error { return v.saveURLs(urls) })
	}
	a.published = err == nil && slices.Equal(urls, a.urls)
	return err
}

func (v *view) saveURLs(urls []string) error {
	if err := v.OweAll(); err != nil {
		return err
	}
	v.state.Bulletin.URLs, v.state.Bulletin.URLsAt = urls, v.state.Cycle+1
	return v.SaveState(v.state)
}
