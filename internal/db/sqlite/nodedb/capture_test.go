package nodedb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/site/store"
)

const people = `
CREATE TABLE p (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, x);
CREATE TABLE c (id INTEGER PRIMARY KEY, p INTEGER REFERENCES p ON DELETE CASCADE);`

const twoPeople = "INSERT INTO p VALUES (1, 'ann', 1), (2, 'bob', 2); INSERT INTO c VALUES (5, 1)"

func TestCapture(t *testing.T) {
	const stamp = "CREATE TRIGGER stamp AFTER INSERT ON p BEGIN UPDATE p SET x = 9 WHERE id = new.id; END;"
	for name, c := range map[string]struct{ ddl, seed, sql, want string }{
		"insert, update, delete": {
			sql:  "INSERT INTO p VALUES (3, 'cy', NULL); UPDATE p SET x = 4 WHERE id = 3; DELETE FROM p WHERE id = 3",
			want: "+p 3 name=cy x=NULL; ~p 3 x=NULL>4; -p 3 name=cy x=4",
		},
		"case and class": {
			sql:  "UPDATE p SET name = 'BOB', x = 2.0 WHERE id = 2",
			want: "~p 2 name=bob>BOB x=2>2f",
		},
		"sign of zero": {
			sql:  "UPDATE p SET x = 0.0 WHERE id = 2; UPDATE p SET x = -0.0 WHERE id = 2",
			want: "~p 2 x=2>0f; ~p 2 x=0f>-0f",
		},
		"exact values": {
			sql:  "INSERT INTO p VALUES (3, 'a' || char(0) || 'b', x''), (4, '', 0.1 + 0.2)",
			want: "+p 3 name=a\x00b x=x''; +p 4 name= x=0.30000000000000004f",
		},
		"no change": {
			sql: "UPDATE p SET x = x; REPLACE INTO p VALUES (2, 'bob', 2)",
		},
		"key update": {
			sql:  "UPDATE p SET id = 7 WHERE id = 2",
			want: "~p 2 id=2>7",
		},
		"replace of the key": {
			sql:  "REPLACE INTO p VALUES (2, 'bob', 3)",
			want: "~p 2 x=2>3",
		},
		"replace of two rows": {
			sql:  "REPLACE INTO p VALUES (2, 'ANN', 2)",
			want: "-p 1 name=ann x=1; ~p 2 name=bob>ANN",
		},
		"replace, recursive": {
			sql:  "PRAGMA recursive_triggers = ON; REPLACE INTO p VALUES (2, 'ANN', 2)",
			want: "-p 1 name=ann x=1; ~p 2 name=bob>ANN",
		},
		"replace, cascading": {
			sql:  "PRAGMA foreign_keys = ON; REPLACE INTO p VALUES (3, 'ann', 1)",
			want: "-c 5 p=1; -p 1 name=ann x=1; +p 3 name=ann x=1",
		},
		"replace of the key, cascading": {
			sql:  "PRAGMA foreign_keys = ON; PRAGMA recursive_triggers = ON; REPLACE INTO p VALUES (1, 'ann', 3)",
			want: "-c 5 p=1; ~p 1 x=1>3",
		},
		"update or replace": {
			sql:  "UPDATE OR REPLACE p SET rowid = 1 WHERE id = 2",
			want: "-p 1 name=ann x=1; ~p 2 id=2>1",
		},
		"delete and insert": {
			sql:  "DELETE FROM p WHERE id = 2; INSERT INTO p VALUES (2, 'bob', 3)",
			want: "-p 2 name=bob x=2; +p 2 name=bob x=3",
		},
		"ignore": {
			sql: "INSERT OR IGNORE INTO p VALUES (1, 'bob', 0); UPDATE OR IGNORE p SET name = 'ann'",
		},
		"ignore, then move": {
			sql: "INSERT OR IGNORE INTO p VALUES (2, 'cy', 0); UPDATE p SET id = 3 WHERE id = 2; " +
				"INSERT INTO p (id) VALUES (2)",
			want: "~p 2 id=2>3; +p 2 name=NULL x=NULL",
		},
		"upsert": {
			sql:  "INSERT INTO p VALUES (3, 'ann', 0) ON CONFLICT (name) DO UPDATE SET x = 8",
			want: "~p 1 x=1>8",
		},
		"cascade": {
			sql:  "PRAGMA foreign_keys = ON; DELETE FROM p WHERE id = 1",
			want: "-c 5 p=1; -p 1 name=ann x=1",
		},
		"delete all": {
			sql:  "DELETE FROM c",
			want: "-c 5 p=1",
		},
		"rollback": {
			sql: "BEGIN; DELETE FROM p; ROLLBACK",
		},
		"request": {
			sql:  "DELETE FROM c; INSERT INTO satchel_requests (name, args) VALUES ('go', '{}')",
			want: "-c 5 p=1; request 1 go,{}",
		},
		"newer trigger": {
			sql:  stamp + "INSERT INTO p VALUES (3, 'cy', 0)",
			want: "+p 3 name=cy x=0; ~p 3 x=0>9",
		},
		"newer, replace": {
			sql:  stamp + "REPLACE INTO p VALUES (2, 'bob', 0)",
			want: "~p 2 x=2>0; ~p 2 x=0>9",
		},
		"newer, replace, recursive": {
			sql:  stamp + "PRAGMA recursive_triggers = ON; REPLACE INTO p VALUES (2, 'bob', 0)",
			want: "~p 2 x=2>0; ~p 2 x=0>9",
		},
		"newer, on update": {
			sql: `CREATE TRIGGER loud AFTER UPDATE OF name ON p BEGIN
				UPDATE p SET name = upper(name) WHERE id = new.id; END;
				UPDATE p SET name = 'cy' WHERE id = 2; UPDATE p SET id = 3, name = 'di' WHERE id = 2`,
			want: "~p 2 name=bob>cy; ~p 2 name=cy>CY; ~p 2 id=2>3 name=CY>di; ~p 3 name=di>DI",
		},
		"newer, back to the value before": {
			sql: `CREATE TRIGGER loud AFTER UPDATE OF name ON p BEGIN
				UPDATE p SET name = upper(name) WHERE id = new.id; END;` +
				strings.Repeat("UPDATE p SET name = 'cy' WHERE id = 2;", 3),
			want: "~p 2 name=bob>cy; ~p 2 name=cy>CY" + strings.Repeat("; ~p 2 name=CY>cy; ~p 2 name=cy>CY", 2),
		},
		"back and forth": {
			sql:  strings.Repeat("UPDATE p SET x = 3 WHERE id = 2; UPDATE p SET x = 2 WHERE id = 2;", 2),
			want: "~p 2 x=2>3; ~p 2 x=3>2; ~p 2 x=2>3; ~p 2 x=3>2",
		},
		"NOCASE key": {
			ddl:  "CREATE TABLE t (k TEXT PRIMARY KEY COLLATE NOCASE, v)",
			seed: "INSERT INTO t VALUES ('a', 1)",
			sql:  "REPLACE INTO t VALUES ('A', 1)",
			want: "~t a k=a>A",
		},
		"NULL keys": {
			ddl:  "CREATE TABLE t (k TEXT PRIMARY KEY, u UNIQUE)",
			seed: "INSERT INTO t VALUES (NULL, 1), (NULL, 2)",
			sql: "INSERT OR IGNORE INTO t VALUES ('a', 1); INSERT INTO t VALUES (NULL, 3); " +
				"REPLACE INTO t VALUES ('b', 2)",
			want: "+t NULL u=3; -t NULL u=2; +t b u=2",
		},
		"hidden rowid": {
			ddl:  "CREATE TABLE t (k BLOB PRIMARY KEY)",
			seed: "INSERT INTO t VALUES (x'01')",
			sql:  "REPLACE INTO t (rowid, k) VALUES (1, x'02')",
			want: "-t x'01'; +t x'02'",
		},
		"default for NULL": {
			ddl:  "CREATE TABLE t (k INTEGER PRIMARY KEY, u NOT NULL DEFAULT 'd' UNIQUE)",
			seed: "INSERT INTO t VALUES (1, 'd')",
			sql:  "REPLACE INTO t VALUES (2, NULL)",
			want: "-t 1 u=d; +t 2 u=d",
		},
		"generated": {
			ddl:  "CREATE TABLE t (k INTEGER PRIMARY KEY, a, b, g AS (a + b) UNIQUE)",
			seed: "INSERT INTO t VALUES (1, 1, 1), (2, 0, 5)",
			sql:  "UPDATE OR REPLACE t SET b = 2 WHERE k = 2",
			want: "-t 1 a=1 b=1; ~t 2 b=5>2",
		},
		"partial index": {
			ddl:  "CREATE TABLE t (k INTEGER PRIMARY KEY, u, live); CREATE UNIQUE INDEX i ON t (u) WHERE live",
			seed: "INSERT INTO t VALUES (1, 1, 1)",
			sql:  "REPLACE INTO t VALUES (2, 1, 0); UPDATE OR REPLACE t SET live = 1 WHERE k = 2",
			want: "+t 2 u=1 live=0; -t 1 u=1 live=1; ~t 2 live=0>1",
		},
		"odd names": {
			ddl:  `CREATE TABLE "a ""b$kept" ("select" INTEGER PRIMARY KEY, rowid UNIQUE, what)`,
			seed: `INSERT INTO "a ""b$kept" VALUES (1, 1, 1)`,
			sql:  `REPLACE INTO "a ""b$kept" VALUES (2, 1, 2)`,
			want: `-a "b$kept 1 rowid=1 what=1; +a "b$kept 2 rowid=1 what=2`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.ddl == "" {
				c.ddl, c.seed = people, twoPeople
			}
			n := newTestNode(t, c.ddl)
			n.seed(c.seed)
			n.write(c.sql)
			equal(t, strings.Join(n.cutAndFormat(), " | "), c.want)
			equal(t, n.lapsed(), false)
		})
	}
}

