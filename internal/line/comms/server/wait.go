package server

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/wire"
)

const (
	// maxWait is how long one request may wait. The node then asks again.
	maxWait = time.Hour
	// A node's folder is also listed unprompted, first after firstRecheck, and then after pauses that grow by
	// recheckFactor. That finds a file which a shared folder shows late, or whose cycle was cut off.
	firstRecheck  = time.Second
	recheckFactor = 4
)

// serveWait holds a node's request until there is news for the node.
func (s *server) serveWait(ctx context.Context, x *exchange) error {
	c, err := s.authenticate(ctx, x, wire.WaitPath)
	if err != nil {
		return err
	}
	request, err := c.request.ReadWait()
	if err != nil {
		return x.refuseUnreadable(err)
	}
	if isRefusal(c.restriction) {
		return refuse(x.respond(c.session), c.restriction)
	}
	x.endRequest()
	x.w.Header().Set("X-Accel-Buffering", "no") // nginx would keep back the heartbeats
	w := x.respond(c.session)
	wakes, leave, err := s.waits.enter(x.node)
	if err != nil {
		w.WriteAnswer(wire.Answer{Kind: wire.OverLimit, Text: err.Error()})
		_ = finish(w, wire.Answer{Kind: wire.End}) // the limit is the error to report
		return fmt.Errorf("%w: %w", comms.ErrLimit, err)
	}
	defer leave()
	x.authenticated = true
	markAuthenticated(ctx)
	node := comms.Waiter{Address: c.session.Caller, Reached: request.Reached, Seen: comms.News(request.Seen)}
	held := &wait{server: s, exchange: x, w: w, node: node, wakes: wakes}
	return held.serve(ctx)
}

// wait is the response to a node that waits.
type wait struct {
	server   *server
	exchange *exchange
	w        *wire.Writer
	node     comms.Waiter
	// wakes says that the node may have news, or that its key may have been restricted.
	wakes <-chan struct{}
}

// serve writes the whole response. That the node hangs up is no error: it does so before each sync.
func (w *wait) serve(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	stop := context.AfterFunc(w.server.shutdowns.contextOf(ctx), cancel)
	defer stop()
	news, err := w.awaitNews(ctx)
	if err != nil && ctx.Err() == nil && !w.exchange.cut {
		return refuse(w.w, err)
	}
	if news != "" {
		w.w.WriteAnswer(wire.Answer{Kind: wire.News, Text: string(news)})
	}
	_ = finish(w.w, wire.Answer{Kind: wire.End}) // a node that misses the answer asks again
	return nil
}

// awaitNews sends heartbeats until there is news, or an error.
func (w *wait) awaitNews(ctx context.Context) (comms.News, error) {
	news, err := w.list(ctx)
	if news != "" || err != nil {
		return news, err
	}
	err = w.sendHeartbeat()
	heartbeats := time.NewTicker(wire.WaitHeartbeat)
	defer heartbeats.Stop()
	pause := firstRecheck
	recheck := time.NewTimer(pause)
	defer recheck.Stop()
	for news == "" && err == nil {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-heartbeats.C:
			err = w.sendHeartbeat()
			if err == nil && w.server.Waiting != nil {
				w.server.Waiting(ctx, w.node.Address)
			}
		case <-w.wakes:
			news, err = w.listAndCheckKey(ctx)
		case <-recheck.C:
			pause *= recheckFactor
			recheck.Reset(pause)
			news, err = w.list(ctx)
		}
	}
	return news, err
}

func (w *wait) sendHeartbeat() error {
	if err := finish(w.w, wire.Answer{Kind: wire.NoNews}); err != nil {
		return err
	}
	_ = w.exchange.control.Flush() // a ResponseWriter may have no Flush
	return nil
}

// list looks for news in the node's folder.
func (w *wait) list(ctx context.Context) (comms.News, error) {
	if err := w.server.listings.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer w.server.listings.Release(1)
	return w.node.NewsIn(ctx, w.server.Mailbox)
}

// listAndCheckKey is list, but refuses a key that has been restricted. With news it leaves that to the node's sync.
func (w *wait) listAndCheckKey(ctx context.Context) (comms.News, error) {
	news, err := w.list(ctx)
	if news != "" || err != nil {
		return news, err
	}
	if _, err := w.server.Key(ctx, w.node.Address); isRefusal(err) {
		return "", err
	}
	return "", nil
}
