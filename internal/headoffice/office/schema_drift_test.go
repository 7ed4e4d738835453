package office_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestDriftAtTheHubStopsTheCycle(t *testing.T) {
	for name, object := range map[string]string{
		"rename a column": "farm.phone", "rename a table": "visit", "drop a table": "drug",
		"change a type": "farm.cows", "change a key": "drug",
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f, change := newFarms(t, engine, farmRules), schemaChanges[name]
				f.Node("a").Write("UPDATE farm SET phone = 'mine', cows = cows + 6 WHERE id = 1",
					"INSERT INTO visit VALUES (11, 1, 'mine')")
				f.Sync()
				script := change.script
				if engine == fleettest.Postgres && change.postgres != "" {
					script = change.postgres
				}
				f.HQ.Script(onEngine(engine, "PRAGMA foreign_keys = OFF;", "") + script)
				f.HQ.Write("UPDATE farm SET name = 'beech' WHERE id = 2")
				for _, half := range []office.Half{office.Apply, office.Distribute} {
					_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: half})
					wantError(t, err, object, "satchel hub setup")
					if !errors.Is(err, office.ErrDrift) {
						t.Errorf("%v is no ErrDrift", err)
					}
				}
				if status, err := f.Hub.Status(t.Context()); err != nil || !strings.Contains(status.Drift, object) {
					t.Errorf("the status is %+v, %v", status, err)
				}
				change.script, change.postgres = "SELECT 1", ""
				change.make(f, false)
				f.Settle(1)
				f.Expect()
				f.Node("a").Expect(change.query, change.want)
				f.Node("a").Expect("SELECT name FROM farm WHERE id = 2", "beech")
				verified(f)
			})
		})
	}
}

func TestAColumnDroppedByAnotherToolAtASQLiteHub(t *testing.T) {
	f := newFarms(t, fleettest.SQLite, farmRules)
	f.Node("a").Write("UPDATE farm SET phone = 'mine' WHERE id = 1")
	const drop = "ALTER TABLE farm DROP COLUMN fax"
	trigger := regexp.MustCompile(`satchel_hub_log_\d+_update`).FindString(fmt.Sprint(f.HQ.Try(drop)))
	f.HQ.Write("DROP TRIGGER "+trigger, drop, "UPDATE farm SET name = 'unlogged' WHERE id = 2")
	f.Setup(farmRules)
	f.Settle(1)
	f.Expect()
	f.HQ.Expect("SELECT phone FROM farm WHERE id = 1", "mine")
	f.Same("a", "farm", "SELECT * FROM farm WHERE vet = 'a'")
}

func TestCycleMendsALapseOfCapture(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newFarms(t, engine, farmRules)
		f.Node("a").Write("UPDATE farm SET phone = 'mine' WHERE id = 1")
		const unseen = ";UPDATE farm SET vet = 'b' WHERE id = 2;"
		f.HQ.Script(onEngine(engine, "PRAGMA foreign_keys = OFF;"+
			rebuildFarm(farmStart+"phone TEXT, fax TEXT, cows INTEGER NOT NULL DEFAULT 0")+unseen,
			"ALTER TABLE farm DISABLE TRIGGER USER"+unseen+"ALTER TABLE farm ENABLE TRIGGER USER"))
		f.Settle(1)
		if warnings := f.Warnings(); !strings.Contains(fmt.Sprint(warnings), "lapsed for farm") {
			t.Errorf("the warnings are %q", warnings)
		}
		f.Expect()
		f.Node("a").Expect("SELECT farm.id, phone FROM farm JOIN visit ON farm_id = farm.id ORDER BY 1",
			"1|mine", "4|p4")
		verified(f)
	})
}

func TestDriftAtANodeStopsTheSync(t *testing.T) {
	cases := map[string]struct{ node, hub, object, remedy string }{
		"a renamed column": {"ALTER TABLE farm RENAME COLUMN fax TO telex", "", "farm.fax",
			"ALTER TABLE farm RENAME COLUMN telex TO fax"},
		"a renamed table": {"ALTER TABLE visit RENAME TO call", "", "visit",
			"ALTER TABLE call RENAME TO visit"},
		"a view that would break": {"CREATE VIEW faxes AS SELECT fax FROM farm", "ALTER TABLE farm DROP COLUMN fax",
			"faxes", "DROP VIEW faxes"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := newFarms(t, engine, farmRules)
				a := f.Node("a")
				a.Write("UPDATE farm SET phone = 'before' WHERE id = 1")
				a.Script(c.node)
				a.Write("UPDATE farm SET phone = 'after' WHERE id = 2")
				f.Migrate("UPDATE farm SET name = 'new' WHERE id = 4;"+c.hub, farmRules)
				f.Cycle()
				err := f.SyncVia("a", f.Mailbox())
				wantError(t, err, c.object)
				if !errors.Is(err, node.ErrSchema) {
					t.Errorf("%v is no ErrSchema", err)
				}
				a.Expect("SELECT name, phone FROM farm ORDER BY id", "ash|before", "birch|after", "dale|p4")
				a.Script(c.remedy)
				f.Settle(1)
				f.Expect()
				a.Expect("SELECT name, phone FROM farm ORDER BY id", "ash|before", "birch|after", "new|p4")
				verified(f)
			})
		})
	}
}

