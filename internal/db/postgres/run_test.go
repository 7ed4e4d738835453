package postgres_test

import (
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

func TestRunLetsTheServerTypeItsArguments(t *testing.T) {
	s := newHub(t, oddSettings+items)
	args := map[string]any{
		"nine": 9, "ten": 10, "half": 0.5, "word": "1", "odd": "'; DROP TABLE item", "new.id": 2,
		"none": nil, "cents": "0.10", "raw": []byte{0}, "at": "2024-01-02T03:04", "empty": "",
	}
	tx := s.begin(engine.ReadWrite)
	for sql, want := range map[string][]any{
		"SELECT :nine, :half, :word, :odd, :none, :raw, :empty": {
			9, 0.5, "1", "'; DROP TABLE item", nil, []byte{0}, "",
		},
		"SELECT :nine + :ten, :nine + :half, :cents + :cents, :none + :nine":        {19, 9.5, "0.20", nil},
		"SELECT :ten > :nine, greatest(:nine, :ten), coalesce(:half, 0), :half * 2": {1, 10, 0.5, 1.0},
		"SELECT :none IS NULL, :word IS NULL, substr('abcdefghij', :nine)":          {1, 0, "ij"},
		"SELECT id FROM item WHERE id = :word AND note <> :word AND note <> :nine":  {1},
		"SELECT :at::timestamptz, :word::boolean, ':nine'": {
			"2024-01-02 03:04:00+00:00", 1, ":nine",
		},
		"UPDATE item SET note = :nine WHERE id = :new.id; TABLE item OFFSET 1": {2, 20, "9"},
	} {
		var rows [][]any
		if _, err := tx.Run(sql, args, collect(&rows)); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		s.equal(rows, [][]any{widened(want)})
	}
	for _, sql := range []string{"UPDATE item SET owner = :half", "UPDATE item SET owner = :odd"} {
		_, err := tx.Run(sql, args, nil)
		s.refused(err, engine.BadValue)
	}
	for _, sql := range []string{"COMMIT", "SELECT :absent", "SELECT :nine FROM nowhere"} {
		if _, err := tx.Run(sql, args, nil); err == nil {
			t.Errorf("%s ran", sql)
		}
	}
}

func TestInspect(t *testing.T) {
	s := newHub(t, items+`CREATE VIEW mine AS SELECT * FROM item WHERE false;
		CREATE MATERIALIZED VIEW kept AS TABLE item;
		CREATE TABLE day (at timestamptz); CREATE VIEW today AS SELECT * FROM day WHERE at > current_date;
		CREATE FUNCTION peek() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM item'`)
	tx := s.begin(engine.Read)
	if _, err := tx.Inspect("SELECT nothing"); err == nil {
		t.Error("a missing column passed")
	}
	for sql, want := range map[string]engine.Statement{
		"SELECT :node, id FROM mine":                         {Reads: []string{"item"}},
		`SELECT (to_char(at, 'YYYY')), concat(1) FROM "day"`: {Reads: []string{"day"}},
		"SELECT :base + :hub":                                {},
		"TABLE today":                                        {Reads: []string{"day"}, Volatile: true},
		"SELECT FROM day WHERE at > 'yesterday'":             {Reads: []string{"day"}, Volatile: true},
		"SELECT now()":                                       {Volatile: true},
		"SELECT peek()":                                      {Volatile: true},
		"TABLE kept":                                         {Volatile: true},
		"DELETE FROM item WHERE id = :old.id AND EXISTS (TABLE day)": {
			Reads: []string{"day", "item"}, Writes: true,
		},
		"WITH gone AS (DELETE FROM day RETURNING at) SELECT at FROM gone": {Reads: []string{"day"}, Writes: true},
	} {
		got := must(tx.Inspect(sql))
		got.Columns = nil
		s.equal([]any{sql, got}, []any{sql, want})
	}
}

func TestMaterializeChangesOnlyWhatDiffers(t *testing.T) {
	s := newHub(t, items)
	const query = "SELECT owner, sum(id) / 2.0 AS half FROM item GROUP BY owner; -- halves"
	totals := &schema.Table{ID: 9, Name: "satchel_query_9", Key: []int{0}}
	s.in(engine.Migrate, func(tx engine.Tx) {
		totals.Columns = must(tx.Inspect(query)).Columns
		check(tx.DefineQuery(totals))
		check(tx.Materialize(totals, query))
		check(tx.DefineQuery(totals))
	})
	s.install(engine.Captured{Table: totals, Columns: totals.Key})
	s.do("INSERT INTO item VALUES (3, 30), (4, 20)")
	s.in(engine.ReadWrite, func(tx engine.Tx) { check(tx.Materialize(totals, query)) })
	s.logs("DELETE FROM item WHERE id = 1", "U[20]", "I[30]")
	s.in(engine.ReadWrite, func(tx engine.Tx) { check(tx.Materialize(totals, query)) })
	s.equal(s.cycle(), []string{"D[10]"})
	s.refused(s.begin(engine.ReadWrite).Materialize(totals, "SELECT owner, id FROM item"), engine.Unique)
}
