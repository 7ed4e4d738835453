package sqlite

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

func TestRun(t *testing.T) {
	s := newScratch(t, "")
	s.gives(func(each engine.Each) error {
		names, err := s.Run(`SELECT :A, :new."B c" AS b, :a + 1 AS c`, map[string]any{"a": 1, "new.b C": "x"}, each)
		if got := strings.Join(names, " "); got != ":A b c" {
			t.Errorf("the columns are %s", got)
		}
		return err
	}, "(1, 'x', 2)")
	for sql, saying := range map[string]string{
		"CREATE TABLE t (a); /**/ commit": "COMMIT cannot", "ATTACH ':memory:' AS x": "ATTACH cannot",
		"PRAGMA foreign_keys = ON": "PRAGMA cannot",
		"RELEASE satchel":          "RELEASE cannot", "SELECT ?": "write it as :name", "SELECT @a": "write it as :name",
		"SELECT own(1)": "no such function",
	} {
		_, err := s.Run(sql, nil, nil)
		s.failed(err, saying)
	}
	s.holds("SELECT name FROM sqlite_master", "")
}

func TestInspectKnowsWhatIsVolatile(t *testing.T) {
	s := newScratch(t, `CREATE TABLE t (day, doc); CREATE VIRTUAL TABLE search USING fts4 (a);
		CREATE VIEW today AS SELECT * FROM t WHERE day = date(); CREATE VIEW outer_view AS SELECT 1 FROM today;
		CREATE VIEW lucky AS SELECT random() AS n;
			CREATE VIEW calm AS SELECT date(day, '+1 day'), strftime('%Y', day) FROM t`)
	for sql, want := range map[string]bool{
		"SELECT * FROM calm": false,
		"SELECT value, count(*), row_number() OVER () FROM t, json_each(doc) -- 'now'": false,
		"SELECT * FROM outer_view": true, "SELECT * FROM lucky": true, "SELECT * FROM search": true,
		"SELECT julianday('NOW')": true,
		"SELECT (strftime('%s'))": true, "SELECT current_timestamp": true, "SELECT name FROM pragma_table_list": true,
	} {
		if got, err := s.Inspect(sql); err != nil || got.Volatile != want {
			t.Errorf("%s gives %+v, %v", sql, got, err)
		}
	}
}

func TestInspectGivesNoAffinityThatWouldChangeAValue(t *testing.T) {
	s := newScratch(t, "CREATE TABLE t (n INTEGER, name VARCHAR(9), day DATE); CREATE TABLE u (a ANY) STRICT")
	for sql, want := range map[string][]value.Affinity{
		`SELECT "n", name, day, CAST(n AS REAL), n + :more, a FROM t, u`: {
			value.Integer, value.Text, value.Numeric, value.Real, value.None, value.None,
		},
		"SELECT n FROM t UNION SELECT name FROM t": {value.None},
	} {
		statement, err := s.Inspect(sql)
		s.must(err)
		var got []value.Affinity
		for _, column := range statement.Columns {
			got = append(got, column.Affinity)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the affinities %v, want %v", sql, got, want)
		}
	}
}
