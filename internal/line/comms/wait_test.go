package comms_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// waited is how a wait has ended.
type waited struct {
	news comms.News
	err  error
}

// wait starts a wait, and returns once that has come to rest.
func (s *site) wait(line comms.Line, seen comms.News) <-chan waited {
	ended := make(chan waited, 1)
	waiter := comms.Waiter{Address: s.address, Key: s.key, Reached: s.reached, Seen: seen}
	go func() {
		news, err := line.(comms.WaitingLine).Wait(s.t.Context(), waiter)
		ended <- waited{news, err}
	}()
	synctest.Wait()
	return ended
}

func expectWaiting(t *testing.T, ended <-chan waited, span time.Duration) {
	t.Helper()
	select {
	case w := <-ended:
		t.Fatalf("the wait has ended with %q, %v", w.news, w.err)
	case <-time.After(span):
	}
}

// expectEnd expects news, or else the wanted error, within a second of the simulated clock.
func expectEnd(t *testing.T, ended <-chan waited, want error) waited {
	t.Helper()
	select {
	case w := <-ended:
		if !errors.Is(w.err, want) || (w.news == "") == (want == nil) {
			t.Fatalf("the wait has ended with %q, %v; want the error %v", w.news, w.err, want)
		}
		return w
	case <-time.After(time.Second):
		t.Fatal("the wait goes on")
		return waited{}
	}
}

// announce gives the hub a Changes that returns what is sent on the channel.
func (h *hub) announce() chan<- server.Changes {
	changes := make(chan server.Changes, 1)
	h.Changes = func(context.Context) (server.Changes, error) {
		select {
		case c := <-changes:
			return c, nil
		default:
			return server.Changes{}, nil
		}
	}
	return changes
}

func TestWaitTellsOfEachFileOnce(t *testing.T) {
	for _, way := range []string{"http", "folder"} {
		simulate(t, func(t *testing.T, h *hub) {
			changes := h.announce()
			var line comms.Line = comms.ViaMailbox(h.Mailbox)
			if way == "http" {
				line = dial(t, h.serve().URL)
			}
			ana, twin := newSite(t, "ana"), newSite(t, "ana")
			twin.address.Incarnation++
			ana.reached = 3
			h.leave(ana, 3, 10)
			h.leave(ana, protocol.UpgradeCycle, 0)
			h.leave(twin, 4, 10)
			h.leave(newSite(t, "ben"), 4, 10)
			var seen comms.News
			for cycle := uint64(4); cycle < 6; cycle++ {
				ended := ana.wait(line, seen)
				expectWaiting(t, ended, 10*time.Minute)
				h.leave(ana, cycle, 10)
				if way == "http" {
					changes <- server.Changes{Nodes: []string{"ana"}}
				}
				seen = expectEnd(t, ended, nil).news
			}
			expectEnd(t, ana.wait(line, ""), nil)
		})
	}
}

func TestWaitFindsAFileThatWasNotAnnounced(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		ana := newSite(t, "ana")
		ended := ana.wait(dial(t, h.serve().URL), "")
		expectWaiting(t, ended, 4500*time.Millisecond)
		h.leave(ana, 1, 10)
		expectEnd(t, ended, nil)
	})
}

// countedConn adds to a total what it reads and writes, and what each write would cost in TLS, TCP and IPv6
// with its acknowledgement.
type countedConn struct {
	net.Conn
	total *atomic.Int64
}

const packetOverhead = 22 + 2*72

func (c countedConn) count(n int, err error) (int, error) {
	c.total.Add(int64(n + packetOverhead))
	return n, err
}

func (c countedConn) Read(p []byte) (int, error)  { return c.count(c.Conn.Read(p)) }
func (c countedConn) Write(p []byte) (int, error) { return c.count(c.Conn.Write(p)) }

