package nodedb

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite"
)

const shop = `
CREATE TABLE a (k TEXT PRIMARY KEY, x INTEGER CHECK (x > 0), y TEXT);
CREATE INDEX a_y ON a (y);
CREATE TABLE b (id INTEGER PRIMARY KEY AUTOINCREMENT, up TEXT REFERENCES a);
CREATE VIEW v AS SELECT k, y FROM a;`

// newShop has rows, and one of each thing that a node can add for itself.
func newShop(t *testing.T) *testNode {
	n := newTestNode(t, shop)
	n.write(`INSERT INTO a (rowid, k, x, y) VALUES (10, 'p', 1, 'one'), (20, 'q', 2, 'one');
		INSERT INTO b VALUES (1, 'p'), (9, 'q');
		DELETE FROM b WHERE id = 9;
		ALTER TABLE a ADD COLUMN own TEXT CHECK (own <> 'bad'); UPDATE a SET own = upper(k);
		CREATE INDEX own_index ON a (x, own); CREATE TABLE audit (x);
		CREATE VIEW own_view AS SELECT a.x FROM a JOIN v USING (k);
		CREATE TRIGGER own_trigger AFTER UPDATE ON a BEGIN INSERT INTO audit VALUES (new.x); END;
		CREATE TRIGGER own_instead INSTEAD OF DELETE ON v BEGIN INSERT INTO audit VALUES (old.k); END`)
	return n
}

func TestReshape(t *testing.T) {
	const ownAndSpareObjects = `SELECT name FROM sqlite_master
		WHERE name LIKE 'own%' OR name LIKE '%spare%' OR name LIKE '%aside'`
	for name, c := range map[string]struct {
		// edits has pairs of old and new text in shop. renames is for describe.
		edits, renames []string
		query, want    string
	}{
		"nothing": {
			query: "SELECT rowid, * FROM a",
			want:  "10,p,1,one,P 20,q,2,one,Q",
		},
		"add a column": {
			edits: []string{"y TEXT)", "y TEXT, z INTEGER NOT NULL DEFAULT 3)"},
			query: "SELECT rowid, * FROM a",
			want:  "10,p,1,one,P,3 20,q,2,one,Q,3",
		},
		"add in front": {
			edits: []string{"y TEXT)", "z, y TEXT)"},
			query: "SELECT rowid, * FROM a",
			want:  "10,p,1,NULL,one,P 20,q,2,NULL,one,Q",
		},
		"add computed": {
			edits: []string{"y TEXT)", "y TEXT, z AS (x * 2) STORED)"},
			query: "SELECT z, own FROM a",
			want:  "2,P 4,Q",
		},
		"drop a column": {
			edits: []string{", y TEXT", "", "CREATE INDEX a_y ON a (y);", "", "k, y", "k"},
			query: "SELECT rowid, * FROM a",
			want:  "10,p,1,P 20,q,2,Q",
		},
		"swap columns": {
			edits: []string{
				"x INTEGER CHECK (x > 0), y", "y INTEGER CHECK (y > 0), x",
				"(y)", "(x)",
				"k, y", "k, x",
			},
			renames: []string{"x>y", "y>x"},
			query:   "SELECT x, y, (SELECT sum(y) FROM own_view) FROM a",
			want:    "one,1,3 one,2,3",
		},
		"swap tables": {
			edits: []string{
				"TABLE a", "TABLE b",
				"TABLE b", "TABLE a",
				"ON a", "ON b",
				"REFERENCES a", "REFERENCES b",
				"FROM a", "FROM b",
			},
			renames: []string{"a>b", "b>a"},
			query:   "SELECT id, own FROM a JOIN b ON k = up",
			want:    "1,P",
		},
		"rename over a dropped column": {
			edits:   []string{"x INTEGER CHECK (x > 0), y TEXT", "y INTEGER CHECK (y > 0)"},
			renames: []string{"x>y"},
			query:   "SELECT * FROM a",
			want:    "p,1,P q,2,Q",
		},
		"change a type": {
			edits: []string{"x INTEGER", "x REAL"},
			query: "SELECT rowid, * FROM a",
			want:  "10,p,1f,one,P 20,q,2f,one,Q",
		},
		"tighten a check": {
			edits: []string{"x > 0", "x > 1"},
			query: "SELECT rowid, * FROM a",
			want:  "20,q,2,one,Q",
		},
		"become strict": {
			edits: []string{"y TEXT)", "y INTEGER) STRICT"},
			query: "SELECT count(*) FROM a",
			want:  "0",
		},
		"unique index": {
			edits: []string{"CREATE INDEX", "CREATE UNIQUE INDEX"},
			query: "SELECT rowid, * FROM a",
			want:  "10,p,1,one,P",
		},
		"change the key": {
			edits: []string{
				"k TEXT PRIMARY KEY, x INTEGER", "k TEXT UNIQUE, x INTEGER PRIMARY KEY",
				"REFERENCES a", "REFERENCES a (k)",
			},
			query: "SELECT rowid, k FROM a",
			want:  "1,p 2,q",
		},
		"keep the generator": {
			edits: []string{"TEXT REF", "TEXT NOT NULL REF"},
			query: "INSERT INTO b (up) VALUES ('p') RETURNING id",
			want:  "10",
		},
		"keep it without rows": {
			edits: []string{"REFERENCES a)", "REFERENCES a CHECK (up = 'q'))"},
			query: "INSERT INTO b (up) VALUES ('q') RETURNING id",
			want:  "10",
		},
		"drop and add a table": {
			edits: []string{"TABLE b", "TABLE c"},
			query: "SELECT name FROM sqlite_master WHERE name IN ('b', 'c')",
			want:  "c",
		},
		"change a view": {
			edits: []string{"k, y", "k, x + 1 AS z"},
			query: "SELECT z FROM v",
			want:  "2 3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newShop(t)
			written := n.cut()[0]
			changes := n.changes(written, false)
			check(t, n.reshape(describe(t, strings.NewReplacer(c.edits...).Replace(shop), n.s, c.renames...), false))
			equal(t, strings.Join(rows(t, n.app, c.query), " "), c.want)
			equal(t, n.changes(written, false), changes)
			n.expect(ownAndSpareObjects, "own_index", "own_instead", "own_trigger", "own_view")
			n.expect("SELECT count(*) FROM sqlite_master WHERE sql LIKE '%own <> ''bad''%'", "1")
			n.expect("SELECT * FROM audit")
			n.expect("PRAGMA integrity_check", "ok")
			for _, table := range n.s.Tables {
				local, _, err := n.LocalTable(table)
				check(t, err)
				for _, index := range sqlite.CreateIndexes(table) {
					if !strings.Contains(strings.Join(sqlite.CreateIndexes(local), ""), index) {
						t.Error("the node lacks", index)
					}
				}
			}
		})
	}
}

