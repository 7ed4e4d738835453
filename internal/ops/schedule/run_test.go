package schedule

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// scene is a stretch of simulated time, which starts on the hour.
type scene struct {
	schedule Schedule
	options  Options
	length   time.Duration
	jobTakes time.Duration
	lastRan  time.Duration // ago
	jump     time.Duration // of the wall clock, after 30 minutes
	kicks    []time.Duration
}

// play returns when the job started.
func (s scene) play(t *testing.T) (starts []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), s.length)
		defer cancel()
		if s.lastRan != 0 {
			s.options.Last = began.Add(-s.lastRan)
		}
		kick := make(chan struct{}, len(s.kicks))
		for _, at := range s.kicks {
			time.AfterFunc(at, func() { kick <- struct{}{} })
		}
		s.options.Kick = kick
		job := func(context.Context) {
			starts = append(starts, time.Since(began))
			time.Sleep(s.jobTakes)
		}
		wall := func() time.Time {
			if time.Since(began) >= 30*time.Minute {
				return time.Now().Add(s.jump)
			}
			return time.Now()
		}
		if err := run(ctx, s.schedule, s.options, job, wall); err != nil {
			t.Error(err)
		}
	})
	return starts
}

func TestRun(t *testing.T) {
	const ms, day = time.Millisecond, 24 * time.Hour
	hourly, length := mustParse(t, "TZ=UTC @hourly"), 150*time.Minute
	var constant []time.Duration
	for at := range 30 {
		constant = append(constant, time.Duration(at)*150*ms)
	}
	for name, c := range map[string]struct {
		scene
		want string
	}{
		"on time":            {scene{schedule: hourly, length: length}, "[1h0m0s 2h0m0s]"},
		"after downtime":     {scene{schedule: hourly, length: length, lastRan: 9 * day}, "[0s 1h0m0s 2h0m0s]"},
		"after sleep":        {scene{schedule: hourly, length: length, jump: day}, "[30m0s 1h0m0s 2h0m0s]"},
		"clock set back":     {scene{schedule: hourly, length: length, jump: -day}, "[1h0m0s 2h0m0s]"},
		"last in the future": {scene{schedule: hourly, length: length, lastRan: -day}, "[1h0m0s 2h0m0s]"},
		"a long job":         {scene{schedule: hourly, length: 5 * time.Hour, jobTakes: length}, "[1h0m0s 3h30m0s]"},
		"kicks share a run": {scene{length: time.Hour, kicks: []time.Duration{0, 100 * ms, 5000 * ms}},
			"[300ms 5.2s]"},
		"constant kicks": {scene{length: time.Hour, kicks: constant}, "[2s 4.1s 4.55s]"},
		"a kick in a run": {scene{length: time.Hour, jobTakes: time.Second, kicks: []time.Duration{0, 500 * ms}},
			"[200ms 1.4s]"},
		"kick and schedule": {scene{schedule: hourly, length: length, kicks: []time.Duration{0}},
			"[200ms 1h0m0s 2h0m0s]"},
	} {
		if got := fmt.Sprint(c.play(t)); got != c.want {
			t.Errorf("%s: ran at %s, want %s", name, got, c.want)
		}
	}
	if Run(t.Context(), nil, Options{}, nil) == nil {
		t.Error("waited for nothing")
	}
}

func TestJitterIsStableSpreadAndBounded(t *testing.T) {
	for period, bound := range map[time.Duration]time.Duration{
		time.Minute: 6 * time.Second, 2 * time.Hour: 5 * time.Minute,
	} {
		least, most := bound, time.Duration(0)
		for node := range 30 {
			options := Options{Seed: fmt.Sprint("rep", node)}
			starts := scene{schedule: every(period), options: options, length: period * 5 / 2}.play(t)
			if len(starts) != 3 || starts[1]-starts[0] != period || starts[2]-starts[1] != period {
				t.Fatalf("every %v ran at %v", period, starts)
			}
			least, most = min(least, starts[0]), max(most, starts[0])
		}
		if most >= bound || most-least < bound/2 {
			t.Errorf("every %v: delays from %v to %v", period, least, most)
		}
	}
}
