package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// limit is what may interrupt a connection's statements. The zero value is nothing.
type limit struct {
	ctx     context.Context
	longest time.Duration
}

// Limit has statements interrupted when ctx ends, or with a Refusal once they have run for
// longest, until remove is called. That rolls back a transaction in which the statement was writing.
// Each statement, and each row of a result, then costs a goroutine.
func (c *Conn) Limit(ctx context.Context, longest time.Duration) (remove func()) {
	before := c.limit
	c.limit = limit{ctx, longest}
	return func() { c.limit = before }
}

// start returns the context of one statement.
func (l limit) start() (context.Context, context.CancelFunc) {
	if l.ctx == nil {
		return context.Background(), func() {}
	}
	return context.WithTimeout(l.ctx, l.longest)
}

// classify makes a Refusal of a statement that ran too long, and sorts other errors as usual.
func (l limit) classify(err error) error {
	if l.ctx != nil && l.ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return &engine.Refusal{Detail: fmt.Sprintf("a statement was stopped after %v, with its triggers", l.longest)}
	}
	return classify(err)
}
