package hubdb

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

const twoRows = "; INSERT INTO t (id, v) VALUES (1, 'a'), (2, 'b')"

// traps log id and v. newer runs after Install.
var traps = []struct{ name, schema, newer, change, want string }{
	{"replace by key", "(id INTEGER PRIMARY KEY, v)" + twoRows, "", "REPLACE INTO t VALUES (1, 'c')", "-(1, 'a') +1"},
	{"replace by index", "(id INTEGER PRIMARY KEY, v UNIQUE)" + twoRows, "", "REPLACE INTO t VALUES (3, 'a')",
		"-(1, 'a') +3"},
	{"update or replace", "(id INTEGER PRIMARY KEY, v UNIQUE)" + twoRows, "",
		"UPDATE OR REPLACE t SET v = 'a' WHERE id = 2", "-(1, 'a') ~(2, 'b')"},
	{"clause of a column", "(id INT PRIMARY KEY, v UNIQUE ON CONFLICT REPLACE) WITHOUT ROWID" + twoRows, "",
		"INSERT INTO t VALUES (3, 'a')", "-(1, 'a') +3"},
	{"expression index", "(id INTEGER PRIMARY KEY, v); CREATE UNIQUE INDEX i ON t (lower(v)) WHERE id > 0" +
		twoRows, "", "UPDATE OR REPLACE t SET v = 'A' WHERE id = 2", "-(1, 'a') ~(2, 'b')"},
	{"into a partial index", "(id INTEGER PRIMARY KEY, v, live); CREATE UNIQUE INDEX i ON t (v) WHERE live; " +
		"INSERT INTO t VALUES (1, 'a', 1), (2, 'a', 0)", "", "UPDATE OR REPLACE t SET live = 1 WHERE id = 2",
		"-(1, 'a') ~(2, 'a')"},
	{"generated column", "(id INTEGER PRIMARY KEY, v AS (w || x) UNIQUE, w, x); INSERT INTO t VALUES (1, 'a', 'x'), " +
		"(2, 'b', 'x')", "", "UPDATE OR REPLACE t SET w = 'a' WHERE id = 2", "-(1, 'ax') ~(2, 'bx')"},
	{"hidden rowid", "(id INT PRIMARY KEY, v)" + twoRows, "", "REPLACE INTO t (rowid, id) VALUES (1, 3)",
		"-(1, 'a') +3"},
	{"key set as rowid", "(id INTEGER PRIMARY KEY, v)" + twoRows, "",
		"UPDATE OR REPLACE t SET rowid = 1 WHERE id = 2", "-(1, 'a') +1 -(2, 'b')"},
	{"collation of the key", "(id TEXT, v, PRIMARY KEY (id COLLATE NOCASE)); INSERT INTO t VALUES ('a', 1)", "",
		"REPLACE INTO t VALUES ('A', 2)", "-('a', 1) +'A'"},
	{"ignore", "(id INTEGER PRIMARY KEY, v)" + twoRows, "", "INSERT OR IGNORE INTO t VALUES (1, 'c'), (3, 'c')",
		"-(1, 'a') +3"},
	{"upsert", "(id INTEGER PRIMARY KEY, v)" + twoRows, "",
		"INSERT INTO t VALUES (1, 'c') ON CONFLICT (id) DO UPDATE SET v = 'c'", "-(1, 'a') ~(1, 'a')"},
	{"case", "(id INTEGER PRIMARY KEY, v TEXT COLLATE NOCASE)" + twoRows, "", "UPDATE t SET v = 'A' WHERE id = 1",
		"~(1, 'a')"},
	{"storage class", "(id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 1)", "", "UPDATE t SET v = 1.0",
		"~(1, 1)"},
	{"no change", "(id INTEGER PRIMARY KEY, v REAL, w TEXT); INSERT INTO t VALUES (1, 1, '2')", "",
		"UPDATE t SET id = '1', v = 1, w = 2", ""},
	{"exact values", "(id PRIMARY KEY, v); INSERT INTO t VALUES (NULL, 0.1 + 0.2), (x'00', 'a' || char(0) || 'b')",
		"", "DELETE FROM t", `-(NULL, 0.30000000000000004) -(x'00', 'a\x00b')`},
	{"any", "(id INTEGER PRIMARY KEY, v ANY) STRICT; INSERT INTO t VALUES (1, '007')", "", "DELETE FROM t",
		"-(1, '007')"},
	{"cascade to itself", "(id INTEGER PRIMARY KEY, v REFERENCES t ON UPDATE CASCADE); INSERT INTO t VALUES (1, 1)",
		"", "UPDATE t SET id = 2", "-(1, 1) +2 ~(2, 1)"},
	{"newer trigger updates a new row", "(id INTEGER PRIMARY KEY, v)",
		"CREATE TRIGGER u AFTER INSERT ON t BEGIN UPDATE t SET v = 'z' WHERE id = new.id; END",
		"INSERT INTO t (v) VALUES ('a'); DELETE FROM t", "+1 ~(1, 'a') -(1, 'z')"},
	{"newer trigger deletes a new row", "(id INTEGER PRIMARY KEY, v)",
		"CREATE TRIGGER u AFTER INSERT ON t BEGIN DELETE FROM t WHERE id = new.id; END",
		"INSERT INTO t VALUES (1, 'a')", "+1 -(1, 'a')"},
	{"newer trigger updates again", "(id INTEGER PRIMARY KEY, v)" + twoRows,
		"CREATE TRIGGER u AFTER UPDATE ON t WHEN new.v <> 'z' BEGIN UPDATE t SET v = 'z' WHERE id = new.id; END",
		"UPDATE t SET v = 'c' WHERE id = 1", "~(1, 'a') ~(1, 'c')"},
	{"older trigger ignores", "(id INTEGER PRIMARY KEY, v); CREATE TRIGGER u AFTER INSERT ON t BEGIN " +
		"SELECT RAISE(IGNORE); END", "", "INSERT INTO t VALUES (1, 'a')", "+1"},
}

