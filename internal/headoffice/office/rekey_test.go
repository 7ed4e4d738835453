package office_test

import (
	"errors"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func endKeyOfA(f *fleettest.Fleet) (ticket string) {
	issued, err := f.Hub.Nodes.Rekey(f.T.Context(), time.Hour, "a")
	f.Must(err)
	return issued.Text
}

// redeemAt gives a ticket to the database of that name, over a server that is there only for that.
func redeemAt(f *fleettest.Fleet, ticket, name string) error {
	server := httptest.NewServer(f.Hub.Handler())
	defer server.Close()
	options := client.JoinOptions{SyncOptions: client.SyncOptions{Via: server.URL}}
	n, err := client.Join(f.T.Context(), ticket, f.Node(name).Address, options)
	if err != nil {
		return err
	}
	return n.Close()
}

func expectError(f *fleettest.Fleet, err error, words string) {
	f.T.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		f.T.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestANewKeyKeepsAllTheWork(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		a := f.Node("a")
		f.Must(f.Hub.Nodes.SetParams(t.Context(), "a", office.Params{"van": {"7"}}))
		owe(a) // has its verdict
		f.Settle(1)
		f.HQ.Write("UPDATE shop SET town = 'theirs' WHERE id = 12")
		a.Write("UPDATE shop SET town = 'mine' WHERE id = 12", "INSERT INTO visit VALUES (5, 12, 'rejected')")
		f.Sync("a")
		a.Write("UPDATE shop SET owed = owed + 1, phone = 'applied' WHERE id = 11")
		f.Sync("a")
		f.Cycle()
		a.Write("UPDATE shop SET owed = owed + 1, phone = 'delivered' WHERE id = 11")
		f.Must(f.SyncVia("a", t.TempDir())) // is packed, and has not heard of the cycle
		cloneNode(f, "a", "stolen")
		a.Write("INSERT INTO line VALUES (5, 5, 1, 1)")

		ticket := endKeyOfA(f)
		f.Node("stolen").Write("UPDATE shop SET owed = 999 WHERE id = 11")
		if err := f.SyncVia("stolen", f.Mailbox()); !errors.Is(err, client.ErrRevoked) {
			t.Errorf("the copy is told %v", err)
		}
		f.Cycle()
		f.Must(redeemAt(f, ticket, "a"))
		f.Must(redeemAt(f, ticket, "a"))
		expectError(f, redeemAt(f, ticket, "stolen"), "it has been used")
		f.Settle(3)
		f.HQ.Expect("SELECT owed, phone FROM shop WHERE id = 11", "3|delivered")
		f.Expect("a open conflict", "a held conflict")
		a.Expect("SELECT state FROM satchel_rejects", "open", "held")
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{1}}, office.Order{
			Correction: rejects.Correction{Prefer: rejects.PreferNode},
		})
		f.Must(err)
		f.Settle(1)
		f.Expect()
		f.Converged()
		status, err := f.Hub.Status(t.Context())
		f.Must(err)
		if status.Nodes[0].State != "active" || !status.Nodes[0].Forked.IsZero() || len(status.Nodes[0].Params) != 1 {
			t.Errorf("the node is %+v", status.Nodes[0])
		}
	})
}

func TestATicketForANewKeyFitsOnlyItsDatabase(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	ctx := t.Context()
	f.Must(errors.Join(f.Hub.Nodes.Revoke(ctx, "a"), os.Rename(f.Node("a").Address, f.Node("former").Address)))
	_, err := f.Hub.Nodes.Rekey(ctx, time.Hour, "a")
	expectError(f, err, "a is revoked")
	f.Ticket("invited")
	_, err = f.Hub.Nodes.Rekey(ctx, time.Hour, "invited")
	expectError(f, err, "has no database yet")
	f.Add("a")

	replaced, ticket := endKeyOfA(f), endKeyOfA(f)
	_, err = f.Hub.Nodes.IssueTickets(ctx, time.Hour, nil, "a")
	expectError(f, err, "there is a node a already")
	expectError(f, redeemAt(f, replaced, "a"), "it has been replaced")
	expectError(f, redeemAt(f, ticket, "b"), "is node b")
	expectError(f, redeemAt(f, ticket, "former"), "the database that has replaced")
	expectError(f, redeemAt(f, ticket, "missing"), "there is none at")
	if _, err := os.Stat(f.Node("missing").Address); err == nil {
		t.Error("a file was made")
	}
	owe(f.Node("a"))
	f.Must(redeemAt(f, ticket, "a"))
	f.Settle(2)
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")
}

func TestANewKeyOutlivesARestore(t *testing.T) {
	t.Parallel()
	admit := func(f *fleettest.Fleet) { f.Must(f.Hub.Nodes.Admit(f.T.Context(), "a", office.AdmitOptions{})) }
	for name, c := range map[string]struct {
		witnessed bool
		operator  func(*fleettest.Fleet)
	}{
		"by its witness": {true, func(*fleettest.Fleet) {}},
		"once admitted":  {false, admit},
		"once admitted after a revocation": {false, func(f *fleettest.Fleet) {
			f.Must(f.Hub.Nodes.Revoke(f.T.Context(), "a"))
			f.Sync("a")
			f.Cycle()
			admit(f)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
			owe(f.Node("a"))
			f.Settle(2)
			restore := hubBackup(f)
			cloneNode(f, "a", "stolen")
			for range 2 {
				f.Must(redeemAt(f, endKeyOfA(f), "a"))
				owe(f.Node("a"))
				f.Settle(2)
			}
			restore()
			if !c.witnessed {
				loseWitnesses(f)
			}
			f.Settle(1)
			c.operator(f)
			owe(f.Node("stolen"))
			f.Sync("stolen")
			f.Settle(5)
			f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "3")
			f.Converged()
		})
	}
}
