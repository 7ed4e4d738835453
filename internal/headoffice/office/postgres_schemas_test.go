package office_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

// needsPostgres skips a test on a server older than a major version.
func needsPostgres(f *fleettest.Fleet, version string) {
	f.T.Helper()
	if f.HQ.Text("SELECT current_setting('server_version_num')::int / 10000 < "+version) == "true" {
		f.T.Skip("it needs PostgreSQL " + version)
	}
}

// quiet fails a test if anything has warned, as a lapse of capture does.
func quiet(f *fleettest.Fleet) {
	f.T.Helper()
	if warnings := f.Warnings(); len(warnings) > 0 {
		f.T.Fatalf("warnings: %q", warnings)
	}
}

func TestPostgresSendsAnyTypeAsText(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE EXTENSION ltree; CREATE EXTENSION hstore;
		CREATE TYPE address AS (street text, floor int);
		CREATE TABLE shelf (path ltree PRIMARY KEY, zone ltree, at point DEFAULT '1, 2',
			tags hstore, worth money, home address);
		INSERT INTO shelf VALUES ('a.x', 'a', '(0.1,0)', 'k=>v', 5, ('High St', 1)),
			('b.x', 'b', NULL, NULL, NULL, NULL)`,
		"tables: {shelf: {send: {param: name, by: zone}}}")
	a, b := f.Add("a"), f.Add("b")
	same := func() {
		t.Helper()
		f.Settle(1)
		for _, node := range f.Names {
			f.Same(node, "shelf", `SELECT path::text, zone::text, at::text, tags::text, worth::text, home::text
				FROM shelf WHERE zone = :node`)
		}
	}
	a.Write("UPDATE shelf SET at = '3, 4', tags = 'z=>1', worth = 1200.5, home = '(,2)'",
		"INSERT INTO shelf (path, zone) VALUES ('a.y', 'a')")
	b.Write("UPDATE shelf SET tags = 'broken'")
	same()
	f.Expect("b open constraint")
	a.Expect("SELECT * FROM shelf ORDER BY path", `a.x|a|(3,4)|"z"=>"1"|$1,200.50|(,2)`, "a.y|a|(1,2)|NULL|NULL|NULL")

	f.HQ.Write("UPDATE shelf SET zone = 'b' WHERE path = 'a.y'", "UPDATE shelf SET at = '(5,5)' WHERE path = 'a.x'")
	a.Write("UPDATE shelf SET at = '(6,6)' WHERE path = 'a.x'")
	same()
	f.Expect("b open constraint", "a open conflict")
	quiet(f)

	// Every value has a new text, although no row is written.
	f.HQ.Write("ALTER TYPE address ADD ATTRIBUTE town text")
	same()
	a.Expect("SELECT home FROM shelf", "(,2,)")
	verified(f)
}

func TestPostgresSendsGeometriesAndVectors(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, "", "")
	if f.HQ.Text("SELECT count(*) FROM pg_available_extensions WHERE name IN ('postgis', 'vector')") != "2" {
		t.Skip("it needs PostGIS and pgvector")
	}
	admin := *f.HQ
	admin.Address = pgtest.As(f.HQ.Address, "postgres")
	admin.Script("CREATE EXTENSION postgis; CREATE EXTENSION vector")
	f.HQ.Write(`CREATE TABLE farm (id int PRIMARY KEY, gate geometry(Point, 4326), land geography, look vector(2));
		CREATE INDEX ON farm USING gist (gate); CREATE INDEX ON farm USING hnsw (look vector_l2_ops);
		INSERT INTO farm VALUES (1, 'POINT(1 2)', 'LINESTRING(0 0, 1 1)', '[0.1,2]')`)
	f.Setup("tables: {farm: {send: all}}")
	a := f.Add("a")
	a.Write("UPDATE farm SET gate = 'POINT(3 4.5)', look = '[3, 0.25]'")
	for _, bad := range []string{"2, 'POINT(', NULL", "3, 'LINESTRING(0 0, 1 1)', NULL", "4, NULL, '[1,2,3]'"} {
		a.Write("INSERT INTO farm (id, gate, look) VALUES (" + bad + ")")
	}
	f.Settle(1)
	f.Expect("a open constraint", "a open constraint", "a open constraint")
	f.HQ.Expect("SELECT ST_AsEWKT(gate), look::text FROM farm", "SRID=4326;POINT(3 4.5)|[3,0.25]")
	f.HQ.Write("UPDATE farm SET land = 'POINT(9 9)'", "INSERT INTO farm SELECT 9, gate, land, look FROM farm")
	a.Write("DELETE FROM farm WHERE id = 1")
	f.Settle(1)
	f.Same("a", "farm", "SELECT id, gate::text, land::text, look::text FROM farm")
	a.Expect("SELECT count(*) FROM farm", "2")
	quiet(f)
	verified(f)
}

func TestPostgresCastsAGeneratedColumn(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE TABLE trip (id int PRIMARY KEY, hours float8,
			minutes int NOT NULL GENERATED ALWAYS AS (hours * 60) STORED CHECK (minutes >= hours),
			days float8 GENERATED ALWAYS AS (hours / 24) STORED);
		INSERT INTO trip VALUES (1, 0.51)`, "tables: {trip: {send: all}}")
	a := f.Add("a")
	a.Expect("SELECT minutes FROM trip", "31")
	a.Write("UPDATE trip SET hours = 48.01") // the old minutes would fail the check
	a.Write("UPDATE trip SET hours = 48")
	a.Expect("SELECT days FROM trip", "2")
	f.Settle(1)
	a.Expect("SELECT minutes FROM trip", "2880")
	verified(f)
}

