package mailbox

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/system/fault"
)

// maxConcurrent is how many calls share the wait for a disk or a bucket.
const maxConcurrent = 8

// Errands runs calls to a mailbox side by side. Where faults are injected, it runs
// them in turn, so that a seed decides their order.
type Errands struct {
	group  errgroup.Group
	inTurn bool
	err    error
}

// NewErrands returns an empty Group. The caller must call Wait.
func NewErrands(ctx context.Context) *Errands {
	e := &Errands{inTurn: fault.Enabled(ctx)}
	e.group.SetLimit(maxConcurrent)
	return e
}

// Go starts a call.
func (e *Errands) Go(call func() error) {
	if !e.inTurn {
		e.group.Go(call)
	} else if e.err == nil {
		e.err = call()
	}
}

// Wait returns the first error, once all have ended.
func (e *Errands) Wait() error {
	if e.inTurn {
		return e.err
	}
	return e.group.Wait()
}
