package client

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/ops/schedule"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/system/panics"
)

// WatchOptions adjust Watch. Every field is optional.
type WatchOptions struct {
	// SyncOptions apply to each sync.
	SyncOptions
	// Schedule is five cron fields, a name such as @daily, or "@every 90s", with an
	// optional "TZ=Europe/Paris " in front. The default is "@every 5m", or with Live "@every 2h".
	Schedule string
	// OnCommit also syncs a second or so after the application commits.
	OnCommit bool
	// Live stays on the line, and syncs as soon as the application commits or the hub has a file.
	// Where it cannot wait for the hub, as over a Transport of your own, it asks about once a minute.
	Live bool
	// OnSync is told how each sync ended.
	OnSync func(Result, error)
}

const (
	// idlePoll is the time between two checks of the log. Within busyPeriod of a commit,
	// when more commits are likely, the time is busyPoll.
	idlePoll   = 50 * time.Millisecond
	busyPoll   = 5 * time.Millisecond
	busyPeriod = 5 * time.Second
)

// pace is how soon a watch syncs.
type pace struct {
	// schedule is the default of WatchOptions.Schedule.
	schedule string
	// quiet is how long a sync waits for a further commit, and gap the least time from one sync's start to the next.
	quiet, gap time.Duration
	// retries are the pauses after failed syncs.
	retries backoff.ExponentialBackOff
}

// scheduledPace is the pace of a watch that is not live.
var scheduledPace = pace{
	schedule: "@every 5m",
	quiet:    500 * time.Millisecond,
	retries: backoff.ExponentialBackOff{
		InitialInterval: 5 * time.Second, MaxInterval: 30 * time.Minute, Multiplier: 2, RandomizationFactor: 0.5,
	},
}

// Watch marks the commits of other programs as it notices them, and syncs on a
// schedule, until ctx ends or the node is closed; then it returns nil. One sync
// makes up for any that were missed. Each node adds its own small delay to the
// schedule, so that a fleet does not call at once. A sync that fails is tried
// again, with growing pauses. Only ErrRevoked, wrong options or a panic end it early.
func (n *Node) Watch(ctx context.Context, options WatchOptions) error {
	if options.Live && options.Only != "" {
		return errors.New("a live watch needs all three phases")
	}
	w := newWatcher(n, options)
	due, err := schedule.Parse(cmp.Or(options.Schedule, w.pace.schedule))
	if err != nil {
		return err
	}
	return n.use(ctx, func(ctx context.Context, site *node.Node) error {
		if _, err := options.openLine(site); err != nil {
			return err
		}
		last := site.LastSync()
		if last.IsZero() || options.Live {
			last = time.Now().AddDate(-5, 0, 0) // a sync is overdue
		}
		name := site.Name()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(panics.Caught(func() error {
			w.markCommits(ctx, site)
			return nil
		}))
		group.Go(panics.Caught(func() error { return w.run(ctx, due, last, name) }))
		return group.Wait()
	})
}

// watcher holds the state of one call of Watch.
type watcher struct {
	node         *Node
	options      WatchOptions
	pace         pace
	syncRequests chan struct{}
	// failing is set while the last sync has failed.
	failing atomic.Bool
}

func newWatcher(n *Node, options WatchOptions) *watcher {
	w := &watcher{node: n, options: options, pace: scheduledPace, syncRequests: make(chan struct{}, 1)}
	if options.Live {
		w.pace = livePace
	}
	return w
}

// syncsOnCommit reports whether a commit asks for a sync. After a failure a live watch leaves that to its
// retries, or it would call a hub in trouble several times a second.
func (w *watcher) syncsOnCommit() bool {
	if w.options.Live {
		return !w.failing.Load()
	}
	return w.options.OnCommit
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
		if fresh && w.syncsOnCommit() {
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
	pauses := w.pace.retries
	retry := time.AfterFunc(pauses.MaxInterval, w.requestSync)
	retry.Stop()
	defer retry.Stop()
	hub := &listener{node: w.node, options: w.options.SyncOptions, requestSync: w.requestSync, pauses: pauses}
	defer hub.stop()
	var fatal error
	var began time.Time
	options := schedule.Options{Last: last, Seed: name, Kick: w.syncRequests, Quiet: w.pace.quiet}
	err := schedule.Run(ctx, due, options, func(ctx context.Context) {
		sleep(ctx, w.pace.gap-time.Since(began))
		retry.Stop()
		hub.stop()
		began = time.Now()
		result, err := w.sync(ctx)
		switch {
		case err == nil:
			pauses.Reset()
			if w.options.Live {
				hub.start(ctx, result)
			}
		case errors.Is(err, ErrRevoked):
			fatal = err
			stop()
		default:
			retry.Reset(pauses.NextBackOff())
		}
	})
	return cmp.Or(err, fatal)
}

// sync runs one sync, which meets all the requests so far, and reports how it ended.
func (w *watcher) sync(ctx context.Context) (Result, error) {
	w.failing.Store(false) // a commit from now on may be too late for this sync
	w.dropRequest()
	result, err := w.node.Sync(ctx, w.options.SyncOptions)
	if err != nil && ctx.Err() != nil {
		return result, ctx.Err()
	}
	w.failing.Store(err != nil)
	if err != nil && w.options.Live {
		w.dropRequest()
	}
	if w.options.OnSync != nil {
		w.options.OnSync(result, err)
	}
	return result, err
}

func (w *watcher) dropRequest() {
	select {
	case <-w.syncRequests:
	default:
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
