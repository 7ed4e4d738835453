package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/satchel/satchel/internal/line/mailbox"
)

// idleLimit is how long a request or a response may stand still. Nothing bounds a whole
// transfer, which on a slow line may take hours.
const idleLimit = 30 * time.Second

// withIdleTimeout returns a transport that gives up a transfer which stands still for that long.
func withIdleTimeout(transport *http.Transport, idle time.Duration) http.RoundTripper {
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, idle}, nil
	}
	transport.ResponseHeaderTimeout = idle
	return watchedTransport{transport, idle}
}

// watchedConn bounds each write. It cannot bound reads, as the transport always has one under way.
type watchedConn struct {
	net.Conn
	idle time.Duration
}

func (c watchedConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.idle)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

type watchedTransport struct {
	next http.RoundTripper
	idle time.Duration
}

func (t watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	response.Body = &watchedBody{response.Body, ctx, cancel, t.idle}
	return response, nil
}

var errStalled = fmt.Errorf("%w: the store stopped in the middle of its answer", mailbox.ErrUnreachable)

// watchedBody bounds each read. The time between two is the reader's own.
type watchedBody struct {
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	idle   time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	timer := time.AfterFunc(b.idle, func() { b.cancel(errStalled) })
	defer timer.Stop()
	n, err := b.body.Read(p)
	if err != nil && errors.Is(context.Cause(b.ctx), errStalled) {
		return n, errStalled
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
