package hubdb

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/testing/enginetest"
	"github.com/satchel/satchel/txfile"
)

// eachWriter runs a test with the built-in SQLite for the application, and with the sqlite3 command.
func eachWriter(t *testing.T, name, schema string, test func(h *hub)) {
	t.Run("built in/"+name, func(t *testing.T) { test(newHub(t, schema)) })
	t.Run("sqlite3/"+name, func(t *testing.T) {
		if _, err := exec.LookPath("sqlite3"); err != nil {
			t.Skip("there is no sqlite3 command")
		}
		h := newHub(t, schema)
		h.App = func(sql string) {
			t.Helper()
			out, err := exec.Command("sqlite3", "-cmd", ".dbconfig dqs_dml off", h.path, sql).CombinedOutput()
			if err != nil {
				t.Fatalf("%s: %v: %s", sql, err, out)
			}
		}
		test(h)
	})
}

func TestKeyChosen(t *testing.T) {
	const (
		plainKey = "CREATE TABLE t (id INTEGER PRIMARY KEY, v UNIQUE)" + twoRows
		nests    = plainKey + "; " +
			"CREATE TRIGGER u BEFORE INSERT ON t WHEN new.v = 'outer' BEGIN INSERT OR IGNORE INTO t VALUES "
	)
	for _, c := range []struct{ name, schema, change, want string }{
		{"reused", plainKey, "DELETE FROM t WHERE id = 2; INSERT INTO t (v) VALUES ('c')", "insert 2"},
		{"named", plainKey, "DELETE FROM t; INSERT INTO t VALUES (1, 'a'), ('2', 'b'), (-1, 'c')", ""},
		{"mixed", plainKey, "DELETE FROM t; INSERT INTO t VALUES (NULL, 'a'), (2, 'b'), (NULL, 'c'), (-1, 'd')",
			"insert 1, insert 3"},
		{"named, then chosen", plainKey, "INSERT INTO t VALUES (NULL, 'c'), (4, 'd'); DELETE FROM t WHERE id = 4; " +
			"INSERT INTO t (v) VALUES ('e')", "insert 3, insert 4"},
		{"ignored", plainKey, "INSERT OR IGNORE INTO t (v) VALUES ('a'); REPLACE INTO t VALUES (2, 'c')", ""},
		{"upsert", plainKey, "INSERT INTO t (v) VALUES ('a') ON CONFLICT (v) DO UPDATE SET v = 'c'; " +
			"REPLACE INTO t VALUES (2, 'd')", ""},
		{"replace", plainKey, "REPLACE INTO t (v) VALUES ('a')", "insert 3"},
		{"moved", plainKey, "INSERT INTO t (v) VALUES ('c'); UPDATE t SET id = 9 WHERE id = 1", "insert 3"},
		{"sequence reset", "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, v)" + twoRows,
			"DELETE FROM t; DELETE FROM sqlite_sequence; INSERT INTO t (v) VALUES ('c')", "insert 1"},
		{"no rowid key", "CREATE TABLE t (id INT PRIMARY KEY, v)", "INSERT INTO t VALUES (-1, 'a'), (1, 'b')", ""},
		{"named within chosen", nests + "(0, 'inner'); END",
			"DELETE FROM t WHERE id = 2; INSERT INTO t (v) VALUES ('outer')", "insert 2"},
		{"ignored within chosen", nests + "(1, 'inner'); END",
			"DELETE FROM t WHERE id = 2; INSERT INTO t (v) VALUES ('outer')", "insert 2"},
		{"chosen within chosen", nests + "(NULL, 'inner'); END",
			"DELETE FROM t; INSERT INTO t (v) VALUES ('outer')", "insert 1, insert 2"},
		{"named within named", nests + "(1, 'inner'); END", "DELETE FROM t; INSERT INTO t VALUES (2, 'outer')", ""},
	} {
		eachWriter(t, c.name, c.schema, func(h *hub) {
			captured := h.capture()
			h.App(c.change)
			h.Equal("chosen", h.Marked(captured, func(e engine.Entry) bool { return e.KeyChosen }), c.want)
		})
	}
}

