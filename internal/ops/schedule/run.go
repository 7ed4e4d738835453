package schedule

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"
)

const (
	// maxJitter bounds the delay that Options.Seed adds.
	maxJitter = 5 * time.Minute
	// maxWait is the longest time between two readings of the wall clock. It is short
	// because timers stand still while a machine sleeps.
	maxWait = 10 * time.Second
)

// Options adjust Run. The zero value runs the job on schedule, from now on.
type Options struct {
	// Last is when the job last ran. If it has been due since, it runs at once.
	Last time.Time
	// Seed, such as a node's name, delays every scheduled run by a fixed share
	// of a tenth of the period, or of five minutes if that is less.
	Seed string
	// Kick asks for an extra run. Kicks that come close together share one.
	Kick <-chan struct{}
	// Quiet is how long a run waits for a further kick. The default is 200 ms.
	Quiet time.Duration
	// MaxDelay bounds that wait under constant kicks. The default is 10 × Quiet.
	MaxDelay time.Duration
}

// Run calls job whenever it is due or kicked, one call at a time, until ctx
// ends; then it returns nil. However many runs were missed, through sleep,
// downtime or a long job, one makes up for them. s may be nil.
func Run(ctx context.Context, s Schedule, o Options, job func(context.Context)) error {
	return run(ctx, s, o, job, func() time.Time { return time.Now().Round(0) })
}

// run is Run with the wall clock as a parameter, so that tests can make it jump.
func run(ctx context.Context, s Schedule, o Options, job func(context.Context), wall func() time.Time) error {
	if s == nil && o.Kick == nil {
		return errors.New("nothing would start the job: give a schedule")
	}
	quiet := cmp.Or(o.Quiet, 200*time.Millisecond)
	maxDelay := cmp.Or(o.MaxDelay, 10*quiet)
	last := o.Last
	if last.IsZero() {
		last = wall()
	}
	var firstKick, lastKick time.Time // by the monotonic clock; zero while no kick waits
	timer := time.NewTimer(maxWait)
	defer timer.Stop()
	for ctx.Err() == nil {
		now := wall()
		if last.Sub(now) > time.Minute {
			last = now // the clock was set back
		}
		wait := maxWait
		if due := nextRun(s, last, o.Seed); !due.IsZero() {
			wait = min(wait, due.Sub(now))
		}
		if !firstKick.IsZero() {
			wait = min(wait, quiet-time.Since(lastKick), maxDelay-time.Since(firstKick))
		}
		if wait <= 0 {
			last = now
			firstKick = time.Time{}
			job(ctx)
			continue
		}
		timer.Reset(wait)
		select {
		case <-ctx.Done():
		case <-timer.C:
		case _, open := <-o.Kick:
			if !open {
				o.Kick = nil
				continue
			}
			lastKick = time.Now()
			if firstKick.IsZero() {
				firstKick = lastKick
			}
		}
	}
	return nil
}

// nextRun returns the first jittered due time later than last, or zero.
func nextRun(s Schedule, last time.Time, seed string) time.Time {
	if s == nil {
		return time.Time{}
	}
	if seed == "" {
		return s.Next(last)
	}
	digest := sha256.Sum256([]byte(seed))
	share := float64(binary.BigEndian.Uint32(digest[:])) / (1 << 32)
	// A time that was due just before last may, with its jitter, be still to come.
	for due := s.Next(last.Add(-maxJitter)); !due.IsZero(); {
		following := s.Next(due)
		span := max(0, min(following.Sub(due)/10, maxJitter))
		if at := due.Add(time.Duration(share * float64(span))); at.After(last) {
			return at
		}
		due = following
	}
	return time.Time{}
}
