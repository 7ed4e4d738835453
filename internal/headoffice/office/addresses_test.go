package office_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// gateway is an address of a fleet's hub. It counts the bytes that it sends, and can be shut.
type gateway struct {
	url  string
	shut atomic.Bool
	sent atomic.Int64
	// pause comes before each write, of about 2 KB.
	pause time.Duration
}

func newGateway(f *fleettest.Fleet, pause time.Duration) *gateway {
	g := &gateway{pause: pause}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.shut.Load() {
			http.Error(w, "shut", http.StatusBadGateway)
			return
		}
		f.Hub.Handler().ServeHTTP(gatewayWriter{w, g}, r)
	}))
	f.T.Cleanup(server.Close)
	g.url = server.URL
	return g
}

type gatewayWriter struct {
	http.ResponseWriter
	gateway *gateway
}

func (w gatewayWriter) Write(data []byte) (int, error) {
	time.Sleep(w.gateway.pause * time.Duration(1+len(data)/2048))
	w.gateway.sent.Add(int64(len(data)))
	return w.ResponseWriter.Write(data)
}

// listGateways edits `url` in satchel.yaml, under the open hub.
func listGateways(f *fleettest.Fleet, gateways ...*gateway) {
	var urls []string
	for _, g := range gateways {
		urls = append(urls, g.url)
	}
	before, err := os.Stat(f.Config())
	f.Must(err)
	text := fmt.Sprintf("database: %q\nurl: [%s]\n%s", f.HQ.Address, strings.Join(urls, ", "), fleettest.ShopRules)
	later := before.ModTime().Add(time.Second)
	f.Must(errors.Join(os.WriteFile(f.Config(), []byte(text), 0o600), os.Chtimes(f.Config(), later, later)))
}

func syncOwnWay(f *fleettest.Fleet, n *client.Node) client.Status {
	f.T.Helper()
	_, err := n.Sync(f.T.Context(), client.SyncOptions{})
	f.Must(err)
	status, err := n.Status(f.T.Context())
	f.Must(err)
	return status
}

func TestNodesLearnOfChangesToURL(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		old, spare := newGateway(f, 0), newGateway(f, 0)
		listGateways(f, old)
		f.HQ.Write("INSERT INTO route VALUES ('d', 1)")
		d := f.Add("d")
		n := f.Client("d")

		listGateways(f, old, spare)
		f.Cycle()
		if status := syncOwnWay(f, n); !slices.Equal(status.URLs, []string{old.url, spare.url}) {
			t.Fatalf("the node knows %q", status.URLs)
		}
		old.shut.Store(true)
		owe(d)
		syncOwnWay(f, n)
		listGateways(f, spare)
		f.Cycle()
		if status := syncOwnWay(f, n); !slices.Equal(status.URLs, []string{spare.url}) || n.Via() != spare.url {
			t.Errorf("the node knows %q, and goes by %s", status.URLs, n.Via())
		}
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")

		// With no other way to the hub, it keeps the last list.
		listGateways(f)
		f.Cycle()
		syncOwnWay(f, n)
		syncOwnWay(f, n)
		if f.Cycle().FilesDown != 0 {
			t.Error("the list was sent again")
		}
	})
}

func TestANodeThatWasGivenAFolderFallsBackToIt(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	n, one, two := f.Client("a"), newGateway(f, 0), newGateway(f, 0)
	listGateways(f, one, two)
	f.Cycle()
	syncOwnWay(f, n)
	syncOwnWay(f, n)
	if one.sent.Load()+two.sent.Load() == 0 {
		t.Error("the node does not use the hub's new addresses")
	}
	one.shut.Store(true)
	two.shut.Store(true)
	owe(f.Node("a"))
	syncOwnWay(f, n)
	if warnings := f.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "went through "+f.Mailbox()) {
		t.Errorf("warnings: %q", warnings)
	}
	listGateways(f)
	f.Cycle()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")
	if status := syncOwnWay(f, n); status.Via != f.Mailbox() {
		t.Errorf("the node goes by %s", status.Via)
	}
}

