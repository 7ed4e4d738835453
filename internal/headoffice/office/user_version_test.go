package office_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

var unjournaledRules = strings.Replace(stallRules, "  schema_migrations: {send: local}\n", "", 1)

func newCountedStall(t *testing.T, version string) (*fleettest.Fleet, *fleettest.DB) {
	script := spell(fleettest.SQLite, stall) + "; PRAGMA user_version = " + version
	f := fleettest.New(t, fleettest.SQLite, script, unjournaledRules)
	return f, f.Add("a")
}

func TestUserVersionStandsForAJournal(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"a migration of data", "a rebuild that changes rows"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := releases[name]
			script := r.atNode
			if script == "" {
				script = r.atHub
			}
			script += "; PRAGMA user_version = 2"
			f, a := newCountedStall(t, "1")
			a.Write("INSERT INTO item VALUES ('e', 'early', 1, NULL)")
			a.Script(script)
			a.Write(r.work)
			if err := f.SyncVia("a", f.Mailbox()); !errors.Is(err, node.ErrAhead) {
				t.Fatalf("the sync gave %v, and should wait for the hub", err)
			}
			f.Cycle()
			_, err := f.Hub.Setup(t.Context(), office.SetupOptions{
				Tool: func(context.Context) error { return f.HQ.Try(script) },
			})
			f.Must(err)
			f.Cycle()
			f.Settle(2)
			f.Expect()
			f.HQ.Expect(r.query, r.want...)
			verified(f)
		})
	}
}

func TestANodeMayCountUserVersionForItself(t *testing.T) {
	t.Parallel()
	f, a := newCountedStall(t, "0")
	migrate := func(version string) {
		a.Script("PRAGMA user_version = " + version)
		a.Write("UPDATE item SET price = " + version + " WHERE id = 'a'")
		f.Settle(1)
		f.HQ.Expect("SELECT price FROM item WHERE id = 'a'", version)
		a.Expect("PRAGMA user_version", version)
	}
	migrate("5")
	f.HQ.Script("PRAGMA user_version = 1")
	f.Setup(unjournaledRules)
	f.Settle(1)
	migrate("6")
}