func TestTraps(t *testing.T) {
	for _, writer := range []string{"built in", "sqlite3"} {
		for _, trap := range traps {
			t.Run(writer+"/"+trap.name, func(t *testing.T) {
				h := newHub(t, "CREATE TABLE t "+trap.schema)
				c := h.capture(1)
				h.App(trap.newer)
				change := "PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; " + trap.change
				if writer == "built in" {
					h.App(change)
				} else {
					runShell(t, h.path, change)
				}
				h.Equal("log", h.Log(c), trap.want)
				h.Equal("lapsed", h.Lapsed(), "[]")
			})
		}
	}
}

// The first entry of each key must tell how its row was, and a row with no entry
// must be as it was, whatever the statements, pragmas and order of triggers.
func TestFirstEntriesGiveThePast(t *testing.T) {
	const stamp = `CREATE TRIGGER stamp AFTER INSERT ON t BEGIN UPDATE t SET n = 7 WHERE id = new.id; END;
		CREATE TRIGGER count AFTER UPDATE OF v ON t BEGIN UPDATE t SET n = n + 1 WHERE id = new.id; END`
	statements := []string{
		"INSERT OR %s INTO t VALUES (%d, char(96 + %d), %d, 0)",
		"INSERT OR %s INTO t VALUES (%d, char(64 + %d), NULL, %d)",
		"UPDATE OR %s t SET id = %d, n = %d WHERE id = %d", "UPDATE OR %s t SET v = char(64 + %d) WHERE id IN (%d, %d)",
		"UPDATE OR %s t SET parent = %d WHERE id BETWEEN %d AND %d", "DELETE /* %s */ FROM t WHERE id = %d AND %d > %d",
	}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := newHub(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT COLLATE NOCASE UNIQUE,
			parent INT REFERENCES t ON UPDATE CASCADE ON DELETE SET NULL, n INT)`)
		c := h.capture(1, 2, 3)
		h.App(fmt.Sprintf("PRAGMA foreign_keys = %d; PRAGMA recursive_triggers = %d", seed&1, seed>>1&1))
		if seed&4 != 0 {
			h.App(stamp)
		}
		rows := func() map[any]string {
			byKey := map[any]string{}
			h.Must(h.app.Query("SELECT * FROM t", func(row []any) error {
				byKey[row[0]] = value.ShowKey(row)
				return nil
			}))
			return byKey
		}
		for range 150 {
			before, script := rows(), ""
			for range 3 {
				clause := []string{"REPLACE", "IGNORE", "ABORT"}[random.IntN(3)]
				sql := fmt.Sprintf(statements[random.IntN(len(statements))], clause, 1+random.IntN(5),
					1+random.IntN(5), 1+random.IntN(5))
				if h.app.Script(sql) == nil {
					script += sql + "; "
				}
			}
			past, seen := rows(), map[any]bool{}
			for _, e := range h.Entries(c) {
				if key := e.Row[0]; !seen[key] {
					seen[key], past[key] = true, value.ShowKey(e.Row)
					if e.Op == txfile.Insert {
						delete(past, key)
					}
				}
			}
			if fmt.Sprint(past) != fmt.Sprint(before) {
				t.Fatalf("seed %d: %s\n was %v\ntold %v\n log %s", seed, script, before, past, h.Log(c))
			}
			h.App("DELETE FROM satchel_log_1 WHERE id > 0")
		}
	}
}

func TestTestsSeeTheLogAsTheTable(t *testing.T) {
	h := newHub(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, op TEXT COLLATE NOCASE, mask INT); `+
		`INSERT INTO t VALUES (1, 'a', 5)`)
	c := h.capture(1, 2)
	c.Tests = []string{"t.op = 'A'", "mask = '5' -- text", "mask IS NULL"}
	h.App("DELETE FROM t")
	h.Equal("log", h.Log(c), "-(1, 'a', 5, 1, 1, 0)")
}