func TestARespelledKeyHasNotMoved(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (id TEXT PRIMARY KEY COLLATE NOCASE, v, w); "+
		"INSERT INTO t VALUES ('a', 1, 1), ('b', 2, 2)")
	c := h.capture()
	h.App("UPDATE t SET id = 'A', v = 3 WHERE id = 'a'; UPDATE t SET id = 'c' WHERE id = 'b'")
	h.Equal("moved", h.Marked(c, func(e engine.Entry) bool { return e.Moved }), "delete 'b', insert 'c'")
	h.Equal("put back", h.PutBack(c, []any{"a"}), "'A'[id v]")
}

func TestPutBack(t *testing.T) {
	const one = " (id INTEGER PRIMARY KEY, v, w TEXT COLLATE NOCASE, r REAL); INSERT INTO t VALUES (1, 1, 'a', 2)"
	large := fmt.Sprintf("zeroblob(%d)", longestKept+1)
	for _, c := range []struct{ name, schema, change, want string }{
		{"the same", one, "REPLACE INTO t VALUES (1, 1, 'a', 2.0)", "1[]"},
		{"class and case", one, "REPLACE INTO t VALUES (1, 1.0, 'A', 2)", "1[v w]"},
		{"text and blob", one, "DELETE FROM t; INSERT INTO t VALUES (1, '1', CAST('a' AS BLOB), NULL)", "1[v w r]"},
		{"ignored", one, "INSERT OR IGNORE INTO t VALUES (1, 2, 'b', 3)", "1[]"},
		{"upsert", one, "INSERT INTO t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET r = 3", "1[r]"},
		{"large", one, "UPDATE t SET v = " + large + "; REPLACE INTO t SELECT * FROM t", "1[v]"},
		{"evicted", " (id INTEGER PRIMARY KEY, v UNIQUE, w); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)",
			"UPDATE OR REPLACE t SET v = 'a' WHERE id = 2; INSERT INTO t VALUES (1, 'c', 1)", "1[v]"},
		{"generated", " (id INTEGER PRIMARY KEY, v, g AS (v + 1)); INSERT INTO t VALUES (1, 1)",
			"REPLACE INTO t VALUES (1, 2)", "1[v]"},
		{"without rowid", " (id INT PRIMARY KEY, v, w) WITHOUT ROWID; INSERT INTO t VALUES (1, 1, 1)",
			"DELETE FROM t; INSERT INTO t VALUES (1, 1, 2)", "1[w]"},
		{"names of the log's", " (k INT PRIMARY KEY, id, node, op, mask, rowid); " +
			"INSERT INTO t VALUES (1, 0, 2, 3, 4, 5)",
			"DELETE FROM t; INSERT INTO t VALUES (1, 0, 2, 3, 0, 5)", "1[mask]"},
	} {
		eachWriter(t, c.name, "CREATE TABLE t"+c.schema, func(h *hub) {
			captured := h.capture()
			h.App(c.change)
			h.Equal("put back", h.PutBack(captured, enginetest.Values(1)), c.want)
		})
	}
}

func TestPutBackTellsZerosApart(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v, w); INSERT INTO t VALUES (1, 0.0, 0.0)")
	c := h.capture()
	_, err := h.app.Exec("REPLACE INTO t VALUES (1, ?, 0.0)", math.Copysign(0, -1))
	h.Must(err)
	h.Equal("put back", h.PutBack(c, enginetest.Values(1)), "1[v]")
}

func TestPutBackInATableWithAllTheColumnsThatSQLiteAllows(t *testing.T) {
	columns := make([]string, 1999)
	for i := range columns {
		columns[i] = fmt.Sprint("f", i+1)
	}
	h := newHub(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, "+strings.Join(columns, " INT, ")+" INT); "+
		"INSERT INTO t (id) VALUES (1)")
	c := h.capture()
	h.App("REPLACE INTO t (id, f2, f1500) VALUES (1, 1, 1)")
	h.Equal("put back", h.PutBack(c, enginetest.Values(1)), "1[f2 f1500 f1995 f1996 f1997 f1998 f1999]")
}

