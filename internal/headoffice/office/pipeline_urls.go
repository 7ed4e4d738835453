package office

import (
	"context"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/db/engine"
)

// publishedURLs is the `url` of satchel.yaml that this process last stored for the nodes. A process
// stores it once for each change of its file, so that servers whose files differ do not take turns.
type publishedURLs struct {
	mutex sync.Mutex
	// stored is false until the process has stored urls.
	stored bool
	urls   []string
}

// publishURLs makes the next distribution tell every node of a change to `url`, so that a server
// needs no restart for that. The caller holds the lock exclusively.
func (pl *pipeline) publishURLs(ctx context.Context) error {
	urls := pl.rulesFile.urls()
	last := &pl.published
	last.mutex.Lock()
	defer last.mutex.Unlock()
	if last.stored && slices.Equal(urls, last.urls) {
		return nil
	}
	err := pl.storeURLs(ctx, urls)
	last.urls = urls
	last.stored = err == nil
	return err
}

// storeURLs writes to the database only if it has other URLs.
func (pl *pipeline) storeURLs(ctx context.Context, urls []string) error {
	known := false
	err := pl.store.transact(ctx, engine.Read, func(v *view) error {
		known = slices.Equal(urls, v.state.Bulletin.URLs)
		return nil
	})
	if err != nil || known {
		return err
	}
	return pl.store.transact(ctx, engine.ReadWrite, func(v *view) error { return v.saveURLs(urls) })
}

func (v *view) saveURLs(urls []string) error {
	if err := v.ledger.Incarnations().RequireFileForAll(); err != nil {
		return err
	}
	v.state.Bulletin.URLs, v.state.Bulletin.URLsAt = urls, v.state.Cycle+1
	return v.ledger.Meta().SaveState(v.state)
}
