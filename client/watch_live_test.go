package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// expectNewPrice changes a price at the hub, and waits until node a has it.
func expectNewPrice(f *fleettest.Fleet, price string) {
	f.T.Helper()
	f.HQ.Write("UPDATE item SET price = " + price + " WHERE id = 1")
	f.Cycle()
	f.Await("the price", func() bool { return f.Node("a").Text("SELECT price FROM item WHERE id = 1") == price })
}

func TestLiveWatchThroughAFolder(t *testing.T) {
	f, n := shop(t)
	f.Serve(office.ServeOptions{})
	syncs, ended := watch(n, client.WatchOptions{Live: true})
	f.Must(<-syncs)
	expectNewPrice(f, "7")
	mustExec(f, n, visit)
	f.Await("the visit", func() bool { return f.HQ.Text("SELECT count(*) FROM visit WHERE note = 'new'") == "1" })
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
	if err := <-ended; !errors.Is(err, client.ErrRevoked) {
		t.Fatalf("it ended with %v", err)
	}
}

func TestLiveWatchOfAnEarlierHubThatIsUpgraded(t *testing.T) {
	f, n := shop(t)
	var down, upgraded, waiting atomic.Bool
	handler := f.Hub.Handler()
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isWait := strings.HasSuffix(r.URL.Path, "/wait")
		switch {
		case down.Load():
			w.WriteHeader(http.StatusBadGateway)
		case isWait && !upgraded.Load():
			http.NotFound(w, r)
		default:
			waiting.Store(isWait)
			handler.ServeHTTP(w, r)
		}
	}))
	defer hub.Close()
	defer n.Close()
	syncs, _ := watch(n, client.WatchOptions{Live: true, SyncOptions: client.SyncOptions{Via: hub.URL}})
	f.Must(<-syncs)
	expectNewPrice(f, "7")
	f.Await("a warning", func() bool { return strings.Contains(strings.Join(f.Warnings(), ""), "upgrade the hub") })
	down.Store(true)
	f.Await("a failed sync", func() bool { return errors.Is(<-syncs, client.ErrOffline) })
	upgraded.Store(true)
	down.Store(false)
	f.Await("a wait", waiting.Load)
	expectNewPrice(f, "8")
}

func TestLiveWatchSharesSyncsAmongAStreamOfCommits(t *testing.T) {
	f, n := shop(t)
	url, _ := f.Serve(office.ServeOptions{})
	began := time.Now()
	syncs, _ := watch(n, client.WatchOptions{Live: true, SyncOptions: client.SyncOptions{Via: url}})
	for range 40 {
		mustExec(f, n, visit)
		time.Sleep(30 * time.Millisecond)
	}
	f.Await("the visits", func() bool { return f.HQ.Text("SELECT count(*) FROM visit WHERE note = 'new'") == "40" })
	// A slow machine only makes the syncs fewer.
	if count, took := len(syncs), time.Since(began); float64(count) > 1+5*took.Seconds() {
		t.Fatalf("%d syncs in %s; want at most five a second", count, took)
	}
}
