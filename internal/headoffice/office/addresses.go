package office

import (
	"context"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/db/engine"
)

// addresses follows `url` in satchel.yaml, so that a server needs no restart for it.
type addresses struct {
	file  rulesFile
	mutex sync.Mutex
	// published is set once this process has stored urls. It does that once for each
	// change of its file, so that servers whose files differ do not take turns.
	published bool
	urls      []string
}

// urls returns the hub's addresses, as satchel.yaml has them now.
func (h *Hub) urls() []string {
	file, _ := h.latestRules()
	return file.URLs
}

// publishURLs has the next distribution tell every node of a change to `url`. The
// caller holds the lock alone.
func (h *Hub) publishURLs(ctx context.Context) error {
	urls, a := h.urls(), &h.addresses
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.published && slices.Equal(urls, a.urls) {
		return nil
	}
	known := false
	err := h.transact(ctx, engine.Read, func(v *view) error {
		known = slices.Equal(urls, v.state.Bulletin.URLs)
		return nil
	})
	if err == nil && !known {
		err = h.transact(ctx, engine.ReadWrite, func(v *view) error { return v.saveURLs(urls) })
	}
	a.urls, a.published = urls, err == nil
	return err
}

func (v *view) saveURLs(urls []string) error {
	if err := v.ledger.Incarnations().RequireFileForAll(); err != nil {
		return err
	}
	v.state.Bulletin.URLs, v.state.Bulletin.URLsAt = urls, v.state.Cycle+1
	return v.ledger.Meta().SaveState(v.state)
}
