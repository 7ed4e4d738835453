package comms_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// tape is a client that keeps the bodies that it carries.
type tape struct{ requests, responses [][]byte }

func (t *tape) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	r = r.Clone(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	t.requests, t.responses = append(t.requests, body), append(t.responses, answer)
	response.Body = io.NopCloser(bytes.NewReader(answer))
	return response, err
}

func (t *tape) options() comms.HTTPOptions {
	return comms.HTTPOptions{Client: &http.Client{Transport: t}}
}

func (t *tape) holds(secret []byte) bool {
	return bytes.Contains(slices.Concat(slices.Concat(t.requests, t.responses)...), secret)
}

func (t *tape) dial(tb testing.TB, url string) comms.Line {
	line, err := comms.HTTP([]string{url}, t.options())
	must(tb, err)
	return line
}

func post(t testing.TB, url string, body []byte) {
	response, err := http.Post(url, "", bytes.NewReader(body))
	must(t, err)
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
}

// state describes every file that a call of ann can touch.
func (h *hub) state() string {
	return fmt.Sprint(h.list("up"), h.list("pieces"), h.list("down/ann"), h.list("segments"))
}

func TestRefusedCallersStoreNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		keyErr error
		change func(*site)
		want   error
		status string
	}{
		"unknown":   {keyErr: comms.ErrUnknown, want: comms.ErrUnknown, status: "unknown"},
		"wrong key": {change: func(s *site) { s.key[0]++ }, want: comms.ErrUnknown, status: "unknown"},
		"other hub": {change: func(s *site) { s.address.Hub++ }, want: comms.ErrUnknown, status: "unknown"},
		"revoked":   {keyErr: comms.ErrRevoked, want: comms.ErrRevoked, status: "revoked"},
		"paused":    {keyErr: comms.ErrPaused, want: comms.ErrPaused, status: "paused"},
		"revoked and wrong key": {
			keyErr: comms.ErrRevoked, change: func(s *site) { s.key[0]++ }, want: comms.ErrUnknown, status: "unknown",
		},
		"database away": {keyErr: errors.New("password hunter2 refused"), want: comms.ErrOffline, status: "error"},
	} {
		t.Run(name, func(t *testing.T) {
			h, s := newHub(t), newSite(t, "ann")
			h.Key = func(context.Context, txfile.Address) (txfile.Key, error) { return keyOf("ann"), c.keyErr }
			calls := make(chan server.Call, 100)
			h.Observe = func(call server.Call) { calls <- call }
			h.leave(s, 1, 100)
			s.offer(100)
			s.note(0)
			if c.change != nil {
				c.change(s)
			}
			before := h.state()
			err := s.fails(dial(t, h.serve().URL), c.want)
			if h.state() != before || len(s.got) > 0 || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%v: the node got %d files, and the mailbox holds %s", err, len(s.got), h.state())
			}
			if call := <-calls; call.Status != c.status || call.Node != "ann" || call.BytesIn == 0 {
				t.Errorf("observed %+v", call)
			}
		})
	}
}

func TestReplaysChangeNothing(t *testing.T) {
	h, s := newHub(t), newSite(t, "ann")
	var mu sync.Mutex
	var arrivals []bool
	h.Arrived = func(_ string, data bool) {
		mu.Lock()
		defer mu.Unlock()
		arrivals = append(arrivals, data)
	}
	url, recording := h.serve().URL, new(tape)
	replay := func(requests [][]byte) {
		t.Helper()
		before := h.state()
		for _, body := range requests {
			post(t, url+"/v1/call", body)
			post(t, url+"/v1/call", body[:len(body)*2/3])
			post(t, url+"/v1/call", flipped(body))
		}
		if after := h.state(); after != before {
			t.Errorf("before: %s\nafter: %s", before, after)
		}
	}
	down := h.leave(s, 1, 100)[0]
	good := h.read(down)
	h.put(down, flipped(good))
	s.offer(100)
	s.offer(500_000)
	for cycle := range uint64(3) {
		s.note(cycle)
		s.sync(recording.dial(t, url))
	}
	h.put(down, good)
	replay(recording.requests)
	h.inStep(s)
	if got := fmt.Sprint(arrivals); got != "[true false true false false]" {
		t.Errorf("arrivals: %s", got)
	}
	if recording.holds(s.key[:8]) {
		t.Error("the key was on the line")
	}

	// The hub has lost the file, and part of it has been sent again.
	must(t, h.Mailbox.Remove(t.Context(), s.offers[1].Name))
	for _, body := range recording.requests[:3] {
		post(t, url+"/v1/call", body)
	}
	if len(h.list("pieces")) != 2 {
		t.Fatalf("pieces: %v", h.list("pieces"))
	}
	replay(recording.requests[:3])
}

