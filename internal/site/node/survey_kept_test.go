package node_test

import (
	"errors"
	"os"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// restoreAndFetch takes the node a back to before some changes of the hub's, and leaves its refresh in its inbox.
func restoreAndFetch(f *fleettest.Fleet) {
	path := f.Node("a").Address
	backup := f.Node("backup").Address
	f.Node("a").Script("VACUUM INTO '" + backup + "'")
	f.HQ.Write("UPDATE item SET name = 'new' WHERE id = 7", "DELETE FROM item WHERE id = 8")
	f.Settle(3) // the hub learns that the node has them
	f.Must(errors.Join(os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"), os.Rename(backup, path)))
	f.Settle(1)
	f.Cycle()
	fetch(f)
}

func TestTheRowsThatARefreshLeavesOutAreCheckedBeforeTheLock(t *testing.T) {
	f := newStock(t)
	restoreAndFetch(f)
	f.Node("a").Write("UPDATE item SET name = 'mine' WHERE id = 900", "DELETE FROM bin WHERE shelf = 901",
		"INSERT INTO bin VALUES ('c', 1, 1)")
	if rows := postComms(f, func(int) {}); rows > 50 {
		t.Errorf("post-comms dealt with %d rows under the lock", rows)
	}
	f.Node("a").Expect("SELECT id, name FROM item WHERE id IN (7, 8, 900) ORDER BY id", "7|new", "900|mine")
	f.Settle(1)
	f.Expect()
	f.Same("a", "item", "SELECT * FROM item")
	f.Same("a", "bin", "SELECT * FROM bin")
}
