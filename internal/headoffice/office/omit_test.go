package office_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const (
	stockroom = `
CREATE TABLE keeper (name TEXT PRIMARY KEY, aisle TEXT, trusted INTEGER);
CREATE TABLE visitor (name TEXT PRIMARY KEY, aisle TEXT);
CREATE TABLE crate (id INTEGER PRIMARY KEY, aisle TEXT, label TEXT, worth TEXT);
CREATE VIEW duty AS SELECT name, aisle FROM keeper;
INSERT INTO keeper VALUES ('a', 'one', 0);
INSERT INTO crate VALUES (1, 'one', 'nails', 'PRIVATE'), (2, 'one', 'bolts', 'PRIVATE')`
	stockroomRules = `lists: {duties: "SELECT name, aisle FROM duty"}
tables:
  visitor: {send: all}
  crate: {send: {list: duties, by: aisle}, omit: worth}
`
)

func newStockroom(t *testing.T, engine fleettest.Engine) (*fleettest.Fleet, *fleettest.DB) {
	f := fleettest.New(t, engine, stockroom, stockroomRules)
	return f, f.Add("a")
}

func trySetup(f *fleettest.Fleet, rules string, options office.SetupOptions) error {
	f.Load(rules)
	_, err := f.Hub.Setup(f.T.Context(), options)
	return err
}

// wantDrift fails the test unless cycles stop, and they and the status give this cause.
func wantDrift(t *testing.T, f *fleettest.Fleet, cause string) {
	t.Helper()
	_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
	wantError(t, err, cause, "satchel hub setup")
	if !errors.Is(err, office.ErrDrift) {
		t.Errorf("%v is no ErrDrift", err)
	}
	if status, err := f.Hub.Status(t.Context()); err != nil || !strings.Contains(status.Drift, cause) {
		t.Errorf("the status is %+v, %v", status, err)
	}
}

func TestAnOmittedColumnIsSetAside(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStockroom(t, engine)
		const script = "ALTER TABLE crate RENAME worth TO former; ALTER TABLE crate ADD worth INTEGER"
		const cause = "crate.former is the omitted column worth"
		wantError(t, trySetup(f, stockroomRules, office.SetupOptions{Migration: script}), cause)

		f.HQ.Write(script)
		_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
		wantError(t, err, "crate.worth is now called former")
		wantError(t, trySetup(f, stockroomRules, office.SetupOptions{}), cause)
		f.Setup(strings.Replace(stockroomRules, "omit: worth", "omit: [worth, former]", 1))
		f.Settle(1)
		a.Expect("SELECT * FROM crate WHERE id = 1", "1|one|nails")
	})
}

func TestAnOmittedColumnTakesASentOnesName(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, _ := newStockroom(t, engine)
		f.HQ.Write("ALTER TABLE crate RENAME label TO x", "ALTER TABLE crate RENAME worth TO label",
			"ALTER TABLE crate RENAME x TO worth")
		wantDrift(t, f, "crate.worth is now called label")
		wantError(t, trySetup(f, stockroomRules, office.SetupOptions{}), "crate.label is the omitted column worth")
	})
}

func TestAnOmittedColumnTakesTheNameOfOneThatIsSetAsideOrDropped(t *testing.T) {
	rules := strings.Replace(stockroomRules, "omit: worth", "columns: [id, aisle, label]", 1)
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		drop := "ALTER TABLE crate DROP label"
		for _, away := range []string{"ALTER TABLE crate RENAME label TO former", drop} {
			f := fleettest.New(t, engine, stockroom, rules)
			if away == drop && engine == fleettest.SQLite {
				f.HQ.Write(f.HQ.Lines("SELECT 'DROP TRIGGER ' || name FROM sqlite_master WHERE type = 'trigger'")...)
			}
			f.HQ.Write(away, "ALTER TABLE crate RENAME worth TO label")
			wantError(t, trySetup(f, rules, office.SetupOptions{}),
				"crate.worth is gone, and may have taken the place of label")
			renamed := office.SetupOptions{Renamed: []office.Rename{{Table: "crate", Column: "worth", To: "label"}}}
			if away != drop {
				renamed.Renamed = slices.Insert(renamed.Renamed, 0,
					office.Rename{Table: "crate", Column: "label", To: "former"})
			}
			wantError(t, trySetup(f, rules, renamed), "crate.label is the omitted column worth")
			f.Must(trySetup(f, strings.Replace(rules, ", label]", "]", 1), renamed))
		}
	})
}

