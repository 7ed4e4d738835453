package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
)

var errOver = errors.New("the transaction is over")

// session is a connection while it is out of its pool.
type session struct {
	ctx    context.Context
	pooled *pgxpool.Conn
	conn   *pgconn.PgConn
	// queued statements go with the next request, to save a round trip.
	queued []request
	*statements
	// streaming is the result that is being read off the connection.
	streaming *stream
	// spoiled is set where the next user must not get the connection's state.
	spoiled bool
	// waits is nil unless the session is that of a transaction.
	waits *waits
}

// free makes the connection ready for a request.
func (s *session) free() error {
	if s.pooled == nil {
		return errOver
	}
	if s.streaming != nil {
		return s.streaming.setAside()
	}
	return nil
}

// send starts the queued statements and then the requests, in one round trip.
// The next result of the reader is that of the first request.
func (s *session) send(requests ...request) (*pgconn.MultiResultReader, error) {
	if err := s.free(); err != nil {
		return nil, err
	}
	for i := range requests {
		var err error
		requests[i].prepared, err = s.reuse(&requests[i])
		if err != nil {
			return nil, err
		}
	}
	if err := s.limitWaits(requests); err != nil {
		return nil, err
	}
	byIndex := slices.ContainsFunc(requests, func(r request) bool { return r.byIndex })
	if byIndex {
		s.queue("SET LOCAL enable_seqscan = off", "SET LOCAL enable_bitmapscan = off")
	}
	var batch pgconn.Batch
	for _, r := range slices.Concat(s.queued, requests) {
		if r.prepared != nil {
			batch.ExecPrepared(r.prepared.Name, r.values, r.formats(), nil)
		} else {
			batch.ExecParams(r.sql, r.values, r.oids, r.formats(), nil)
		}
	}
	results := s.conn.ExecBatch(s.ctx, &batch)
	for _, r := range s.queued {
		if results.NextResult() {
			r.deliver(results.ResultReader())
		}
	}
	s.queued = s.queued[:0]
	if byIndex {
		s.queue("SET LOCAL enable_seqscan TO DEFAULT", "SET LOCAL enable_bitmapscan TO DEFAULT")
	}
	return results, nil
}

// deliver reads the result of a queued request, whose columns are integers. The
// reader of all the results has any error too.
func (r *request) deliver(result *pgconn.ResultReader) {
	var rows [][]any
	for r.receive != nil && result.NextRow() {
		rows = append(rows, mapped(result.Values(), func(raw []byte) any {
			n, _ := pgvalue.Decode(pgtype.Int8OID, raw)
			return n
		}))
	}
	if _, err := result.Close(); err == nil && r.receive != nil {
		r.receive(rows)
	}
}

func (s *session) queue(statements ...string) {
	for _, sql := range statements {
		s.queued = append(s.queued, request{sql: sql, textual: true})
	}
}

func (s *session) flush() error {
	if len(s.queued) == 0 {
		return s.free()
	}
	_, err := s.perform()
	return err
}

// perform runs the requests, and returns the tags of those that succeeded.
func (s *session) perform(requests ...request) ([]pgconn.CommandTag, error) {
	results, err := s.send(requests...)
	if err != nil {
		return nil, err
	}
	tags := make([]pgconn.CommandTag, 0, len(requests))
	for results.NextResult() {
		if tag, err := results.ResultReader().Close(); err == nil {
			tags = append(tags, tag)
		}
	}
	return tags, s.classify(results.Close())
}

// exec runs statements that have no parameters.
func (s *session) exec(statements ...string) error {
	s.queue(statements...)
	return s.flush()
}

// each runs one of Satchel's queries, whose arguments are node values.
func (s *session) each(sql string, each engine.Each, args ...any) error {
	r := request{sql: sql}
	for _, arg := range args {
		r.addBinary(arg)
	}
	_, err := s.query(r, pgvalue.Decode, each)
	return err
}

func (s *session) rows(sql string, args ...any) (rows [][]any, err error) {
	err = s.each(sql, func(row []any) error {
		rows = append(rows, row)
		return nil
	}, args...)
	return rows, err
}

// row runs a query that must give a row.
func (s *session) row(sql string, args ...any) ([]any, error) {
	rows, err := s.rows(sql, args...)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%w: its catalog changed meanwhile", engine.ErrTransient)
	}
	return rows[0], nil
}

// list returns the first column of a query, which is text.
func (s *session) list(sql string, args ...any) ([]string, error) {
	rows, err := s.rows(sql, args...)
	if len(rows) == 0 {
		return nil, err
	}
	return mapped(rows, func(row []any) string { return text(row[0]) }), err
}

// aside runs step and takes back what it did, its locks and its failure too.
func (s *session) aside(step func() error) error {
	s.queue("SAVEPOINT satchel_aside")
	err := step()
	if s.conn.TxStatus() == 'E' {
		s.queued = s.queued[:0]
	}
	if undone := s.exec("ROLLBACK TO satchel_aside", "RELEASE satchel_aside"); undone != nil {
		return errors.Join(err, undone)
	}
	return err
}

// close rolls back what is open, and gives the connection back.
func (s *session) close() {
	if s.pooled == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), patience)
	defer cancel()
	if s.conn.IsBusy() || s.conn.TxStatus() != 'I' && s.conn.Exec(ctx, "ROLLBACK").Close() != nil || s.spoiled {
		_ = s.conn.Close(ctx) // the pool drops a closed connection
	}
	s.pooled.Release()
	s.pooled = nil
}