func TestPostgresVirtualColumns(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, "", "")
	needsPostgres(f, "18")
	f.HQ.Write(`CREATE TABLE crate (id int PRIMARY KEY, n int, word text,
			twice int GENERATED ALWAYS AS (n * 2), loud text GENERATED ALWAYS AS (upper(word)));
		CREATE TABLE slip (id int PRIMARY KEY, code text, n int,
			rep text GENERATED ALWAYS AS (lower(left(code, 1 / n))));
		INSERT INTO crate VALUES (1, 1, 'x'), (2, 2, 'y'); INSERT INTO slip VALUES (1, 'A1', 1), (2, 'A2', 1)`)
	f.Setup("tables: {crate: {send: all}, slip: {send: {param: name, by: rep}, accept: none}}")
	a := f.Add("a")
	f.Add("b")
	same := func() {
		t.Helper()
		f.Settle(1)
		for _, node := range f.Names {
			f.Same(node, "crate", "SELECT * FROM crate")
			f.Same(node, "slip", "SELECT * FROM slip WHERE rep = :node")
		}
	}
	f.HQ.Write("UPDATE crate SET n = 5, word = 'z' WHERE id = 1", "UPDATE slip SET code = 'B1' WHERE id = 1")
	a.Write("UPDATE crate SET word = 'w' WHERE id = 2", "INSERT INTO crate (id, n, word) VALUES (3, 3, 'v')")
	same()
	a.Expect("SELECT twice, loud FROM crate ORDER BY id", "10|Z", "4|W", "6|V")
	f.HQ.Write("DELETE FROM crate WHERE id = 1", "DELETE FROM slip WHERE id = 1")
	same()
	f.HQ.Write("TRUNCATE slip")
	same()
	f.Expect()
	quiet(f)

	// A row that cannot be computed can still be written, and a new expression reaches the nodes.
	f.HQ.Write("INSERT INTO slip VALUES (3, 'A3', 0)", "UPDATE slip SET n = 1")
	f.HQ.Write("ALTER TABLE crate ALTER loud SET EXPRESSION AS (upper(word) || '!')")
	same()
	verified(f)
}

