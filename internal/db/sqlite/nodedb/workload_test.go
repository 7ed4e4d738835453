package nodedb

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

var seeds = flag.Int("seeds", 24, "how many random workloads to run")

// Every table has the columns k, u, v and w, so that one statement fits all.
const workloadSchema = `
CREATE TABLE parent (k INTEGER PRIMARY KEY, u TEXT UNIQUE COLLATE NOCASE, v, w INTEGER NOT NULL DEFAULT 1);
CREATE UNIQUE INDEX parent_w ON parent (w) WHERE v > 2;
CREATE TABLE child (k INTEGER PRIMARY KEY, u TEXT, v, w INTEGER REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE);
CREATE UNIQUE INDEX child_u ON child (lower(u));
CREATE TABLE tree (k INTEGER PRIMARY KEY, u TEXT UNIQUE, v, w INTEGER REFERENCES tree ON DELETE SET NULL);
CREATE TABLE word (k TEXT COLLATE NOCASE PRIMARY KEY, u TEXT UNIQUE ON CONFLICT REPLACE, v, w REAL);
CREATE TABLE pair (k INTEGER, u TEXT COLLATE NOCASE, v, w INTEGER, g AS (w + k) UNIQUE,
	PRIMARY KEY (u, k)) WITHOUT ROWID;
CREATE TABLE loose (k, u TEXT, v UNIQUE, w INTEGER, PRIMARY KEY (k, u));`

var placeholder = regexp.MustCompile(`\$\w+`)

func randomStatement(random *rand.Rand, table string) string {
	numbers := []string{"1", "2", "3", "4", "5", "NULL"}
	words := []string{"'a'", "'A'", "'b'", "'B'", "'c'", "'d'", "NULL"}
	choices := map[string][]string{
		"$t": {table}, "$k": numbers, "$w": numbers, "$u": words,
		"$v":   {"1", "1.0", "3", "4", "0.0", "-0.0", "'x'", "x'78'", "NULL"},
		"$or":  {"", "OR REPLACE", "OR REPLACE", "OR REPLACE", "OR IGNORE", "OR FAIL", "OR ABORT", "OR ROLLBACK"},
		"$row": {"($k, $u, $v, $w)"},
		"$set": {"k = $k", "u = $u", "v = $v", "w = $w", "k = $k, u = $u", "v = v, w = w + 1"},
		"$if":  {"k = $k", "k = $k", "u = $u", "w > $w"},
		"$any": {
			"INSERT $or INTO $t (k, u, v, w) VALUES $row",
			"INSERT $or INTO $t (k, u, v, w) VALUES $row, $row, $row",
			"REPLACE INTO $t (k, u, v, w) VALUES $row",
			"INSERT INTO $t (k, u, v, w) VALUES $row ON CONFLICT DO UPDATE SET $set",
			"INSERT INTO $t (k, u, v, w) VALUES $row ON CONFLICT DO NOTHING",
			"UPDATE $or $t SET $set WHERE $if",
			"UPDATE $or $t SET $set WHERE $if",
			"DELETE FROM $t WHERE $if",
			"INSERT INTO satchel_begin VALUES (NULL)",
		},
	}
	if table == "word" {
		choices["$k"] = words
	}
	sql := "$any"
	for strings.Contains(sql, "$") {
		sql = placeholder.ReplaceAllStringFunc(sql, func(name string) string {
			return choices[name][random.IntN(len(choices[name]))]
		})
	}
	return sql
}

