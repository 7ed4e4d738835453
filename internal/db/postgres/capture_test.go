package postgres_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/db/postgres/pgbin"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

const (
	items = `CREATE TABLE item (id int PRIMARY KEY, owner int, note text);
		INSERT INTO item VALUES (1, 10, 'a'), (2, 20, 'b');`
	// idleTrigger makes capture go row by row.
	idleTrigger = `CREATE FUNCTION idle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER idle AFTER UPDATE ON item FOR EACH ROW EXECUTE FUNCTION idle();`
)

// bothWays runs a test on the table item, with its column owner logged, by statement and by row.
func bothWays(t *testing.T, test func(s *testHub)) {
	for name, extra := range map[string]string{"by statement": "", "by row": idleTrigger} {
		t.Run(name, func(t *testing.T) {
			s := newHub(t, items+extra)
			s.install(s.captured("item", "owner"))
			test(s)
		})
	}
}

func TestEveryKindOfStatementIsCaptured(t *testing.T) {
	bothWays(t, func(s *testHub) {
		s.logs("INSERT INTO item VALUES (3, 30); UPDATE item SET owner = 11 WHERE id = 1", "U[1 10]", "I[3]")
		s.logs("UPDATE item SET note = note")
		s.logs("UPDATE item SET id = 4 WHERE id = 3", "D[3 30]", "I[4]")
		s.logs("INSERT INTO item VALUES (4, 40), (5, 50) ON CONFLICT (id) DO UPDATE SET owner = excluded.owner",
			"U[4 30]", "I[5]")
		s.logs("WITH gone AS (DELETE FROM item WHERE id = 5 RETURNING id) INSERT INTO item SELECT id, 51 FROM gone",
			"D[5 50]", "I[5]")
		s.logs("DELETE FROM item WHERE id > 2", "D[4 40]", "D[5 51]")
		s.logs("UPDATE item SET owner = 12 WHERE id = 1; TRUNCATE item; INSERT INTO item VALUES (1)",
			"U[1 11]", "D[1 12]", "I[1]", "D[2 20]")
		s.equal(s.lapsed(), []string{})
		connect(s, pgtest.As(s.url, "postgres")).do("SET session_replication_role = replica; DELETE FROM item")
		s.equal(s.cycle(), []string{"D[1 <nil>]"})
	})
}

func TestALateCommitIsInALaterCycle(t *testing.T) {
	s := newHub(t, items)
	s.capture.Watched = []*schema.Table{s.schema.Table("item")}
	s.install(s.captured("item", "owner"))
	touched := func() (names []string) {
		s.in(engine.Snapshot, func(tx engine.Tx) { names = must(tx.Touched(false)) })
		return names
	}
	slow := connect(t, s.url)
	slow.do("BEGIN; UPDATE item SET owner = 0 WHERE id = 1")
	s.logs("UPDATE item SET owner = 0 WHERE id = 2", "U[2 20]")
	s.equal(touched(), []string{"item"})
	s.equal(touched(), []string{})
	s.in(engine.Snapshot, func(tx engine.Tx) {
		slow.do("COMMIT")
		check(tx.Consume(s.capture.Tables[0]))
		s.equal(must(tx.Touched(false)), []string{})
	})
	s.equal(s.cycle(), []string{"U[1 10]"})
	s.equal(touched(), []string{"item"})
}

func TestNestedWritesComeInTheOrderInWhichTheyHappened(t *testing.T) {
	s := newHub(t, items)
	s.install(s.captured("item", "owner"))
	s.do(`CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			UPDATE item SET owner = owner + 1 WHERE id = new.id + 1 AND pg_trigger_depth() = 1; RETURN NULL; END $$;
		CREATE TRIGGER bump AFTER INSERT OR UPDATE ON item FOR EACH ROW EXECUTE FUNCTION bump()`)
	s.logs("INSERT INTO item VALUES (5, 50), (6, 60)", "I[5]", "I[6]", "U[6 60]")
	s.in(engine.Read, func(tx engine.Tx) { s.equal(must(tx.NeedsReinstall(s.capture)), true) })
	s.install(s.capture.Tables...)
	s.in(engine.Read, func(tx engine.Tx) { s.equal(must(tx.NeedsReinstall(s.capture)), false) })
	s.logs("UPDATE item SET owner = 100 WHERE id < 3", "U[1 10]", "U[2 20]", "U[2 100]")
	s.logs("INSERT INTO item VALUES (8, 80), (9, 90); DELETE FROM item WHERE id = 9; INSERT INTO item VALUES (9, 0)",
		"I[8]", "I[9]", "U[9 90]", "D[9 91]", "I[9]")
}

