package client_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
)

// watch runs Watch until the test ends. syncs gives the error of each sync.
func watch(n *client.Node, options client.WatchOptions) (syncs, ended chan error) {
	syncs, ended = make(chan error, 1000), make(chan error, 1)
	options.OnSync = func(_ client.Result, err error) { syncs <- err }
	go func() { ended <- n.Watch(context.Background(), options) }()
	return syncs, ended
}

func TestWatchMarksCommitsAndCatchesUpOnce(t *testing.T) {
	f, n := shop(t)
	yearly := client.WatchOptions{Schedule: "@every 8760h"}
	syncs, ended := watch(n, yearly)
	f.Must(<-syncs)
	// Nothing else tells one connection's commits apart.
	app, err := sqlite.Open(f.Node("a").Address, nil)
	f.Must(err)
	defer app.Close()
	mark := func() {
		marksFile := f.Node("a").Address + "-marks"
		before, _ := os.ReadFile(marksFile)
		version, err := app.Int("PRAGMA data_version")
		f.Must(errors.Join(err, app.Script(visit)))
		f.Await("a mark", func() bool {
			now, _ := os.ReadFile(marksFile)
			return len(now) > len(before)
		})
		if now, err := app.Int("PRAGMA data_version"); err != nil || now != version {
			t.Fatalf("watch has written to the database (%v)", err)
		}
	}
	mark()
	mark()
	expectPending(f, n, "1", "1")
	f.Must(n.Close())
	f.Must(<-ended)

	again, _ := watch(f.Client("a"), yearly)
	mark()
	if len(syncs)+len(again) != 0 {
		t.Fatal("it synced with none due")
	}
}

func TestWatchSurvivesBeingOffline(t *testing.T) {
	f, n := shop(t)
	stick := filepath.Join(f.Dir, "stick")
	syncs, _ := watch(n, client.WatchOptions{Schedule: "@every 1s", SyncOptions: client.SyncOptions{Via: stick}})
	expectError(t, <-syncs, client.ErrOffline)
	f.Must(os.Mkdir(stick, 0o700))
	f.Await("a sync", func() bool { return <-syncs == nil })
}

func TestWatchSyncsAfterACommitUntilItIsRevoked(t *testing.T) {
	f, n := shop(t)
	url, _ := f.Serve(office.ServeOptions{})
	syncs, ended := watch(n, client.WatchOptions{
		Schedule: "@every 8760h", OnCommit: true, SyncOptions: client.SyncOptions{Via: url},
	})
	f.Must(<-syncs)
	mustExec(f, n, visit)
	expectPending(f, n, "1") // which marks the commit before the watch can
	f.Await("the visit", func() bool { return f.HQ.Text("SELECT count(*) FROM visit WHERE note = 'new'") == "1" })
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
	mustExec(f, n, visit)
	if err := <-ended; !errors.Is(err, client.ErrRevoked) {
		t.Fatalf("it ended with %v", err)
	}
}
