package office_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const stall = `
CREATE TABLE schema_migrations (version TEXT PRIMARY KEY);
CREATE TABLE session (token TEXT PRIMARY KEY, who TEXT);
CREATE TABLE item (id TEXT PRIMARY KEY, name TEXT NOT NULL, price INTEGER, fax TEXT);
CREATE TABLE kind (id SERIAL, word TEXT UNIQUE);
INSERT INTO schema_migrations VALUES ('1');
INSERT INTO session VALUES ('t', 'office');
INSERT INTO item VALUES ('a', 'apple', 10, '555'), ('b', 'bean', 20, NULL), ('c', 'corn', 30, NULL)`

const stallRules = `
tables:
  schema_migrations: {send: local}
  session: {send: local}
  item: {send: all}
  kind: {send: all}
`

// spell returns a script in the dialect of an engine.
func spell(engine fleettest.Engine, script string) string {
	serial := "INTEGER PRIMARY KEY AUTOINCREMENT"
	if engine == fleettest.Postgres {
		serial = "SERIAL PRIMARY KEY"
	}
	return strings.ReplaceAll(script, "SERIAL", serial)
}

func newStall(t *testing.T, engine fleettest.Engine) (*fleettest.Fleet, *fleettest.DB) {
	f := fleettest.New(t, engine, spell(engine, stall), stallRules)
	return f, f.Add("a")
}

const noteRelease = "; INSERT INTO schema_migrations VALUES ('2')"

// rebuildItems is a migration as the frameworks write one for SQLite.
func rebuildItems(columns, values string) string {
	return fmt.Sprintf(`CREATE TABLE next (id TEXT PRIMARY KEY, %s); INSERT INTO next SELECT id, %s FROM item;
		DROP TABLE item; ALTER TABLE next RENAME TO item`, columns, values)
}

// release is one migration, with what a node writes after it, and what all sites then have.
type release struct {
	// atNode is the migration as it is written for SQLite, if that differs.
	atHub, atNode, rules string
	renamed              []office.Rename
	work                 string
	query                string
	want                 []string
	// refresh is set if it is to reach node a in one.
	refresh bool
}