func TestKeysThatSwapAndCascadesThatMeet(t *testing.T) {
	s := newHub(t, `CREATE TABLE item (id int PRIMARY KEY DEFERRABLE, owner int);
		INSERT INTO item VALUES (1, 10), (2, 20);
		CREATE TABLE place (id int PRIMARY KEY); INSERT INTO place VALUES (7);
		CREATE TABLE trip (id int PRIMARY KEY,
			a int REFERENCES place ON DELETE SET NULL, b int REFERENCES place ON DELETE SET NULL);
		INSERT INTO trip VALUES (1, 7, 7)`)
	s.install(s.captured("item", "owner"), s.captured("trip", "a", "b"))
	s.logs("UPDATE item SET id = 3 - id", "D[1 10]", "I[1]", "D[2 20]", "I[2]")
	s.logs("DELETE FROM place", "U[1 7 7]", "U[1 <nil> 7]")
}

func TestPartitions(t *testing.T) {
	s := newHub(t, `CREATE SCHEMA "Field Work"; SET search_path = "Field Work";
		CREATE TABLE sale (id int, year int, note text, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
		CREATE TABLE one PARTITION OF sale FOR VALUES IN (1);
		CREATE TABLE two (note text, year int NOT NULL, id int NOT NULL);
		ALTER TABLE sale ATTACH PARTITION two FOR VALUES IN (2)`)
	const name = "Field Work.sale"
	s.equal(len(s.schema.Tables), 1)
	sale := s.schema.Table(name)
	s.capture.Watched = []*schema.Table{sale}
	s.install(s.captured(name, "note"))
	s.in(engine.ReadWrite, func(tx engine.Tx) {
		check(tx.Write([]engine.Write{insert(sale, 1, 1, "a"), insert(sale, 2, 2, "b")}))
		s.equal(must(tx.Inspect(`SELECT * FROM "Field Work".one`)).Reads, []string{name})
		s.equal(must(tx.Touched(false)), []string{name})
	})
	s.logs("UPDATE two SET note = 'c'", "I[1 1]", "I[2 2]", "U[2 2 b]")
	s.in(engine.Read, func(tx engine.Tx) { s.equal(must(tx.Touched(true)), []string{name}) })
	s.logs("UPDATE sale SET year = 2 WHERE id = 1", "D[1 1 a]", "I[1 2]")
	s.logs("INSERT INTO one VALUES (3, 1, 'd'); TRUNCATE two", "D[1 2 a]", "D[2 2 c]", "I[3 1]")
	s.logs("TRUNCATE sale", "D[3 1 d]")
	s.equal(s.lapsed(), []string{})
	for _, change := range []string{
		"CREATE TABLE three PARTITION OF sale FOR VALUES IN (3)",
		"ALTER TABLE sale DETACH PARTITION three; ALTER TABLE sale ATTACH PARTITION three FOR VALUES IN (3)",
		"ALTER TABLE sale DETACH PARTITION three",
	} {
		s.do(change)
		s.equal(s.lapsed(), []string{name})
		s.install(s.capture.Tables...)
		s.equal(s.lapsed(), []string{})
	}
	s.logs("INSERT INTO three VALUES (9, 3)")
}

func TestATruncateDuringACycleFailsIt(t *testing.T) {
	s := newHub(t, items)
	s.install(s.captured("item"))
	tx := s.begin(engine.Snapshot)
	s.do("TRUNCATE item")
	s.equal(selected(tx, engine.Selection{Table: s.schema.Table("item")}), [][]any{})
	s.is(tx.Commit(), engine.ErrTransient)
}

