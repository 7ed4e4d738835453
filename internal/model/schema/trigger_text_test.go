package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/sqltext"
)

func TestReadWrites(t *testing.T) {
	for sql, want := range map[string]string{
		`INSERT INTO "a b" (x) VALUES (f(1, 2))`:                               "insert a b [] one",
		"INSERT OR IGNORE INTO t VALUES (1), (2)":                              "insert t []",
		"insert into s.t as n select 1 on conflict (a) do update set b=1, c=2": "insert t []; update t [b c]",

		"REPLACE INTO t SELECT 1": "insert t []; update t []; delete t []",

		"UPDATE OR REPLACE t SET (a, b) = (1, 2), c = f(d, e) WHERE g IN (h, i)":     "update t [a b c]; delete t []",
		"UPDATE ONLY t x SET a = b IS DISTINCT FROM c, d[1] = ARRAY[e, f] FROM u, v": "update t [a d]",
		"SELECT a INTO b FROM t FOR UPDATE; DELETE FROM u; TRUNCATE v":               "delete u []; delete v []",
		"WITH d AS (UPDATE t SET a = 1) DELETE FROM u":                               "update t [a]; delete u []",
		"SELECT replace(a, 'UPDATE t SET a = 1', '') -- DELETE FROM t":               "",
		"UPDATE t SET a = (": "update t [a]",
	} {
		var got []string
		for _, w := range ReadWrites(sqltext.WithoutSpace(sqltext.Postgres.Tokens(sql))) {
			got = append(got, fmt.Sprint(w.Op, " ", w.Table, " ", w.Columns, map[bool]string{true: " one"}[w.OneRow]))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}