func TestAnIdleDayOfWaiting(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		var bytes, lookups atomic.Int64
		h.Key = func(_ context.Context, a txfile.Address) (txfile.Key, error) {
			lookups.Add(1)
			return keyOf(a.Node), nil
		}
		line := dial(t, h.serve().URL)
		comms.SetDial(line, func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := connect(ctx, network, address)
			return countedConn{conn, &bytes}, err
		})
		expectWaiting(t, newSite(t, "ana").wait(line, ""), 24*time.Hour-time.Second)
		t.Logf("%d bytes, %d look-ups of the key", bytes.Load(), lookups.Load())
		if bytes.Load() > 750_000 || lookups.Load() != 24 {
			t.Error("want at most 750,000 bytes, and a look-up for each hour")
		}
	})
}

func TestWaitOutlastsAProxyThatCutsIt(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		changes := h.announce()
		handler := server.New(h.Config)
		proxy := h.serveFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), 7*time.Second)
			defer cancel()
			handler.ServeHTTP(w, r.WithContext(ctx))
			if ctx.Err() != nil {
				panic(http.ErrAbortHandler)
			}
		})
		ana := newSite(t, "ana")
		ended := ana.wait(dial(t, proxy.URL), "")
		expectWaiting(t, ended, time.Minute)
		h.leave(ana, 1, 10)
		changes <- server.Changes{All: true}
		expectEnd(t, ended, nil)
	})
}

func TestWaitIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		changes := h.announce()
		var paused atomic.Bool
		h.Key = func(_ context.Context, a txfile.Address) (txfile.Key, error) {
			if paused.Load() && a.Node == "ana" {
				return keyOf(a.Node), comms.ErrPaused
			}
			return keyOf(a.Node), nil
		}
		h.Limits.Waits = 9
		line := dial(t, h.serve().URL)
		stranger := newSite(t, "ana")
		stranger.key = keyOf("other")
		expectEnd(t, stranger.wait(line, ""), comms.ErrUnknown)

		ana, ben := newSite(t, "ana"), newSite(t, "ben")
		for range 8 {
			expectWaiting(t, ben.wait(line, ""), time.Second)
		}
		expectEnd(t, ben.wait(line, ""), comms.ErrLimit)
		ended := ana.wait(line, "")
		expectWaiting(t, ended, time.Second)
		carl := newSite(t, "carl")
		expectEnd(t, carl.wait(line, ""), comms.ErrLimit)

		paused.Store(true)
		changes <- server.Changes{Nodes: []string{"ana"}}
		expectEnd(t, ended, comms.ErrPaused)
		expectEnd(t, ana.wait(line, ""), comms.ErrPaused)
		expectWaiting(t, carl.wait(line, ""), time.Second)
	})
}

func TestWaitEndsWhenTheHubLosesItsDatabase(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		var lost atomic.Bool
		failure := func() error {
			if lost.Load() {
				return errors.New("the database is gone")
			}
			return nil
		}
		h.Changes = func(context.Context) (server.Changes, error) { return server.Changes{}, failure() }
		h.Key = func(_ context.Context, a txfile.Address) (txfile.Key, error) { return keyOf(a.Node), failure() }
		ended := newSite(t, "ana").wait(dial(t, h.serve().URL), "")
		expectWaiting(t, ended, time.Minute)
		lost.Store(true)
		time.Sleep(3 * time.Second)
		if len(ended) == 0 || (<-ended).err == nil {
			t.Fatal("the node was not sent away")
		}
	})
}

func TestWaitDoesNotDelayAShutdown(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		served := h.serve()
		ended := newSite(t, "ana").wait(dial(t, served.URL), "")
		expectWaiting(t, ended, time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		must(t, served.Config.Shutdown(ctx))
		if w := <-ended; w.err == nil {
			t.Fatalf("the wait has ended with %q", w.news)
		}
	})
}

func TestWaitAtAnEarlierHub(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		w := <-newSite(t, "ana").wait(dial(t, h.serveFunc(http.NotFound).URL), "")
		if w.err == nil || !strings.Contains(w.err.Error(), "upgrade the hub") {
			t.Fatalf("the wait has ended with %v", w.err)
		}
	})
}