func TestOtherMigrationToolsKeepWorking(t *testing.T) {
	const writes = "INSERT INTO item VALUES (3); UPDATE item SET id = 4 WHERE id = 3; DELETE FROM item WHERE id = 4"
	for change, lapses := range map[string]bool{
		"ALTER TABLE item DROP note":                        false,
		"ALTER TABLE item RENAME note TO remark":            false,
		"ALTER TABLE item ADD extra int":                    false,
		"ALTER TABLE item ALTER note TYPE varchar":          false,
		"VACUUM FULL item":                                  false,
		"ALTER TABLE item DROP owner":                       true,
		"ALTER TABLE item RENAME owner TO keeper":           true,
		"ALTER TABLE item ALTER id TYPE bigint":             true,
		"ALTER TABLE item ALTER owner TYPE json USING '{}'": true,
		"ALTER TABLE item ALTER note TYPE text USING 'x'":   true,
		"ALTER TABLE item DROP note, ADD note text":         true,

		"ALTER TABLE item DISABLE TRIGGER USER; ALTER TABLE item ENABLE TRIGGER USER":                   true,
		"ALTER TABLE item RENAME id TO k; INSERT INTO item VALUES (9); ALTER TABLE item RENAME k TO id": true,
		"CREATE TABLE new (LIKE item INCLUDING ALL); DROP TABLE item; ALTER TABLE new RENAME TO item":   true,
		"BEGIN ISOLATION LEVEL REPEATABLE READ; TRUNCATE item; COMMIT":                                  true,
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(s *testHub) {
				fingerprint := func() (digest string) {
					s.in(engine.Read, func(tx engine.Tx) { digest = must(tx.Fingerprint()) })
					return digest
				}
				before := fingerprint()
				s.do(writes + "; ANALYZE item") // and so the session has its plans
				s.cycle()
				s.equal(fingerprint(), before)
				s.do(change)
				s.do(writes)
				s.equal(fingerprint() != before, true)
				s.equal(len(s.lapsed()) > 0, lapses)
				if !lapses {
					s.logs("UPDATE item SET owner = 0 WHERE id = 1",
						"U[1 10]", "I[3]", "D[3 <nil>]", "I[4]", "D[4 <nil>]")
				}
			})
		})
	}
}

func TestAlterKeepsLoggingThroughRenames(t *testing.T) {
	bothWays(t, func(s *testHub) {
		s.in(engine.Migrate, func(tx engine.Tx) {
			alter := func(statement string, unlogged []string, renames ...engine.Rename) {
				s.Helper()
				gotRenames, gotUnlogged, err := tx.Alter(statement, s.capture)
				s.equal([]any{gotRenames, gotUnlogged, err}, []any{renames, unlogged, nil})
			}
			alter("ALTER TABLE item RENAME owner TO keeper", nil,
				engine.Rename{Table: "item", Column: "owner", To: "keeper"})
			alter("ALTER TABLE item RENAME TO thing", nil, engine.Rename{Table: "item", To: "thing"})
			alter("ALTER TABLE thing DROP note", nil)
			alter("UPDATE thing SET keeper = 0 WHERE id = 1", nil)
			alter("ALTER TABLE thing ALTER keeper TYPE int USING keeper + 1", []string{"thing"})
		})
		s.describe()
		s.install(s.captured("thing", "keeper"))
		s.equal(s.cycle(), []string{"U[1 10]"})
	})
}

func TestAlterSeesThroughARebuild(t *testing.T) {
	s := newHub(t, items+"CREATE SCHEMA other")
	s.install(s.captured("item", "owner"))
	var reported []any
	s.in(engine.Migrate, func(tx engine.Tx) {
		for _, statement := range []string{
			"SET search_path = other", "CREATE TABLE extra ()", "ALTER TABLE public.item RENAME TO old",
			"CREATE TABLE public.item (LIKE public.old INCLUDING ALL)", "ALTER TABLE public.old RENAME TO older",
			"DROP TABLE public.older",
		} {
			renames, unlogged, err := tx.Alter(statement, s.capture)
			check(err)
			if len(renames)+len(unlogged) > 0 {
				reported = append(reported, renames, unlogged)
			}
		}
		s.equal(must(tx.Describe()).Table("other.extra") != nil, true)
		check(tx.Install(s.capture))
	})
	s.equal(reported, []any{
		[]engine.Rename{{Table: "item", To: "old"}}, []string(nil),
		[]engine.Rename{{Table: "old", To: "item"}}, []string{"item"},
	})
	s.logs("INSERT INTO item VALUES (1)", "I[1]")
}

func TestInstallKeepsEntriesThroughAChangeOfType(t *testing.T) {
	s := newHub(t, items)
	s.install(s.captured("item", "owner", "note"))
	s.do("UPDATE item SET owner = 0; ALTER TABLE item ALTER owner TYPE bigint, ALTER note TYPE int USING id * 7")
	s.describe()
	tested := s.captured("item", "owner", "note")
	tested.Tests = []string{"item.note > 10 -- a comment"}
	s.install(tested)
	s.equal(s.cycle(), []string{"U[1 10 7 0]", "U[2 20 14 1]"})
}

func TestOldValuesAreTestedUnderTheirColumnsCollation(t *testing.T) {
	s := newHub(t, `CREATE TABLE word (id int PRIMARY KEY, text text COLLATE "POSIX");
		INSERT INTO word VALUES (1, 'a')`)
	word := s.captured("word", "text")
	word.Tests = []string{`COLLATION FOR (text) = '"POSIX"'`}
	s.install(word)
	s.logs("DELETE FROM word", "D[1 a 1]")
}