var releases = map[string]release{
	"a column added and one renamed": {
		atHub: "ALTER TABLE item ADD tier TEXT; ALTER TABLE item RENAME name TO title",
		work: "INSERT INTO item VALUES ('n', 'nut', 5, NULL, 'gold');" +
			"UPDATE item SET tier = 'tin', title = 'bran' WHERE id = 'b'",
		query: "SELECT id, title, tier FROM item ORDER BY id",
		want:  []string{"a|apple|NULL", "b|bran|tin", "c|corn|NULL", "e|early|NULL", "n|nut|gold"},
	},
	"a rebuild with a required column": {
		atHub: "ALTER TABLE item ADD via TEXT NOT NULL DEFAULT 'till'; ALTER TABLE item RENAME name TO title",
		atNode: rebuildItems("title TEXT NOT NULL, price INTEGER, fax TEXT, via TEXT NOT NULL",
			"name, price, fax, 'till'"),
		work: "INSERT INTO item VALUES ('n', 'nut', 5, NULL, 'web');" +
			"UPDATE item SET price = 21, via = 'post' WHERE id = 'b';" +
			"DELETE FROM item WHERE id = 'c'",
		query: "SELECT id, title, price, via FROM item ORDER BY id",
		want:  []string{"a|apple|10|till", "b|bean|21|post", "e|early|1|till", "n|nut|5|web"},
	},
	"a rebuild that changes rows": {
		atHub: "ALTER TABLE item ADD UNIQUE (name); UPDATE item SET price = price * 2; DELETE FROM item WHERE id = 'c'",
		atNode: rebuildItems("name TEXT NOT NULL UNIQUE, price INTEGER, fax TEXT", "name, price * 2, fax") +
			"; DELETE FROM item WHERE id = 'c'",
		work:  "DELETE FROM item WHERE id = 'e'; UPDATE item SET name = 'bran' WHERE id = 'b'",
		query: "SELECT id, name, price FROM item ORDER BY id",
		want:  []string{"a|apple|20", "b|bran|40"},
	},
	"a column dropped": {
		atHub:  "ALTER TABLE item DROP COLUMN fax",
		atNode: rebuildItems("name TEXT NOT NULL, price INTEGER", "name, price"),
		work:   "INSERT INTO item VALUES ('n', 'nut', 5); UPDATE item SET name = 'apricot' WHERE id = 'a'",
		query:  "SELECT * FROM item ORDER BY id",
		want:   []string{"a|apricot|10", "b|bean|20", "c|corn|30", "e|early|1", "n|nut|5"},
	},
	"a table renamed and an index": {
		atHub:   "ALTER TABLE item RENAME TO ware; CREATE UNIQUE INDEX by_name ON ware (name)",
		rules:   strings.Replace(stallRules, "item:", "ware:", 1),
		renamed: []office.Rename{{Table: "item", To: "ware"}},
		work:    "UPDATE ware SET name = 'bran' WHERE id = 'b'",
		query:   "SELECT name FROM ware ORDER BY id",
		want:    []string{"apple", "bran", "corn", "early"},
	},
	"a table dropped": {
		atHub: "DROP TABLE kind",
		rules: strings.Replace(stallRules, "  kind: {send: all}\n", "", 1),
		work:  "UPDATE item SET name = 'bran' WHERE id = 'b'",
		query: "SELECT name FROM item ORDER BY id",
		want:  []string{"apple", "bran", "corn", "early"},
	},
	"new tables with rows": {
		atHub: `CREATE TABLE cause (id SERIAL, word TEXT); INSERT INTO cause (word) VALUES ('bruised');
			CREATE TABLE refund (id SERIAL, cause INTEGER REFERENCES cause (id), item TEXT REFERENCES item (id))`,
		rules: stallRules + "  cause: {send: all}\n  refund: {send: all}\n",
		work: `INSERT INTO cause (word) VALUES ('late');
			INSERT INTO refund (cause, item) SELECT id, CASE word WHEN 'late' THEN 'a' ELSE 'e' END FROM cause`,
		query: "SELECT word, item FROM cause LEFT JOIN refund ON cause = cause.id ORDER BY word",
		want:  []string{"bruised|e", "late|a"},
	},
	"a migration of data": {
		atHub: "UPDATE item SET price = price * 100 WHERE id <> 'e'; DELETE FROM item WHERE id = 'c';" +
			"INSERT INTO kind (word) VALUES ('fruit')",
		work:  "INSERT INTO kind (word) VALUES ('seed')",
		query: "SELECT id, price FROM item UNION ALL SELECT word, 0 FROM kind ORDER BY 1",
		want:  []string{"a|1000", "b|2000", "e|1", "fruit|0", "seed|0"},
	},
}

func (r release) migrateNode(db *fleettest.DB) {
	db.Script(spell(fleettest.SQLite, cmp.Or(r.atNode, r.atHub)) + noteRelease)
}

func (r release) migrateHub(f *fleettest.Fleet) {
	script := r.atHub
	if f.Engine == fleettest.SQLite {
		script = cmp.Or(r.atNode, script)
	}
	f.Load(cmp.Or(r.rules, stallRules))
	_, err := f.Hub.Setup(f.T.Context(), office.SetupOptions{
		Renamed: r.renamed,
		Tool:    func(context.Context) error { return f.HQ.Try(spell(f.Engine, script) + noteRelease) },
	})
	f.Must(err)
	if r.refresh {
		f.Must(f.Hub.Nodes.Refresh(f.T.Context(), "a"))
	}
	f.Cycle()
}

func TestAReleaseInEitherOrder(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for name, r := range releases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f, first := newStall(t, engine)
				last := f.Add("b")
				first.Write("INSERT INTO item VALUES ('e', 'early', 1, NULL)")
				r.migrateNode(first)
				first.Write(r.work)
				if err := f.SyncVia("a", f.Mailbox()); !errors.Is(err, node.ErrAhead) {
					t.Fatalf("the sync gave %v, and should wait for the hub", err)
				}
				f.Cycle()
				r.migrateHub(f)
				f.Sync("a")
				first.Expect(r.query, r.want...) // while its work is pending
				f.Settle(2)
				f.Expect()
				for _, db := range []*fleettest.DB{f.HQ, first, last} {
					db.Expect(r.query, r.want...)
					db.Expect("SELECT version FROM schema_migrations ORDER BY 1", "1", "2")
				}
				expectPending(f, 0)
				verified(f)
			})
		}
	})
}

