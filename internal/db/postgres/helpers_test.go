package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/pgtest"
	"github.com/satchel/satchel/txfile"
)

const ledgerDDL = `CREATE TABLE IF NOT EXISTS satchel_meta (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
	CREATE TABLE IF NOT EXISTS satchel_blocks (tbl BIGINT NOT NULL, name TEXT NOT NULL, next BIGINT NOT NULL,
		stop BIGINT NOT NULL)`

// testHub is a hub's database, and an application that is connected to it.
type testHub struct {
	*app
	url     string
	db      engine.DB
	schema  *schema.Database
	capture engine.Capture
}

// app is an application's own connection, with the test's assertions.
type app struct {
	testing.TB
	conn *pgconn.PgConn
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func connect(t testing.TB, url string) *app {
	conn := must(pgconn.Connect(t.Context(), url))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return &app{t, conn}
}

func (a *app) try(sql string) error { return a.conn.Exec(a.Context(), sql).Close() }

// do returns the rows of the last statement, as "a|b c|d".
func (a *app) do(sql string) string {
	a.Helper()
	results, err := a.conn.Exec(a.Context(), sql).ReadAll()
	if err != nil {
		a.Fatalf("%s: %v", sql, err)
	}
	var rows []string
	for _, result := range results[max(len(results)-1, 0):] {
		for _, row := range result.Rows {
			var fields []string
			for _, field := range row {
				fields = append(fields, string(field))
			}
			rows = append(rows, strings.Join(fields, "|"))
		}
	}
	return strings.Join(rows, " ")
}

func (a *app) equal(got, want any) {
	a.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		a.Errorf("(-want +got):\n%s", diff)
	}
}

func (a *app) refused(err error, cause engine.Cause) {
	a.Helper()
	if refusal, ok := errors.AsType[*engine.Refusal](err); !ok || refusal.Cause != cause {
		a.Errorf("got %#v, want a refusal with cause %d", err, cause)
	}
}

func (a *app) is(err, want error) {
	a.Helper()
	if !errors.Is(err, want) {
		a.Errorf("got %v, want %v", err, want)
	}
}

func newHub(t testing.TB, ddl string) *testHub {
	url := pgtest.Start(t)
	s := &testHub{app: connect(t, url), url: url}
	s.do(ddl)
	s.db = must(postgres.Open(t.Context(), url))
	t.Cleanup(func() { check(s.db.Close()) })
	s.describe()
	return s
}

func (s *testHub) begin(mode engine.Mode) engine.Tx {
	tx := must(s.db.Begin(s.Context(), mode))
	s.Cleanup(tx.Rollback)
	return tx
}

// in runs work in a transaction, and commits.
func (s *testHub) in(mode engine.Mode, work func(engine.Tx)) {
	tx := s.begin(mode)
	work(tx)
	check(tx.Commit())
}

func (s *testHub) describe() {
	s.in(engine.Read, func(tx engine.Tx) { s.schema = must(tx.Describe()) })
	for i, t := range s.schema.Tables {
		t.ID = txfile.TableID(i + 1)
	}
}

// captured logs the key of a table and the named columns.
func (s *testHub) captured(table string, columns ...string) engine.Captured {
	t := s.schema.Table(table)
	return engine.Captured{Table: t, Columns: append(slices.Clone(t.Key), places(t, columns...)...)}
}

func places(t *schema.Table, names ...string) (columns []int) {
	for _, name := range names {
		columns = append(columns, t.Column(name))
	}
	return columns
}

func everyColumn(t *schema.Table) (columns []int) {
	for i := range t.Columns {
		columns = append(columns, i)
	}
	return columns
}

func (s *testHub) install(tables ...engine.Captured) {
	s.capture.Tables = tables
	s.in(engine.Migrate, func(tx engine.Tx) {
		check(tx.Define(ledgerDDL))
		check(tx.Install(s.capture))
	})
}

// cycle consumes the log, and returns its entries as "op values", with "@writer" for a node's.
func (s *testHub) cycle() (entries []string) {
	s.in(engine.Snapshot, func(tx engine.Tx) {
		for _, c := range s.capture.Tables {
			check(tx.Entries(c, 0, func(e engine.Entry) error {
				if e.Op == txfile.Insert {
					e.Row = e.Row[:len(c.Table.Key)]
				}
				shown := fmt.Sprintf("%c%v@%d", " IUD"[e.Op], e.Row, e.Writer.Node)
				entries = append(entries, strings.TrimSuffix(shown, "@0"))
				return nil
			}))
			check(tx.Consume(c))
		}
	})
	return entries
}

// logs runs SQL, and expects the entries of the next cycle.
func (s *testHub) logs(sql string, want ...string) {
	s.Helper()
	s.do(sql)
	s.equal(s.cycle(), want)
}

func (s *testHub) lapsed() (names []string) {
	s.in(engine.Read, func(tx engine.Tx) { names = must(tx.Lapsed(s.capture)) })
	return names
}

func collect(rows *[][]any) engine.Each {
	return func(row []any) error {
		*rows = append(*rows, row)
		return nil
	}
}

func selected(tx engine.Tx, s engine.Selection) (rows [][]any) {
	check(tx.Select(s, collect(&rows)))
	return rows
}

func insert(t *schema.Table, values ...any) engine.Write {
	return engine.Write{Op: txfile.Insert, Table: t, Columns: everyColumn(t), Values: widened(values)}
}

func update(t *schema.Table, key any, column string, v any) engine.Write {
	return engine.Write{
		Op: txfile.Update, Table: t, Key: widened([]any{key}), Columns: places(t, column), Values: widened([]any{v}),
	}
}

func remove(t *schema.Table, key any) engine.Write {
	return engine.Write{Op: txfile.Delete, Table: t, Key: widened([]any{key})}
}

// widened turns each int into an int64, in place.
func widened(values []any) []any {
	for i, v := range values {
		if n, ok := v.(int); ok {
			values[i] = int64(n)
		}
	}
	return values
}
