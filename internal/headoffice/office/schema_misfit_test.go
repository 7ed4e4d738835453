package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func retryAll(f *fleettest.Fleet, correction rejects.Correction) {
	f.T.Helper()
	_, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{IDs: []int64{f.Rejects()[0].ID}},
		office.Order{Correction: correction})
	f.Must(err)
}

func TestOnlyWorkThatNoLongerFitsIsRejected(t *testing.T) {
	cases := map[string]struct{ work, reject string }{
		"drop a column":      {"UPDATE farm SET fax = 'lost' WHERE id = 2", "a open schema"},
		"drop a table":       {"INSERT INTO drug VALUES ('lost', 1)", "a open schema"},
		"change a key":       {"INSERT INTO drug VALUES ('lost', 1)", "a open schema"},
		"change constraints": {"UPDATE farm SET cows = -1, fax = 'lost' WHERE id = 2", "a open constraint"},
		"change indexes":     {"UPDATE farm SET name = 'ash', fax = 'lost' WHERE id = 2", "a open constraint"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := newFarms(t, engine, farmRules)
				a := f.Node("a")
				a.Write(c.work)
				a.Write("UPDATE farm SET phone = 'kept' WHERE id = 1")
				schemaChanges[name].make(f, true)
				f.Cycle()
				f.Settle(1)
				f.Expect(c.reject)
				a.Expect("SELECT changes LIKE '%lost%' FROM satchel_rejects", "1")
				f.HQ.Expect("SELECT phone FROM farm WHERE id = 1", "kept")
				verified(f)
			})
		})
	}
}

func TestRequiredColumnWithoutDefault(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newFarms(t, engine, farmRules)
		a := f.Node("a")
		a.Script("ALTER TABLE visit ADD COLUMN star INTEGER; UPDATE visit SET star = id;" +
			"CREATE TABLE seen (id INTEGER PRIMARY KEY); INSERT INTO seen SELECT id FROM visit;" +
			"CREATE TRIGGER came AFTER INSERT ON visit BEGIN INSERT INTO seen VALUES (new.id); END;" +
			"CREATE TRIGGER went AFTER DELETE ON visit BEGIN DELETE FROM seen WHERE id = old.id; END")
		a.Write("UPDATE visit SET note = 'kept' WHERE id = 10")
		a.Write("INSERT INTO satchel_begin VALUES ('new')", "INSERT INTO visit VALUES (11, 1, 'needs a fee', NULL)")
		f.Migrate(onEngine(engine,
			"CREATE TABLE next (id INTEGER PRIMARY KEY, farm_id INTEGER NOT NULL REFERENCES farm (id), note TEXT, "+
				"fee INTEGER NOT NULL);"+
				"INSERT INTO next SELECT *, id FROM visit; DROP TABLE visit; ALTER TABLE next RENAME TO visit",
			"ALTER TABLE visit ADD fee INTEGER; UPDATE visit SET fee = id; ALTER TABLE visit ALTER fee SET NOT NULL"),
			farmRules)
		f.Cycle()
		f.Settle(1)
		f.Expect("a open constraint")
		a.Expect("SELECT id, note, fee, star FROM visit ORDER BY id", "10|kept|10|10", "20|first|20|20",
			"40|first|40|40")
		retryAll(f, rejects.Correction{Typed: rejects.Typed{Set: []string{"visit.fee=9"}}})
		f.Settle(1)
		a.Expect("SELECT note, fee FROM visit WHERE id = 11", "needs a fee|9")
		a.Expect("SELECT id FROM seen", "10", "11", "20", "40")
	})
}

func TestRenameThatSetupIsNotToldOf(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newFarms(t, engine, farmRules)
		f.Node("a").Write("UPDATE farm SET phone = 'mine' WHERE id = 1")
		f.HQ.Write("ALTER TABLE farm RENAME COLUMN phone TO mobile")
		for says, mistyped := range map[string]office.Rename{
			"saw no farm.fone":     {Table: "farm", Column: "fone", To: "mobile"},
			"saw no farn.phone":    {Table: "farn", Column: "phone", To: "mobile"},
			"no column farm.mobil": {Table: "farm", Column: "phone", To: "mobil"},
			"no table trip":        {Table: "visit", To: "trip"},
		} {
			_, err := f.Hub.Setup(t.Context(), office.SetupOptions{Renamed: []office.Rename{mistyped}})
			wantError(t, err, says, "--renamed")
		}
		wantError(t, trySetup(f, farmRules, office.SetupOptions{}), "--renamed farm.phone=mobile")
		f.Must(trySetup(f, farmRules, office.SetupOptions{Dropped: []office.Drop{{Table: "farm", Column: "phone"}}}))
		f.Settle(1)
		f.Expect("a open schema")
		f.Same("a", "farm", "SELECT * FROM farm WHERE vet = 'a'")
	})
}