func TestCuts(t *testing.T) {
	n := newTestNode(t, "CREATE TABLE t (k INTEGER PRIMARY KEY)")
	n.write(`BEGIN; INSERT INTO satchel_begin VALUES ('one'); INSERT INTO t VALUES (1), (2); COMMIT;
		INSERT INTO satchel_begin VALUES ('empty');
		BEGIN; INSERT INTO satchel_begin VALUES (2); INSERT INTO t VALUES (3); INSERT INTO t VALUES (4); COMMIT`)
	check(t, n.connect().Script("INSERT INTO t VALUES (5)"))
	equal(t, n.cutAndFormat(), []string{"+t 1; +t 2", "+t 3; +t 4", "+t 5"})
	txs, err := n.Txs(0)
	check(t, err)
	var listed []string
	for _, tx := range txs {
		live := tx.State == store.TxLive
		listed = append(listed, fmt.Sprintln(tx.Number, tx.Label, tx.Base, tx.Changes, tx.Schema, live))
	}
	equal(t, listed, []string{"1 one 7 2 1 true\n", "2 2 7 2 1 true\n", "3  7 1 1 true\n"})
	n.expect("SELECT * FROM satchel_begin")

	check(t, n.transact(func() error { return n.ForgetTxs(3) }))
	n.expect("SELECT count(*) FROM satchel_changes", "0")
	n.write("INSERT INTO t VALUES (6)")
	uncut, err := n.hasLogRows()
	check(t, err)
	equal(t, uncut, true)
	equal(t, n.cut()[0].Number, 4)
	last, err := n.LastTx()
	check(t, err)
	equal(t, last, 4)
}

