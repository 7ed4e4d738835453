package mailbox

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/system/panics"
)

// maxConcurrent is how many calls share the wait for a disk or a bucket.
const maxConcurrent = 8

// Group runs calls to a mailbox side by side. Where faults are injected, it runs
// them in turn, so that a seed decides their order.
type Group struct {
	group  errgroup.Group
	inTurn bool
	err    error
}

// NewGroup returns an empty Group. The caller must call Wait.
func NewGroup(ctx context.Context) *Group {
	g := &Group{inTurn: fault.Enabled(ctx)}
	g.group.SetLimit(maxConcurrent)
	return g
}

// Go starts a call.
func (g *Group) Go(call func() error) {
	if !g.inTurn {
		g.group.Go(panics.Caught(call))
	} else if g.err == nil {
		g.err = call()
	}
}

// Wait waits for all the calls, and returns the first error.
func (g *Group) Wait() error {
	if g.inTurn {
		return g.err
	}
	return g.group.Wait()
}