func TestAReleaseThatComesInARefresh(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStall(t, engine)
		const data = "; INSERT INTO kind (word) VALUES ('fruit'); DELETE FROM item WHERE id = 'c';" +
			"UPDATE item SET name = 'bran' WHERE id = 'b'"
		r := releases["a column dropped"]
		r.atHub, r.atNode, r.refresh = r.atHub+data, r.atNode+data, true
		r.migrateNode(a)
		a.Write(r.work, "INSERT INTO kind (word) VALUES (NULL)")
		f.HQ.Write("INSERT INTO kind (word) VALUES (NULL)")
		r.migrateHub(f)
		f.Settle(2)
		f.Expect()
		f.HQ.Expect("SELECT name FROM item ORDER BY id", "apricot", "bran", "nut")
		f.HQ.Expect("SELECT count(*), count(word) FROM kind", "3|1")
		verified(f)
	})
}

func TestASumInARefreshIsNotAddedTwice(t *testing.T) {
	t.Parallel()
	rules := strings.Replace(stallRules, "item: {send: all", "item: {send: all, merge: {price: add}", 1)
	f := fleettest.New(t, fleettest.SQLite, spell(fleettest.SQLite, stall), rules)
	r := release{atHub: "UPDATE item SET price = price * 100", rules: rules, refresh: true}
	r.migrateNode(f.Add("a"))
	r.migrateHub(f)
	f.Settle(2)
	f.Expect("a open conflict")
	f.HQ.Expect("SELECT price FROM item ORDER BY id", "1000", "2000", "3000")
	verified(f)
}

func expectPending(f *fleettest.Fleet, want int) node.Status {
	f.T.Helper()
	n := f.Open("a")
	defer n.Close()
	status, err := n.Status(f.T.Context())
	f.Must(err)
	if status.Pending != want {
		f.T.Fatalf("node a has %d pending, want %d", status.Pending, want)
	}
	return status
}

const withBreed = "queen TEXT, jars INTEGER NOT NULL DEFAULT 0, breed TEXT"

func TestAReleaseWithoutAJournal(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		a.Write("UPDATE hive SET queen = 'before' WHERE id = 1")
		a.Script(rebuildHives("site TEXT, "+withBreed, "site, queen, jars, NULL"))
		a.Write("INSERT INTO hive VALUES (7, 'a', 'lane', 'after', 1, 'buckfast')",
			"UPDATE hive SET breed = 'mine' WHERE id = 3")
		f.Settle(1)
		f.HQ.Expect("SELECT queen FROM hive WHERE id IN (1, 7) ORDER BY id", "before", "after")
		f.Migrate("ALTER TABLE hive ADD breed TEXT; UPDATE hive SET breed = 'theirs' WHERE id IN (2, 3)", hiveRules)
		f.Settle(2)
		clash := f.Expect("a open conflict")[0]
		expectWritten(f, clash, "update hive 3 breed=mine")
		a.Expect("SELECT breed FROM hive ORDER BY id", "NULL", "theirs", "theirs", "buckfast")

		a.Script(rebuildHives("place TEXT, "+withBreed, "site, queen, jars, breed"))
		a.Write("UPDATE hive SET place = 'after' WHERE id = 2")
		wantError(t, f.SyncVia("a", f.Mailbox()), "hive.site", "once the hub has made the same change")
		expectPending(f, 1)
		f.Migrate("ALTER TABLE hive RENAME COLUMN site TO place", hiveRules)
		f.Cycle()
		f.Settle(1)
		f.Expect("a open conflict")
		f.HQ.Expect("SELECT place FROM hive ORDER BY id", "orchard", "after", "roof", "lane")
		verified(f)
	})
}

func TestWorkAfterAMigrationIsStillJudged(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStall(t, engine)
		r := releases["a rebuild with a required column"]
		r.migrateNode(a)
		a.Write("UPDATE item SET price = 9 WHERE id = 'a'")
		f.HQ.Write("UPDATE item SET price = 9 WHERE id = 'a'")
		f.Cycle()
		r.migrateHub(f)
		f.Settle(2)
		f.Expect("a open conflict")
		verified(f)
	})
}

