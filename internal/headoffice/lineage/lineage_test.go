package lineage_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/headoffice/lineage"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// Only part.cost is omitted.
const tables = `
CREATE TABLE part (id INTEGER PRIMARY KEY, price INT, cost INT);
CREATE TABLE job (id INTEGER PRIMARY KEY, cost INT);
CREATE VIEW everything AS SELECT * FROM part;
CREATE VIEW gains AS SELECT id, price, price - cost AS gain FROM part;
CREATE VIEW listed (a, b) AS SELECT cost, id FROM part;`

// views pairs the SQL of a view with its columns that are made from part.cost.
var views = map[string]string{
	"SELECT * FROM gains":                            "gain",
	"SELECT id, gain * 2 twice FROM gains":           "twice",
	"SELECT id, price AS cost FROM part":             "",
	"SELECT id, price FROM part WHERE cost > 5":      "",
	"SELECT b AS x, a AS y FROM listed":              "y",
	"SELECT count(*) AS n, sum(cost) AS s FROM part": "s",

	"SELECT j.cost AS mine, p.cost AS theirs FROM job j JOIN part AS p ON p.cost = j.id":          "theirs",
	"SELECT j.*, g.gain FROM (job j LEFT JOIN gains g ON g.id = j.id) ORDER BY gain":              "gain",
	"SELECT * FROM gains JOIN job USING (id)":                                                     "gain",
	"SELECT id, cost AS c FROM job UNION ALL SELECT id, cost FROM part":                           "c",
	"SELECT id, (SELECT max(cost) FROM part) AS top, (SELECT max(cost) FROM job) AS own FROM job": "top",
	"SELECT id, (SELECT count(*) FROM job WHERE job.id = part.id) AS n FROM part":                 "",
	"SELECT x FROM (SELECT CASE WHEN cost > 5 THEN 1 END AS x FROM everything) AS s":              "x",
	"SELECT price IS DISTINCT FROM cost AS differs, id FROM part":                                 "differs",
	"SELECT id, rank() OVER (ORDER BY cost) AS place FROM part":                                   "place",
	"WITH c (k, v) AS (SELECT id, cost FROM part), d AS (SELECT * FROM c) SELECT v, k FROM d":     "v",
	"WITH RECURSIVE r (n, a, b, c) AS (SELECT 1, cost, 0, 0 FROM part " +
		"UNION ALL SELECT n + 1, 0, a, b FROM r WHERE n < 3) SELECT n, c FROM r": "c",
}

// queries is the same for the SQL of the rules, which means an omitted column that it selects by name.
var queries = map[string]string{
	"SELECT id, price - cost AS gain FROM part":                          "",
	"SELECT id, cost FROM everything":                                    "",
	"SELECT * FROM part WHERE cost > 5":                                  "cost",
	"SELECT id, cost AS c, 0 AS d FROM job UNION ALL SELECT * FROM part": "d",
	"WITH x (id, a, b) AS (SELECT * FROM part) SELECT * FROM x":          "b",
	"SELECT p.* FROM part p":                                             "cost",
	"SELECT id, gain + 1 AS more FROM gains":                             "more",
	"SELECT id, price FROM gains":                                        "",
}

const postgresObjects = `
CREATE SCHEMA books;
CREATE VIEW books.outlays AS SELECT id, cost::numeric AS outlay FROM part;
CREATE MATERIALIZED VIEW kept AS SELECT id, cost AS was FROM part;
CREATE FUNCTION cost_of(int) RETURNS int LANGUAGE sql AS 'SELECT cost FROM part WHERE id = $1';
CREATE FUNCTION price_of(int) RETURNS int LANGUAGE sql AS 'SELECT price FROM part WHERE id = $1';
CREATE FUNCTION gain_rows() RETURNS SETOF gains LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM gains; END';`

var postgresQueries = map[string]string{
	"SELECT * FROM books.outlays":                    "outlay",
	"SELECT id, to_jsonb(part.*) AS whole FROM part": "whole",
	"TABLE kept": "was",
	"SELECT id, to_jsonb(p) AS whole FROM part p":                     "whole",
	"SELECT id, ARRAY[id, gain] AS pair FROM gains":                   "pair",
	"SELECT DISTINCT ON (gain) id, price FROM gains":                  "",
	"SELECT a, c FROM part p (a, b, c)":                               "c",
	"SELECT id, cost_of(id) AS c, price_of(id) AS p FROM job":         "c",
	"SELECT gain AS g FROM gain_rows()":                               "g",
	"SELECT id, u FROM gains, LATERAL unnest(ARRAY[gain]) AS one (u)": "u",
}

func TestTrace(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, kind fleettest.Engine) {
		f := fleettest.New(t, kind, tables, "")
		var db engine.DB
		var err error
		if kind == fleettest.Postgres {
			f.HQ.Write(postgresObjects)
			db, err = postgres.Open(t.Context(), f.HQ.Address)
		} else {
			db, err = hubdb.Open(f.HQ.Address, nil)
		}
		f.Must(err)
		defer db.Close()
		tx, err := db.Begin(t.Context(), engine.Migrate)
		f.Must(err)
		defer tx.Rollback()
		hub := lineage.Hub{Catalog: tx}
		hub.Omitted = func(t *schema.Table, column string) bool { return t.Name == "part" && column == "cost" }
		hub.Schema, err = tx.Describe()
		f.Must(err)

		check := func(about, sql, want string) {
			statement, err := tx.Inspect(sql)
			f.Must(err)
			var names, got []string
			for _, c := range statement.Columns {
				names = append(names, c.Name)
			}
			origins, err := hub.Trace(sql, names, statement.Reads)
			f.Must(err)
			for i, origin := range origins {
				if origin.String() == "part.cost" {
					got = append(got, names[i])
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s\nreveals %q, want %q", about, got, want)
			}
		}
		for sql, want := range views {
			_, err := tx.Run("DROP VIEW IF EXISTS v; CREATE VIEW v AS "+sql, nil, nil)
			f.Must(err)
			check(sql, "SELECT * FROM v", want)
		}
		for sql, want := range queries {
			check(sql, sql, want)
		}
		if kind == fleettest.Postgres {
			for sql, want := range postgresQueries {
				check(sql, sql, want)
			}
		}
	})
}
