package office_test

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// cramped is a mailbox with only so much room.
type cramped struct {
	mailbox.Mailbox
	mutex sync.Mutex
	room  int64
	// offered has the size of each file that it was given, and taken the folders of those that fitted.
	offered []int64
	taken   []string
}

func (c *cramped) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.offered = append(c.offered, size)
	if size > c.room {
		return errors.New("no room")
	}
	c.room -= size
	c.taken = append(c.taken, path.Dir(name))
	return c.Mailbox.Put(ctx, name, size, content)
}

func TestAFullMailboxTakesTheSmallFiles(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	f.HQ.Write("UPDATE shop SET town = 'new'", "INSERT INTO visit VALUES (1, 11, hex(randomblob(2000000)))")
	f.Cycle()
	f.HQ.Write("UPDATE satchel_files SET delivered = 0")
	db, err := hubdb.Open(f.HQ.Address, nil)
	f.Must(err)
	defer db.Close()
	folder, err := mailbox.Folder(t.TempDir())
	f.Must(err)

	box := &cramped{Mailbox: folder, room: 100_000}
	stalls, err := distribute.Deliver(t.Context(), distribute.Config{DB: db, Now: f.Now}, box)
	if !errors.Is(err, distribute.ErrUndelivered) || len(stalls) != 1 || stalls[0].Node != "a" {
		t.Errorf("got %+v, %v", stalls, err)
	}
	slices.Sort(box.taken)
	if !slices.Equal(box.taken, []string{"down/b", "down/c"}) || box.offered[len(box.offered)-1] < 1_000_000 {
		t.Errorf("it was offered %v, and took %q", box.offered, box.taken)
	}
	f.HQ.Expect("SELECT n.name FROM satchel_files f JOIN satchel_nodes n ON n.id = f.node WHERE delivered = 0", "a")
}