func TestOldRowsStandInNoApplicationsWay(t *testing.T) {
	const schema = "CREATE TABLE t (id INTEGER PRIMARY KEY, v UNIQUE, w TEXT, x)" + twoRows
	const writes = "; REPLACE INTO t (id, v) VALUES (3, 'a'); UPDATE t SET id = 4 WHERE id = 3; " +
		"DELETE FROM t WHERE id = 2"
	for name, change := range map[string]string{
		"add": "ALTER TABLE t ADD y NOT NULL DEFAULT 1",
		"rename": "ALTER TABLE t RENAME w TO y; ALTER TABLE t RENAME x TO w; ALTER TABLE t RENAME TO u; " +
			"ALTER TABLE u RENAME TO t",
		"drop": "DROP TRIGGER satchel_hub_log_1_update; ALTER TABLE t DROP w; ALTER TABLE t DROP x",
	} {
		eachWriter(t, name, schema, func(h *hub) {
			c := h.capture()
			h.App(change + writes)
			h.Equal("log", h.Log(c), "-1 -2 +3 -3 +4")
			h.Equal("lapsed", len(h.Lapsed()) > 0, name == "drop")
		})
	}
}

func TestAnApplicationNeedsNoCollationOfAColumnThatItDoesNotCompare(t *testing.T) {
	h := newHub(t, "")
	extend := func(c *sqlite3.SQLiteConn) error { return c.RegisterCollation("welsh", strings.Compare) }
	owner, err := sqlite.Open(h.path, extend)
	h.Must(err)
	h.Must(owner.Script("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT COLLATE welsh, w)" + twoRows))
	h.Must(owner.Close())
	h.DB, err = Open(h.path, extend)
	h.Must(err)
	defer h.DB.Close()
	c := h.capture()
	h.App("REPLACE INTO t VALUES (1, 'a', 1); DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 'c', NULL)")
	h.Equal("put back", h.PutBack(c, enginetest.Values(1), enginetest.Values(2)), "1[w] 2[v]")
}

func TestWatchDeletes(t *testing.T) {
	const tables = `CREATE TABLE t (id INTEGER PRIMARY KEY, v);
		CREATE TABLE u (a UNIQUE, b UNIQUE); INSERT INTO u VALUES (1, 1), (2, 2);
		CREATE TABLE r (a PRIMARY KEY ON CONFLICT REPLACE, b UNIQUE ON CONFLICT REPLACE) WITHOUT ROWID;
			INSERT INTO r SELECT * FROM u;
		CREATE TABLE kid (a REFERENCES u (a) ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO kid VALUES (1), (1);
		CREATE VIRTUAL TABLE box USING rtree (id, low, high); INSERT INTO box VALUES (1, 0, 1);
		CREATE VIEW door AS SELECT 1 AS a;`
	for body, want := range map[string]string{
		"UPDATE u SET b = replace(b, '1', '3')":                         "no watch",
		"INSERT OR IGNORE INTO u VALUES (1, 2); SELECT 'DELETE FROM u'": "no watch",
		"DELETE FROM box":               "no watch",
		"DELETE FROM box_rowid WHERE 0": "no watch",
		`SELECT CASE WHEN 1 THEN 1 END; DELETE FROM "U" WHERE a = 1`:       "kid[] 2, u[] 1",
		"REPLACE INTO u VALUES (2, 3)":                                     "u[] 0",
		"REPLACE INTO u VALUES (1, 3)":                                     "kid[] 2, u[] 0",
		"INSERT OR REPLACE INTO u VALUES (2, 1)":                           "kid[] 2, u[] 1",
		"UPDATE OR REPLACE u SET b = 2 WHERE a = 1":                        "u[] 1",
		"REPLACE INTO u VALUES (2, 3); DELETE FROM u WHERE a = 2":          "u[] 1",
		"INSERT OR IGNORE INTO u VALUES (1, 2); DELETE FROM u WHERE 0":     "u[] 0",
		"UPDATE u SET rowid = 9, a = 9 WHERE a = 1; DELETE FROM u WHERE 0": "u[] 0",
		"INSERT INTO r VALUES (1, 2)":                                      "r[] 1",
		"UPDATE r SET a = 2 WHERE a = 1":                                   "r[] 1",
		"INSERT INTO door VALUES (2); END; " +
			"CREATE TRIGGER through INSTEAD OF INSERT ON door BEGIN DELETE FROM u WHERE a = new.a": "u[] 1",
	} {
		h := newHub(t, tables+"CREATE TRIGGER mine AFTER INSERT ON t BEGIN "+body+"; END")
		c := h.capture()
		h.In(enginetest.Deferring, func(tx engine.Tx) {
			watch, err := h.Deletes(tx).WatchDeletes(h.Capture)
			h.Must(err)
			h.Must(tx.Write(enginetest.Insert(c.Table, 1, "a")))
			got := "no watch"
			if watch != nil {
				got = h.Unforeseen(watch, nil)
			}
			h.Equal(body, got, want)
		})
		h.Equal("left behind", h.Rows("SELECT name FROM sqlite_temp_master"), "")
	}
}

