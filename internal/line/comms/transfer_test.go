package comms_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/line/mailbox/s3"
	"github.com/satchel/satchel/internal/testing/s3test"
)

// counted serves h, and counts its requests.
func counted(h *hub) (url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	handler := server.New(h.Config)
	s := h.serveFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler.ServeHTTP(w, r)
	})
	return s.URL, requests
}

func TestADaysWorkTakesOneRoundTrip(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "ann")
		url, requests := counted(h)
		s.offer(3000)
		down := append(h.leave(s, 1, 900, 100, 20_000), h.leave(s, 2, 3000, 2000)...)
		s.sync(dial(t, url))
		h.inStep(s, down...)
		if requests.Load() != 1 {
			t.Errorf("%d round trips", requests.Load())
		}
	})
}

func TestAnOrdinarySyncTakesTwoRoundTrips(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "ann")
		url, requests := counted(h)
		s.note(0)
		s.sync(dial(t, url))
		s.offer(3000)
		s.offer(20_000)
		s.note(1)
		down := append(h.leave(s, 2, 9000, 100, 500_000), h.leave(s, 3, 30_000, 2000)...)
		requests.Store(0)
		s.sync(dial(t, url))
		h.inStep(s, down...)
		if requests.Load() != 2 {
			t.Errorf("%d round trips", requests.Load())
		}
	})
}

func TestAnIdleSyncIsUnderAKilobyte(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "rep-0001")
		var line relay
		url := line.start(t, h.serve().URL)
		measure := func(what string) {
			before := line.total()
			s.sync(dial(t, url))
			h.inStep(s)
			used := line.total() - before
			t.Logf("%s of %d bytes: %d on the line", what, s.offers[0].Size, used)
			if used >= 1000 {
				t.Fail()
			}
		}
		s.note(1)
		measure("a first note")
		measure("the same note")
		// The hub has not yet read the acknowledgement, so this is still there.
		s.whole[h.leave(s, 2, 5000)[0]] = true
		s.note(2)
		measure("a note in place of another")
	})
}

func TestWhatTheMailboxHasIsNotSentAgain(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "ann")
		var line relay
		url := line.start(t, h.serve().URL)
		for range 20 {
			s.offer(3000)
		}
		s.offer(1 << 20)
		s.sync(dial(t, url))
		before := line.total()
		s.sync(dial(t, url))
		if used := line.total() - before; used > 5000 {
			t.Errorf("the second sync took %d bytes", used)
		}
	})
}

// throughCuts exchanges size bytes each way, with two servers taking turns.
func throughCuts(t *testing.T, h *hub, files, size int) {
	s := newSite(t, "ann")
	var down []string
	for i := range files {
		s.offer(size / files)
		down = append(down, h.leave(s, uint64(i+1), size/files/2, size/files/2+i)...)
	}
	s.note(0)
	line := relay{cutAfter: 64 << 10}
	cutOften := dial(t, line.start(t, h.serve().URL, h.serve().URL))
	if !h.inMemory {
		comms.SetTimeouts(cutOften, time.Hour, time.Hour)
	}
	traffic := s.sync(cutOften)
	h.inStep(s, down...)
	extra := 100*float64(line.total())/float64(traffic.BytesSent+traffic.BytesReceived) - 100
	t.Logf("%d bytes up and %d down on the line: %.1f%% more than the files", line.up.Load(), line.down.Load(), extra)
	if extra >= 10 || traffic.BytesSent < int64(size) {
		t.Errorf("moved %+v", traffic)
	}
}

func TestALineThatIsCutEvery64KB(t *testing.T) {
	t.Run("one file", func(t *testing.T) {
		simulate(t, func(t *testing.T, h *hub) { throughCuts(t, h, 1, 10<<20) })
	})
	t.Run("many files", func(t *testing.T) {
		simulate(t, func(t *testing.T, h *hub) { throughCuts(t, h, 200, 4<<20) })
	})
	// The object store is another process, so this one has real connections, and the real clock.
	t.Run("s3", func(t *testing.T) {
		h := newHub(t)
		h.Limits.Idle = time.Hour
		var err error
		h.Mailbox, err = s3.Open(t.Context(), s3test.Start(t))
		must(t, err)
		throughCuts(t, h, 1, 2<<20)
	})
}

// sendHalf leaves an upload unfinished, on a line that dies.
func sendHalf(h *hub, s *site, size int) *relay {
	s.offer(size)
	line := &relay{budget: new(atomic.Int64)}
	line.budget.Store(int64(size / 2))
	first := h.serve()
	dying := dial(h.t, line.start(h.t, first.URL))
	comms.SetTimeouts(dying, time.Minute, 0)
	_ = s.fails(dying, comms.ErrOffline)
	first.Close()
	return line
}