func TestACycleNoticesAColumnReplacedUnderItsName(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStockroom(t, engine)
		f.HQ.Write("ALTER TABLE crate RENAME aisle TO was", "ALTER TABLE crate ADD aisle TEXT",
			"UPDATE crate SET aisle = was")
		f.HQ.Write("UPDATE crate SET aisle = 'two' WHERE id = 2")
		f.Settle(1)
		a.Expect("SELECT id FROM crate", "1")
		f.HQ.Write("UPDATE crate SET aisle = 'one' WHERE id = 2")
		f.Settle(1)
		a.Expect("SELECT id FROM crate ORDER BY 1", "1", "2")
	})
}

func TestADropBesideAnAddition(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStockroom(t, engine)
		f.HQ.Write("ALTER TABLE crate RENAME label TO note")
		wantError(t, trySetup(f, stockroomRules, office.SetupOptions{}), "--renamed crate.label=note",
			"--dropped crate.label")
		f.Must(
			trySetup(f, stockroomRules, office.SetupOptions{Dropped: []office.Drop{{Table: "crate", Column: "label"}}}))
		f.Migrate("ALTER TABLE crate DROP note; ALTER TABLE crate ADD size INTEGER DEFAULT 7", stockroomRules)
		f.Settle(1)
		a.Expect("SELECT * FROM crate WHERE id = 1", "1|one|7")

		const rebuild = `CREATE TABLE copy (name TEXT PRIMARY KEY, place TEXT); INSERT INTO copy SELECT * FROM visitor;
			DROP TABLE visitor; ALTER TABLE copy RENAME TO visitor`
		wantError(t, trySetup(f, stockroomRules, office.SetupOptions{Migration: rebuild}), "--dropped visitor.aisle")
		renamed := []office.Rename{{Table: "visitor", Column: "aisle", To: "place"}}
		f.Must(trySetup(f, stockroomRules, office.SetupOptions{Migration: rebuild, Renamed: renamed}))
	})
}

func TestWhatIsGeneratedFromAnOmittedColumnStaysAtTheHub(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE bolt (id INTEGER PRIMARY KEY, price NUMERIC, cost NUMERIC,
			gain NUMERIC GENERATED ALWAYS AS (round(price - cost, 1)) STORED, vat NUMERIC GENERATED ALWAYS
				AS (round(price / 5, 1)) STORED)`,
			onEngine(engine, "", "types: {numeric: number}\n")+"tables: {bolt: {send: all, omit: cost}}")
		f.Add("a").Expect("SELECT name FROM pragma_table_xinfo('bolt')", "id", "price", "vat")
	})
}

func TestACycleNoticesARedefinedView(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStockroom(t, engine)
		redefine := func(query string) { f.HQ.Write("DROP VIEW duty", "CREATE VIEW duty AS "+query) }
		redefine("SELECT name, aisle FROM keeper WHERE trusted = 1")
		f.Settle(1)
		a.Expect("SELECT id FROM crate")

		redefine("SELECT name, aisle FROM visitor")
		wantDrift(t, f, "list duties has come to read table visitor")
		wantError(t, trySetup(f, stockroomRules, office.SetupOptions{}),
			"a node that writes there can give itself rows")
		redefine("SELECT name FROM keeper")
		wantDrift(t, f, "list duties no longer compiles")
	})
}

func TestACycleNoticesARedefinedViewUnderAQuery(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, stockroom+"; CREATE VIEW shown AS SELECT id, label FROM crate",
			"tables: {shown: {send: all, key: id, query: SELECT * FROM shown}}")
		a := f.Add("a")
		f.HQ.Write("DROP VIEW shown", "CREATE VIEW shown AS SELECT id, label FROM crate WHERE id = 2")
		f.Settle(1)
		a.Expect("SELECT * FROM shown", "2|bolts")
		f.HQ.Write("DROP VIEW shown", "CREATE VIEW shown AS SELECT id, worth FROM crate")
		wantDrift(t, f, "the query of shown has come to give other columns")
	})
}