func TestApplicationsWriteAndSeeNothingOfSatchels(t *testing.T) {
	s := newHub(t, items+`ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO PUBLIC`)
	connect(t, pgtest.As(s.url, "postgres")).do("DROP ROLE IF EXISTS clerk; CREATE ROLE clerk LOGIN")
	leased := s.captured("item", "owner")
	leased.Leased = true
	s.capture.Watched = []*schema.Table{leased.Table}
	s.install(leased)
	s.do("GRANT ALL ON item TO clerk; INSERT INTO satchel_blocks VALUES (1, 'item', 100, 200)")

	clerk := connect(t, pgtest.As(s.url, "clerk"))
	clerk.do("SET satchel.writer = 7; SET search_path = ''; " +
		"INSERT INTO public.item SELECT id FROM public.satchel_next_id WHERE name = 'item'")
	const permitted = `SELECT relname FROM pg_class WHERE relname LIKE 'satchel%'
			AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE')
		UNION ALL SELECT proname FROM pg_proc WHERE proname LIKE 'satchel%'
			AND has_function_privilege(oid, 'EXECUTE')`
	s.equal(clerk.do(permitted), "satchel_next_id satchel_next_id")
	s.in(engine.ReadWrite, func(tx engine.Tx) {
		check(tx.Savepoint())
		check(tx.Attribute(engine.Writer{Node: 7}))
		check(tx.Undo())
		check(tx.Write([]engine.Write{remove(leased.Table, 1)}))
		check(tx.Attribute(engine.Writer{}))
	})
	s.equal(s.cycle(), []string{"D[1 10]@7", "I[100]"})

	s.in(engine.Migrate, func(tx engine.Tx) { check(tx.Uninstall()) })
	const left = `SELECT relname FROM pg_class WHERE relname ~ 'satchel'
		UNION SELECT proname FROM pg_proc WHERE proname ~ 'satchel'`
	s.equal(s.do(left), "")
	clerk.do("DELETE FROM public.item")
}

func TestARestoredBackupGoesOnCapturing(t *testing.T) {
	s := newHub(t, "CREATE TABLE first (id int PRIMARY KEY); DROP TABLE first;"+items)
	s.install(s.captured("item", "owner"))
	s.do("DELETE FROM item WHERE id = 1")
	path, url := filepath.Join(t.TempDir(), "backup"), pgtest.Start(t)
	check(s.db.Backup(t.Context(), path))
	if err := s.db.Backup(t.Context(), path); err == nil || !strings.Contains(err.Error(), "exists") {
		t.Errorf("a second backup to one file gave %v", err)
	}
	if output, err := exec.Command(must(pgbin.Find("pg_restore")), "-d", url, path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	restored := &testHub{app: connect(t, url), db: must(postgres.Open(t.Context(), url)), capture: s.capture}
	defer restored.db.Close()
	restored.logs("DELETE FROM item", "D[1 10]", "D[2 20]")
	s.equal(restored.lapsed(), []string{})
}

func TestEntriesOfSomeKeys(t *testing.T) {
	for declared, keys := range map[string][2]string{
		"integer":      {"1", "2"},
		"text":         {"a", "A"},
		"char(4)":      {"a", "b"},
		"bytea":        {`\x00`, `\x01`},
		"numeric(6,2)": {"1.5", "15"},
		"real":         {"0.1", "0.2"},
		"timestamptz":  {"2030-01-31 09:05:00.25+02", "2030-01-31 09:05:00.25+00"},
		"uuid":         {"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		"inet":         {"192.0.2.1", "192.0.2.2"},
		"integer[]":    {"{1,2}", "{1}"},
		"mood":         {"glad", "sad"},
	} {
		t.Run(declared, func(t *testing.T) {
			s := newHub(t, "CREATE TYPE mood AS ENUM ('glad', 'sad'); "+
				"CREATE TABLE t (k "+declared+" PRIMARY KEY, n integer)")
			c := s.captured("t")
			s.install(c)
			s.do("INSERT INTO t VALUES ('" + keys[0] + "', 1), ('" + keys[1] + "', 2); UPDATE t SET n = -n")
			s.in(engine.Read, func(tx engine.Tx) {
				for _, key := range selected(tx, engine.Selection{Table: c.Table, Columns: c.Table.Key}) {
					var got [][]any
					c.Keys = [][]any{key}
					check(tx.Entries(c, 0, func(e engine.Entry) error {
						got = append(got, e.Row)
						return nil
					}))
					s.equal(got, [][]any{key, key})
				}
			})
		})
	}
}
