package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/system/panics"
)

// livePace is the pace of a live watch. Its schedule only shows the hub that an idle node is still there.
var livePace = pace{
	schedule: "@every 2h",
	quiet:    10 * time.Millisecond,
	gap:      200 * time.Millisecond,
	retries: backoff.ExponentialBackOff{
		InitialInterval: 500 * time.Millisecond, MaxInterval: time.Minute, Multiplier: 1.5, RandomizationFactor: 0.5,
	},
}

const (
	// followUpDelay is the time from a sync that had work to the one that acknowledges it.
	followUpDelay = 5 * time.Second
	// longWait is the length from which a wait that fails is not held against the line.
	longWait = 10 * time.Second
	// failuresToWarn is how many waits in a row must fail, between syncs that succeed, to be worth a warning.
	failuresToWarn = 3
)

var errCannotWait = errors.New("a Transport of the application's own cannot wait")

// listener waits for the hub's news between two syncs of a live watch, and then asks for the next.
// It also asks for a sync when it cannot wait, so that a sync finds out why, or does without.
type listener struct {
	node        *Node
	options     SyncOptions
	requestSync func()

	cancel  context.CancelFunc
	running sync.WaitGroup

	// seen is the last news. gotNews is set if the last wait ended with it.
	seen    comms.News
	gotNews bool
	// failures counts the waits that have failed in a row.
	failures int
	pauses   backoff.ExponentialBackOff
}

// start begins to wait, after a sync that has succeeded.
func (l *listener) start(ctx context.Context, synced Result) {
	ctx, l.cancel = context.WithCancel(ctx)
	if l.gotNews || synced.Packed > 0 || synced.Cycles > 0 {
		l.running.Go(func() { l.requestSyncAfter(ctx, followUpDelay) })
	}
	l.gotNews = false
	l.running.Go(func() { l.listen(ctx) })
}

// stop ends what start has begun, if anything.
func (l *listener) stop() {
	if l.cancel != nil {
		l.cancel()
	}
	l.running.Wait()
}

func (l *listener) listen(ctx context.Context) {
	began := time.Now()
	var news comms.News
	err := panics.Catch(func() (err error) {
		news, err = l.wait(ctx)
		return err
	})
	if err == nil || time.Since(began) >= longWait {
		l.failures = 0
		l.pauses.Reset()
	}
	if err == nil {
		l.seen = news
		l.gotNews = true
		l.requestSync()
		return
	}
	if ctx.Err() != nil {
		return
	}
	l.failures++
	if l.failures == failuresToWarn {
		l.node.warn(fmt.Errorf("the node cannot wait for the hub's changes, so it syncs about once a minute: %w", err))
	}
	l.requestSyncAfter(ctx, l.pauses.NextBackOff())
}

func (l *listener) wait(ctx context.Context) (news comms.News, err error) {
	err = l.node.use(ctx, func(ctx context.Context, site *node.Node) error {
		waiter, err := site.Waiter(l.seen)
		if err != nil {
			return err
		}
		transport, err := l.options.transport(site)
		if err != nil {
			return err
		}
		news, err = waitOn(ctx, transport, waiter)
		return err
	})
	return news, err
}

// waitingTransport is a Transport on which a node can wait for news.
type waitingTransport interface {
	wait(context.Context, comms.Waiter) (comms.News, error)
}

func waitOn(ctx context.Context, transport Transport, waiter comms.Waiter) (comms.News, error) {
	waiting, ok := transport.(waitingTransport)
	if !ok {
		return "", errCannotWait
	}
	return waiting.wait(ctx, waiter)
}

func (l *listener) requestSyncAfter(ctx context.Context, delay time.Duration) {
	if sleep(ctx, delay) {
		l.requestSync()
	}
}
