package office_test

import (
	"errors"
	"os"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

func TestARevocationTakesBackTheFilesOfALostEpoch(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	backup := takeBackup(f)
	f.HQ.Write("UPDATE shop SET town = 'secret' WHERE id = 11")
	f.Cycle()
	restoreFrom(f, backup)
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
	expectTold(f, f.Client("a"), f.Mailbox(), "revoked")
	f.Node("a").Expect("SELECT town FROM shop WHERE id = 11", "town")
}

func TestPostgreSQLSalvagesTheDumpThatARestoreKept(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, fleettest.ShopSchema, "")
	f.HQ.Address = pgtest.As(f.HQ.Address, "postgres") // it may create databases
	f.Setup(fleettest.ShopRules)
	backup := takeBackup(f)
	owe(f.HQ)
	_, err := f.Hub.Salvage(t.Context(), restoreFrom(f, backup).Kept)
	f.Must(err)
	if found := f.Rejects(); len(found) != 1 {
		t.Errorf("the rejects are %+v", found)
	}
	f.HQ.Expect("SELECT datname FROM pg_database WHERE datname LIKE 'satchel\\_salvage%'")
}

func TestTheLiveDatabaseIsNoBackup(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	_, err := office.Restore(t.Context(), f.Config(), f.HQ.Address, office.RestoreOptions{Options: f.Options})
	expectError(f, err, "the hub's database itself")
}

func TestALaterKeyPausesTheOneThatItReplaced(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		old := lending(t, engine, lendingRules)
		standby := standbyOf(old, lendingRules)
		stolen := old.Node("stolen")
		old.Must(errors.Join(old.Hub.Nodes.Revoke(t.Context(), "a"), os.Rename(old.Node("a").Address, stolen.Address)))
		old.Add("a")
		_, err := standby.Hub.Promote(t.Context(), office.PromoteOptions{})
		old.Must(err)
		standby.Cycle()
		old.Must(old.SyncVia("a", standby.Mailbox()))
		standby.Cycle()

		lend(stolen, "Ines", "by the thief")
		_ = old.SyncVia("stolen", standby.Mailbox()) // it may not have been told yet
		standby.Cycle()
		expectError(old, old.SyncVia("stolen", standby.Mailbox()), "paused")
		standby.HQ.Expect("SELECT note FROM loan")
		old.Must(standby.Hub.Nodes.Admit(t.Context(), "a", office.AdmitOptions{Refuse: true}))
		if state := statusOf(standby, "a").State; state != "active" {
			t.Errorf("once the later key is refused, the node is %s", state)
		}
	})
}

func TestPostgreSQLRestoresWithoutASuperuser(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, fleettest.ShopSchema, "")
	admin := *f.HQ
	admin.Address = pgtest.As(f.HQ.Address, "postgres")
	admin.Write("CREATE ROLE restored_owner", "CREATE ROLE restored_reader", "GRANT restored_owner TO "+pgtest.Owner,
		"GRANT CREATE ON SCHEMA public TO restored_owner", "ALTER TABLE shop OWNER TO restored_owner",
		"GRANT SELECT ON shop TO restored_reader")
	f.Setup(fleettest.ShopRules)
	f.Add("a")
	backup := takeBackup(f)
	owe(f.Node("a"))
	f.Settle(1)
	const rights = `SELECT tableowner::text, has_table_privilege('restored_reader', 'shop', 'SELECT')::text,
		has_table_privilege('restored_reader', 'satchel_meta', 'SELECT')::text,
		(SELECT tableowner::text FROM pg_tables WHERE tablename = 'satchel_meta') FROM pg_tables
			WHERE tablename = 'shop'`
	before := f.HQ.Lines(rights)
	restoreFrom(f, backup)
	promote(f)
	f.HQ.Expect(rights, before...)

	// A table of a role that the hub's is no member of needs more.
	admin.Write("CREATE TABLE theirs (n int)", "GRANT SELECT ON theirs TO "+pgtest.Owner,
		"ALTER SCHEMA public OWNER TO postgres",
		"GRANT ALL ON SCHEMA public TO "+pgtest.Owner)
	_, err := office.Restore(t.Context(), f.Config(), backup, office.RestoreOptions{Options: f.Options})
	expectError(f, err, "a member of every owner, or a superuser; nothing has changed")
	own := f.HQ.Address
	f.HQ.Address = admin.Address
	f.Load(fleettest.ShopRules)
	restoreFrom(f, backup)
	f.HQ.Address = own
	f.Load(fleettest.ShopRules)
	f.HQ.Expect(rights, before...)
	f.Settle(4)
	f.Expect()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")
}