func TestAddedColumnWaitsForSetupAndTravelsAlone(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newFarms(t, engine, farmRules)
		noise := onEngine(engine, "hex(randomblob(20000))",
			"(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 1250))")
		f.HQ.Write("UPDATE farm SET fax = " + noise)
		f.Settle(2)
		f.HQ.Write("ALTER TABLE farm ADD COLUMN breed TEXT", "UPDATE farm SET breed = 's' || id",
			"UPDATE farm SET phone = 'new' WHERE id = 1")
		f.Node("a").Write("INSERT INTO farm (id, vet, name) VALUES (5, 'a', 'elm')")
		f.Settle(1)
		f.Expect()
		f.Same("a", "farm", "SELECT id, vet, name, phone, fax, cows FROM farm WHERE vet = 'a'")

		f.Setup(farmRules)
		if cycle := f.Cycle(); cycle.BytesDown > 10000 {
			t.Errorf("a new column took %d bytes", cycle.BytesDown)
		}
		f.Sync()
		f.Same("a", "farm", "SELECT * FROM farm WHERE vet = 'a'")
	})
}

func TestSetupsWithNoCycleBetween(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newFarms(t, engine, farmRules)
		f.Node("a").Write("UPDATE farm SET phone = 'mine' WHERE id = 1")
		f.HQ.Write("UPDATE farm SET vet = 'b' WHERE id = 2")
		f.Migrate("ALTER TABLE farm ADD COLUMN tier INTEGER; UPDATE farm SET tier = id; "+
			"ALTER TABLE farm RENAME COLUMN phone TO mobile",
			strings.Replace(farmRules, "by: vet", "by: vet, where: cows < 15", 1))
		f.HQ.Write("UPDATE farm SET cows = 35 WHERE id = 3")
		f.Migrate("ALTER TABLE farm RENAME COLUMN tier TO rank; ALTER TABLE farm RENAME COLUMN mobile TO cell; "+
			"ALTER TABLE farm DROP COLUMN fax",
			strings.Replace(farmRules, "by: vet", "by: vet, where: cows < 40", 1))
		f.Settle(1)
		f.Expect()
		f.Node("a").Expect("SELECT id, cell, rank FROM farm", "1|mine|1")
		f.Node("b").Expect("SELECT id FROM visit ORDER BY id", "20", "30")
		verified(f)
	})
}

// hubObjects lists the hub's tables, columns, indexes and triggers.
func hubObjects(f *fleettest.Fleet) string {
	return f.HQ.Text(
		onEngine(f.Engine, "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%' ORDER BY name", `
		SELECT relname || ' ' || coalesce(attname, '') FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid
			WHERE relnamespace = 'public'::regnamespace
		UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
		UNION ALL SELECT proname || prosrc FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1`))
}

func TestFailedMigrationChangesNothing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newFarms(t, engine, farmRules)
		f.Settle(1)
		before := hubObjects(f)
		const start = "ALTER TABLE farm DROP COLUMN fax; ALTER TABLE farm RENAME COLUMN phone TO mobile; " +
			"UPDATE farm SET cows = 0;"
		for end, says := range map[string]string{
			"ALTER TABLE nowhere ADD COLUMN c TEXT":               "statement 4",
			"COMMIT; ALTER TABLE nowhere ADD COLUMN c TEXT":       "statement 5",
			"ALTER TABLE farm RENAME COLUMN vet TO doctor":        "doctor",
			"INSERT INTO visit VALUES (99, 99, 'no such parent')": "nothing has changed",
		} {
			_, err := f.Hub.Setup(t.Context(), office.SetupOptions{Migration: start + end})
			wantError(t, err, says)
		}
		_, err := f.Hub.Setup(t.Context(), office.SetupOptions{Migration: start, DryRun: true})
		f.Must(err)
		if after := hubObjects(f); after != before {
			t.Errorf("the schema was\n%s\nand is\n%s", before, after)
		}
		f.HQ.Write("UPDATE farm SET fax = 'new' WHERE id = 1")
		if cycle := f.Cycle(); cycle.Rows != 1 {
			t.Errorf("the cycle is %+v", cycle)
		}
		f.Sync()
		f.Node("a").Expect("SELECT phone, fax, cows FROM farm WHERE id = 1", "p1|new|10")
	})
}