func TestAWatchOutlivesOnlyInnerSavepoints(t *testing.T) {
	h := newHub(t, plain+`; CREATE TABLE u (id INTEGER PRIMARY KEY); INSERT INTO u VALUES (1), (2);
		CREATE TRIGGER mine AFTER UPDATE ON t BEGIN DELETE FROM t WHERE id <> new.id; DELETE FROM u; END`)
	c := h.capture()
	tx := h.Begin(enginetest.Deferring)
	h.Must(tx.Savepoint())
	watch := h.Watch(tx)
	for _, id := range []int{1, 2} {
		h.Must(tx.Savepoint())
		h.Must(tx.Write(enginetest.Update(c.Table, id, 1, "c")))
		h.Equal("unforeseen", h.Unforeseen(watch, nil), fmt.Sprintf("t[%d] 0, u[] 2", 3-id))
		h.Must(tx.Undo())
	}
	h.Must(tx.Undo())
	_, err := watch.Unforeseen(nil)
	h.Equal("after its own", err, errWatchEnded)
}

func TestSearchesUseAnIndexOfTheWholeKey(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (tenant TEXT COLLATE NOCASE, id INT, PRIMARY KEY (tenant, id))")
	c := h.capture()
	h.App(fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d) INSERT INTO t "+
		"SELECT 'a', i FROM n", longLog))
	tx := h.Begin(enginetest.Deferring)
	h.Must(tx.Savepoint())
	c.Keys = [][]any{enginetest.Values("A", 7), enginetest.Values("b", 8)}
	for range indexAfter {
		var rows [][]any
		h.Must(tx.Entries(c, 0, func(e engine.Entry) error {
			rows = append(rows, e.Row)
			return nil
		}))
		h.Equal("entries", rows, "[[a 7]]")
	}
	h.Equal("the index", h.Collect(func(each engine.Each) error {
		return tx.Query("SELECT name, coll FROM pragma_index_xinfo('satchel_log_1_keys') WHERE key", each)
	}), "('c0', 'NOCASE') ('c1', 'BINARY')")
}

func TestASnapshotSearchesALongLogByAnIndexOfItsOwn(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (tenant TEXT COLLATE NOCASE, id INT, PRIMARY KEY (tenant, id))")
	c := h.capture()
	h.App(fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d) INSERT INTO t "+
		"SELECT 'a', i FROM n; DELETE FROM t WHERE id = 7", longLog))
	tx := h.Begin(engine.Snapshot)
	c.Keys = [][]any{enginetest.Values("A", 7), enginetest.Values("b", 8)}
	for range indexAfter + 1 {
		var ops []txfile.Op
		h.Must(tx.Entries(c, 0, func(e engine.Entry) error {
			h.Equal("key", e.Row, "[a 7]")
			ops = append(ops, e.Op)
			return nil
		}))
		h.Equal("entries", ops, []txfile.Op{txfile.Insert, txfile.Delete})
	}
	h.Equal("indexed entries", tx.(*transaction).searches[c.Table].idsByKey.Len(), longLog+1)
}