func TestApplicationsSeeTheirOwnCounts(t *testing.T) {
	n := newTestNode(t, people)
	n.write("INSERT INTO p (id) VALUES (40), (41)")
	n.expect("SELECT last_insert_rowid(), changes()", "41,2")
	n.write("INSERT INTO satchel_begin VALUES (NULL)")
	n.expect("SELECT last_insert_rowid()", "41")
}

func TestLeasedKeysAdvance(t *testing.T) {
	n := newTestNode(t, people)
	n.s.Leased = append(n.s.Leased, n.s.Named("p").ID)
	n.installCapture()
	n.write("INSERT INTO satchel_blocks (tbl, name, next, stop) VALUES (1, 'p', 10, 12), (1, 'p', 50, 60)")
	const next = "SELECT id FROM satchel_next_id WHERE name = 'P'"
	for _, want := range []string{"10", "11", "50"} {
		n.expect(next, want)
		n.write("INSERT INTO p (id) " + next)
	}
	n.write("UPDATE p SET id = 55 WHERE id = 10; INSERT INTO p (id) VALUES (99)")
	n.expect(next, "56")
}

func TestUnchangedLargeValuesAreNotLogged(t *testing.T) {
	n := newTestNode(t, people)
	n.seed("INSERT INTO p VALUES (1, 'ann', zeroblob(100000))")
	n.write("UPDATE p SET name = 'bob'")
	n.expect("SELECT v1, v2, v4, v5 FROM satchel_log WHERE id > 0", "ann,NULL,bob,NULL")
}

func TestWideTable(t *testing.T) {
	n := newTestNode(t, "CREATE TABLE t (k INTEGER PRIMARY KEY"+slotList(maxSlots-1)+")")
	n.seed("INSERT INTO t (k) VALUES (1)")
	n.write("UPDATE t SET v996 = 1; REPLACE INTO t (k, v0) VALUES (1, 2)")
	equal(t, n.cutAndFormat(), []string{"~t 1 v996=NULL>1; ~t 1 v0=NULL>2 v996=1>NULL"})

	err := n.reshape(describe(t, "CREATE TABLE t (k INTEGER PRIMARY KEY"+slotList(maxSlots)+")", nil), false)
	if err == nil || !strings.Contains(err.Error(), "999 columns") {
		t.Fatal(err)
	}
}