func TestWorkThatLooksLikeTheReleaseIsKept(t *testing.T) {
	t.Parallel()
	f, a := newStall(t, fleettest.SQLite)
	r := releases["a rebuild with a required column"]
	r.rules = strings.Replace(stallRules, "item: {send: all", "item: {send: all, fill: {via: \"'till'\"}", 1)
	a.Write("UPDATE item SET price = 11 WHERE id = 'a'", "INSERT INTO item VALUES ('n', 'nut', 5, NULL)")
	n := f.Open("a")
	_, err := n.PreComms(t.Context())
	f.Must(errors.Join(err, n.Close()))
	r.migrateNode(a)
	// The table comes anew with that price, and without that row.
	a.Write("UPDATE item SET price = 10 WHERE id = 'a'", "DELETE FROM item WHERE id = 'n'")
	r.migrateHub(f)
	f.Settle(2)
	f.Expect()
	f.HQ.Expect("SELECT id, price FROM item ORDER BY id", "a|10", "b|20", "c|30")
	verified(f)
}

func TestAMigrationOfSumsIsNotAddedTwice(t *testing.T) {
	t.Parallel()
	rules := strings.Replace(stallRules, "item: {send: all", "item: {send: all, merge: {price: add}", 1)
	f := fleettest.New(t, fleettest.SQLite, spell(fleettest.SQLite, stall), rules)
	r := release{atHub: "UPDATE item SET price = price * 100", rules: rules}
	r.migrateNode(f.Add("a"))
	f.HQ.Write("UPDATE item SET price = 11 WHERE id = 'a'")
	r.migrateHub(f)
	f.Settle(2)
	f.Expect("a open conflict")
	f.HQ.Expect("SELECT price FROM item ORDER BY id", "1100", "2000", "3000")
	verified(f)
}

func TestANodeThatHasRunOnlyTheFirstOfTwoReleases(t *testing.T) {
	t.Parallel()
	f, a := newStall(t, fleettest.SQLite)
	const first = "ALTER TABLE item ADD tier TEXT; CREATE TABLE memo (id TEXT PRIMARY KEY)"
	a.Script(first + noteRelease)
	a.Write("UPDATE item SET tier = 'gold' WHERE id = 'a'", "INSERT INTO memo VALUES ('m')")
	f.Migrate(first+noteRelease, stallRules+"  memo: {send: all}")
	f.Cycle()
	f.Migrate("ALTER TABLE item RENAME tier TO grade; ALTER TABLE memo RENAME TO note",
		stallRules+"  note: {send: all}")
	f.Cycle()
	f.Settle(1)
	f.Expect()
	f.HQ.Expect("SELECT grade, note.id FROM item, note WHERE item.id = 'a'", "gold|m")
	verified(f)
}

func TestARebuildAfterTheHubsChangeHasCome(t *testing.T) {
	t.Parallel()
	f, a := newHives(t, fleettest.SQLite)
	b := f.Add("b")
	f.Migrate("ALTER TABLE hive ADD breed TEXT; INSERT INTO hive VALUES (4, 'b', 'lane', 'red', 0, 'carnica')",
		hiveRules)
	f.Settle(1)
	for _, db := range []*fleettest.DB{a, b} {
		db.Script(rebuildHives("site TEXT, "+withBreed, "site, queen, jars, NULL"))
	}
	a.Write("UPDATE hive SET jars = 11 WHERE id = 1")
	f.Settle(1)
	f.Expect("b open conflict") // its rebuild has wiped the hub's value
	f.HQ.Expect("SELECT jars, breed FROM hive WHERE id IN (1, 4) ORDER BY id", "11|NULL", "0|carnica")
}

func TestANodeWaitsForAllItsMigrationsButItsOwn(t *testing.T) {
	t.Parallel()
	f, a := newStall(t, fleettest.SQLite)
	r := releases["a column added and one renamed"]
	r.migrateNode(a)
	a.Write("CREATE TABLE till (n)", "INSERT INTO schema_migrations VALUES ('mine')", r.work)
	r.migrateHub(f)
	wantError(t, f.SyncVia("a", f.Mailbox()), "(mine)", "--own")
	if status := expectPending(f, 2); !strings.Contains(status.Problem, "waits for the hub") {
		t.Fatalf("the problem is %q", status.Problem)
	}
	n := f.Open("a")
	f.Must(errors.Join(n.KeepMigrations(t.Context()), n.Close()))
	f.Settle(1)
	f.HQ.Expect("SELECT tier FROM item WHERE id = 'n'", "gold")
}

