package comms

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
)

// The window is how many bytes of files a request may carry, and bounds its
// lists too. It doubles after a quick round trip and halves after a failed one.
const (
	minWindow   = 4 << 10
	firstWindow = 64 << 10
	maxWindow   = 768 << 10 // below the 1 MB that reverse proxies allow by default
	quickTrip   = 5 * time.Second
)

// call is an exchange at one address: round trips, until neither side lacks anything.
type call struct {
	dialogue
	// others are the addresses that can help with a large segment.
	others         addresses
	window, widest int64
	up             uploads
	down           downloads
	// firstTrip is how long the first round trip took.
	firstTrip time.Duration
}

func newCall(line *httpLine, others addresses, site Site, m *meter) *call {
	c := &call{dialogue: dialogueOf(site, line, wire.CallPath), others: others, window: firstWindow, widest: maxWindow}
	c.hurried = len(others) > 0
	c.up = uploads{site: site, meter: m, known: map[string]*upload{}, pauses: recheckPauses}
	c.down = downloads{site: site, meter: m, settled: map[string]bool{}, spreads: len(others) > 0}
	return c
}

func (c *call) run(ctx context.Context) error {
	for {
		q, err := c.plan()
		if err != nil {
			return err
		}
		if !q.List && len(q.Damaged)+len(q.Wants)+len(q.Uploads) == 0 {
			if !c.down.spreads || c.down.failed != nil {
				return errors.Join(c.bar.Err(c.caller.Node), c.down.failed, c.up.refused)
			}
			c.down.fetchLarge(ctx, append(addresses{c.line}, c.others...))
			c.progressed()
			continue
		}
		if c.up.doubts > 0 {
			sleep(ctx, c.up.pauses.NextBackOff())
		}
		before, began := c.up.steps+c.down.steps, time.Now()
		err = c.send(ctx, q)
		c.firstTrip = cmp.Or(c.firstTrip, time.Since(began))
		c.fitWindow(time.Since(began), err)
		switch advanced := c.up.steps+c.down.steps > before; {
		case advanced && ctx.Err() == nil && (err == nil || errors.As(err, new(lineError))):
			c.progressed()
			continue
		case err == nil && !carries(q) && len(q.Uploads) > 0:
			continue // a question about a request that was cut
		case err == nil:
			err = lineError{errors.New("its answers lead nowhere; do all of its servers share one mailbox?")}
		case errors.As(err, new(lineError)) && carries(q) && c.answered && c.failures == 0:
			// Much of it may have arrived, which the next round trip will tell.
			c.countFailure()
			continue
		}
		if err := c.backOff(ctx, err); err != nil {
			return err
		}
	}
}

func (c *call) fitWindow(took time.Duration, err error) {
	switch {
	case errors.Is(err, errTooLarge):
		c.window = max(c.window/2, minWindow)
		c.widest = c.window
	case err != nil:
		c.window = max(c.window/2, minWindow)
	case took < quickTrip && (c.up.more || c.down.more):
		c.window = min(c.window*2, c.widest)
	}
}

func carries(q wire.Request) bool {
	for _, u := range q.Uploads {
		if u.Length > 0 {
			return true
		}
	}
	return false
}

// plan returns the next request.
func (c *call) plan() (q wire.Request, err error) {
	items := int(min(c.window/256, wire.MaxItems))
	if c.up.lost {
		// The hub may have taken the file whole, and left its acknowledgement.
		c.up.lost, c.down.listed, c.down.after = false, false, ""
	}
	c.down.plan(&q, items)
	offers, err := c.up.site.Offers()
	if err != nil {
		return q, err
	}
	q.Push = q.List && !c.answered
	if q.Push {
		q.Reached = c.down.site.Reached()
	}
	budget := c.window
	if !c.down.hasAllFiles() {
		budget = 0 // what is still to come may acknowledge some offers
	}
	q.Uploads, err = c.up.plan(offers, items, budget)
	return q, err
}

func (c *call) send(ctx context.Context, q wire.Request) error {
	unanswered, before := q.Uploads, c.up.steps
	err := c.roundTrip(ctx, func(w *wire.Writer) error {
		w.Request(q)
		return c.up.write(w, q.Uploads)
	}, func(a wire.Answer, r *wire.Reader) error {
		switch a.Kind {
		case wire.Stored, wire.Partial, wire.OtherNote, wire.OverLimit:
			if len(unanswered) == 0 {
				return wire.ErrMalformed
			}
			asked := unanswered[0]
			unanswered = unanswered[1:]
			return c.up.take(asked, a)
		}
		return c.down.take(a, r)
	})
	c.up.settle(c.up.steps > before)
	if err != nil {
		return err
	}
	if len(unanswered) > 0 {
		return wire.ErrMalformed
	}
	c.down.reported(len(q.Damaged))
	return nil
}
