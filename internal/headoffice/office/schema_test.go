package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const farms = `
CREATE TABLE farm (id INTEGER PRIMARY KEY, vet TEXT NOT NULL, name TEXT NOT NULL, phone TEXT, fax TEXT,
	cows INTEGER NOT NULL DEFAULT 0);
CREATE INDEX farm_vet ON farm (vet);
CREATE TABLE visit (id INTEGER PRIMARY KEY, farm_id INTEGER NOT NULL REFERENCES farm (id), note TEXT);
CREATE INDEX visit_farm ON visit (farm_id);
CREATE TABLE drug (code TEXT PRIMARY KEY, dose INTEGER NOT NULL);
INSERT INTO farm VALUES (1, 'a', 'ash', 'p1', 'f1', 10), (2, 'a', 'birch', 'p2', NULL, 20), (3, 'b', 'cedar', 'p3',
	'f3', 30), (4, 'a', 'dale', 'p4', NULL, 40);
INSERT INTO visit VALUES (10, 1, 'first'), (20, 2, 'first'), (30, 3, 'first'), (40, 4, 'first');
INSERT INTO drug VALUES ('x', 1), ('y', 2)`

const farmRules = `
tables:
  farm: {send: {param: name, by: vet}, merge: {cows: add}}
  visit: {send: {follow: farm}}
  drug: {send: all}
`

func newFarms(t *testing.T, engine fleettest.Engine, rules string) *fleettest.Fleet {
	t.Helper()
	f := fleettest.New(t, engine, farms, rules)
	f.Add("a")
	f.Add("b")
	return f
}

// wantError fails the test unless the error says all these things.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("the error is %v, and should say %q", err, part)
		}
	}
}

