package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/testing/enginetest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

func TestConformance(t *testing.T) {
	enginetest.Run(t, func(t *testing.T) (engine.DB, func(string)) {
		s := newHub(t, "")
		return s.db, func(sql string) { s.do(sql) }
	})
}

func TestErrorsDoNotShowThePassword(t *testing.T) {
	url := pgtest.Start(t)
	port := fmt.Sprint(must(pgconn.ParseConfig(url)).Port)
	for _, bad := range []string{
		pgtest.As(url, "nobody:hunter2"), pgtest.As(url, "satchel:hunter2%zz"),
		pgtest.As(url, "127.0.0.1:"+port+"/hunter2"),
		url + "&password=hunter2&connect_timeout=x",
	} {
		if _, err := postgres.Open(t.Context(), bad); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}

func TestARestartIsTransientAndTakesTheLock(t *testing.T) {
	s := newHub(t, items)
	item := s.schema.Table("item")
	release := must(s.db.LockExclusive(t.Context()))
	open := s.begin(engine.ReadWrite)
	check(open.Savepoint())
	s.in(engine.ReadWrite, func(engine.Tx) {}) // leaves a connection in the pool
	pgtest.Restart(t)
	s.is(open.Write([]engine.Write{remove(item, 1)}), engine.ErrTransient)
	s.is(open.Undo(), engine.ErrTransient)

	unlocked := s.begin(engine.ReadWrite)
	check(unlocked.Write([]engine.Write{remove(item, 1)}))
	s.is(unlocked.Commit(), engine.ErrTransient)
	release()
	defer must(s.db.LockExclusive(t.Context()))()
	s.in(engine.ReadWrite, func(tx engine.Tx) { check(tx.Write([]engine.Write{remove(item, 1)})) })
}

func TestADeadlockIsTransient(t *testing.T) {
	s := newHub(t, items)
	item := s.schema.Table("item")
	results := make(chan error)
	txs := []engine.Tx{s.begin(engine.ReadWrite), s.begin(engine.ReadWrite)}
	for i, tx := range txs {
		check(tx.Write([]engine.Write{remove(item, 1+i)}))
	}
	for i, tx := range txs {
		go func() {
			err := tx.Write([]engine.Write{remove(item, 2-i)})
			tx.Rollback()
			results <- err
		}()
	}
	s.is(errors.Join(<-results, <-results), engine.ErrTransient)
}

func TestLocksBelongToOneHub(t *testing.T) {
	s := newHub(t, "CREATE SCHEMA other")
	same, other := must(postgres.Open(t.Context(), s.url)), must(postgres.Open(t.Context(), s.url+"&search_path=other"))
	defer same.Close()
	defer other.Close()
	release := must(s.db.LockShared(t.Context()))
	must(same.LockShared(t.Context()))()
	must(other.LockExclusive(t.Context()))()
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := same.LockExclusive(brief)
	s.is(err, context.DeadlineExceeded)
	release()
	must(same.LockExclusive(t.Context()))()

	first, second := s.begin(engine.ReadWrite), s.begin(engine.ReadWrite)
	s.equal([]bool{must(first.Claim(1)), must(second.Claim(1)), must(second.Claim(2))}, []bool{true, false, true})
	check(first.Commit())
	s.equal(must(second.Claim(1)), true)
}

func TestTheLedgerKeepsAnyBytes(t *testing.T) {
	s := newHub(t, "")
	rows := [][]any{{"a\x00\xff?", []byte{}, int64(1) << 62, nil}, {"\U0010FE00", nil, int64(1), nil}}
	s.in(engine.ReadWrite, func(tx engine.Tx) {
		check(tx.Define("CREATE TABLE satchel_x (a TEXT PRIMARY KEY, b BLOB, c BIGINT, d BLOB) WITHOUT ROWID; " +
			"CREATE INDEX satchel_x_c ON satchel_x (c)"))
		check(tx.Insert("satchel_x", []string{"a", "b", "c", "d"}, rows))
		var got [][]any
		check(tx.Query("SELECT * FROM satchel_x WHERE a IN (?, ?, '?') ORDER BY c DESC", collect(&got),
			rows[0][0], rows[1][0]))
		check(tx.Query("SELECT sum(c), ? FROM satchel_x", collect(&got), uint16(3)))
		s.equal(got, append(rows, []any{int64(1)<<62 + 1, int64(3)}))
	})
}

func TestLargeResultsNest(t *testing.T) {
	s := newHub(t, `CREATE TABLE doc (id int PRIMARY KEY, body text, nothing text, empty bytea);
		INSERT INTO doc SELECT n, repeat('x', 1 << 20), NULL, '' FROM generate_series(1, 12) n`)
	doc := s.schema.Table("doc")
	s.in(engine.Read, func(tx engine.Tx) {
		var sum int64
		check(tx.Select(engine.Selection{Table: doc, Columns: everyColumn(doc)}, func(row []any) error {
			s.equal([]any{len(row[1].(string)), row[2], row[3]}, []any{1 << 20, nil, []byte{}})
			again := engine.Selection{Table: doc, Columns: doc.Key, By: doc.Key, Values: [][]any{row[:1]}}
			sum += selected(tx, again)[0][0].(int64)
			return nil
		}))
		s.equal(sum, int64(78))
	})
}
