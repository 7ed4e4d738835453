package sqlite_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

func TestDefinitionsMakeTheSameTable(t *testing.T) {
	made := func(statements ...string) *schema.Table {
		conn, err := sqlite.Memory(nil)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		for _, sql := range append(statements, "CREATE TABLE parent (id INTEGER PRIMARY KEY)") {
			if err := conn.Script(sql); err != nil {
				t.Fatal(sql, err)
			}
		}
		table, err := conn.DescribeTable("t")
		if err != nil {
			t.Fatal(err)
		}
		return table
	}
	for _, ddl := range []string{
		"CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, a TEXT NOT NULL " +
			"ON CONFLICT IGNORE DEFAULT 'x' COLLATE NOCASE)",
		"CREATE TABLE t (id INTEGER PRIMARY KEY DESC, a DEFAULT (1 + 2), g AS (a * 2) STORED, h INT AS (g))",
		"CREATE TABLE t (id INTEGER PRIMARY KEY, a ANY) WITHOUT ROWID, STRICT",
		`CREATE TABLE t ("a ""b" TEXT, c, PRIMARY KEY (c, "a ""b"), UNIQUE (c COLLATE RTRIM) ON CONFLICT REPLACE, ` +
			`CONSTRAINT small CHECK (c < 5))`,
		"CREATE TABLE t (id INT PRIMARY KEY, p REFERENCES parent ON DELETE SET NULL " +
			"ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED)",
		"CREATE TABLE t (a COLLATE NOCASE, b); CREATE UNIQUE INDEX i ON t (a COLLATE BINARY DESC, b) WHERE b > 0",
	} {
		want := made(ddl)
		got := made(append([]string{sqlite.CreateTable(want)}, sqlite.CreateIndexes(want)...)...)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s\n%s", ddl, diff)
		}
	}
}