// searchIndex returns SQL that indexes the names of farms: with FTS5 if SQLite has it, else with FTS4.
func searchIndex(t *testing.T) string {
	t.Helper()
	probe, err := sqlite.Memory(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer probe.Close()
	table, forget, when := "fts5(name, content=farm, content_rowid=id)",
		"INSERT INTO search (search, rowid, name) VALUES ('delete', old.id, old.name)", "AFTER"
	if probe.Script("CREATE VIRTUAL TABLE t USING fts5(c)") != nil {
		table, forget, when = "fts4(name, content=farm)", "DELETE FROM search WHERE rowid = old.id", "BEFORE"
	}
	return fmt.Sprintf(`CREATE VIRTUAL TABLE search USING %[1]s;
		CREATE TRIGGER search_insert AFTER INSERT ON farm BEGIN INSERT INTO search (rowid, name)
			VALUES (new.id, new.name); END;
		CREATE TRIGGER search_delete %[3]s DELETE ON farm BEGIN %[2]s; END;
		CREATE TRIGGER search_old BEFORE UPDATE OF name ON farm BEGIN %[2]s; END;
		CREATE TRIGGER search_new AFTER UPDATE OF name ON farm BEGIN INSERT INTO search (rowid, name)
			VALUES (new.id, new.name); END;`, table, forget, when)
}

// rebuildFarm is how a SQLite user gives the table another definition.
func rebuildFarm(columns string) string {
	return "CREATE TABLE next (" + columns + "); INSERT INTO next SELECT * FROM farm; DROP TABLE farm; " +
		"ALTER TABLE next RENAME TO farm; CREATE INDEX farm_vet ON farm (vet)"
}

const farmStart = "id INTEGER PRIMARY KEY, vet TEXT NOT NULL, name TEXT NOT NULL, "

// schemaChange is a change of farms.
type schemaChange struct {
	// postgres is the script there, if it differs.
	script, postgres string
	renamed          []office.Rename
	// rules are pairs of old and new text.
	rules []string
	// query must give want at node a afterwards.
	query, want string
}

var schemaChanges = map[string]schemaChange{
	"add a column": {script: "ALTER TABLE farm ADD COLUMN tier INTEGER; UPDATE farm SET tier = 7 WHERE id = 2",
		query: "SELECT sum(tier) FROM farm", want: "7"},
	"add a default": {script: "ALTER TABLE farm ADD COLUMN tier INTEGER NOT NULL DEFAULT 3",
		query: "SELECT sum(tier) FROM farm", want: "9"},
	"add and backfill": {
		script: "ALTER TABLE visit ADD COLUMN fee INTEGER NOT NULL DEFAULT 0; UPDATE visit SET fee = id",
		postgres: "ALTER TABLE visit ADD COLUMN fee INTEGER; UPDATE visit SET fee = id; " +
			"ALTER TABLE visit ALTER fee SET NOT NULL, ALTER fee SET DEFAULT 0",
		query: "SELECT id, fee FROM visit WHERE id < 12 ORDER BY id", want: "10|10\n11|0"},
	"add a generated column": {
		script:   "ALTER TABLE farm ADD COLUMN legs INTEGER GENERATED ALWAYS AS (cows * 4)",
		postgres: "ALTER TABLE farm ADD COLUMN legs INTEGER GENERATED ALWAYS AS (cows * 4) STORED",
		query:    "SELECT legs FROM farm WHERE id = 1", want: "64"},
	"rename a column": {script: "ALTER TABLE farm RENAME COLUMN phone TO mobile",
		renamed: []office.Rename{{Table: "farm", Column: "phone", To: "mobile"}},
		query:   "SELECT mobile FROM farm WHERE id = 1", want: "mine"},
	"rename a routing column": {script: "ALTER TABLE farm RENAME COLUMN vet TO doctor; " +
		"ALTER TABLE visit RENAME COLUMN farm_id TO farm",
		renamed: []office.Rename{{Table: "farm", Column: "vet", To: "doctor"},
			{Table: "visit", Column: "farm_id", To: "farm"}},
		rules: []string{"by: vet", "by: doctor"},
		query: "SELECT doctor FROM farm JOIN visit ON farm = farm.id WHERE visit.id = 11", want: "a"},
	"swap two columns": {
		script: "ALTER TABLE farm RENAME COLUMN phone TO x; ALTER TABLE farm RENAME COLUMN fax TO phone; " +
			"ALTER TABLE farm RENAME COLUMN x TO fax",
		renamed: []office.Rename{{Table: "farm", Column: "phone", To: "x"}, {Table: "farm", Column: "fax", To: "phone"},
			{Table: "farm", Column: "x", To: "fax"}},
		query: "SELECT phone, fax FROM farm WHERE id = 1", want: "f1|mine"},
	"drop a column": {script: "ALTER TABLE farm DROP COLUMN fax",
		query: "SELECT count(*) FROM pragma_table_info('farm') WHERE name = 'fax'", want: "0"},
	"add a table": {script: "CREATE TABLE herd (id INTEGER PRIMARY KEY, farm_id INTEGER REFERENCES farm (id)); " +
		"INSERT INTO herd SELECT id, id FROM farm",
		rules: []string{"  drug:", "  herd: {send: {follow: farm}}\n  drug:"}, query: "SELECT id FROM herd",
		want: "1\n2"},
	"rename a table": {script: "ALTER TABLE visit RENAME TO call",
		renamed: []office.Rename{{Table: "visit", To: "call"}},
		rules:   []string{"visit:", "call:"}, query: "SELECT note FROM call WHERE id = 11", want: "mine"},
	"drop a table": {script: "DROP TABLE drug", rules: []string{"drug: {send: all}", ""},
		query: "SELECT count(*) FROM sqlite_master WHERE name = 'drug'", want: "0"},
	"change indexes": {script: "CREATE UNIQUE INDEX farm_name ON farm (name); " +
		"CREATE INDEX visit_note ON visit (note); DROP INDEX visit_farm",
		query: "SELECT name FROM sqlite_master WHERE name IN ('farm_name', 'visit_note', 'visit_farm') ORDER BY 1",
		want:  "farm_name\nvisit_note"},
	"change a type": {
		script:   rebuildFarm(farmStart + "phone TEXT, fax TEXT, cows REAL NOT NULL DEFAULT 0"),
		postgres: "ALTER TABLE farm ALTER cows TYPE double precision",
		query:    "SELECT typeof(cows), cows FROM farm WHERE id = 1", want: "real|16"},
	"change constraints": {
		script: rebuildFarm(
			farmStart + "phone TEXT NOT NULL DEFAULT '', fax TEXT, cows INTEGER NOT NULL DEFAULT 0, " +
				"CONSTRAINT some CHECK (cows >= 0)"),
		postgres: `ALTER TABLE farm ALTER phone SET NOT NULL, ALTER phone
			SET DEFAULT '', ADD CONSTRAINT "some" CHECK (cows >= 0)`,
		query: `SELECT "notnull", instr(sql, '"some"') > 0 FROM pragma_table_info('farm') c, sqlite_master m
			WHERE c.name = 'phone' AND m.name = 'farm'`, want: "1|1"},
	"change a key": {
		script: "CREATE TABLE next (code TEXT, dose INTEGER NOT NULL, PRIMARY KEY (code, dose)); INSERT INTO next " +
			"SELECT * FROM drug; DROP TABLE drug; ALTER TABLE next RENAME TO drug; INSERT INTO drug VALUES ('x', 2)",
		postgres: "ALTER TABLE drug DROP CONSTRAINT drug_pkey, ADD PRIMARY KEY (code, dose); " +
			"INSERT INTO drug VALUES ('x', 2)",
		query: "SELECT * FROM drug ORDER BY 1, 2", want: "x|1\nx|2\ny|2"},
}

// make changes the hub by `hub migrate`, or as another tool and then `hub setup` would.
func (c schemaChange) make(f *fleettest.Fleet, byMigrate bool) (rules string) {
	f.T.Helper()
	rules, script := strings.NewReplacer(c.rules...).Replace(farmRules), c.script
	if f.Engine == fleettest.Postgres && c.postgres != "" {
		script = c.postgres
	}
	if byMigrate {
		f.Migrate(script, rules)
		return rules
	}
	if f.Engine == fleettest.SQLite && strings.Contains(script, "DROP COLUMN") {
		// SQLite refuses while a trigger names the column.
		for _, trigger := range f.HQ.Lines(
			"SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'farm'") {
			script = "DROP TRIGGER " + trigger + ";" + script
		}
	}
	f.HQ.Script(onEngine(f.Engine, "PRAGMA foreign_keys = OFF;", "") + "BEGIN;" + script + ";COMMIT")
	f.Load(rules)
	_, err := f.Hub.Setup(f.T.Context(), office.SetupOptions{Renamed: c.renamed})
	f.Must(err)
	return rules
}

// Node a is three versions behind, with unsent work and objects of its own. Node
// b has sent work that the hub has not applied, and the hub has changes that it has
// not distributed.
func TestSchemaChangesMeetWorkInFlight(t *testing.T) {
	for name, change := range schemaChanges {
		for way, byMigrate := range map[string]bool{"migrate": true, "setup": false} {
			t.Run(name+" by "+way, func(t *testing.T) {
				fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
					meetWorkInFlight(t, engine, change, byMigrate)
				})
			})
		}
	}
}

