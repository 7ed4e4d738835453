package mailbox

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/system/fault"
)

// atOnce is how many calls share the wait for a disk or a bucket.
const atOnce = 8

// Errands runs calls to a mailbox side by side. Where faults are struck, it runs
// them in turn, so that a seed decides their order.
type Errands struct {
	group  errgroup.Group
	inTurn bool
	err    error
}

// NewErrands returns one with nothing to do. Call Wait.
func NewErrands(ctx context.Context) *Errands {
	e := &Errands{inTurn: fault.Struck(ctx)}
	e.group.SetLimit(atOnce)
	return e
}

// Go starts one.
func (e *Errands) Go(errand func() error) {
	if !e.inTurn {
		e.group.Go(errand)
	} else if e.err == nil {
		e.err = errand()
	}
}

// Wait returns the first error, once all have ended.
func (e *Errands) Wait() error {
	if e.inTurn {
		return e.err
	}
	return e.group.Wait()
}