func TestRenamesAndAdditionsDoNotRebuild(t *testing.T) {
	n := newShop(t)
	const position = "SELECT rowid FROM sqlite_master WHERE name = 'own_index'"
	before := rows(t, n.app, position)
	n.write("CREATE VIEW broken AS SELECT * FROM nowhere")
	ddl := strings.NewReplacer("x INTEGER CHECK (x", "n INTEGER CHECK (n", "y TEXT)", "y TEXT, z)").Replace(shop)
	check(t, n.reshape(describe(t, ddl, n.s, "x>n"), false))
	n.expect(position, before...)
	n.seed("UPDATE a SET n = 5 WHERE k = 'p'")
	n.expect("SELECT * FROM audit", "5")
	n.write("UPDATE a SET z = 1 WHERE k = 'p'")
	equal(t, n.cutAndFormat(), []string{"~a p z=NULL>1"})
}

func TestReshapeNamesWhatIsInTheWay(t *testing.T) {
	for names, ddl := range map[string]string{
		"RENAME COLUMN \"own\"": strings.Replace(shop, "y TEXT", "y TEXT, OWN", 1),
		"table audit":           shop + "CREATE TABLE audit (id INTEGER PRIMARY KEY)",
		"view own_view":         shop + "CREATE VIEW own_view AS SELECT 1",
		"index own_index":       shop + "CREATE INDEX own_index ON b (up)",
		"own index own_index":   strings.NewReplacer("x INTEGER", "x REAL", "a_y", "own_index").Replace(shop),
		"own_view":              strings.Replace(shop, "x INTEGER CHECK (x > 0),", "", 1),
	} {
		n := newShop(t)
		wantSchemaError(t, n.reshape(describe(t, ddl, n.s), false), names)
		n.expect("SELECT * FROM a", "p,1,one,P", "q,2,one,Q")
	}
}