func TestStatusCountsWritesToARebuiltTable(t *testing.T) {
	t.Parallel()
	f, a := newHives(t, fleettest.SQLite)
	a.Script(rebuildHives("site TEXT, queen TEXT, jars INTEGER NOT NULL DEFAULT 0", "site, queen, jars"))
	a.Write("UPDATE hive SET site = 'after' WHERE id = 2")
	expectPending(f, 1)
}

func TestLocalTables(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStall(t, engine)
		a.Write("INSERT INTO session VALUES ('u', 'shop')")
		f.HQ.Write("INSERT INTO schema_migrations VALUES ('2')")
		f.Add("b").Expect("SELECT version FROM schema_migrations", "1") // that which fits its schema
		f.Migrate("ALTER TABLE session RENAME who TO person; ALTER TABLE session ADD seen INTEGER NOT NULL DEFAULT 0",
			stallRules)
		f.Settle(1)
		a.Expect("SELECT token, person, seen FROM session", "u|shop|0")
		a.Expect("SELECT version FROM schema_migrations ORDER BY 1", "1", "2")
		f.HQ.Expect("SELECT person FROM session", "office")

		f.Migrate("DELETE FROM schema_migrations WHERE version = '2'", stallRules)
		f.Settle(1)
		a.Expect("SELECT version FROM schema_migrations", "1")
	})
}

func TestFillServesLateInserts(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStall(t, engine)
		a.Write("INSERT INTO item VALUES ('n', 'nut', 5, NULL)")
		script := "ALTER TABLE item ADD code TEXT NOT NULL DEFAULT ''; ALTER TABLE item ALTER code DROP DEFAULT"
		if engine == fleettest.SQLite {
			script = rebuildItems("name TEXT NOT NULL, price INTEGER, fax TEXT, code TEXT NOT NULL",
				"name, price, fax, ''")
		}
		withFill := func(sql string) string {
			return strings.Replace(stallRules, "item: {send: all",
				fmt.Sprintf("item: {send: all, fill: {code: %q}", sql), 1)
		}
		f.Load(withFill("till"))
		_, err := f.Hub.Setup(t.Context(), office.SetupOptions{Migration: script})
		wantError(t, err, "the fill of item.code does not compile")
		f.Migrate(script, withFill("upper(name) || (price + 1) || :node"))
		f.Settle(2)
		a.Write("INSERT INTO item VALUES ('o', 'oat', 5, NULL, 'given')")
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT code FROM item WHERE id > 'c' ORDER BY id", "NUT6a", "given")

		a.Write("INSERT INTO item VALUES ('p', 'pea', 5, NULL, 'given')")
		f.Migrate("ALTER TABLE item ADD via TEXT", strings.Replace(withFill("'till'"), "code:", "via:", 1))
		f.Cycle()
		f.Sync()
		a.Expect("SELECT via FROM item WHERE id = 'p'", "till") // while it is pending
	})
}

func TestSetupNamesANewTableOnce(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, hives+"; CREATE TABLE old (n)", hiveRules)
	named := func(script string) []string {
		isOther := func(warning string) bool { return !strings.Contains(warning, "in no rule") }
		return slices.DeleteFunc(f.Migrate(script, hiveRules).Warnings, isOther)
	}
	got := named("CREATE TABLE swarm (id INTEGER PRIMARY KEY)")
	if len(got) != 1 || !strings.Contains(got[0], "swarm") {
		t.Errorf("the warnings are %q", got)
	}
	if got := named(""); len(got) > 0 {
		t.Errorf("the second setup warns %q", got)
	}
}

func TestSetupRefusesAKeyThatIsAlwaysNull(t *testing.T) {
	t.Parallel()
	for _, script := range []string{
		"CREATE TABLE t (id SERIAL PRIMARY KEY, n)",
		"CREATE TABLE t (id INT PRIMARY KEY, n); INSERT INTO t (n) VALUES (1), (2)",
	} {
		f := fleettest.New(t, fleettest.SQLite, script, "")
		f.Load("tables: {t: {send: all}}")
		_, err := f.Hub.Setup(t.Context(), office.SetupOptions{})
		wantError(t, err, "the key of t (id) is always NULL", "INTEGER PRIMARY KEY")
	}
}
