package comms

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// lineError is a failure that may pass, so that another try is worth making.
type lineError struct{ cause error }

func (e lineError) Error() string { return e.cause.Error() }
func (e lineError) Unwrap() error { return e.cause }

func isLineError(err error) bool { return errors.As(err, new(lineError)) }

// dialogue is a series of round trips under one key, and knows when to give up.
type dialogue struct {
	line   *httpLine
	path   string
	caller txfile.Address
	key    txfile.Key
	// hasAlternatives is set if there are other addresses, so an address that has not answered gets no second try.
	hasAlternatives bool
	// epoch goes with each request, unless it is the hub's first epoch.
	epoch protocol.Epoch

	restriction  Restriction // a restriction that the hub has named without refusing the call
	answered     bool        // the hub has proved to be there
	failures     int         // since the last progress
	stalledSince time.Time   // when the first round trip since then began
	pauses       backoff.ExponentialBackOff
}

// retryPauses is the series of pauses between tries: up to 0.1 s at first, and up to 1.6 s at last.
// They vary, so that the nodes which one outage cut off do not come back together.
var retryPauses = backoff.ExponentialBackOff{
	InitialInterval:     75 * time.Millisecond,
	MaxInterval:         1200 * time.Millisecond,
	Multiplier:          2,
	RandomizationFactor: 1.0 / 3,
}

func newDialogue(site Site, line *httpLine, path string) dialogue {
	address, key := site.Identity()
	return dialogue{line: line, path: path, caller: address, key: key, pauses: retryPauses}
}

// timeouts returns the time-outs that hold at this point of the dialogue.
func (d *dialogue) timeouts() timeouts {
	if d.answered {
		return d.line.answered
	}
	if d.hasAlternatives {
		return timeouts{silence: d.line.unanswered.silence}
	}
	return d.line.unanswered
}

// resetFailures starts the count of failures afresh.
func (d *dialogue) resetFailures() {
	d.failures = 0
	d.stalledSince = time.Time{}
	d.pauses.Reset()
}

// countFailure notes a failed round trip, and returns the pause that should follow it.
func (d *dialogue) countFailure() time.Duration {
	d.failures++
	return d.pauses.NextBackOff()
}

// backOff waits before another try, or returns the error that ends the dialogue.
func (d *dialogue) backOff(ctx context.Context, err error) error {
	if !isLineError(err) {
		return err
	}
	pause := d.countFailure()
	timeLeft := time.Since(d.stalledSince) < d.timeouts().retry
	triesLeft := d.answered && d.failures < 3
	if timeLeft || triesLeft {
		sleep(ctx, pause)
		if ctx.Err() == nil {
			return nil
		}
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w; %w", err, ctx.Err())
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return d.offline(err)
}

func (d *dialogue) offline(cause error) error {
	return fmt.Errorf("%w at %s: %w", ErrOffline, d.line.base.Redacted(), cause)
}

// sleep waits until the pause or ctx ends.
func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}