func TestPostgresConstraintsThatOldRowsBreak(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE TABLE team (id int PRIMARY KEY);
		CREATE TABLE player (id int PRIMARY KEY, team int, age int);
		INSERT INTO team VALUES (1); INSERT INTO player VALUES (1, 1, 20), (2, 7, -1);
		ALTER TABLE player ADD FOREIGN KEY (team) REFERENCES team ON DELETE CASCADE NOT VALID,
			ADD CHECK (age > 0) NOT VALID`,
		"tables: {team: {send: all}, player: {send: {follow: team}}}")
	a := f.Add("a")
	f.HQ.Write("INSERT INTO team VALUES (7)")
	f.Settle(1)
	a.Expect("SELECT * FROM player ORDER BY id", "1|1|20", "2|7|-1")
	a.Write("DELETE FROM team WHERE id = 1")
	f.Settle(1)
	f.Expect()
	a.Expect("SELECT id FROM player", "2")
	verified(f)
}

func TestPostgresKeysThatIgnoreCase(t *testing.T) {
	t.Parallel()
	for name, declared := range map[string]string{"citext": `citext`, "collation": "text COLLATE caseless"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, fleettest.SQLite, "SELECT 1", "")
			f.Engine, f.HQ.Address = fleettest.Postgres, pgtest.StartWith(t, "TEMPLATE template0 LC_CTYPE 'C.UTF-8'")
			create := "CREATE EXTENSION citext"
			if name == "collation" {
				if f.HQ.Text("SELECT count(*) FROM pg_collation WHERE collname LIKE '%-x-icu'") == "0" {
					t.Skip("it needs a server that was built with ICU")
				}
				create = "CREATE COLLATION caseless " +
					"(provider = icu, locale = '@colStrength=secondary', deterministic = false)"
			}
			f.HQ.Write(create, strings.ReplaceAll(`CREATE TABLE member (login WORD PRIMARY KEY, rep WORD, n int);
				CREATE TABLE post (id int PRIMARY KEY, login WORD REFERENCES member);
				INSERT INTO member VALUES ('Bob', 'A', 0), ('Éva', 'a', 0), ('Cy', 'b', 0);
				INSERT INTO post VALUES (1, 'BOB'), (2, 'Éva'), (3, 'cy')`, "WORD", declared))
			f.Setup("tables: {member: {send: {param: desk, by: rep}}, post: {send: {follow: member}}}")
			a := f.Add("a", "desk=a")
			f.Add("b", "desk=b", "desk=Ørje")
			same := func() {
				t.Helper()
				f.Settle(1)
				for node, desks := range map[string]string{"a": "('a')", "b": "('b', 'Ørje')"} {
					f.Same(node, "member", "SELECT * FROM member WHERE rep IN "+desks)
					f.Same(node, "post", "SELECT post.* FROM post JOIN member USING (login) WHERE rep IN "+desks)
				}
				verified(f)
			}
			same()
			a.Write("INSERT INTO post VALUES (10, 'bOb')", "UPDATE member SET n = 1 WHERE login = 'bob'")
			a.Write("INSERT INTO member VALUES ('Åse', 'a', 0)", "INSERT INTO post VALUES (11, 'ÅSE')")
			a.Write("INSERT INTO member VALUES ('CY', 'a', 5)")
			same()
			f.Expect("a open collision")
			f.HQ.Expect("SELECT login, n FROM member WHERE n > 0", "Bob|1")

			f.HQ.Write("UPDATE member SET login = 'BOB' WHERE login = 'bob'",
				"UPDATE member SET rep = 'A' WHERE login = 'CY'")
			same()
			a.Write("UPDATE member SET login = 'cY' WHERE login = 'cy'")
			same()
			f.HQ.Expect("SELECT login FROM member WHERE login = 'cy'", "cY")

			f.HQ.Write("INSERT INTO post VALUES (4, 'éVA')")
			same()
			f.HQ.Write("UPDATE member SET login = 'éva' WHERE login = 'ÉVA'")
			same()
			f.HQ.Write("UPDATE member SET rep = 'øRJE' WHERE login = 'ÉVA'")
			same()
			f.Node("b").Write("UPDATE member SET n = 2 WHERE login = 'éva'", "DELETE FROM post WHERE id = 2")
			same()
			f.HQ.Expect("SELECT id FROM post JOIN member USING (login) WHERE n = 2", "4")
			f.Expect("a open collision")
			quiet(f)
		})
	}
}

func TestNodesAcceptWhatAHubTriggerMends(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		trigger := `CREATE TRIGGER mend BEFORE INSERT ON page WHEN new.slug IS NULL BEGIN
			INSERT INTO page VALUES (new.id, new.title, lower(new.title), length(new.title)); SELECT RAISE(IGNORE); END`
		if engine == fleettest.Postgres {
			trigger = `CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql AS
					'BEGIN NEW.slug := lower(NEW.title); NEW.size = length(NEW.title); RETURN NEW; END';
				CREATE TRIGGER mend BEFORE INSERT ON page FOR EACH ROW EXECUTE FUNCTION mend()`
		}
		f := fleettest.New(t, engine, `CREATE TABLE note (id text PRIMARY KEY, size int NOT NULL CHECK (size > 0));
			CREATE TABLE page (id text PRIMARY KEY, title text NOT NULL, slug text NOT NULL,
				size int NOT NULL DEFAULT 0 CHECK (size = length(title)));`+trigger,
			"tables: {page: {send: all}, note: {send: all}}")
		a := f.Add("a")
		wantError(t, a.Try("INSERT INTO note VALUES ('n', NULL)"), "NOT NULL")
		wantError(t, a.Try("INSERT INTO note VALUES ('n', 0)"), "CHECK")
		if engine == fleettest.Postgres {
			wantError(t, a.Try("INSERT INTO page (id) VALUES ('p')"), "page.title")
		}
		a.Write("INSERT INTO page (id, title) VALUES ('p', 'Home')")
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT * FROM page", "p|Home|home|4")
		verified(f)
	})
}

func TestPostgresViewsThatStayAreNamed(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE TABLE call (id int PRIMARY KEY, at timestamp, n int);
		CREATE SCHEMA far; CREATE VIEW far.calls AS SELECT id FROM call;
		CREATE VIEW plain AS SELECT id FROM call WHERE n > 0;
		CREATE VIEW layered AS SELECT id FROM plain;
		CREATE VIEW total AS SELECT sum(n) FROM call;
		CREATE VIEW grouped AS SELECT n FROM call GROUP BY n;
		CREATE VIEW days AS SELECT at::date FROM call;
		CREATE MATERIALIZED VIEW kept AS SELECT id FROM call`, "")
	warnings := f.Setup("tables: {call: {send: all}}").Warnings
	for _, want := range []string{
		"far.calls: it is not on the search path", "layered: it uses the view plain", "total: it uses sum()",
		"grouped: it uses GROUP BY", "days: it uses a cast to date", "kept: it is materialised",
	} {
		if !slices.ContainsFunc(warnings, func(warning string) bool { return strings.Contains(warning, want) }) {
			t.Errorf("no warning has %q: %q", want, warnings)
		}
	}
	f.Add("a").Expect("SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT LIKE 'satchel%'", "plain")
}