func TestAFirstCopyComesFromSeveralAddresses(t *testing.T) {
	t.Parallel()
	const visits = `INSERT INTO route VALUES ('d', 1);
		WITH RECURSIVE n(i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
		INSERT INTO visit SELECT i, 11, hex(randomblob(1000)) FROM n`
	f := fleettest.Shops(t, fleettest.SQLite, visits, fleettest.ShopRules)
	shut, one, two := newGateway(f, 0), newGateway(f, 2*time.Millisecond), newGateway(f, 2*time.Millisecond)
	shut.shut.Store(true)
	listGateways(f, shut, one, two)
	var options client.JoinOptions
	options.After = func(_ context.Context, phase client.Phase, _ client.Result, _ error) error {
		if phase == client.Comms {
			f.Cycle()
		}
		return nil
	}
	n, err := client.Join(t.Context(), f.Ticket("d"), f.Node("d").Address, options)
	f.Must(err)
	defer n.Close()
	f.Converged("d")
	if all := one.sent.Load() + two.sent.Load(); min(one.sent.Load(), two.sent.Load()) < all/4 {
		t.Errorf("the addresses carried %d and %d bytes", one.sent.Load(), two.sent.Load())
	}

	// The registry learns the speed of its line, which the two throttles bound.
	syncOwnWay(f, n)
	f.Cycle()
	replicas, err := f.Hub.Routing.Replicas(t.Context(), office.ReplicaFilter{Table: "visit", Key: []any{1000}})
	f.Must(err)
	if r := replicas[0]; r.Node != "d" || r.Speed == 0 || r.Speed > 2*2048*500 {
		t.Errorf("the best replica is %+v", r)
	}
}

func TestAWrongURLStrandsNoNode(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	old, wrong, right := newGateway(f, 0), newGateway(f, 0), newGateway(f, 0)
	wrong.shut.Store(true)
	listGateways(f, old)
	f.Add("d")
	n := f.Client("d")
	for _, listed := range []*gateway{wrong, right} {
		listGateways(f, listed)
		f.Cycle()
		syncOwnWay(f, n)
	}
	if warnings := f.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "former address") {
		t.Errorf("warnings: %q", warnings)
	}
	syncOwnWay(f, n)
	right.shut.Store(true)
	if _, err := n.Sync(t.Context(), client.SyncOptions{}); !errors.Is(err, client.ErrOffline) {
		t.Errorf("once the new address has answered the old one is forgotten, yet a sync gave %v", err)
	}
}

func TestAnOldHubThatRunsNoCycleKeepsNoNode(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	dir := t.TempDir()
	f.Must(f.Hub.Backup(t.Context(), filepath.Join(dir, "old.db")))
	config := filepath.Join(dir, "satchel.yaml")
	f.Must(os.WriteFile(config, []byte("database: old.db"+fleettest.ShopRules), 0o600))
	old, err := office.Open(t.Context(), config, office.Options{})
	f.Must(err)
	defer old.Close()
	// The new hub answers only once the old one has, so the old one is the quicker.
	answered := make(chan struct{})
	once := sync.OnceFunc(func() { close(answered) })
	oldServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		old.Handler().ServeHTTP(w, r)
		once()
	}))
	defer oldServer.Close()
	newServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-answered
		f.Hub.Handler().ServeHTTP(w, r)
	}))
	defer newServer.Close()

	_, err = f.Hub.Promote(t.Context(), office.PromoteOptions{})
	f.Must(err)
	listGateways(f, &gateway{url: oldServer.URL}, &gateway{url: newServer.URL})
	f.Settle(2)
	owe(f.Node("a"))
	syncOwnWay(f, f.Client("a"))
	f.Cycle()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")
	status, err := old.Status(t.Context())
	f.Must(err)
	if status.Stalled == nil || status.Stalled.Reason != "fenced" {
		t.Errorf("the old hub is stalled by %+v", status.Stalled)
	}
}
