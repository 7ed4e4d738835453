package office_test

import (
	"errors"
	"net/http/httptest"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func promote(f *fleettest.Fleet) {
	f.T.Helper()
	_, err := f.Hub.Promote(f.T.Context(), office.PromoteOptions{})
	f.Must(err)
}

func TestTheOldMachineIsNotRestoredBesideItsSuccessor(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		shared := "mailbox: " + t.TempDir() + "\n" + lendingRules
		old := lending(t, engine, lendingRules)
		backup := takeBackup(old)
		standby := standbyOf(old, shared)
		promote(standby)
		url, stop := standby.Serve(office.ServeOptions{})
		served := "url: " + url + "\n" + lendingRules
		old.HQ.Write("UPDATE reader SET town = 'later'")
		refused := func(f *fleettest.Fleet, want string) {
			t.Helper()
			_, err := office.Restore(t.Context(), f.Config(), backup, office.RestoreOptions{Options: f.Options})
			expectError(f, err, want)
		}

		old.Load(served)
		refused(old, "alive on another machine")
		spare := fleettest.New(t, engine, "SELECT 1", "")
		spare.Load(served)
		refused(spare, "alive on another machine")
		stop()
		old.Load(shared)
		refused(old, "another hub took its place")
		_, err := old.Hub.Promote(t.Context(), office.PromoteOptions{})
		expectError(old, err, "another hub took its place")
		old.HQ.Expect("SELECT DISTINCT town FROM reader", "later")

		// Once it is fenced, it remembers that even without its database.
		_, err = old.Hub.Cycle(t.Context(), office.CycleOptions{})
		expectError(old, err, "fenced")
		takeBackup(old)
		expectWarning(old, "back up the new hub")
		old.Load(lendingRules)
		old.HQ.Write("DROP TABLE satchel_meta")
		refused(old, "another hub took its place")

		epoch, err := office.Restore(t.Context(), old.Config(), backup, office.RestoreOptions{
			Options: old.Options, Force: true,
		})
		old.Must(err)
		if epoch.Number != 2 {
			t.Errorf("it began %+v", epoch)
		}
		reopen(old)
		old.Cycle()
	})
}

func TestHubsThatKnowNothingOfEachOtherStartFarApart(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		rules := lendingRules + lendingRequests
		old := lending(t, engine, rules)
		var firsts [2][]string
		for i := range firsts {
			f := standbyOf(old, rules)
			f.Options.Now = func() time.Time { return time.Date(2030, 1, 1, 0, i, 0, 0, time.UTC) }
			f.Load(rules)
			promote(f)
			f.HQ.Write("INSERT INTO reader (name) VALUES ('new')", "INSERT INTO title (name) VALUES ('new')",
				"INSERT INTO satchel_requests (node, name) VALUES ('a', 'remind')")
			firsts[i] = f.HQ.Lines(`SELECT max(id) FROM reader UNION ALL SELECT id FROM title
				UNION ALL SELECT id FROM satchel_next_id WHERE name = 'loan' UNION ALL SELECT id FROM satchel_requests
				UNION ALL SELECT n FROM satchel_counters WHERE name = 'rejects'`)
		}
		for at := range 5 {
			one, _ := strconv.Atoi(firsts[0][at])
			other, _ := strconv.Atoi(firsts[1][at])
			if max(one-other, other-one) < 200_000 { // far more than either has leased
				t.Errorf("they start at %q", firsts)
			}
		}
	})
}

func TestTheFirstCallOfANodeEndsARevokedKey(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		old := lending(t, engine, lendingRules)
		standby := standbyOf(old, lendingRules)
		old.Must(old.Hub.Nodes.Revoke(t.Context(), "b"))
		old.Cycle()
		old.Sync("a")
		promote(standby)
		standby.HQ.Write("UPDATE reader SET town = 'secret'")
		old.Must(os.MkdirAll(standby.Mailbox(), 0o700))
		old.Must(old.SyncVia("a", standby.Mailbox()))
		standby.Cycle()
		if a, b := statusOf(standby, "a").State, statusOf(standby, "b").State; a != "active" || b != "revoked" {
			t.Errorf("a is %s, and b %s", a, b)
		}
		_ = old.SyncVia("b", standby.Mailbox()) // it may be told so
		old.Node("b").Expect("SELECT town FROM reader WHERE id = 1", "Leeds")
	})
}

func TestANodeIsToldThatItWaitsToBeAdmitted(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingRules)
		backup := takeBackup(f)
		lend(f.Add("near"), "Ines", "near")
		lend(f.Add("far"), "Ines", "far")
		restoreFrom(f, backup)
		server := httptest.NewServer(f.Hub.Handler())
		defer server.Close()
		for name, via := range map[string]string{"near": f.Mailbox(), "far": server.URL} {
			var warned error
			node, err := client.Open(f.Node(name).Address, client.Options{Warn: func(err error) { warned = err }})
			f.Must(err)
			defer node.Close()
			expectState := func(want string) {
				t.Helper()
				for range 3 {
					_, err := node.Sync(t.Context(), client.SyncOptions{Via: via})
					f.Must(err)
					f.Cycle()
				}
				status, err := node.Status(t.Context())
				f.Must(err)
				if status.State != want {
					t.Errorf("%s is %s, want %s", name, status.State, want)
				}
			}
			expectState("waiting")
			expectError(f, warned, "satchel node admit "+name)
			if _, err := node.Sync(t.Context(), client.SyncOptions{Via: via, Wait: true}); !errors.Is(err,
				client.ErrUnadmitted) {
				t.Errorf("a sync that waits gave %v", err)
			}
			f.Must(f.Hub.Nodes.Admit(t.Context(), name, office.AdmitOptions{}))
			expectState("active")
		}
		f.HQ.Expect("SELECT note FROM loan ORDER BY note", "far", "near")
	})
}
