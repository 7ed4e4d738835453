package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"
)

// noGeneration is the generation of a session that may reuse no statement prepared before it.
const noGeneration = 0

// connect takes a connection from a pool, and runs first on it. A pooled connection may have died
// unnoticed, or date from a time when the server was read-only, and the pool's others with it.
// After such a failure the pool is emptied, and connect tries once more.
func connect(ctx context.Context, pool *pgxpool.Pool, generation int64, first func(*session) error) (*session, error) {
	for retried := false; ; retried = true {
		pooled, err := pool.Acquire(ctx)
		if err != nil {
			return nil, classify(ctx, err)
		}
		s := newSession(ctx, pooled)
		err = s.start(generation, first)
		if err == nil {
			return s, nil
		}
		died := s.conn.IsClosed() && ctx.Err() == nil
		stale := died || errors.Is(err, errReadOnly)
		s.close()
		if !stale || retried {
			return nil, err
		}
		pool.Reset()
	}
}

func (s *session) start(generation int64, first func(*session) error) error {
	if err := s.useGeneration(generation); err != nil {
		return err
	}
	return first(s)
}

// withSession runs work outside any transaction. Like the first step of connect, work may run twice.
func withSession(ctx context.Context, pool *pgxpool.Pool, work func(*session) error) error {
	s, err := connect(ctx, pool, noGeneration, work)
	if err != nil {
		return err
	}
	s.close()
	return nil
}

// queryRowOn returns the row of a query, which it runs outside any transaction.
func queryRowOn(ctx context.Context, pool *pgxpool.Pool, sql string) (row []any, err error) {
	err = withSession(ctx, pool, func(s *session) (err error) {
		row, err = s.row(sql)
		return err
	})
	return row, err
}

// queryRowAlone is queryRowOn, on a connection that no transaction can be waiting for.
func (db *database) queryRowAlone(ctx context.Context, sql string) ([]any, error) {
	return queryRowOn(ctx, db.queryPool, sql)
}

// queryAlone returns the rows of a query, which it runs outside any transaction.
func (db *database) queryAlone(sql string, args ...any) (rows [][]any, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), defaultTimeout)
	defer cancel()
	err = withSession(ctx, db.queryPool, func(s *session) (err error) {
		rows, err = s.rows(sql, args...)
		return err
	})
	return rows, err
}

// execAlone runs a statement outside any transaction.
func (db *database) execAlone(ctx context.Context, sql string) error {
	_, err := db.queryPool.Exec(ctx, sql)
	return err
}
