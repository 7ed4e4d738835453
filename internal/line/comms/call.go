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
	c := &call{
		dialogue: newDialogue(site, line, wire.CallPath),
		others:   others,
		window:   firstWindow,
		widest:   maxWindow,
		up:       uploads{site: site, meter: m, known: map[string]*upload{}, pauses: recheckPauses},
		down:     downloads{site: site, meter: m, finished: map[string]bool{}, deferLarge: len(others) > 0},
	}
	c.dialogue.hasAlternatives = len(others) > 0
	return c
}

// run makes round trips until there is nothing left to ask, or the dialogue gives up.
func (c *call) run(ctx context.Context) error {
	for {
		request, err := c.plan()
		if err != nil {
			return err
		}
		if !isEmpty(request) {
			if err := c.step(ctx, request); err != nil {
				return err
			}
			continue
		}
		if !c.down.deferLarge || c.down.failed != nil {
			restricted := c.dialogue.restriction.Err(c.dialogue.caller.Node)
			return errors.Join(restricted, c.down.failed, c.up.refused)
		}
		c.down.fetchLarge(ctx, append(addresses{c.dialogue.line}, c.others...))
		c.dialogue.resetFailures()
	}
}

// step makes one round trip, and backs off if that brought no progress. An error ends the call.
func (c *call) step(ctx context.Context, request wire.CallRequest) error {
	if c.up.rechecks > 0 {
		sleep(ctx, c.up.pauses.NextBackOff())
	}
	before := c.up.progress + c.down.progress
	began := time.Now()
	err := c.send(ctx, request)
	took := time.Since(began)
	c.firstTrip = cmp.Or(c.firstTrip, took)
	c.fitWindow(took, err)

	advanced := c.up.progress+c.down.progress > before
	mayContinue := ctx.Err() == nil && (err == nil || isLineError(err))
	onlyAsked := len(request.Uploads) > 0 && !carriesBytes(request)
	firstFailure := c.dialogue.answered && c.dialogue.failures == 0
	switch {
	case advanced && mayContinue:
		c.dialogue.resetFailures()
		return nil
	case err == nil && onlyAsked:
		return nil // it only asked what had arrived of a request that was cut
	case err == nil:
		return c.dialogue.backOff(ctx, lineError{errNoProgress})
	case isLineError(err) && carriesBytes(request) && firstFailure:
		// Much of the request may have arrived, which the next round trip will tell.
		c.dialogue.countFailure()
		return nil
	}
	return c.dialogue.backOff(ctx, err)
}

var errNoProgress = errors.New("its answers lead nowhere; do all of its servers share one mailbox?")

func isEmpty(request wire.CallRequest) bool {
	return !request.List && len(request.Damaged)+len(request.Wants)+len(request.Uploads) == 0
}

// fitWindow adjusts the window after a round trip that took so long, and ended with err.
func (c *call) fitWindow(took time.Duration, err error) {
	switch {
	case errors.Is(err, errTooLarge):
		c.window = max(c.window/2, minWindow)
		c.widest = c.window
	case err != nil:
		c.window = max(c.window/2, minWindow)
	case took < quickTrip && (c.up.truncated || c.down.truncated):
		c.window = min(c.window*2, c.widest)
	}
}

// carriesBytes reports whether a request holds bytes of any upload.
func carriesBytes(request wire.CallRequest) bool {
	for _, u := range request.Uploads {
		if u.Length > 0 {
			return true
		}
	}
	return false
}

// plan returns the next request.
func (c *call) plan() (request wire.CallRequest, err error) {
	maxItems := int(min(c.window/256, wire.MaxItems))
	if c.up.lost {
		// The hub may have taken the file whole, and left its acknowledgement.
		c.up.lost = false
		c.down.listed = false
		c.down.after = ""
	}
	c.down.plan(&request, maxItems)
	offers, err := c.up.site.Offers()
	if err != nil {
		return request, err
	}
	request.Push = request.List && !c.dialogue.answered
	if request.Push {
		request.Reached = c.down.site.Reached()
	}
	budget := c.window
	if !c.down.hasAllFiles() {
		budget = 0 // what is still to come may acknowledge some offers
	}
	request.Uploads, err = c.up.plan(offers, maxItems, budget)
	return request, err
}

// send makes the round trip of a request, and records its answers.
func (c *call) send(ctx context.Context, request wire.CallRequest) error {
	unanswered := request.Uploads
	before := c.up.progress
	ask := func(w *wire.Writer) error {
		w.WriteRequest(request)
		return c.up.write(w, request.Uploads)
	}
	record := func(a wire.Answer, r *wire.Reader) error {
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
	}
	err := c.dialogue.roundTrip(ctx, ask, record)
	c.up.endRoundTrip(c.up.progress > before)
	if err != nil {
		return err
	}
	if len(unanswered) > 0 {
		return wire.ErrMalformed
	}
	c.down.recordReported(len(request.Damaged))
	return nil
}
