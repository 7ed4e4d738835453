package comms_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
)

// simulate runs a test with a hub whose servers listen in memory, and under a clock that moves only
// while every goroutine waits. So no time-out or pause depends on how busy the machine is.
func simulate(t *testing.T, test func(t *testing.T, h *hub)) {
	synctest.Test(t, func(t *testing.T) {
		h := newHub(t)
		h.inMemory = true
		test(t, h)
	})
}

// memoryDomain ends the address of each memoryListener.
const memoryDomain = ".test:80"

var (
	memoryListeners sync.Map // address → *memoryListener
	memoryHosts     atomic.Int64
)

// isInMemory reports whether an address, or a URL without a path, is that of a memoryListener.
func isInMemory(address string) bool { return strings.HasSuffix(address, memoryDomain) }

// listen listens in memory, or on a free port of this machine.
func listen(t testing.TB, inMemory bool) net.Listener {
	if !inMemory {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		return listener
	}
	listener := &memoryListener{
		address: memoryAddress(fmt.Sprintf("hub-%03d%s", memoryHosts.Add(1), memoryDomain)),
		conns:   make(chan net.Conn),
		closed:  make(chan struct{}),
	}
	memoryListeners.Store(listener.address.String(), listener)
	return listener
}

// connect connects to an address that listen has returned.
func connect(ctx context.Context, network, address string) (net.Conn, error) {
	if !isInMemory(address) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	found, ok := memoryListeners.Load(address)
	if !ok {
		return nil, syscall.ECONNREFUSED
	}
	listener := found.(*memoryListener)
	near, far := net.Pipe()
	select {
	case listener.conns <- far:
		return near, nil
	case <-listener.closed:
		return nil, syscall.ECONNREFUSED
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// memoryListener accepts connections that are pipes.
type memoryListener struct {
	address memoryAddress
	conns   chan net.Conn
	closed  chan struct{}
}

func (l *memoryListener) Addr() net.Addr { return l.address }

func (l *memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Close() error {
	_, wasOpen := memoryListeners.LoadAndDelete(l.address.String())
	if wasOpen {
		close(l.closed)
	}
	return nil
}

type memoryAddress string

func (a memoryAddress) Network() string { return "memory" }
func (a memoryAddress) String() string  { return string(a) }

// start runs a server on the hub's network until the test ends.
func (h *hub) start(config *http.Server) *httptest.Server {
	s := &httptest.Server{Listener: listen(h.t, h.inMemory), Config: config}
	s.Start()
	h.t.Cleanup(s.Close)
	return s
}

// serveFunc is start for a server that has only a handler.
func (h *hub) serveFunc(handler http.HandlerFunc) *httptest.Server {
	return h.start(&http.Server{Handler: handler})
}
