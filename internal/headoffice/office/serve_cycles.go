package office

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/ops/schedule"
)

const (
	// heartbeat is the schedule of a hub that runs on change: time alone changes
	// some lists, and ends retention.
	heartbeat = "@every 1m"
	// minPollInterval is the least time between two polls for changes.
	minPollInterval = 250 * time.Millisecond
	// The pauses after a cycle that failed, or left work.
	firstRetryPause = time.Second
	maxRetryPause   = time.Minute
	// After a cycle the hub rests for restFactor times as long, up to maxRest, so that a stream of changes
	// leaves the database mostly to its applications.
	restFactor = 2
	maxRest    = 800 * time.Millisecond
)

// runCycles runs cycles until ctx ends.
func (s *service) runCycles(ctx context.Context) error {
	cycles := s.hub.rules.Cycles
	options := schedule.Options{Last: time.Now()}
	if cycles == rules.OnChange {
		cycles = heartbeat
		options.Kick = s.kicks
		options.Quiet = 100 * time.Millisecond
		options.MaxDelay = 200 * time.Millisecond
	}
	due, err := schedule.Parse(cycles)
	if err != nil {
		return err
	}
	if options.Kick != nil {
		var watching sync.WaitGroup
		defer watching.Wait()
		watching.Go(func() { s.watch(ctx) })
	}
	return s.runOn(ctx, due, options)
}

// runOn runs cycles when they are due, and again with growing pauses while one has left
// work that another try may get done. Those pauses delay no other cycle.
func (s *service) runOn(ctx context.Context, due schedule.Schedule, options schedule.Options) error {
	options.Kick = s.due
	again := time.AfterFunc(maxRetryPause, func() { kick(s.due) })
	defer again.Stop()
	pauses := backoff.ExponentialBackOff{InitialInterval: firstRetryPause, MaxInterval: maxRetryPause, Multiplier: 2}
	run := func(ctx context.Context) {
		again.Stop()
		began := time.Now()
		s.runCycle(ctx)
		kick(s.handler.cycled)
		sleep(ctx, min(restFactor*time.Since(began), maxRest))
		stalls, err := s.hub.store.readStalls(ctx, Apply, Distribute)
		if err == nil && !slices.ContainsFunc(stalls, func(s ledger.Stall) bool { return s.Reason.IsTransient() }) {
			pauses.Reset()
			return
		}
		again.Reset(pauses.NextBackOff())
	}
	run(ctx)
	return schedule.Run(ctx, due, options, run)
}

// runCycle tries until a cycle succeeds, at least for some nodes.
func (s *service) runCycle(ctx context.Context) {
	// Each wait is between half and all of a pause that doubles from firstRetryPause to maxRetryPause.
	pauses := backoff.ExponentialBackOff{
		InitialInterval: firstRetryPause * 3 / 4, MaxInterval: maxRetryPause * 3 / 4,
		Multiplier: 2, RandomizationFactor: 1.0 / 3,
	}
	for {
		cycle, err := s.hub.RunCycle(ctx, CycleOptions{}, s.options.HookOutput)
		if err != nil && ctx.Err() != nil {
			return
		}
		wait := pauses.NextBackOff()
		partial := errors.As(err, new(partialError))
		switch {
		case err == nil:
			s.logCycle(ctx, cycle)
		case partial:
			s.options.Logger.Error("cycle failed for some nodes", "error", err)
		default:
			s.options.Logger.Error("cycle failed", "error", err, "retry_in", wait.Round(time.Millisecond))
		}
		if s.options.OnCycle != nil {
			s.options.OnCycle(cycle, err)
		}
		if err == nil || partial {
			return
		}
		if !sleep(ctx, wait) {
			return
		}
	}
}

// sleep pauses, and reports false if ctx has ended first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

func (s *service) logCycle(ctx context.Context, c Cycle) {
	level := slog.LevelInfo
	if c.Number == 0 && c.Transactions == 0 {
		level = slog.LevelDebug
	}
	s.options.Logger.Log(ctx, level, "cycle", "number", c.Number, "duration", c.Duration,
		"files_up", c.FilesUp, "transactions", c.Transactions, "rejects", c.Rejects,
		"rows", c.Rows, "files_down", c.FilesDown)
}
