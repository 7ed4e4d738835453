package comms

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/system/panics"
)

const (
	// choiceLifetime is how long a node keeps to an address without asking the others.
	choiceLifetime = time.Hour
	// An address has become slow if a call's first round trip takes slowFactor times
	// as long as when it was chosen, and slowMargin more.
	slowFactor = 4
	slowMargin = 200 * time.Millisecond
	// minBytesForSpeed is the fewest bytes that say anything about a line's speed.
	minBytesForSpeed = 32 << 10
)

// addresses is the line to a hub over HTTP, by any of its URLs.
type addresses []*httpLine

// HTTP returns the line to a hub that is served at one or more URLs, each of which may
// have a path. It uses the quickest that answers, and the next if that one fails.
func HTTP(urls []string, o HTTPOptions) (WaitingLine, error) {
	lines, err := newAddresses(urls, o)
	if err != nil {
		return nil, err
	}
	return lines, nil
}

func newAddresses(urls []string, o HTTPOptions) (addresses, error) {
	lines := make(addresses, len(urls))
	for i, url := range urls {
		line, err := newHTTPLine(url, o)
		if err != nil {
			return nil, err
		}
		lines[i] = line
	}
	return lines, nil
}

func (a addresses) closeIdle() {
	for _, line := range a {
		line.closeIdle()
	}
}

func (a addresses) Exchange(ctx context.Context, site Site, progress func(Progress)) (Traffic, error) {
	defer a.closeIdle()
	x := &httpExchange{site: site, untried: slices.Clone(a), meter: meter{report: progress}}
	defer x.probes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := x.run(ctx)
	return x.meter.Traffic, err
}

// httpExchange is a call at one address after another, until one of them succeeds.
type httpExchange struct {
	site    Site
	meter   meter
	untried addresses
	// failures says what went wrong at each address that was tried.
	failures []error
	probes   sync.WaitGroup
}

func (x *httpExchange) run(ctx context.Context) error {
	for len(x.untried) > 0 {
		if ctx.Err() != nil && len(x.failures) > 0 {
			break // without a failure there would be no error to return, so the first address is always tried
		}
		line := x.choose(ctx)
		if line == nil {
			break
		}
		x.untried = slices.DeleteFunc(x.untried, func(other *httpLine) bool { return other == line })
		err := x.call(ctx, line)
		if err == nil || isFinal(err) {
			return err
		}
		x.failures = append(x.failures, err)
		x.site.LineStats().URL = ""
	}
	if at := slices.IndexFunc(x.failures, isFinal); at >= 0 {
		return x.failures[at]
	}
	return errors.Join(x.failures...)
}

// isFinal reports whether an error is a refusal by the hub, which another address would repeat.
func isFinal(err error) bool {
	return RestrictionIn(err) != "" || errors.Is(err, ErrLimit)
}

// call runs a call at one address, and records what that shows about the line.
func (x *httpExchange) call(ctx context.Context, line *httpLine) error {
	c := newCall(line, x.untried, x.site, &x.meter)
	before := x.meter.bytesMoved()
	began := time.Now()
	err := c.run(ctx)
	stats := x.site.LineStats()
	if err == nil {
		stats.Answered = line.url
	}
	if moved := x.meter.bytesMoved() - before; moved >= minBytesForSpeed {
		stats.Speed = int64(float64(moved) / max(time.Since(began), time.Millisecond).Seconds())
	}
	if c.firstTrip > slowFactor*stats.Latency+slowMargin {
		stats.Chosen = time.Time{}
	}
	return err
}

// choose returns the untried address to call next, or nil if none answers.
func (x *httpExchange) choose(ctx context.Context) *httpLine {
	if len(x.untried) == 1 {
		return x.untried[0]
	}
	stats := x.site.LineStats()
	at := slices.IndexFunc(x.untried, func(line *httpLine) bool { return line.url == stats.URL })
	if at >= 0 && time.Since(stats.Chosen).Abs() < choiceLifetime {
		return x.untried[at]
	}
	began := time.Now()
	line := x.probeAll(ctx)
	if line != nil {
		stats.URL = line.url
		stats.Chosen = began
		stats.Latency = time.Since(began)
	}
	return line
}

// probeAll sends an empty request to every untried address, and returns the first that
// answers it as the hub. If none does, it notes why.
func (x *httpExchange) probeAll(ctx context.Context) *httpLine {
	type outcome struct {
		at  int
		err error
	}
	outcomes := make(chan outcome, len(x.untried))
	for at, line := range x.untried {
		d := newDialogue(x.site, line, wire.CallPath)
		d.epoch = x.site.Epoch()
		x.probes.Go(func() { outcomes <- outcome{at, panics.Catch(func() error { return d.probe(ctx) })} })
	}
	failures := make([]error, len(x.untried))
	for range x.untried {
		o := <-outcomes
		if o.err == nil {
			return x.untried[o.at]
		}
		failures[o.at] = o.err
	}
	x.failures = append(x.failures, failures...)
	return nil
}

// probe makes one round trip that asks for nothing.
func (d *dialogue) probe(ctx context.Context) error {
	ask := func(w *wire.Writer) error {
		w.WriteRequest(wire.CallRequest{})
		return nil
	}
	err := d.roundTrip(ctx, ask, func(wire.Answer, *wire.Reader) error { return wire.ErrMalformed })
	if err == nil {
		return nil
	}
	d.hasAlternatives = true
	return d.backOff(ctx, err)
}
