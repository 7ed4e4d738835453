package client_test

import (
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// A node finds a write that capture has missed by its checksums, so they must differ for that row alone.
func TestAJoinedNodeHasTheChecksumsOfItsRows(t *testing.T) {
	t.Parallel()
	f := invite(t, fleettest.SQLite)
	f.Must(f.join(t.Context(), "d", f.options))
	d := f.Node("d")
	const triggers = " FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'shop'"
	d.Write(d.Text("SELECT group_concat('DROP TRIGGER ' || name, ';')"+triggers),
		"UPDATE shop SET phone = 'unlogged' WHERE id = 11")
	mustSync(f.Fleet, f.Client("d"), client.SyncOptions{Wait: true, Timeout: fleettest.Patience})
	found, err := f.Hub.Rejects.List(t.Context(), rejects.Filter{})
	f.Must(err)
	if len(found) != 1 || found[0].Changes != 1 {
		t.Errorf("the rejects are %+v, want one with the one row", found)
	}
}
