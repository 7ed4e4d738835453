package office_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// noiseSize is the length of noise, which takes over half as many bytes on the line.
const noiseSize = 26 * 800

// noise returns a text that hardly compresses.
func noise() string {
	var text strings.Builder
	for text.Len() < noiseSize {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// syncAndCountBytes syncs a node, and returns the bytes that the hub had for it.
func syncAndCountBytes(f *fleettest.Fleet, name string) int64 {
	f.T.Helper()
	box, err := mailbox.Folder(f.Mailbox())
	f.Must(err)
	n := f.Open(name)
	moved, err := n.Comms(f.T.Context(), comms.ViaMailbox(box), nil)
	f.Must(errors.Join(err, n.Close()))
	f.Sync(name)
	return moved.BytesReceived
}

func TestANodeIsNotSentItsOwnWork(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "INSERT INTO cover VALUES ('b', 11)", fleettest.ShopRules)
		a := f.Node("a")
		a.Write("INSERT INTO visit VALUES (900, 11, 'draft')")
		a.Write(fmt.Sprintf("UPDATE visit SET note = '%s' WHERE id = 900", noise()))
		f.Sync("a")
		// The hub merges one column, and keeps the other.
		a.Write(fmt.Sprintf("UPDATE shop SET owed = owed + 5, town = '%s' WHERE id = 11", noise()))
		f.HQ.Write("UPDATE shop SET owed = owed + 7, phone = '1' WHERE id = 11")
		f.Sync("a")
		a.Write("INSERT INTO visit VALUES (901, 12, 'rejected'); UPDATE shop SET name = 'mine' WHERE id = 12")
		f.HQ.Write("UPDATE shop SET name = 'theirs' WHERE id = 12")
		f.Sync("a")
		for _, only := range []office.Half{office.Apply, office.Distribute} {
			_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: only})
			f.Must(err)
		}
		if got := syncAndCountBytes(f, "a"); got > noiseSize/10 {
			t.Errorf("the writer gets %d bytes", got)
		}
		if got := syncAndCountBytes(f, "b"); got < noiseSize {
			t.Errorf("the other holder gets only %d bytes", got)
		}
		f.Converged()
		f.Expect("a open conflict")
		a.Expect("SELECT owed FROM shop WHERE id = 11", "12")
		if warnings := f.Warnings(); len(warnings) > 0 {
			t.Errorf("there are warnings: %q", warnings)
		}
		f.HQ.Expect("SELECT count(*) FROM satchel_own_work", "0")
	})
}

func TestOwnWorkThatGoesToAllReachesACopyOfItsNode(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const script = "CREATE TABLE memo (id INTEGER PRIMARY KEY, body TEXT)"
		f := fleettest.New(t, engine, script, "tables: {memo: {send: all}}")
		a := f.Add("a")
		f.Add("b")
		a.Script(fmt.Sprintf("VACUUM INTO '%s'", f.Node("copy").Address))
		f.Names = append(f.Names, "copy")
		a.Write("INSERT INTO memo VALUES (1, 'parts the two')")
		f.Settle(3)
		a.Write(fmt.Sprintf("INSERT INTO memo VALUES (2, '%s')", noise()))
		f.Sync("a")
		f.Cycle()
		if got := syncAndCountBytes(f, "a"); got > noiseSize/10 {
			t.Errorf("the writer gets %d bytes", got)
		}
		f.Sync()
		for _, name := range f.Names {
			f.Same(name, "memo", "SELECT * FROM memo")
		}
	})
}

func TestOwnInsertStaysBehindTheDeleteOfItsKey(t *testing.T) {
	t.Parallel()
	const script = `CREATE TABLE memo (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO memo VALUES (1, 'old')`
	f := fleettest.New(t, fleettest.SQLite, script, "tables: {memo: {send: all}}")
	a := f.Add("a")
	f.Add("b")
	a.Write("UPDATE memo SET id = 2")
	f.Sync("a")
	a.Write(fmt.Sprintf("INSERT INTO memo VALUES (1, '%s')", noise()))
	f.Settle(1)
	f.Expect()
	f.Same("a", "memo", "SELECT * FROM memo")
	f.Same("b", "memo", "SELECT * FROM memo")
}

func TestANodeThatHasLostItsOwnWorkIsRefreshed(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		a := f.Node("a")
		a.Write(fmt.Sprintf("INSERT INTO visit VALUES (900, 11, '%s')", noise()))
		f.Sync("a")
		f.Cycle()
		a.Write("DELETE FROM satchel_changes")
		f.Sync("a")
		if warnings := strings.Join(f.Warnings(), "\n"); !strings.Contains(warnings, "no longer has as it sent") {
			t.Errorf("the warnings are %q", warnings)
		}
		f.Settle(3)
		f.Converged()
		f.Expect("a open conflict") // as after any lapse, the node reports the row that its log does not explain
		a.Expect("SELECT shop_id FROM visit WHERE id = 900", "11")
	})
}
