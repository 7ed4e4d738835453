package sqlite

import (
	"errors"
	"testing"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

func (s scratch) selects(selection engine.Selection, want string) {
	s.t.Helper()
	s.gives(func(each engine.Each) error { return s.Select(selection, each) }, want)
}

func (s scratch) write(op txfile.Op, t *schema.Table, key []any, columns []int, values ...any) error {
	return s.Write([]engine.Write{{Op: op, Table: t, Key: key, Columns: columns, Values: values}})
}

func TestSelectComparesAsTheKeyOrForeignKeyDoes(t *testing.T) {
	s := newScratch(t, `CREATE TABLE t (name TEXT, n INT, parent, PRIMARY KEY (name COLLATE NOCASE, n));
		INSERT INTO t VALUES ('Bob', 1, '1'), ('7', 2, 1), ('cy', 3, 'X')`)
	table := s.table("t")
	for _, c := range []struct {
		by         []int
		values     [][]any
		collations []string
		want       string
	}{
		{[]int{0}, [][]any{{"bob"}}, nil, "1"},
		{[]int{0}, [][]any{{"bob"}, {int64(7)}}, nil, "1 2"},
		{[]int{0}, [][]any{{"bob"}, {"cy"}}, []string{""}, "3"},
		{[]int{0, 1}, [][]any{{"BOB", "1"}, {int64(7), 2.0}, {"cy", int64(1)}}, nil, "1 2"},
		{[]int{2}, [][]any{{int64(1)}}, nil, "2"},
		{[]int{2}, [][]any{{int64(1)}}, []string{""}, "1 2"},
		{[]int{2}, [][]any{{"1"}, {int64(1)}, {"x"}}, []string{"NOCASE"}, "1 2 3"},
	} {
		s.selects(engine.Selection{Table: table, Columns: []int{1}, By: c.by, Values: c.values,
			Collations: c.collations}, c.want)
	}
}

func TestSelectVisitsFewRows(t *testing.T) {
	const rows, wanted = 4000, 2000
	compared := 0
	c, err := Memory(func(c *sqlite3.SQLiteConn) error {
		return c.RegisterFunc("visit", func(n int64) int64 {
			compared++
			return n
		}, true)
	})
	s := scratch{c, t}
	s.must(err)
	defer c.Close()
	// Reading a generated column shows each visit to a row.
	s.must(c.Script(`CREATE TABLE t (n INT, name TEXT, indexed INT AS (visit(n)), bare INT AS (visit(n)));
		CREATE INDEX i ON t (indexed, name);
		WITH RECURSIVE s(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s LIMIT 4000) INSERT INTO t SELECT i, 'a' FROM s`))
	for _, c := range []struct {
		by   []int
		most int
	}{{[]int{2}, wanted}, {[]int{2, 1}, wanted}, {[]int{3}, rows}, {[]int{3, 1}, rows}} {
		selection := engine.Selection{Table: s.table("t"), By: c.by}
		for i := range int64(wanted) {
			selection.Values = append(selection.Values, []any{i, "a"}[:len(c.by)])
		}
		found := 0
		compared = 0
		s.must(s.Select(selection, func([]any) error {
			found++
			return nil
		}))
		if found != wanted || compared > c.most {
			t.Errorf("by %v, %d rows were found in %d visits", c.by, found, compared)
		}
	}
}

func TestWriteTouchesOneRowOfANullKey(t *testing.T) {
	s := newScratch(t, "CREATE TABLE t (a TEXT, b INT, rowid, PRIMARY KEY (a, b)); "+
		"INSERT INTO t VALUES (NULL, 1, 0), (NULL, 1, 0), (NULL, 1, 0)")
	table, key := s.table("t"), []any{nil, int64(1)}
	s.must(s.write(txfile.Delete, table, key, nil))
	s.must(s.write(txfile.Update, table, key, []int{2}, int64(5)))
	s.holds("SELECT * FROM t", "(NULL, 1, 0) (NULL, 1, 5)")
}

func TestWriteNeverLosesARowToAConflictClause(t *testing.T) {
	s := newScratch(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, a UNIQUE ON CONFLICT REPLACE, b UNIQUE
		ON CONFLICT IGNORE);
		INSERT INTO t VALUES (1, 1, 1), (2, 2, 2);
		CREATE TABLE u (id INTEGER PRIMARY KEY); CREATE TABLE seen (id PRIMARY KEY);
		CREATE TRIGGER note AFTER INSERT ON u BEGIN INSERT OR IGNORE INTO seen VALUES (0); END`)
	table, u := s.table("t"), s.table("u")
	s.refused(s.write(txfile.Insert, table, nil, []int{0, 1}, int64(3), int64(1)), engine.Unique)
	s.refused(s.write(txfile.Update, table, []any{int64(2)}, []int{2}, int64(1)), engine.Unique)
	s.refused(s.write(txfile.Insert, table, nil, []int{0}, nil), engine.NotNull)
	s.refused(s.write(txfile.Insert, table, nil, []int{1}, int64(9)), engine.NotNull)
	s.holds("SELECT * FROM t", "(1, 1, 1) (2, 2, 2)")
	// The clauses in the user's triggers stay in force.
	s.must(errors.Join(s.write(txfile.Insert, u, nil, []int{0}, int64(1)),
		s.write(txfile.Insert, u, nil, []int{0}, int64(2))))
}

func TestWriteExpectsExactly(t *testing.T) {
	s := newScratch(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, name COLLATE NOCASE, n, r REAL); "+
		"INSERT INTO t VALUES (1, 'bob', 1, 2)")
	table := s.table("t")
	for _, c := range []struct {
		expect []any
		want   error
	}{
		{[]any{"BOB", int64(1), 2.0}, engine.ErrNoRowChanged},
		{[]any{"bob", 1.0, 2.0}, engine.ErrNoRowChanged},
		{[]any{"bob", int64(1), 2.0}, nil},
	} {
		w := engine.Write{Op: txfile.Update, Table: table, Key: []any{int64(1)}, Columns: []int{1, 2, 3},
			Values: []any{"cy", nil, nil}, Expect: c.expect}
		if err := s.Write([]engine.Write{w}); !errors.Is(err, c.want) {
			t.Errorf("expecting %v gave %v", c.expect, err)
		}
	}
	s.must(s.write(txfile.Update, table, []any{int64(1)}, nil))
	if err := s.write(txfile.Update, table, []any{int64(2)}, nil); !errors.Is(err, engine.ErrNoRowChanged) {
		t.Errorf("an empty update of no row gave %v", err)
	}
}

func TestOnlyTheDataIsRefused(t *testing.T) {
	s := newScratch(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, doc CHECK (json_extract(doc, '$.a') IS NOT 0));
		CREATE TABLE audit (n);
		CREATE TRIGGER note AFTER INSERT ON t BEGIN INSERT INTO audit VALUES (abs(new.id)); END`)
	table, columns := s.table("t"), []int{0, 1}
	s.must(s.write(txfile.Insert, table, nil, columns, int64(1), "{}"))
	s.refused(s.write(txfile.Insert, table, nil, columns, int64(2), "{"), engine.Other)
	s.refused(s.write(txfile.Insert, table, nil, columns, int64(-1<<63), "{}"), engine.Other)
	s.must(s.Script("DROP TABLE audit"))
	s.failed(s.write(txfile.Insert, table, nil, columns, int64(3), "{}"), "no such table")
	s.must(s.Script("DROP TRIGGER note; ALTER TABLE t RENAME id TO other"))
	s.failed(s.write(txfile.Delete, table, []any{int64(1)}, nil), "no such column")
	s.failed(s.Select(engine.Selection{Table: table, Columns: columns}, nil), "no such column")
}

func TestShapesFollowTheirTableAndAreBounded(t *testing.T) {
	s := newScratch(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, a, b); INSERT INTO t VALUES (1, 0, 0)")
	original := s.table("t")
	for i := range int64(maxCached + 2) {
		table := *original
		table.Columns = []schema.Column{original.Columns[0], original.Columns[1+i%2]}
		s.must(s.write(txfile.Update, &table, []any{int64(1)}, []int{1}, i))
	}
	s.holds("SELECT a, b FROM t", "(2000, 2001)")
	if len(s.sqlCache.sql) > maxCached {
		t.Errorf("%d tables are remembered", len(s.sqlCache.sql))
	}
}

func TestHighestSeesOnlyIntegers(t *testing.T) {
	s := newScratch(t, "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (3), (4.5), ('x'), (NULL)")
	if key, found, err := s.Highest(s.table("t"), 0, 10); key != 3 || !found || err != nil {
		t.Errorf("got %d, %t, %v", key, found, err)
	}
}
