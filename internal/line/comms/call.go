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
	dialogue dialogue
	// others are the addresses that can help with a large segment.
	others addresses
	// window is the current window, and widest is the most that it may grow to.
	window int64
	widest int64
	up     uploads
	down   downloads
	// firstTrip is how long the first round trip took.
	firstTrip time.Duration
}

func newCall(line *httpLine, others addresses, site Site, m *meter) *call {
	c := &call{dialogue: newDialogue(site, line, wire.CallPath), others: others, window: firstWindow, widest: maxWindow}
	c.dialogue.hasAlternatives = len(others) > 0
	c.up = uploads{site: site, meter: m, known: map[string]*upload{}, pauses: recheckPauses}
	c.down = downloads{site: site, meter: m, finished: map[string]bool{}, deferLarge: len(others) > 0}
	return c
}

// run makes round trips until there is nothing left to ask, or the dialogue gives up.
func (c *call) run(ctx context.Context) error {
	for {
		q, err := c.plan()
		if err != nil {
			return err
		}
		if !isEmpty(q) {
			if err := c.step(ctx, q); err != nil {
				return err
			}
			continue
		}
		if !c.down.deferLarge || c.down.failed != nil {
			restricted := c.dialogue.restriction.Err(c.dialogue.caller.Node)
			return errors.Join(restricted, c.down.failed, c.up.refused)
		}
		c.down.fetchLarge(ctx, append(addresses{c.dialogue.line}, c.others...))
		c.dialogue.progressed()
	}
}

// step makes one round trip, and backs off if that brought no progress. An error ends the call.
func (c *call) step(ctx context.Context, q wire.Request) error {
	if c.up.rechecks > 0 {
		sleep(ctx, c.up.pauses.NextBackOff())
	}
	before := c.up.steps + c.down.steps
	began := time.Now()
	err := c.send(ctx, q)
	took := time.Since(began)
	c.firstTrip = cmp.Or(c.firstTrip, took)
	c.fitWindow(took, err)

	advanced := c.up.steps+c.down.steps > before
	mayContinue := ctx.Err() == nil && (err == nil || isLineError(err))
	onlyAsked := len(q.Uploads) > 0 && !carries(q)
	firstFailure := c.dialogue.answered && c.dialogue.failures == 0
	switch {
	case advanced && mayContinue:
		c.dialogue.progressed()
		return nil
	case err == nil && onlyAsked:
		return nil // a question about a request that was cut
	case err == nil:
		return c.dialogue.backOff(ctx, lineError{errNoProgress})
	case isLineError(err) && carries(q) && firstFailure:
		// Much of the request may have arrived, which the next round trip will tell.
		c.dialogue.countFailure()
		return nil
	}
	return c.dialogue.backOff(ctx, err)
}

var errNoProgress = errors.New("its answers lead nowhere; do all of its servers share one mailbox?")

func isEmpty(q wire.Request) bool { return !q.List && len(q.Damaged)+len(q.Wants)+len(q.Uploads) == 0 }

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

// carries reports whether a request holds bytes of any upload.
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
		c.up.lost = false
		c.down.listed = false
		c.down.after = ""
	}
	c.down.plan(&q, items)
	offers, err := c.up.site.Offers()
	if err != nil {
		return q, err
	}
	q.Push = q.List && !c.dialogue.answered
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
	unanswered := q.Uploads
	before := c.up.steps
	err := c.dialogue.roundTrip(ctx, func(w *wire.Writer) error {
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
			return c.up.recordAnswer(asked, a)
		}
		return c.down.recordAnswer(a, r)
	})
	c.up.endRoundTrip(c.up.steps > before)
	if err != nil {
		return err
	}
	if len(unanswered) > 0 {
		return wire.ErrMalformed
	}
	c.down.reported(len(q.Damaged))
	return nil
}