func TestAnUploadResumesAfterBothEndsRestart(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		const size = 1 << 20
		s := newSite(t, "ann")
		first := sendHalf(h, s, size)
		if len(h.list(mailbox.UpFolder)) > 0 {
			t.Error("the hub can see a part of a file")
		}
		var second relay
		s.sync(dial(t, second.start(t, h.serve().URL)))
		h.inStep(s)
		if used := first.total() + second.total(); used > size*102/100 || len(h.list("pieces")) > 0 {
			t.Errorf("%d bytes on the line, leaving %v", used, h.list("pieces"))
		}
	})
}

func TestALostPieceIsSentAgain(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "ann")
		sendHalf(h, s, 1<<20)
		must(t, h.Mailbox.Remove(t.Context(), h.list("pieces")[1].Name))
		s.sync(dial(t, h.serve().URL))
		h.inStep(s)
	})
}

func TestOnlyStalePiecesAreSwept(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		sendHalf(h, newSite(t, "ann"), 1<<20)
		// The pieces are dated by the machine's clock, which is ahead of the simulated one.
		time.Sleep(time.Until(h.list("pieces")[0].Modified) + 24*time.Hour)
		for _, life := range []time.Duration{48 * time.Hour, time.Hour} {
			h.Limits.Unfinished = life
			newSite(t, "bob").sync(dial(t, h.serve().URL))
			if left := len(h.list("pieces")); (left > 0) != (life == 48*time.Hour) {
				t.Errorf("kept for %v, %d pieces are left", life, left)
			}
		}
	})
}

func TestAProxyThatTakesOnlySmallBodies(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "ann")
		handler := server.New(h.Config)
		var refusals atomic.Int64
		proxy := h.serveFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength > 100_000 {
				refusals.Add(1)
				w.WriteHeader(http.StatusRequestEntityTooLarge)
				return
			}
			handler.ServeHTTP(w, r)
		})
		s.offer(1 << 20)
		s.sync(dial(t, proxy.URL))
		h.inStep(s)
		if refusals.Load() != 1 {
			t.Errorf("%d requests were too large", refusals.Load())
		}
	})
}

func TestASlowLineIsNotIdle(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "ann")
		h.Limits.Idle = time.Second
		url, requests := counted(h)
		s.offer(50_000)
		down := h.leave(s, 1, 100, 50_000)
		slow := relay{pause: 15 * time.Millisecond} // 1.5 s each way
		line := dial(t, slow.start(t, url))
		comms.SetTimeouts(line, time.Second, 0)
		s.sync(line)
		h.inStep(s, down...)
		if requests.Load() != 2 {
			t.Errorf("%d requests", requests.Load())
		}
	})
}

type slowListing struct{ mailbox.Mailbox }

func (s slowListing) List(ctx context.Context, folder string) ([]mailbox.Entry, error) {
	if folder == mailbox.DownFolder("ann") {
		time.Sleep(4500 * time.Millisecond)
	}
	return s.Mailbox.List(ctx, folder)
}

func TestASlowMailboxIsNotSilence(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "ann")
		h.Mailbox = slowListing{h.Mailbox}
		h.Limits.Idle = time.Second
		down := h.leave(s, 1, 100)
		line := dial(t, h.serve().URL)
		comms.SetTimeouts(line, 4*time.Second, 0)
		s.sync(line)
		h.inStep(s, down...)
	})
}

func TestGivingUp(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		s := newSite(t, "ann")
		closed := h.serve()
		closed.Close()
		_ = s.fails(dial(t, closed.URL), comms.ErrOffline)

		mute := h.serveFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		line := dial(t, mute.URL)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := line.Exchange(ctx, s, nil)
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, comms.ErrOffline) {
			t.Errorf("past the deadline: %v", err)
		}
		comms.SetTimeouts(line, 50*time.Millisecond, 0)
		t.Log(s.fails(line, comms.ErrOffline))
	})
}

func TestServersThatShareNoMailboxEndTheCall(t *testing.T) {
	simulate(t, func(t *testing.T, h *hub) {
		handlers := []http.Handler{server.New(h.Config), server.New(newHub(t).Config)}
		var turn atomic.Int64
		balancer := h.serveFunc(func(w http.ResponseWriter, r *http.Request) {
			handlers[turn.Add(1)%2].ServeHTTP(w, r)
		})
		s, line := newSite(t, "ann"), dial(t, balancer.URL)
		s.offer(4 << 20)
		comms.SetTimeouts(line, time.Minute, 0)
		_ = s.fails(line, comms.ErrOffline)
	})
}