func TestAnOldValueThatBreaksATestStopsNothing(t *testing.T) {
	h := newHub(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, doc); `+
		`INSERT INTO t VALUES (1, '[1]'), (2, '['), (3, '[1]')`)
	c := h.capture(1)
	c.Tests = []string{"json_array_length(doc)"}
	h.App("DELETE FROM t")
	h.Equal("log", h.Log(c), "-(1, '[1]', 1) -(2, '[', 0) -(3, '[1]', 1)")
	c.Tests = []string{"absent(doc)"}
	if h.Begin(engine.Read).Entries(c, 0, func(engine.Entry) error { return nil }) == nil {
		t.Error("a test that does not compile was passed over")
	}
}

func TestEntriesOfSomeKeys(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (id TEXT PRIMARY KEY COLLATE NOCASE, v)")
	c := h.capture(1)
	h.App(`CREATE TRIGGER u AFTER INSERT ON t BEGIN UPDATE t SET v = 1 WHERE id = new.id; END;
		INSERT INTO t (id) VALUES ('a'), ('b'), ('c')`)
	c.Keys = [][]any{{"A"}, {"c"}, {"d"}}
	h.Equal("log", h.Log(c), "+'a' ~('a', NULL) +'c' ~('c', NULL)")
}

func TestWidestTable(t *testing.T) {
	columns := make([]string, 1200)
	for i := range columns {
		columns[i] = sqlite.Quote(fmt.Sprint("c ", i)) + " INT"
	}
	h := newHub(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, "+strings.Join(columns, ", ")+"); "+
		"INSERT INTO t (id) VALUES (1)")
	c := h.capture()
	h.App(`UPDATE t SET "c 1199" = 1`)
	h.Equal("entries", h.Entries(c),
		[]engine.Entry{{Op: txfile.Update, Changed: engine.ColumnsOf(1200), Row: []any{1}}})
}

// runShell runs statements in the sqlite3 command, or skips the test if there is none.
func runShell(t *testing.T, path, sql string) {
	t.Helper()
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("there is no sqlite3 command")
	}
	out, err := exec.Command("sqlite3", path, sql).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}
