package hubdb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// family has the captured table t, with a child, and the watched table w.
func family(t *testing.T) (*hub, engine.Captured) {
	h := newHub(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, spare, v TEXT, x INT);
		CREATE UNIQUE INDEX i ON t (lower(v)) WHERE x > 0;
		CREATE TABLE child (t REFERENCES t ON DELETE CASCADE); CREATE TABLE w (a);
		INSERT INTO t VALUES (1, 0, 'a', 1), (2, 0, 'b', 2); INSERT INTO child VALUES (1)`)
	c := h.Captured(1, "t", 2)
	h.Install(engine.Capture{Tables: []engine.Captured{c}, Watched: []*schema.Table{h.Table("w")}})
	return h, c
}

func TestLapses(t *testing.T) {
	for sql, want := range map[string]string{
		"VACUUM; ANALYZE":                         "same [] false",
		"DROP TRIGGER satchel_hub_log_1_delete":   "new [t] false",
		"DROP TRIGGER satchel_hub_watch_1_update": "new [w] false",
		"DROP TRIGGER satchel_hub_log_1_delete; " +
			"CREATE TRIGGER satchel_hub_log_1_delete BEFORE DELETE ON t BEGIN SELECT 1; END": "new [t] false",
		"DELETE FROM satchel_log_1":                                  "new [t] false",
		"DROP TABLE satchel_log_1":                                   "new [t] false",
		"DELETE FROM satchel_watched":                                "new [w] false",
		"DELETE FROM satchel_installed":                              "new [t w] false",
		"DROP TABLE satchel_writer":                                  "new [] true",
		"CREATE UNIQUE INDEX j ON t (x)":                             "new [t] false",
		"CREATE INDEX j ON t (x); DROP INDEX i; ALTER TABLE t ADD y": "new [] false",
		`ALTER TABLE t RENAME v TO "new v"; ALTER TABLE t RENAME x TO y; ALTER TABLE t RENAME id TO k`: "new [] false",
		"ALTER TABLE t RENAME TO u; ALTER TABLE w RENAME TO z":                                         "new [] false",
		"ALTER TABLE t RENAME TO u; CREATE TABLE t (id INTEGER PRIMARY KEY, spare, v, x)":              "new [t] false",
		"CREATE TRIGGER u AFTER INSERT ON T BEGIN SELECT RAISE(ABORT, 'fail'); END":                    "new [] true",
		"CREATE TRIGGER u AFTER INSERT ON t BEGIN SELECT raise ( ignore ); END":                        "new [t] true",
		"CREATE TRIGGER u AFTER INSERT ON t BEGIN SELECT RAISE(FAIL, 'no'); END":                       "new [t] true",
	} {
		h, _ := family(t)
		state := func(before string) string {
			tx := h.Begin(engine.Read)
			defer tx.Rollback()
			outranked, err := tx.NeedsReinstall(h.Capture)
			h.Must(err)
			return fmt.Sprint(map[bool]string{true: "same ", false: "new "}[h.Fingerprint() == before], h.Lapsed(),
				outranked)
		}
		before := h.Fingerprint()
		h.App(sql)
		h.Equal(sql, state(before), want)
		if !strings.Contains(sql, "RENAME") {
			h.Install(h.Capture)
			h.Equal("Install after "+sql, state(h.Fingerprint()), "same [] false")
		}
	}
}

func TestCaptureOutlivesARename(t *testing.T) {
	h, c := family(t)
	h.App(`ALTER TABLE t RENAME v TO "new v"; ALTER TABLE t RENAME TO u; REPLACE INTO u VALUES (3, 0, 'A', 3)`)
	c.Table = h.Captured(1, "u").Table
	h.Equal("log", h.Log(c), "-(1, 'a') +3")
	if err := h.Begin(engine.ReadWrite).Install(h.Capture); err == nil {
		t.Error("triggers were made for a table that is gone")
	}
}

func TestAlter(t *testing.T) {
	const body = " (id INTEGER PRIMARY KEY, spare, v TEXT, x INT);"
	for script, want := range map[string]string{
		"PRAGMA foreign_keys = ON; CREATE TABLE n" + body +
			"INSERT INTO n SELECT * FROM t; DROP TABLE t; ALTER TABLE n RENAME TO t": "[] [t] ",
		"PRAGMA legacy_alter_table = ON; ALTER TABLE t RENAME TO o; CREATE TABLE t" + body +
			"INSERT INTO t SELECT * FROM o; DROP TABLE o": "[{t  o} {o  t}] [t] ",
		"ALTER TABLE main.T RENAME TO u; ALTER TABLE u RENAME V TO y; ALTER TABLE u DROP spare; " +
			"UPDATE u SET x = 5 WHERE id = 2": "[{t  u} {u v y}] [] ~(2, 'b')",
		"CREATE TABLE IF NOT EXISTS t (a); CREATE TABLE n (a); ALTER TABLE n RENAME a TO b; " +
			"ALTER TABLE n RENAME TO m; DELETE FROM t WHERE id = 2": "[] [] -(2, 'b')",
		"CREATE UNIQUE INDEX j ON t (x); REPLACE INTO t VALUES (3, 0, 'c', 2)": "[] [] -(2, 'b') +3",
		"CREATE TRIGGER u AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END; " +
			"INSERT INTO t (id) VALUES (3)": "[] [] +3",
		"DROP INDEX i; ALTER TABLE t DROP COLUMN v; DELETE FROM t WHERE id = 2": "[] [] -(2, NULL)",
		"ALTER TABLE t ADD y TEXT; UPDATE t SET y = spare; ALTER TABLE t DROP spare; " +
			"ALTER TABLE t RENAME y TO spare": "[{t y spare}] [t] ",
		"DROP TRIGGER satchel_hub_log_1_delete; ALTER TABLE t DROP spare": "[] [t] ",
		"ALTER TABLE t RENAME TO x; ALTER TABLE w RENAME TO t; ALTER TABLE x RENAME TO w; ALTER TABLE w DROP spare; " +
			"DELETE FROM w WHERE id = 2; COMMIT": "[{t  x} {w  t} {x  w}] [] -(2, 'b')",
	} {
		h, c := family(t)
		renames, unlogged, err := h.Migrate(h.DB.Dialect().Statements(script)...)
		h.Must(err)
		h.Equal(script, fmt.Sprint(renames, unlogged, " ", h.Log(c)), want)
		h.Equal("children", h.Rows("SELECT * FROM child"), 1)
	}
}

func TestMigrationAnswersOnlyForItsOwnViolations(t *testing.T) {
	h, _ := family(t)
	h.App("PRAGMA foreign_keys = OFF; INSERT INTO child VALUES (9); CREATE TABLE mismatched (a REFERENCES w (a))")
	_, _, err := h.Migrate("CREATE TABLE n (t TEXT REFERENCES t)",
		"INSERT INTO n SELECT * FROM child ORDER BY 1 DESC", "DROP TABLE child", "ALTER TABLE n RENAME TO kid")
	h.Must(err)
	_, _, err = h.Migrate("UPDATE kid SET t = 8 WHERE t = 9")
	h.Refused(err, engine.ForeignKey)
	if _, _, err := h.Migrate("DELETE FROM kid", "ROLLBACK"); err == nil {
		t.Error("a script rolled back, and went on")
	}
	h.Equal("rows", h.Rows("SELECT t FROM kid"), "'1' '9'")
}

func TestUninstallLeavesTheSchemaAsFound(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v); CREATE TRIGGER u AFTER INSERT ON t BEGIN SELECT 1; "+
		"END; CREATE VIEW satchelry AS SELECT 1")
	const all = "SELECT rowid, * FROM sqlite_master"
	before := h.Rows(all)
	c := h.Captured(1, "t")
	c.Leased = true
	h.Install(engine.Capture{Tables: []engine.Captured{c}, Watched: []*schema.Table{c.Table}})
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		h.Must(tx.Define("CREATE TABLE satchel_queue (id BIGSERIAL PRIMARY KEY, a TEXT)"))
		h.Must(tx.Insert("satchel_queue", []string{"a"}, [][]any{{"a"}}))
	})
	h.Equal("a serial key", h.Rows("SELECT id FROM satchel_queue"), 1)
	h.In(engine.ReadWrite, func(tx engine.Tx) { h.Must(tx.Uninstall()) })
	h.Equal("schema", h.Rows(all), before)
}