// replay makes one change, or takes it back, and insists on its old values.
func replay(conn *sqlite.Conn, t *schema.Table, c txfile.Change, back bool) error {
	before, after := map[string]any{}, map[string]any{}
	for i, name := range t.Names(t.Key) {
		before[name], after[name] = c.Key[i], c.Key[i]
	}
	for i, id := range c.Columns {
		name := t.Columns[t.ColumnByID(id)].Name
		if c.Old != nil {
			before[name] = c.Old[i]
		}
		if c.New != nil {
			after[name] = c.New[i]
		}
	}
	op := c.Op
	if back {
		before, after = after, before
		op = txfile.Insert + txfile.Delete - op
	}
	var names, tests []string
	var values, old []any
	for name, v := range after {
		names = append(names, name)
		values = append(values, v)
	}
	for name, v := range before {
		tests = append(tests, name+" IS ? COLLATE BINARY")
		old = append(old, v)
	}
	list := "(" + strings.Join(names, ", ") + ")"
	marks := placeholders(len(names))
	where := " WHERE " + strings.Join(tests, " AND ")
	sql, args := "INSERT OR ABORT INTO "+t.Name+list+" VALUES "+marks, values
	switch op {
	case txfile.Update:
		sql, args = "UPDATE OR ABORT "+t.Name+" SET "+list+" = "+marks+where, slices.Concat(values, old)
	case txfile.Delete:
		sql, args = "DELETE FROM "+t.Name+where, old
	}
	changed, err := conn.Exec(sql, args...)
	if err != nil {
		return err
	}
	if changed != 1 {
		return fmt.Errorf("it changed %d rows", changed)
	}
	return nil
}

func TestReplayGivesTheSameTables(t *testing.T) {
	usePieces(t, 3)
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { workload(t, seed) })
	}
}

func workload(t *testing.T, seed int) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	n := newTestNode(t, workloadSchema)
	n.write(fmt.Sprintf("PRAGMA foreign_keys = %d; PRAGMA recursive_triggers = %d", seed&1, seed>>1&1))
	// Rows whose keys are alike, through NULLs, cannot be told apart in a replay.
	for table, key := range map[string]string{"word": "k", "loose": "k, u"} {
		for _, event := range []string{"INSERT", "UPDATE"} {
			n.write(fmt.Sprintf(`CREATE TEMP TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s BEGIN
				SELECT RAISE(ABORT, 'alike') FROM %[1]s GROUP BY %[3]s HAVING count(*) > 1; END`, table, event, key))
		}
	}
	twin, err := sqlite.Memory(nil)
	check(t, err)
	defer twin.Close()
	check(t, twin.Script(workloadSchema))
	dump := func(conn *sqlite.Conn) (all [][]string) {
		for _, table := range n.s.Tables {
			all = append(all, rows(t, conn, "SELECT * FROM "+table.Name))
		}
		return all
	}
	var script []string
	defer func() {
		if t.Failed() {
			t.Log(strings.Join(script, ";\n"))
		}
	}()
	play := func(txs []store.Tx, back bool) {
		for _, tx := range txs {
			for _, c := range n.changes(tx, back) {
				if err := replay(twin, n.s.Table(c.Table), c, back); err != nil {
					t.Fatalf("%s (back: %v): %v", n.format(c), back, err)
				}
			}
		}
	}
	for range 8 {
		start := dump(twin)
		script = []string{fmt.Sprint(start)}
		for range random.IntN(80) {
			sql := randomStatement(random, n.s.Tables[random.IntN(len(n.s.Tables))].Name)
			// Where the row evicts its own parent, SQLite sets NULL and then
			// overwrites that, without telling any trigger.
			if seed&1 == 1 && strings.HasPrefix(sql, "UPDATE OR REPLACE tree") {
				continue
			}
			script = append(script, sql)
			if err := n.app.Script(sql); err != nil && !isRefusal(err) {
				t.Fatal(sql, err)
			}
		}
		if seed&4 != 0 {
			n.setVerified()
			_, err := n.StageCut(t.Context(), n.s, 7)
			check(t, err)
			// What follows is cut together with what was staged.
			sql := randomStatement(random, "parent")
			script = append(script, sql)
			check(t, engine.IgnoreRefusal(n.app.Script(sql)))
		}
		txs := n.cut()
		play(txs, false)
		equal(t, dump(twin), dump(n.app))
		slices.Reverse(txs)
		play(txs, true)
		equal(t, dump(twin), start)
		slices.Reverse(txs)
		play(txs, false)
	}
	equal(t, n.lapsed(), false)
}
