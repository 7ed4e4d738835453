package office

import (
	"context"
	"fmt"
	"time"
)

// longWait is how long a cycle may keep failing in passing before that is a stall.
const longWait = 10 * time.Second

// wait is why a cycle keeps trying the same work.
type wait struct {
	Since time.Time `json:"Since"`
	Cause string    `json:"Cause"`
}

type progressKey struct{}

// within returns a context in which noteWait finds the progress.
func (p *progress) within(ctx context.Context) context.Context {
	return context.WithValue(ctx, progressKey{}, p)
}

// noteWait tells the cycle, if ctx is one's, why work that took so long is tried again;
// or with no cause, that it no longer is.
func noteWait(ctx context.Context, cause error, took time.Duration) {
	p, tracked := ctx.Value(progressKey{}).(*progress)
	if !tracked {
		return
	}
	if cause == nil {
		p.wait.Store(nil)
		return
	}
	w := &wait{Since: p.hub.options.Now().Add(-took), Cause: fmt.Sprintf("%.*s", maxCause, cause)}
	if earlier := p.wait.Load(); earlier != nil {
		w.Since = earlier.Since
	}
	p.wait.Store(w)
	if p.hub.options.Now().Sub(w.Since) >= longWait && !p.warned.Swap(true) {
		p.write("")
		p.hub.options.Warn(fmt.Errorf("the cycle waits, and keeps trying: %w", cause))
	}
}