func meetWorkInFlight(t *testing.T, engine fleettest.Engine, change schemaChange, byMigrate bool) {
	f := newFarms(t, engine, farmRules)
	a := f.Node("a")
	a.Script(`ALTER TABLE farm ADD COLUMN star INTEGER; CREATE INDEX mine ON farm (star, name);
		UPDATE farm SET star = id;
		CREATE TABLE renamed (name TEXT); CREATE TRIGGER watch AFTER UPDATE OF name ON farm BEGIN INSERT INTO renamed
			VALUES (new.name); END;` +
		searchIndex(t) + "INSERT INTO search (search) VALUES ('rebuild')")
	a.Write("UPDATE farm SET phone = 'mine', cows = cows + 5 WHERE id = 1", "INSERT INTO visit VALUES (11, 1, 'mine')")
	a.Write("INSERT INTO farm (id, vet, name, phone, star) VALUES (5, 'a', 'elm', 'p5', 5)")
	f.Node("b").Write("UPDATE farm SET cows = cows + 1 WHERE id = 3")
	f.Migrate("CREATE INDEX farm_cows ON farm (cows)", farmRules)
	f.Cycle()
	f.Sync("b")
	f.HQ.Write("UPDATE farm SET name = 'beech' WHERE id = 2", "UPDATE farm SET vet = 'b' WHERE id = 4",
		"UPDATE farm SET cows = cows + 1 WHERE id = 1")
	rules := change.make(f, byMigrate)
	f.Cycle()
	f.Migrate("DROP INDEX IF EXISTS farm_cows; CREATE VIEW names AS SELECT name FROM farm", rules)
	f.Cycle()

	check := func() {
		t.Helper()
		a.Expect("SELECT id, name, cows, star FROM farm ORDER BY id", "1|ash|16|1", "2|beech|20|2", "5|elm|0|5")
		a.Expect("SELECT rowid FROM search WHERE search MATCH 'beech OR birch OR elm OR dale' ORDER BY 1", "2", "5")
		a.Expect("SELECT * FROM renamed", "beech")
		a.Expect("SELECT name FROM sqlite_master WHERE name IN ('mine', 'names', 'farm_cows') ORDER BY 1",
			"mine", "names")
		a.Script("INSERT INTO search (search) VALUES ('integrity-check')")
	}
	f.Sync("a")
	check() // with the work still pending
	f.Settle(1)
	check()
	a.Expect(change.query, change.want)
	f.Expect()
	f.HQ.Expect("SELECT id, cows FROM farm ORDER BY id", "1|16", "2|20", "3|31", "4|40", "5|0")
	f.Same("b", "farm", "SELECT * FROM farm WHERE id IN (3, 4)")

	// Capture goes on, both ways.
	a.Write("UPDATE farm SET name = 'aspen' WHERE id = 1")
	f.HQ.Write("UPDATE farm SET cows = 2 WHERE id = 2")
	f.Settle(1)
	f.HQ.Expect("SELECT name FROM farm WHERE id = 1", "aspen")
	a.Expect("SELECT cows FROM farm WHERE id = 2", "2")
	verified(f)
}

// verified fails the test unless `hub verify` finds each node equal to its subset.
func verified(f *fleettest.Fleet) {
	f.T.Helper()
	_, err := f.Hub.Nodes.Verify(f.T.Context(), false)
	f.Must(err)
	for range 4 {
		f.Settle(1)
		status, err := f.Hub.Status(f.T.Context())
		f.Must(err)
		finished := true
		for _, n := range status.Nodes {
			finished = finished && !n.Verify.Finished.IsZero()
			if n.Verify.Differences > 0 {
				f.T.Fatalf("%s differs from the hub: %q", n.Name, n.Verify.Sample)
			}
		}
		if finished {
			return
		}
	}
	f.T.Fatal("the comparison does not finish")
}
