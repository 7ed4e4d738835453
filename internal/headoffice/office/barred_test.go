package office_test

import (
	"errors"
	"os"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// expectTold syncs a node through a folder, and checks what the sync and the status say.
func expectTold(f *fleettest.Fleet, n *client.Node, folder, state string) {
	f.T.Helper()
	want := map[string]error{"paused": client.ErrPaused, "revoked": client.ErrRevoked}[state]
	if _, err := n.Sync(f.T.Context(), client.SyncOptions{Via: folder}); !errors.Is(err, want) {
		f.T.Errorf("the sync of a node that is %s gave %v", state, err)
	}
	status, err := n.Status(f.T.Context())
	f.Must(err)
	if status.State != state {
		f.T.Errorf("the status is %q, want %q", status.State, state)
	}
}

func TestAPausedNodeIsToldThroughAFolder(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		a, stick := f.Client("a"), t.TempDir()
		f.Must(f.Hub.Nodes.Pause(t.Context(), "a"))
		owe(f.Node("a"))
		expectTold(f, a, f.Mailbox(), "paused")
		expectTold(f, f.Client("b"), f.Mailbox(), "active")

		f.Must(errors.Join(os.RemoveAll(f.Mailbox()), os.Mkdir(f.Mailbox(), 0o700)))
		f.Sync("a")
		_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Via: stick})
		f.Must(err)
		expectTold(f, a, f.Mailbox(), "paused")
		expectTold(f, a, stick, "paused")

		f.Must(f.Hub.Nodes.Resume(t.Context(), "a"))
		expectTold(f, a, f.Mailbox(), "active")
		f.Settle(1)
		expectTold(f, a, stick, "active") // though that still has the notice
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")
	})
}

func TestARevokedNodeIsToldThroughAFolder(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Must(errors.Join(f.Hub.Nodes.Revoke(t.Context(), "a"),
			os.Rename(f.Node("a").Address, f.Node("lost").Address)))
		f.Add("a")
		owe(f.Node("a"))
		f.Settle(2)
		lost := f.Client("lost")
		expectTold(f, lost, f.Mailbox(), "revoked")
		expectTold(f, lost, t.TempDir(), "revoked")
		expectTold(f, f.Client("a"), f.Mailbox(), "active")
	})
}

func TestANodeThatIsAheadOfARestoredHubIsToldToo(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	backup := takeBackup(f)
	for range 5 {
		owe(f.HQ)
		f.Cycle()
	}
	f.Sync("a")
	restoreFrom(f, backup)
	f.Must(f.Hub.Nodes.Pause(t.Context(), "a"))
	expectTold(f, f.Client("a"), f.Mailbox(), "paused")
}
