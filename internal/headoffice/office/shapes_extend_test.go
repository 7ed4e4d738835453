package office_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func extend(c *sqlite3.SQLiteConn) error {
	return errors.Join(c.RegisterFunc("shout", strings.ToUpper, true),
		c.RegisterCollation("anycase", func(a, b string) int {
			return strings.Compare(strings.ToLower(a), strings.ToLower(b))
		}))
}

// extended runs a script as an application with its own function and collation,
// and returns the first column of a query's rows.
func extended(f *fleettest.Fleet, db *fleettest.DB, script, query string) (got string) {
	f.T.Helper()
	c, err := sqlite.Open(db.Address, extend)
	f.Must(err)
	defer c.Close()
	f.Must(c.Script("PRAGMA foreign_keys = ON;" + script))
	f.Must(c.Query(query, func(row []any) error {
		got += fmt.Sprint(row[0], " ")
		return nil
	}))
	return strings.TrimSpace(got)
}

func TestApplicationsFunctionsAndCollations(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE plain (id INTEGER PRIMARY KEY)", "")
	write := func(db *fleettest.DB, script string) {
		t.Helper()
		extended(f, db, script, "SELECT 1")
	}
	expect := func(db *fleettest.DB, query, want string) {
		t.Helper()
		if got := extended(f, db, "", query); got != want {
			t.Fatalf("%s gave %q, want %q", query, got, want)
		}
	}
	write(f.HQ, `
		CREATE TABLE town (name TEXT COLLATE anycase PRIMARY KEY, land TEXT COLLATE anycase, size INTEGER, loud
			AS (shout(name)), CHECK (shout(land) <> 'NONE'));
		CREATE INDEX town_land ON town (land); CREATE INDEX town_loud ON town (shout(name));
		CREATE TABLE road (id INTEGER PRIMARY KEY, town TEXT REFERENCES town ON UPDATE CASCADE);
		INSERT INTO town VALUES ('Århus', 'ø', 1), ('Bø', 'Ø', 2), ('Éze', 'f', 3);
		INSERT INTO road VALUES (1, 'Århus'), (2, 'århus'), (3, 'Éze')`)
	initWith(f, office.InitOptions{All: true})
	if text, _ := os.ReadFile(f.Config()); !strings.Contains(string(text), "town: it needs the ") {
		t.Errorf("without them, the first rules are\n%s", text)
	}
	const rules = `tables:
  town: {send: {param: land, by: land, where: shout(name) <> 'X'}, compute: {called: shout(land)}, merge: ` +
		`{size: {sql: "length(shout(:hub || :incoming))"}}}
  road: {send: {follow: town}}`
	f.Load(rules)
	_, err := f.Hub.Setup(t.Context(), office.SetupOptions{})
	wantError(t, err, "town", "register it")

	f.Options.Extend = extend
	if warnings := f.Setup(rules).Warnings; !strings.Contains(fmt.Sprint(warnings),
		"town.land has the collation ANYCASE") {
		t.Errorf("the warnings are %q", warnings)
	}
	a := f.Add("a", "land=ø")
	// Rules go by the spelling, from the first rows on.
	expect(a, "SELECT loud || called FROM town UNION ALL SELECT id FROM road", "ÅRHUSØ 1")
	write(f.HQ, "UPDATE town SET size = 10 * size; UPDATE town SET land = 'ø' WHERE name = 'ÉZE'")
	write(a, "UPDATE town SET size = 555 WHERE name = 'århus'; INSERT INTO town (name, land) VALUES ('Ås', 'ø')")
	f.Settle(1)
	expect(a, "SELECT name || coalesce(size, '') FROM town ORDER BY name", "Århus5 Ås Éze30")

	// A key is spelled anew, on either side; and a key of another spelling is taken.
	write(f.HQ, "UPDATE town SET name = 'ÉZE' WHERE name = 'Éze'; UPDATE road SET town = 'ÉZE' WHERE id = 3")
	write(a, "UPDATE town SET name = 'ås' WHERE name = 'Ås'")
	f.Settle(1)
	expect(a, "SELECT name FROM town ORDER BY name", "Århus ås ÉZE")
	expect(a, "SELECT id FROM road", "1 3")
	f.Expect()
	write(a, "INSERT INTO town (name, land) VALUES ('BØ', 'ø')")
	f.Settle(1)
	f.Expect("a open collision")
	write(a, "REPLACE INTO town (name, land, size) VALUES ('ÅS', 'ø', 8)")
	f.Settle(1)
	expect(f.HQ, "SELECT name || size FROM town WHERE name = 'ås'", "ÅS8")
	verified(f)

	// A program that lacks them cannot sync, and loses nothing.
	write(a, "UPDATE town SET size = 9 WHERE name = 'ås'")
	write(f.HQ, "UPDATE town SET size = 7 WHERE name = 'éze'")
	f.Cycle()
	f.Options.Extend = nil
	wantError(t, f.SyncVia("a", f.Mailbox()), "ANYCASE", "register it")
	f.Load(rules)
	_, err = f.Hub.Cycle(t.Context(), office.CycleOptions{})
	wantError(t, err, "register it")
	f.Options.Extend = extend
	f.Load(rules)
	f.Settle(1)
	expect(a, "SELECT size FROM town ORDER BY name", "5 9 7")
	f.Expect("a open collision")
}

