package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/oldtest"
)

func expectWarnings(t *testing.T, warnings []string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(warnings, "\n"), part) {
			t.Errorf("no warning says %q: %q", part, warnings)
		}
	}
}

func TestTheOldestSQLiteWritesAtAHubAndAtAPostgresHubsNode(t *testing.T) {
	app := oldtest.Find(t, sqlite.Oldest)
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine,
			"CREATE TABLE tag (id INTEGER PRIMARY KEY, name TEXT UNIQUE, hot BOOLEAN DEFAULT TRUE)",
			"tables: {tag: {send: all}}")
		a := f.Add("a")
		app.Run(a.Address, "INSERT INTO tag (id, name) SELECT id, 'near' FROM satchel_next_id")
		want := []string{"near"}
		if engine == fleettest.SQLite {
			app.Run(f.HQ.Address,
				"REPLACE INTO tag (id, name) VALUES (1, 'x'), (2, 'y'); UPDATE tag SET name = 'far' WHERE id = 1;"+
					"DELETE FROM tag WHERE id = 2")
			want = []string{"far", "near"}
			oldtest.Find(t, 40).ExpectSound(f.HQ.Address)
		}
		f.Settle(1)
		a.Expect("SELECT name FROM tag WHERE hot ORDER BY 1", want...)
		f.HQ.Expect("SELECT name FROM tag WHERE hot ORDER BY 1", want...)
	})
}

func TestTriggersHaveNoDoubleQuotedStrings(t *testing.T) {
	t.Parallel()
	app := oldtest.Find(t, 40)
	f := fleettest.New(t, fleettest.SQLite, `
		CREATE TABLE seat (id INTEGER PRIMARY KEY, state TEXT, who TEXT, tag TEXT
			AS (coalesce("who", "nobody") || id) UNIQUE);
		CREATE UNIQUE INDEX taken ON seat (ifnull(who, "it's free") COLLATE "NOCASE") WHERE "state" = "held"`,
		"tables: {seat: {send: all}}")
	a := f.Add("a")
	for i, db := range []*fleettest.DB{f.HQ, a} {
		app.Run(db.Address, fmt.Sprintf(".dbconfig dqs_dml off\n.dbconfig dqs_ddl off\n"+
			"REPLACE INTO seat VALUES (%d1, 'held', 'n%[1]d'), (%[1]d2, 'held', 'N%[1]d'); UPDATE seat SET who = who",
			i+1))
	}
	f.Settle(1)
	f.Expect()
	a.Expect("SELECT id FROM seat ORDER BY 1", "12", "22")
}

func TestAReadOnlyTableNeedsNothingOfTheApplications(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, "SELECT 1", "")
	extended(f, f.HQ, `CREATE TABLE town (id INTEGER PRIMARY KEY, name TEXT COLLATE anycase, land TEXT COLLATE anycase);
		CREATE INDEX town_name ON town (name);
		CREATE TRIGGER loud AFTER INSERT ON town BEGIN SELECT shout(new.name); END;
		INSERT INTO town VALUES (1, 'Århus', 'dk'), (2, 'Bø', 'no')`, "SELECT 1")
	f.Load("tables: {town: {send: all}}")
	_, err := f.Hub.Setup(t.Context(), office.SetupOptions{})
	wantError(t, err, "town cannot take changes", "accept: none")

	report := f.Setup("tables: {town: {send: {param: land, by: land}, accept: none}}")
	expectWarnings(t, report.Warnings, "town.name without its collation ANYCASE")
	a := f.Add("a", "land=dk")
	a.Expect("SELECT name FROM town", "Århus")
	extended(f, f.HQ, "UPDATE town SET land = 'dk' WHERE id = 2; DELETE FROM town WHERE id = 1", "SELECT 1")
	f.Settle(1)
	a.Expect("SELECT name FROM town", "Bø")
	verified(f)
}

func TestANodeOnANetworkDiskIsNotGivenWAL(t *testing.T) {
	f := fleettest.New(t, fleettest.SQLite, parcels, parcelRules)
	copied := f.Add("copied")
	copied.Expect("PRAGMA journal_mode", "wal")
	onNetworkDisk(t)
	made := f.Add("made")
	made.Expect("PRAGMA journal_mode", "delete")
	copied.Write("INSERT INTO memo VALUES ('m')")
	f.Settle(2)
	for _, db := range []*fleettest.DB{copied, made} {
		db.Expect("SELECT code, journal_mode FROM memo, pragma_journal_mode", "m|delete")
	}
	made.Script("PRAGMA journal_mode = WAL")
	f.Settle(1)
	made.Expect("PRAGMA journal_mode", "wal")
}

func TestAnUpgradeLeavesNothingThatAnotherVersionFindsCorrupt(t *testing.T) {
	t.Parallel()
	app := oldtest.Find(t, 40)
	f, rules := fullSample(t, fleettest.SQLite)
	busy := f.Node("busy")
	// Release 1 gave nodes any index of the hub's.
	const index = `json('{"Name": "rounded", "Terms": [{"Expression": "round(id / 200.0 + 1, 2)"}]}')`
	addIndex := func(db *fleettest.DB, table, name, tables string) {
		at := db.Text(
			fmt.Sprintf(
				"SELECT fullkey FROM %s, json_each(data, '%s') WHERE name = '%s' AND value ->> 'Name' = 'visit'",
				table, tables, name))
		db.Write(
			fmt.Sprintf(`UPDATE %s SET data = json_insert(json_insert(data, '%[2]s.Indexes', json('[]')),
				'%[2]s.Indexes[#]', %s)
			WHERE name = '%s'`, table, at, index, name))
	}
	addIndex(f.HQ, "satchel_meta", "plan", "$.Node.Tables")
	addIndex(busy, "satchel_node", "schema", "$.Tables")
	busy.Write("CREATE INDEX rounded ON visit (round(id / 200.0 + 1, 2))")
	if app.Run(busy.Address, "PRAGMA integrity_check") == "ok" {
		t.Fatal("the sample has no fault to mend")
	}
	expectLogsKept(f, rules)
	app.ExpectSound(f.HQ.Address, busy.Address)
	busy.Expect("SELECT name FROM sqlite_master WHERE name = 'rounded'")
}
