package office

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/txfile"
)

// catchUpTimeout is how long a call waits for the files of the cycles that have passed its node over. After that it
// gets what the mailbox has, and the next cycle writes the rest.
const catchUpTimeout = 20 * time.Second

// callers gathers the absent nodes that have called, so that one turn at the hub's lock serves them all.
type callers struct {
	// turn is held by the call that serves the others.
	turn *semaphore.Weighted

	mutex sync.Mutex
	// waiting has the names of the nodes that no turn has served yet.
	waiting map[string]bool
}

func newCallers() *callers {
	return &callers{turn: semaphore.NewWeighted(1), waiting: map[string]bool{}}
}

// serve returns once work has been done for a name, in this call or in another.
func (c *callers) serve(ctx context.Context, name string, work func(names []string) error) error {
	c.update(func() { c.waiting[name] = true })
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	var names []string
	c.update(func() { names = slices.Sorted(maps.Keys(c.waiting)) })
	if !slices.Contains(names, name) {
		return nil
	}
	if err := work(names); err != nil {
		return err
	}
	c.update(func() {
		for _, served := range names {
			delete(c.waiting, served)
		}
	})
	return nil
}

func (c *callers) update(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
}

// catchUp puts into the mailbox what cycles have deferred for a caller. A failure only delays those rows.
func (d *handler) catchUp(ctx context.Context, caller txfile.Address) {
	if err := d.tryCatchUp(ctx, caller.Node); err != nil && ctx.Err() == nil {
		d.hub.options.Warn(fmt.Errorf("%s gets its latest rows from the next cycle: %w", caller.Node, err))
	}
}

func (d *handler) tryCatchUp(ctx context.Context, node string) error {
	isBehind := false
	err := d.lookUp(ctx, func(v *view) (err error) {
		isBehind, err = v.ledger.Deferred().MayHaveAnyFor(node)
		return err
	})
	if err != nil || !isBehind {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	return d.absent.serve(ctx, node, func(names []string) error {
		return d.hub.writer.locked(ctx, func() error { return d.hub.pipeline.catchUp(ctx, names) })
	})
}

// catchUp writes and delivers what cycles have deferred for the named nodes, or with no names, for any node.
// The caller holds the lock exclusively.
func (pl *pipeline) catchUp(ctx context.Context, names []string) error {
	p, state, _, err := pl.store.readInstalled(ctx)
	if err != nil {
		return err
	}
	if err := checkFence(state); err != nil {
		return err
	}
	config := pl.distributeConfig(p)
	if err := distribute.CatchUp(ctx, config, names); err != nil {
		return err
	}
	box, err := pl.mailbox.open(ctx)
	if err != nil {
		return err
	}
	_, err = distribute.Deliver(ctx, config, box)
	return err
}