func TestStarterRulesWorkForOddTables(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `
			CREATE TABLE "order ""items""" ("select" TEXT, "a.b: c" INTEGER, v TEXT, PRIMARY KEY ("select", "a.b: c"))`+
			onEngine(engine, " WITHOUT ROWID", "")+`;
			CREATE TABLE word (spelling TEXT, n INTEGER, twice INTEGER GENERATED ALWAYS AS (n * 2) STORED,
				PRIMARY KEY (spelling`+onEngine(engine, " COLLATE NOCASE)) STRICT", "))")+`;
			CREATE TABLE person (id INTEGER PRIMARY KEY, boss INTEGER REFERENCES person (id), team INTEGER`+
			onEngine(engine, " REFERENCES team (id) DEFERRABLE INITIALLY DEFERRED", "")+`);
			CREATE TABLE team (id INTEGER PRIMARY KEY, head INTEGER NOT NULL REFERENCES person (id));`+
			onEngine(engine, "",
				"ALTER TABLE person ADD FOREIGN KEY (team) REFERENCES team DEFERRABLE INITIALLY DEFERRED;")+`
			CREATE TABLE heap (line TEXT);
			CREATE VIEW heads AS SELECT team.id, boss FROM team JOIN person ON person.id = head;
			INSERT INTO word VALUES ('old', 1)`, "")
		initWith(f, office.InitOptions{All: true})
		text, err := os.ReadFile(f.Config())
		f.Must(err)
		if !strings.Contains(string(text), "heap: it has no primary key") {
			t.Errorf("the first rules are\n%s", text)
		}
		f.Setup(string(text[strings.Index(string(text), "\ntables:"):]))
		a, b := f.Add("a"), f.Add("b")
		a.Write(`INSERT INTO "order ""items""" VALUES ('x', 1, 'v')`,
			"REPLACE INTO word VALUES ('"+onEngine(engine, "OLD", "old")+"', 4)",
			"INSERT INTO person VALUES (2, 1, 1), (1, NULL, 1)", "INSERT INTO team VALUES (1, 2)")
		f.Settle(1)
		f.Expect()
		b.Expect(`SELECT v, twice, boss FROM "order ""items""", word, heads`, "v|8|1")

		// One statement writes a tree in any order, and only a true orphan is refused.
		a.Write("INSERT INTO person (id, boss) VALUES (13, 12), (15, 14), (12, 11), (14, 13), (11, 1)")
		f.Settle(1)
		b.Expect("SELECT count(*) FROM person", "7")
		a.Write("DELETE FROM person WHERE id > 10")
		b.Script("PRAGMA foreign_keys = OFF; INSERT INTO person (id, boss) VALUES (22, 21), (23, 99), (21, 1)")
		f.Settle(1)
		if message := f.Expect("b open constraint")[0].Message; !strings.Contains(message, "person 23") {
			t.Errorf("the node is told %q", message)
		}
		f.HQ.Expect("SELECT count(*) FROM person", "2")
		verified(f)
	})
}
