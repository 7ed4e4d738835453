package client_test

import (
	"testing"

	"github.com/satchel/satchel/client"
)

// A watch syncs on goroutines of its own, where the application could not recover.
func TestAPanicEndsOnlyTheWatch(t *testing.T) {
	f, n := shop(t)
	mustExec(f, n, visit)
	err := n.Watch(t.Context(), client.WatchOptions{
		Live: true, SyncOptions: client.SyncOptions{Progress: func(int64, int64) { panic("while drawing") }},
	})
	expectText(t, err, "while drawing")
	mustSync(f, n, client.SyncOptions{})
	f.Cycle()
	f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'new'", "1")
}