func TestAdopt(t *testing.T) {
	s := describe(t, shop, nil)
	n := newEmptyNode(t)
	n.write("CREATE TABLE A (own, x, K TEXT PRIMARY KEY); INSERT INTO a VALUES ('mine', 1, 'p')")
	check(t, n.reshape(s, true))
	n.write("REPLACE INTO a (k, x, y) VALUES ('p', 1, 'new')")
	equal(t, n.cutAndFormat(), []string{"~a p y=NULL>new"})
	local, own, err := n.LocalTable(s.Named("a"))
	check(t, err)
	equal(t, local.Names(own), []string{"own"})

	for existing, names := range map[string]string{
		"CREATE TABLE a (k, x PRIMARY KEY)": "key of table a",
		"CREATE TABLE a (x)":                "column k",
	} {
		n := newEmptyNode(t)
		n.write(existing)
		wantSchemaError(t, n.reshape(s, true), names)
		wantSchemaError(t, n.reshape(s, false), "table a")
	}
}

func TestUndeclaredKey(t *testing.T) {
	s := describe(t, "CREATE TABLE t (k INTEGER, v)", nil)
	s.Tables[0].Key, s.Tables[0].KeyUndeclared = []int{0}, true
	n := newEmptyNode(t)
	check(t, n.reshape(s, false))
	n.write("DROP TABLE t; CREATE TABLE t (k INTEGER, v); INSERT INTO t VALUES (1, 1), (1, 2)")
	wantSchemaError(t, n.InstallCapture(s), "share a key")
	n.write("DELETE FROM t WHERE v = 2")
	n.installCapture()
	n.write("REPLACE INTO t VALUES (1, 3)")
	equal(t, n.cutAndFormat(), []string{"~t 1 v=1>3"})
}

func TestNodeSQL(t *testing.T) {
	const ddl = "CREATE TABLE t (k INTEGER PRIMARY KEY, body TEXT)"
	const script = `BEGIN;
		CREATE TABLE IF NOT EXISTS seen (k UNIQUE); INSERT INTO seen SELECT k FROM t;
		CREATE TABLE spare (a); CREATE INDEX by_body ON t (body);
		CREATE VIRTUAL TABLE search USING fts4(body, content='t');
		CREATE TRIGGER indexer AFTER INSERT ON t BEGIN INSERT INTO search (rowid, body) VALUES (new.k, new.body); END;
		COMMIT`
	n := newEmptyNode(t)
	n.s = describe(t, ddl, nil)
	n.s.SQL = script
	load := func() error { return n.exec("INSERT INTO t VALUES (1, 'red apples')") }
	check(t, n.transact(func() error {
		check(t, n.Fill(n.s, load))
		return n.InstallCapture(n.s)
	}))
	n.write("PRAGMA trusted_schema = ON; INSERT INTO t VALUES (2, 'red pears')")
	n.expect("SELECT rowid FROM search WHERE search MATCH 'red'", "1", "2")
	n.expect("SELECT * FROM seen", "1")

	next := describe(t, ddl, n.s)
	next.SQL = strings.NewReplacer("content=", "tokenize=porter, content=", "t (body)", "t (body, k)").Replace(script)
	check(t, n.reshape(next, false))
	n.expect("SELECT rowid FROM search WHERE search MATCH 'apple'", "1")
	n.expect("SELECT name FROM pragma_index_info('by_body')", "body", "k")
	n.expect("SELECT * FROM seen", "1")

	next = describe(t, strings.Replace(ddl, "TEXT", "TEXT CHECK (k > 1)", 1), n.s)
	check(t, n.reshape(next, false))
	n.write("INSERT INTO t VALUES (3, 'red plums')")
	n.expect("SELECT rowid FROM search WHERE search MATCH 'red'", "2", "3")

	next = describe(t, ddl, n.s)
	next.SQL = ""
	check(t, n.reshape(next, false))
	n.expect("SELECT name FROM sqlite_master WHERE name NOT LIKE 'satchel%' AND name NOT LIKE 'sqlite%'", "seen", "t")
}
