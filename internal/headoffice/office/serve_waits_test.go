package office_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// watchLive runs a live watch until the test ends. lastSync is the error of its latest sync.
func watchLive(f *fleettest.Fleet, name, url string) (lastSync func() error, ended <-chan error) {
	var last atomic.Pointer[error]
	options := client.WatchOptions{
		Live: true, SyncOptions: client.SyncOptions{Via: url},
		OnSync: func(_ client.Result, err error) { last.Store(&err) },
	}
	end := make(chan error, 1)
	n := f.Client(name)
	go func() { end <- n.Watch(f.T.Context(), options) }()
	f.Await("the first sync", func() bool { return last.Load() != nil })
	return func() error { return *last.Load() }, end
}

func TestLiveNodesAtTwoServers(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "INSERT INTO cover VALUES ('b', 11)", fleettest.ShopRules)
		url, _ := f.Serve(office.ServeOptions{})
		other := httptest.NewServer(f.Hub.Handler()) // it runs no cycles
		t.Cleanup(other.Close)
		watchLive(f, "a", url)
		lastSync, ended := watchLive(f, "b", other.URL)
		awaitTown := func(node, town string) {
			f.Await(town, func() bool { return f.Node(node).Text("SELECT town FROM shop WHERE id = 11") == town })
		}
		f.Node("a").Write("UPDATE shop SET town = 'Alta' WHERE id = 11")
		awaitTown("b", "Alta")
		f.Node("b").Write("UPDATE shop SET town = 'Bern' WHERE id = 11")
		awaitTown("a", "Bern")

		f.Must(f.Hub.Nodes.Pause(t.Context(), "b"))
		f.Await("the pause", func() bool { return errors.Is(lastSync(), client.ErrPaused) })
		f.HQ.Write("UPDATE shop SET town = 'Cork' WHERE id = 11")
		awaitTown("a", "Cork")
		f.Node("b").Expect("SELECT town FROM shop WHERE id = 11", "Bern")
		f.Must(f.Hub.Nodes.Resume(t.Context(), "b"))
		awaitTown("b", "Cork")

		f.Must(f.Hub.Nodes.Revoke(t.Context(), "b"))
		f.Await("the end of the watch", func() bool { return len(ended) > 0 })
		if err := <-ended; !errors.Is(err, client.ErrRevoked) {
			t.Fatalf("the watch has ended with %v", err)
		}
	})
}

func TestChangesNameOnlyTheNodesConcerned(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Settle(1)
		read := f.Hub.ChangeReader()
		expect := func(all bool, nodes ...string) {
			t.Helper()
			changes, err := read(t.Context())
			f.Must(err)
			if changes.All != all || !slices.Equal(changes.Nodes, nodes) {
				t.Fatalf("the changes are %+v; want %v, and all: %t", changes, nodes, all)
			}
		}
		changeShop := func(id int) {
			f.HQ.Write(fmt.Sprint("UPDATE shop SET credit = credit + 1 WHERE id = ", id))
			f.Cycle()
		}
		_, err := read(t.Context())
		f.Must(err)
		expect(false)
		changeShop(21)
		changeShop(11)
		expect(false, "b", "a")
		f.Must(f.Hub.Nodes.Pause(t.Context(), "c"))
		expect(false, "c")
		for range 17 {
			changeShop(11)
			f.Sync("a")
		}
		expect(true)
		expect(false)
	})
}