// release1 has entries that the triggers of release 1 logged.
func release1(t *testing.T) (*hub, engine.Captured) {
	installed, err := os.ReadFile("testdata/release1.sql")
	must(t, err)
	h := newHub(t, "CREATE TABLE satchel_blocks (tbl, name, next, stop);"+string(installed))
	h.App(`INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2); INSERT INTO satchel_writer VALUES (1, 7);
		UPDATE t SET w = 3 WHERE id = 2; DELETE FROM satchel_writer; REPLACE INTO t VALUES (1, 'a', 1)`)
	c := h.Captured(1, "t")
	h.Capture.Tables = []engine.Captured{c}
	return h, c
}

func TestInstallRenewsWhatRelease1Made(t *testing.T) {
	h, c := release1(t)
	outranked := func() (outranked bool) {
		h.In(engine.Read, func(tx engine.Tx) {
			var err error
			outranked, err = tx.NeedsReinstall(h.Capture)
			h.Must(err)
		})
		return outranked
	}
	entries := h.Entries(c)
	h.Equal("before", fmt.Sprint(outranked(), h.Lapsed(), h.Log(c)), "true []+1 -1 -1 +1 +2 ~2@7")
	h.Equal("put back before", h.PutBack(c, enginetest.Values(1)), "1[id v w]")
	h.In(engine.ReadWrite, func(tx engine.Tx) { h.Must(tx.Install(h.Capture)) })
	h.Equal("after", fmt.Sprint(outranked(), h.Lapsed()), "false []")
	h.Equal("entries", h.Entries(c), entries)
	h.App("REPLACE INTO t VALUES (2, 'b', 4)")
	h.Equal("put back", h.PutBack(c, enginetest.Values(1), enginetest.Values(2)), "1[id v w] 2[w]")
}

func TestAKeyThatMovedUnderRelease1(t *testing.T) {
	h, c := release1(t)
	h.App("UPDATE t SET id = 3, w = 0 WHERE id = 2")
	h.Equal("moved", h.Marked(c, func(e engine.Entry) bool { return e.Moved }), "delete 2")
	h.Equal("other marks", h.Marked(c, func(e engine.Entry) bool { return e.KeyChosen || e.Triggered }), "")
}

func TestAMigrationMayBeTheFirstToMeetWhatRelease1Made(t *testing.T) {
	h, _ := release1(t)
	_, unlogged, err := h.Migrate("ALTER TABLE t DROP w", "REPLACE INTO t VALUES (2, 'b')")
	h.Must(err)
	h.Equal("unlogged", unlogged, "[]")
	c := h.Captured(1, "t")
	h.In(engine.ReadWrite, func(tx engine.Tx) { h.Must(tx.Install(engine.Capture{Tables: []engine.Captured{c}})) })
	h.Equal("log", h.Log(c), "+1 -1 -1 +1 +2 ~2@7 -2 -2 +2")
	h.Equal("put back", h.PutBack(c, enginetest.Values(2)), "2[id v]")
}

func TestAMigrationKeepsOldRows(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v, w, spare)"+twoRows)
	h.capture()
	_, _, err := h.Migrate("REPLACE INTO t (id, v, w) VALUES (1, 'a', 1)", "ALTER TABLE t RENAME v TO y",
		"ALTER TABLE t DROP spare", "REPLACE INTO t VALUES (2, 'c', NULL)")
	h.Must(err)
	c := h.capture()
	h.Equal("put back", h.PutBack(c, enginetest.Values(1), enginetest.Values(2)), "1[w] 2[y]")
}
