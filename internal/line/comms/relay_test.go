package comms_test

import (
	"context"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// relay is a bad line: it passes connections to its targets in turn, and
// counts the bytes.
type relay struct {
	cutAfter        int64         // bytes of a connection, both ways together; 0 for never
	pause           time.Duration // after each 512 bytes
	delay           time.Duration // before a connection carries anything
	up, down, calls atomic.Int64
	// budget, if set, is how many more bytes pass before the line is dead.
	budget *atomic.Int64
}

func (r *relay) total() int64 { return r.up.Load() + r.down.Load() }

func (r *relay) start(t testing.TB, targets ...string) (url string) {
	listener := listen(t, isInMemory(targets[0]))
	var running sync.WaitGroup
	running.Go(func() {
		for i := 0; ; i++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			r.calls.Add(1)
			select {
			case <-time.After(r.delay):
			case <-t.Context().Done():
			}
			target := strings.TrimPrefix(targets[i%len(targets)], "http://")
			if r.cutAfter > 0 {
				r.carry(near, target) // a redial takes longer than the server needs for what it got
			} else {
				running.Go(func() { r.carry(near, target) })
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return "http://" + listener.Addr().String()
}

func (r *relay) carry(near net.Conn, target string) {
	defer near.Close()
	far, err := connect(context.Background(), "tcp", target)
	if err != nil {
		return
	}
	// After a cut, the server stores what it got before the next connection is carried.
	switch {
	case r.cutAfter > 0 && isInMemory(target):
		defer time.Sleep(time.Millisecond) // the clock moves once the server has nothing left to do
	case r.cutAfter > 0:
		line := halfClosing{far.(*net.TCPConn)}
		defer line.awaitServer()
		far = line
	}
	left := r.budget
	if left == nil {
		left = new(atomic.Int64)
		left.Store(r.cutAfter)
		if r.cutAfter == 0 {
			left.Store(math.MaxInt64)
		}
	}
	go r.pump(far, near, left, &r.up)
	r.pump(near, far, left, &r.down)
}

// halfClosing is a connection that can still wait for its server to hang up after it is closed.
type halfClosing struct{ *net.TCPConn }

func (c halfClosing) Close() error { return c.CloseWrite() }

func (c halfClosing) awaitServer() {
	_, _ = io.Copy(io.Discard, c.TCPConn)
	c.TCPConn.Close()
}

func (r *relay) pump(to, from io.ReadWriteCloser, left, count *atomic.Int64) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 16<<10)
	if r.pause > 0 {
		buffer = buffer[:512]
	}
	for {
		n, err := from.Read(buffer)
		over := -left.Add(-int64(n))
		n = max(0, n-int(max(0, over)))
		count.Add(int64(n))
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		if err != nil || over >= 0 {
			return
		}
		time.Sleep(r.pause)
	}
}
