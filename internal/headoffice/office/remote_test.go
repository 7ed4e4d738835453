package office_test

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

func TestAReadOnlyRoleSeesTheStatusAndNothingElse(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Shops(t, fleettest.Postgres, "", fleettest.ShopRules), t.Context()
	as := func(role string) *fleettest.Fleet {
		other := fleettest.New(t, fleettest.SQLite, "SELECT 1", "")
		other.HQ.Address = pgtest.As(f.HQ.Address, role)
		return other
	}
	role := "monitor_" + strings.ToLower(rand.Text()) // roles are the server's, which tests share
	as("postgres").HQ.Write("CREATE ROLE "+role+" LOGIN", "ALTER ROLE "+role+" SET default_transaction_read_only = on")
	rules := "mailbox: " + f.Mailbox() + "\n" + fleettest.ShopRules
	monitor := as(role)
	monitor.Load(rules)
	_, err := monitor.Hub.Status(ctx)
	expectError(f, err, "satchel hub grant")
	expectError(f, f.Hub.GrantStatus(ctx, "nobody", true), `no role "nobody"`)

	f.Must(f.Hub.GrantStatus(ctx, role, true))
	f.Migrate("ALTER TABLE shop ADD COLUMN door TEXT", rules)
	f.Ticket("d")
	f.HQ.Write("UPDATE shop SET phone = '1' WHERE id = 11")
	f.Node("a").Write("UPDATE shop SET phone = '2' WHERE id = 11")
	f.Settle(1)
	takeBackup(f)
	f.Must(f.Hub.RecordCycle(ctx, errors.New("the disk is full")))
	sameStatus := func() office.Status {
		t.Helper()
		want, err := f.Hub.Status(ctx)
		got, failure := monitor.Hub.Status(ctx)
		f.Must(errors.Join(err, failure))
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(office.NodeStatus{})); diff != "" {
			t.Errorf("the role sees another status:\n%s", diff)
		}
		return got
	}
	health, err := monitor.Hub.Health(ctx)
	status := sameStatus()
	if err != nil || status.Open != 1 || len(health.OpenRejects) != 1 || health.Failures.Count != 1 {
		t.Errorf("the role sees %+v and %+v (%v)", status, health, err)
	}

	secret := f.HQ.Text("SELECT data::json->>'Secret' FROM satchel_meta WHERE name = 'state'")
	monitor.HQ.Expect("SELECT count(*) FROM satchel_status_meta WHERE strpos(data, '"+secret+"') > 0", "0")
	for _, table := range []string{"shop", "satchel_meta", "satchel_rejects", "satchel_files", "satchel_accounts"} {
		expectError(f, monitor.HQ.Try("SELECT * FROM "+table), "permission denied")
	}
	expectError(f, monitor.HQ.Try("BEGIN READ WRITE; DELETE FROM satchel_status_params"), "permission denied")

	f.HQ.Script("ALTER TABLE shop RENAME COLUMN phone TO mobile")
	_, err = f.Hub.Cycle(ctx, office.CycleOptions{})
	if status := sameStatus(); !errors.Is(err, office.ErrDrift) || status.Drift == "" {
		t.Errorf("after %v, the role sees no drift", err)
	}
	f.HQ.Script("ALTER TABLE shop RENAME COLUMN mobile TO phone")
	f.Cycle()
	sameStatus()

	f.Must(f.Hub.GrantStatus(ctx, role, false))
	_, err = monitor.Hub.Status(ctx)
	expectError(f, err, "satchel hub grant")
	f.Must(f.Hub.Uninstall(ctx))
	f.HQ.Expect("SELECT relname FROM pg_class WHERE starts_with(relname, 'satchel')")
}
