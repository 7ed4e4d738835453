package comms_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/txfile"
)

func dialAll(t testing.TB, urls ...string) comms.Line {
	line, err := comms.HTTP(urls, comms.HTTPOptions{})
	must(t, err)
	return line
}

// answering returns the URL of a server that gives every request that status.
func answering(t *testing.T, status int) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	t.Cleanup(s.Close)
	return s.URL
}

// silent returns the URL of a server that takes connections, and never answers.
func silent(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return "http://" + listener.Addr().String()
}

func budget(bytes int64) *atomic.Int64 {
	left := new(atomic.Int64)
	left.Store(bytes)
	return left
}

func TestANodeKeepsToTheQuickestAddress(t *testing.T) {
	t.Parallel()
	h, s := newHub(t), newSite(t, "ann")
	url := h.serve().URL
	slow, quick, alone := &relay{delay: time.Hour}, &relay{}, &relay{}
	quickURL := quick.start(t, url)
	line := dialAll(t, slow.start(t, url), answering(t, http.StatusServiceUnavailable), quickURL)
	s.offer(20 << 10)
	down := h.leave(s, 1, 20<<10)
	s.sync(line)
	h.inStep(s, down...)
	if quick.up.Load() < 20<<10 || quick.down.Load() < 20<<10 || s.stats.URL != quickURL || s.stats.Speed == 0 {
		t.Errorf("the quick address carried %d up and %d down; found %+v", quick.up.Load(), quick.down.Load(), s.stats)
	}

	// An idle sync then costs what it does with one address.
	s.offers = nil
	s.note(1)
	s.sync(dial(t, url))
	s.stats.Chosen = time.Now() // however long this machine took
	before := quick.total()
	s.sync(line)
	s.sync(dial(t, alone.start(t, url)))
	if idle := quick.total() - before; idle > alone.total()+1 || slow.calls.Load() > 1 {
		t.Errorf("an idle sync took %d bytes, want %d; the slow address was called %d times", idle, alone.total(),
			slow.calls.Load())
	}
}

func TestANodeAsksAllAddressesAgainAfterAWhile(t *testing.T) {
	t.Parallel()
	h, s := newHub(t), newSite(t, "ann")
	quick, hung := h.serve().URL, silent(t)
	s.stats = comms.LineStats{URL: hung, Chosen: time.Now().Add(-2 * time.Hour)}
	s.offer(100)
	line := dialAll(t, hung, quick)
	comms.SetTimeouts(line, time.Hour, time.Hour)
	s.sync(line)
	h.inStep(s)
	if s.stats.URL != quick {
		t.Errorf("the node keeps to %s", s.stats.URL)
	}
}

func TestANodeGoesOnAtTheNextAddress(t *testing.T) {
	t.Parallel()
	const size = 200 << 10
	h, s := newHub(t), newSite(t, "ann")
	dying, next := &relay{budget: budget(size / 2)}, &relay{}
	first := dying.start(t, h.serve().URL)
	s.stats = comms.LineStats{URL: first, Chosen: time.Now()}
	down := h.leave(s, 1, 100, size)
	s.offer(100)
	line := dialAll(t, first, next.start(t, h.serve().URL))
	comms.SetTimeouts(line, time.Minute, 0)
	s.sync(line)
	h.inStep(s, down...)
	if carried := next.down.Load(); carried < size/2 || carried > size*6/10 {
		t.Errorf("the next address carried %d bytes, want the missing half of %d", carried, size)
	}
}

func TestWhenNoAddressWillDo(t *testing.T) {
	t.Parallel()
	h, s := newHub(t), newSite(t, "ann")
	busy, portal := answering(t, http.StatusServiceUnavailable), answering(t, http.StatusFound)
	err := s.fails(dialAll(t, busy, portal), comms.ErrOffline)
	if !strings.Contains(err.Error(), busy) || !strings.Contains(err.Error(), portal) {
		t.Errorf("%v does not name both addresses", err)
	}
	h.Key = func(_ context.Context, a txfile.Address) (txfile.Key, error) { return keyOf(a.Node), comms.ErrRevoked }
	if err := s.fails(dialAll(t, busy, h.serve().URL), comms.ErrRevoked); errors.Is(err, comms.ErrOffline) {
		t.Errorf("the hub has answered, yet: %v", err)
	}
}

func TestALargeSegmentComesFromSeveralAddresses(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	h, s := newHub(t), newSite(t, "ann")
	url := h.serve().URL
	one, two := &relay{pause: time.Millisecond}, &relay{pause: time.Millisecond}
	trickle := &relay{pause: 200 * time.Millisecond}
	down := h.leave(s, 1, 100, size)
	traffic := s.sync(dialAll(t, trickle.start(t, url), one.start(t, url), two.start(t, url)))
	h.inStep(s, down...)
	carried := []int64{one.down.Load(), two.down.Load(), trickle.down.Load()}
	t.Logf("the addresses carried %v bytes of %d", carried, size)
	if carried[0] < size/4 || carried[1] < size/4 || carried[2] > size/8 ||
		carried[0]+carried[1]+carried[2] > size*5/4 {
		t.Errorf("want about half from each of the first two, and little twice")
	}
	if traffic.FilesReceived != 2 || traffic.BytesReceived < size || traffic.BytesReceived > size+1000 {
		t.Errorf("the traffic is %+v", traffic)
	}
}

func TestALargeSegmentSurvivesAnAddressThatFails(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	for name, other := range map[string]func(t *testing.T, h *hub, segment string) string{
		"is silent": func(t *testing.T, _ *hub, _ string) string { return silent(t) },
		"is cut": func(t *testing.T, h *hub, _ string) string {
			return (&relay{budget: budget(10 << 10)}).start(t, h.serve().URL)
		},
		"lacks it": func(t *testing.T, _ *hub, _ string) string { return newHub(t).serve().URL },
		"has it damaged": func(t *testing.T, _ *hub, segment string) string {
			other := newHub(t)
			other.put(segment, make([]byte, size))
			return other.serve().URL
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, s := newHub(t), newSite(t, "ann")
			down := h.leave(s, 1, 100, size)
			s.stats = comms.LineStats{URL: h.serve().URL, Chosen: time.Now()}
			line := dialAll(t, s.stats.URL, other(t, h, down[1]))
			comms.SetTimeouts(line, time.Hour, 0)
			s.sync(line)
			h.inStep(s, down...)
		})
	}
}

func TestALargeSegmentComesWholeFromAHubThatServesNoParts(t *testing.T) {
	t.Parallel()
	h, s := newHub(t), newSite(t, "ann")
	earlier := http.NewServeMux()
	earlier.Handle(wire.CallPath, server.New(h.Config))
	web := httptest.NewServer(earlier)
	defer web.Close()
	down := h.leave(s, 1, 100, 1<<20)
	s.sync(dialAll(t, web.URL, web.URL+"/"))
	h.inStep(s, down...)
}
