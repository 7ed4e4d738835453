package office_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// BenchmarkRejects takes a file in which every other transaction is rejected,
// and reports the cost of each step per reject, which must not grow with their number.
func BenchmarkRejects(b *testing.B) {
	shapes := []struct {
		name, rejected string
		correction     rejects.Correction
	}{
		{"conflicts", "UPDATE t SET v = 'node' WHERE id = %d", preferNode},
		{"chain", "UPDATE t SET v = 'node %d' WHERE id = 1", preferNode},
		{"collisions", "INSERT INTO u VALUES (%d, 'node')", withNewKeys},
		{"orphans", "INSERT INTO child VALUES (%d, 1)", rejects.Correction{
			Typed: rejects.Typed{Null: []string{"child.parent"}},
		}},
	}
	for _, engine := range []fleettest.Engine{fleettest.SQLite, fleettest.Postgres} {
		for _, shape := range shapes {
			for _, n := range []int{1000, 10_000} {
				b.Run(fmt.Sprint(engine, "/", shape.name, "/", n), func(b *testing.B) {
					for b.Loop() {
						timeRejects(b, engine, n, shape.rejected, shape.correction)
					}
				})
			}
		}
	}
}

func timeRejects(b *testing.B, engine fleettest.Engine, n int, rejected string, correction rejects.Correction) {
	f := fleettest.New(b, engine,
		fmt.Sprintf(`CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, w TEXT);
			CREATE TABLE u (id INTEGER PRIMARY KEY, v TEXT);
		CREATE TABLE unsent (id INTEGER PRIMARY KEY); CREATE TABLE child (id INTEGER PRIMARY KEY, parent INTEGER
			REFERENCES unsent DEFERRABLE INITIALLY DEFERRED);
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO t (id)
			SELECT i FROM n`, n),
		"tables: {t: {send: all}, u: {send: all}, child: {send: all}}")
	a := f.Add("a")
	var work strings.Builder
	for i := 1; i <= n; i++ {
		for _, statement := range []string{rejected, "UPDATE t SET w = 'fine' WHERE id = %d"} {
			fmt.Fprintf(&work, "BEGIN; INSERT INTO satchel_begin VALUES (NULL); "+statement+"; COMMIT;\n", i)
		}
		if i%100 == 0 { // the driver copies the rest of a script at each statement
			a.Script(work.String())
			work.Reset()
		}
	}
	f.Sync()
	f.HQ.Write("UPDATE t SET v = 'hub'", "INSERT INTO u SELECT id, 'hub' FROM t")
	step := func(name string, run func()) {
		began := time.Now()
		run()
		b.ReportMetric(float64(time.Since(began).Microseconds())/float64(n), name+"-µs/reject")
	}
	step("cycle", func() { f.Cycle() })
	step("sync", func() { f.Sync() })
	step("list", func() {
		if found := len(f.Rejects()); found != n {
			b.Fatalf("there are %d rejects", found)
		}
	})
	step("retry", func() {
		_, err := f.Hub.Rejects.Settle(b.Context(), rejects.Filter{Node: "a"}, office.Order{Correction: correction})
		f.Must(err)
	})
	step("tell", func() { f.Settle(1) })
	f.Expect()
}
