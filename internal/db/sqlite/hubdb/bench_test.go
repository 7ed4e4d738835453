package hubdb

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/enginetest"
)

const benchRows = 100_000

// benchHub has a captured table of benchRows rows.
func benchHub(b *testing.B) (engine.DB, *schema.Table, *sqlite.Conn) {
	_, app, db := create(b)
	must(b, app.Script(fmt.Sprintf(`CREATE TABLE account (id INTEGER PRIMARY KEY); INSERT INTO account VALUES (1);
		CREATE TABLE satchel_blocks (tbl INTEGER, name TEXT, next INTEGER, stop INTEGER);
		CREATE TABLE t (id INTEGER PRIMARY KEY, account INTEGER NOT NULL REFERENCES account, day TEXT NOT NULL,
			n INTEGER, price REAL, note TEXT);
		CREATE INDEX t_account ON t (account);
		WITH RECURSIVE s(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s LIMIT %d)
		INSERT INTO t SELECT i, 1, '2020-01-01', i, 1.5, 'a few words about it' FROM s`, benchRows)))
	t, err := app.DescribeTable("t")
	must(b, err)
	t.ID = 1
	tx, err := db.Begin(b.Context(), engine.ReadWrite)
	must(b, err)
	must(b, tx.Install(engine.Capture{Tables: []engine.Captured{{Table: t, Columns: []int{0, 1}, Leased: true}}}))
	must(b, tx.Commit())
	return db, t, app
}

// BenchmarkWrite makes three inserts to one update of a random row, with a
// commit for every 20,000 and a savepoint for every so many.
func BenchmarkWrite(b *testing.B) {
	for _, perSavepoint := range []int{10, 200, 5000} {
		b.Run(fmt.Sprint(perSavepoint), func(b *testing.B) {
			db, t, _ := benchHub(b)
			random := rand.New(rand.NewPCG(1, 1))
			b.ResetTimer()
			for i := 0; i < b.N; {
				tx, err := db.Begin(b.Context(), enginetest.Deferring)
				must(b, err)
				for end := min(i+20_000, b.N); i < end; {
					must(b, tx.Savepoint())
					for end := min(i+perSavepoint, end); i < end; i++ {
						if i%4 == 0 {
							err = tx.Write(enginetest.Update(t, random.IntN(benchRows), 3, -i))
						} else {
							err = tx.Write(enginetest.Insert(t, benchRows+i, 1, "2020-01-02", i, 2.5,
								"some more words"))
						}
						if err != nil {
							b.Fatal(err)
						}
					}
					must(b, tx.Release())
				}
				must(b, tx.Commit())
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "changes/s")
		})
	}
}

// BenchmarkSelect reads whole rows by so many values at once.
func BenchmarkSelect(b *testing.B) {
	db, t, _ := benchHub(b)
	for _, c := range []struct {
		name          string
		column, count int
	}{{"one", 0, 1}, {"many", 0, 20_000}, {"unindexed", 3, 20_000}} {
		b.Run(c.name, func(b *testing.B) {
			s := engine.Selection{Table: t, Columns: []int{0, 1, 2, 3, 4, 5}, By: []int{c.column}}
			for i := range c.count {
				s.Values = append(s.Values, enginetest.Values(i*5))
			}
			tx, err := db.Begin(b.Context(), engine.Read)
			must(b, err)
			defer tx.Rollback()
			rows := 0
			for b.Loop() {
				if err := tx.Select(s, func([]any) error {
					rows++
					return nil
				}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

// BenchmarkApplication makes an application's writes in one transaction, with statements
// that it keeps, and with ones that it compiles each time.
func BenchmarkApplication(b *testing.B) {
	const values = "1, '2020-01-02', 1, 2.5, 'some more words')"
	for _, c := range []struct{ name, sql string }{
		{"named", "INSERT INTO t VALUES (1000000 + ?, " + values},
		{"chosen", "INSERT INTO t VALUES (? + NULL, " + values},
		{"update", "UPDATE t SET n = n + 1 WHERE id = ?"},
		{"replace", "REPLACE INTO t VALUES (?, " + values},
		{"delete", "DELETE FROM t WHERE id = ?"},
	} {
		b.Run(c.name, func(b *testing.B) {
			_, _, app := benchHub(b)
			for _, kept := range []bool{true, false} {
				b.Run(fmt.Sprint("kept=", kept), func(b *testing.B) {
					must(b, app.Script("BEGIN"))
					defer app.Rollback()
					for i := 0; b.Loop(); i++ {
						if i == benchRows {
							i = 0
							must(b, app.Script("ROLLBACK; BEGIN"))
						}
						if !kept {
							app.DropStatements()
						}
						if _, err := app.Exec(c.sql, i); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		})
	}
}