func TestHeldNodeUploadsMeanwhile(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newFarms(t, engine, farmRules)
		a, n := f.Node("a"), f.Open("a")
		defer n.Close()
		versions := func(want string) {
			t.Helper()
			status, err := f.Hub.Status(t.Context())
			f.Must(err)
			if fmt.Sprint(status.Schema, status.Nodes[0].Schema, status.Nodes[1].Schema) != want {
				t.Errorf("the status is %+v, want the versions %s", status, want)
			}
		}
		f.Must(n.Hold(t.Context(), 2))
		f.Migrate("ALTER TABLE farm ADD COLUMN tier INTEGER", farmRules)
		f.Cycle()
		schemaChanges["rename a column"].make(f, true)
		for i := range 3 {
			a.Write(fmt.Sprintf("UPDATE farm SET phone = 'held %d', cows = cows + 1 WHERE id = 1", i))
			f.Settle(1)
			f.HQ.Expect("SELECT mobile, cows FROM farm WHERE id = 1", fmt.Sprintf("held %d|%d", i, 11+i))
		}
		versions("3 2 3")
		if status, err := n.Status(t.Context()); err != nil || status.Schema != 2 || status.Offered != 3 {
			t.Errorf("the node's status is %+v, %v", status, err)
		}

		// A hold may outlast `retain`.
		f.Idle(31 * 24 * time.Hour)
		f.Pass(9 * 24 * time.Hour)
		a.Write("UPDATE farm SET phone = 'late', cows = cows + 1 WHERE id = 1")
		f.Settle(2)
		f.HQ.Expect("SELECT mobile, cows FROM farm WHERE id = 1", "late|14")
		a.Expect("SELECT phone, cows FROM farm WHERE id = 1", "late|14")

		f.Must(n.Hold(t.Context(), 0))
		f.Settle(2)
		f.Expect()
		a.Expect("SELECT mobile, cows FROM farm WHERE id = 1", "late|14")
		versions("3 3 3")
	})
}

func TestNodeSQLIsSentAgainWhenItChanges(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const rules = farmRules + "node_sql: node.sql"
		f := fleettest.New(t, engine, farms, "")
		write := func(sql string) { f.Must(os.WriteFile(filepath.Join(f.Dir, "node.sql"), []byte(sql), 0o600)) }
		write(searchIndex(t) + "CREATE INDEX quick ON farm (fax); CREATE TABLE draft (text TEXT)")
		f.Setup(rules)
		a := f.Add("a")
		found := func(want ...string) {
			t.Helper()
			a.Expect("SELECT rowid FROM search WHERE search MATCH 'ash OR oak OR elm OR dale OR cedar' ORDER BY 1",
				want...)
			a.Script("INSERT INTO search (search) VALUES ('integrity-check')")
		}
		found("1", "4")
		a.Write("INSERT INTO draft VALUES ('keep me')", "INSERT INTO farm (id, vet, name) VALUES (5, 'a', 'elm')")
		f.HQ.Write("UPDATE farm SET name = 'oak' WHERE id = 2", "UPDATE farm SET vet = 'b' WHERE id = 4",
			"UPDATE farm SET vet = 'a' WHERE id = 3")
		f.Cycle()
		f.Sync()
		found("1", "2", "3", "5")

		f.Load(rules)
		_, err := f.Hub.Setup(t.Context(), office.SetupOptions{Migration: "ALTER TABLE farm DROP COLUMN fax"})
		wantError(t, err, "node_sql", "fax")
		write(searchIndex(t) + "CREATE INDEX quicker ON farm (phone); CREATE TABLE draft (text TEXT)")
		if !f.Migrate("ALTER TABLE farm DROP COLUMN fax", rules).SchemaChanged {
			t.Error("there is no new version")
		}
		f.Settle(1)
		found("1", "2", "3", "5")
		a.Expect("SELECT name FROM sqlite_master WHERE name LIKE 'quick%' UNION ALL SELECT * FROM draft",
			"quicker", "keep me")

		write("")
		f.Setup(rules)
		f.Settle(1)
		a.Expect("SELECT name FROM sqlite_master WHERE name LIKE 'quick%' OR name LIKE 'search%'")
		f.Expect()
	})
}
