package monitor

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

const (
	sendTimeout = 20 * time.Second
	grace       = 2 * time.Second
	// hubTimeout is how long the monitor waits for the hub's database.
	hubTimeout = 10 * time.Second
	// lease outlasts one delivery and the writes around it.
	lease = sendTimeout + 4*hubTimeout
)

// memos is hub.Hub.EditMemo.
type memos func(ctx context.Context, name string, edit func(string) (string, error)) error

// courier takes alerts to one receiver. Its book is in the hub's database, so
// that a restart or a second process repeats nothing.
type courier struct {
	Receiver
	memos memos
	// id tells this process from others.
	id string
	// last is the book as last seen. It stands in while the database cannot be
	// written, which is when alerts matter most, and is then ahead of it.
	last  string
	ahead bool
}

// tell notes a report, and delivers what is unsent, in order, unless another
// process is doing so.
func (c *courier) tell(ctx context.Context, r *Report, about []Kind) error {
	var next *Alert
	claim := func(b *book) {
		next = nil
		if b.Sender != c.id && time.Now().Before(b.Lease) {
			return
		}
		b.Sender, b.Lease = "", (time.Time{})
		if len(b.Unsent) > 0 && ctx.Err() == nil {
			next, b.Sender, b.Lease = &b.Unsent[0], c.id, time.Now().Add(lease)
		}
	}
	c.edit(ctx, func(b *book) {
		b.note(r, about)
		claim(b)
	})
	for next != nil {
		id := next.ID
		if err := c.deliver(ctx, *next); err != nil {
			c.edit(ctx, func(b *book) {
				if b.Sender == c.id {
					b.Sender, b.Lease = "", time.Time{}
				}
			})
			return err
		}
		c.edit(ctx, func(b *book) {
			b.Unsent = slices.DeleteFunc(b.Unsent, func(a Alert) bool { return a.ID == id })
			claim(b)
		})
	}
	return nil
}

// edit changes the book, even while the process is being stopped.
func (c *courier) edit(ctx context.Context, change func(*book)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hubTimeout)
	defer cancel()
	apply := func(memo string) string {
		var b book
		_ = json.Unmarshal([]byte(memo), &b) // an empty or damaged book starts again
		change(&b)
		text, _ := json.Marshal(b)
		return string(text)
	}
	var edited string
	err := c.memos(ctx, c.memo, func(memo string) (string, error) {
		if c.ahead {
			memo = c.last
		}
		c.last, edited = memo, apply(memo)
		return edited, nil
	})
	if err != nil && edited == "" {
		edited = apply(c.last)
	}
	c.last, c.ahead = edited, err != nil && (c.ahead || edited != c.last)
}