func TestNobodyElseCanAnswerForTheHub(t *testing.T) {
	t.Parallel()
	h, s, recording := newHub(t), newSite(t, "ann"), new(tape)
	s.offer(100)
	s.sync(recording.dial(t, h.serve().URL))
	h.Key = func(context.Context, txfile.Address) (txfile.Key, error) { return s.key, comms.ErrRevoked }
	_ = s.fails(recording.dial(t, h.serve().URL), comms.ErrRevoked)

	for name, portal := range map[string]http.HandlerFunc{
		"an old 'stored'":  func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(recording.responses[0]) },
		"an old 'revoked'": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(recording.responses[1]) },
		"nothing":          func(http.ResponseWriter, *http.Request) {},
		"a login page": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<html><body>Please log in</body></html>")
		},
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/login", http.StatusFound)
		},
		"a refusal": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "revoked\x1b[2J", http.StatusForbidden)
		},
	} {
		stranger := httptest.NewServer(portal)
		line := dial(t, stranger.URL)
		comms.SetTimeouts(line, time.Minute, 0)
		err := s.fails(line, comms.ErrOffline)
		if errors.Is(err, comms.ErrRevoked) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%s: %q", name, err)
		}
		stranger.Close()
	}
}

func TestANodeCannotOfferAnothersFile(t *testing.T) {
	h, s, other := newHub(t), newSite(t, "ann"), newSite(t, "bob")
	other.offer(100)
	s.offers = other.offers
	if _, err := dial(t, h.serve().URL).Exchange(t.Context(), s, nil); err == nil || len(h.list("up")) > 0 {
		t.Errorf("got %v, and the mailbox holds %v", err, h.list("up"))
	}
}

func TestLimitsStopOnlyWhatIsPastThem(t *testing.T) {
	for name, c := range map[string]struct {
		limits server.Limits
		sizes  []int
		taken  int
	}{
		"file":          {server.Limits{FileBytes: 100_000}, []int{90_000, 3 << 20, 9000}, 1},
		"backlog files": {server.Limits{BacklogFiles: 40}, slices.Repeat([]int{100}, 60), 40},
		"backlog bytes": {server.Limits{BacklogBytes: 250_000}, []int{100_000, 100_000, 100_000}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			h, s, namesake := newHub(t), newSite(t, "ann"), newSite(t, "ann.b")
			h.Limits = c.limits
			var line relay
			url := line.start(t, h.serve().URL)
			namesake.offer(90_000)
			namesake.sync(dial(t, url))
			for _, size := range c.sizes {
				s.offer(size)
			}
			note := s.note(0)
			down := h.leave(s, 1, 100, 100)
			t.Log(s.fails(dial(t, url), comms.ErrLimit))
			files := len(h.list("up")) - 2
			if files != c.taken || h.read(note) == nil || !s.whole[down[1]] || line.total() > 400_000 {
				t.Errorf("the hub took %d files in %d bytes, and holds %s", files, line.total(), h.state())
			}
			if c.limits.FileBytes > 0 {
				return
			}
			for _, file := range h.list(mailbox.UpFolder) {
				must(t, h.Mailbox.Remove(t.Context(), file.Name))
				delete(s.sent, file.Name)
			}
			s.offers = s.offers[c.taken:]
			s.sync(dial(t, url))
			h.inStep(s)
		})
	}
}

func TestBadRequests(t *testing.T) {
	h := newHub(t)
	h.Limits.Idle = 100 * time.Millisecond
	url := h.serve().URL
	stalled, stall := io.Pipe()
	defer stall.Close()
	escape := append(make([]byte, 28), "\x04../x"...)
	for name, c := range map[string]struct {
		method, path, header string
		body                 io.Reader
		want                 int
	}{
		"a browser":        {"GET", "/", "", nil, http.StatusNotFound},
		"GET":              {"GET", "/v1/call", "", nil, http.StatusMethodNotAllowed},
		"a path as a name": {"POST", "/v1/call", "", bytes.NewReader(escape), http.StatusBadRequest},
		"large headers": {"POST", "/v1/call", strings.Repeat("x", 32<<10), nil,
			http.StatusRequestHeaderFieldsTooLarge},
		"a stalled body": {"POST", "/v1/call", "", io.MultiReader(strings.NewReader("x"), stalled),
			http.StatusRequestTimeout},
	} {
		request, err := http.NewRequest(c.method, url+c.path, c.body)
		must(t, err)
		request.Header.Set("Cookie", c.header)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		response.Body.Close()
		if response.StatusCode != c.want {
			t.Errorf("%s: %s", name, response.Status)
		}
	}
}

func TestALinkInTheMailboxIsNotFollowed(t *testing.T) {
	h, s, dir := newHub(t), newSite(t, "ann"), t.TempDir()
	var err error
	h.Mailbox, err = mailbox.Folder(dir)
	must(t, err)
	segment := h.leave(s, 1, 100, 200)[1]
	outside := filepath.Join(t.TempDir(), "secret")
	must(t, os.Rename(filepath.Join(dir, segment), outside))
	if err := os.Symlink(outside, filepath.Join(dir, segment)); err != nil {
		t.Skip(err)
	}
	s.sync(dial(t, h.serve().URL))
	if len(s.got[segment]) > 0 {
		t.Error("the hub sent a file from outside its mailbox")
	}
}
