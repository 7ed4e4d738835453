package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/ops/schedule"
	"github.com/satchel/satchel/internal/site/node"
)

// WatchOptions adjust Watch. Each may be left out.
type WatchOptions struct {
	// SyncOptions apply to each sync.
	SyncOptions
	// Schedule is five cron fields, a name such as @daily, or "@every 90s", with an
	// optional "TZ=Europe/Paris " in front. The default is "@every 5m".
	Schedule string
	// OnCommit also syncs a second or so after the application commits.
	OnCommit bool
	// OnSync is told how each sync ended.
	OnSync func(Result, error)
}

const (
	// idlePoll is the time between two checks of the log. Within busyPeriod of a commit,
	// when more commits are likely, the time is busyPoll.
	idlePoll   = 50 * time.Millisecond
	busyPoll   = 5 * time.Millisecond
	busyPeriod = 5 * time.Second
	// The first and the longest pause after a failed sync.
	firstRetry = 5 * time.Second
	lastRetry  = 30 * time.Minute
)

// Watch marks the commits of other programs as it notices them, and syncs on a
// schedule, until ctx ends or the node is closed; then it returns nil. One sync
// makes up for any that were missed, and each node is a little late by a time
// of its own, so that a fleet does not call at once. A sync that fails is tried
// again, with growing pauses. Only ErrRevoked, or wrong options, end it early.
func (n *Node) Watch(ctx context.Context, options WatchOptions) error {
	due, err := schedule.Parse(cmp.Or(options.Schedule, "@every 5m"))
	if err != nil {
		return err
	}
	return n.use(ctx, func(ctx context.Context, site *node.Node) error {
		if _, err := options.openLine(site); err != nil {
			return err
		}
		w := &watcher{node: n, options: options, syncRequests: make(chan struct{}, 1)}
		// For a node that has never synced, a sync is overdue.
		last := cmp.Or(site.LastSync(), time.Now().AddDate(-5, 0, 0))
		name := site.Name()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			w.markCommits(ctx, site)
			return nil
		})
		group.Go(func() error { return w.run(ctx, due, last, name) })
		return group.Wait()
	})
}

// watcher holds the state of one call of Watch.
type watcher struct {
	node         *Node
	options      WatchOptions
	syncRequests chan struct{}
}

func (w *watcher) requestSync() {
	select {
	case w.syncRequests <- struct{}{}:
	default:
	}
}

// markCommits marks the end of the log whenever that has grown.
func (w *watcher) markCommits(ctx context.Context, site *node.Node) {
	timer := time.NewTimer(idlePoll)
	defer timer.Stop()
	var busyUntil time.Time
	var lastFailure string // a failure that repeats is reported once
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		fresh, err := site.Mark(ctx)
		if fresh {
			busyUntil = time.Now().Add(busyPeriod)
		}
		if fresh && w.options.OnCommit {
			w.requestSync()
		}
		switch {
		case err != nil:
			if ctx.Err() == nil && err.Error() != lastFailure {
				w.node.warn(err)
			}
			lastFailure = err.Error()
			timer.Reset(time.Second)
		case time.Now().Before(busyUntil):
			lastFailure = ""
			timer.Reset(busyPoll)
		default:
			timer.Reset(idlePoll)
		}
	}
}

// run syncs when a sync is due or requested, and again after a failure. last is the time of the last sync, and
// name the node's.
func (w *watcher) run(ctx context.Context, due schedule.Schedule, last time.Time, name string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	retry := time.AfterFunc(lastRetry, w.requestSync)
	retry.Stop()
	defer retry.Stop()
	var fatal error
	pauses := backoff.ExponentialBackOff{
		InitialInterval: firstRetry, MaxInterval: lastRetry, Multiplier: 2, RandomizationFactor: 0.5,
	}
	options := schedule.Options{Last: last, Seed: name, Kick: w.syncRequests, Quiet: 500 * time.Millisecond}
	err := schedule.Run(ctx, due, options, func(ctx context.Context) {
		retry.Stop()
		result, err := w.node.Sync(ctx, w.options.SyncOptions)
		if err != nil && ctx.Err() != nil {
			return
		}
		if w.options.OnSync != nil {
			w.options.OnSync(result, err)
		}
		switch {
		case err == nil:
			pauses.Reset()
		case errors.Is(err, ErrRevoked):
			fatal = err
			stop()
		default:
			retry.Reset(pauses.NextBackOff())
		}
	})
	return cmp.Or(err, fatal)
}
