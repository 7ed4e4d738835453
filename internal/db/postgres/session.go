package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/system/memory"
)

// The values of a connection's TxStatus.
const (
	txIdle   = 'I'
	txOpen   = 'T'
	txFailed = 'E'
)

var errOver = errors.New("the transaction is over")

// session is a connection while it is out of its pool. It sends statements in batches, so that
// those whose results nobody waits for cost no round trip.
type session struct {
	ctx context.Context
	// pooled is nil once the session is closed.
	pooled *pgxpool.Conn
	conn   *pgconn.PgConn
	// cache and waiters stay with the connection from one session to the next.
	cache   *statementCache
	waiters *waiters
	// queued statements go with the next round trip.
	queued []boundStatement
	// streaming is the result that is being read off the connection, if any.
	streaming *stream
	// discard is set if the connection has state that its next user must not get.
	discard bool
	// waits is nil unless the session is that of a transaction.
	waits *lockWaits
}

// connState is what a connection remembers while it is in its pool.
type connState struct {
	cache   statementCache
	waiters waiters
}

func newSession(ctx context.Context, pooled *pgxpool.Conn) *session {
	const key = "satchel"
	conn := pooled.Conn().PgConn()
	state, known := conn.CustomData()[key].(*connState)
	if !known {
		state = &connState{cache: newStatementCache()}
		conn.CustomData()[key] = state
	}
	return &session{ctx: ctx, pooled: pooled, conn: conn, cache: &state.cache, waiters: &state.waiters}
}

// makeReady frees the connection for another round trip, or fails if the session is closed.
func (s *session) makeReady() error {
	if s.pooled == nil {
		return errOver
	}
	if s.streaming != nil {
		return s.streaming.bufferRest()
	}
	return nil
}

// send starts the queued statements and then the given ones, in one round trip.
// The next result of the reader is that of the first given statement.
func (s *session) send(statements ...boundStatement) (*pgconn.MultiResultReader, error) {
	if err := s.makeReady(); err != nil {
		return nil, err
	}
	for i := range statements {
		var err error
		statements[i].prepared, err = s.prepareIfReused(&statements[i])
		if err != nil {
			return nil, err
		}
	}
	if err := s.limitWaits(statements); err != nil {
		return nil, err
	}
	byIndex := slices.ContainsFunc(statements, func(stmt boundStatement) bool { return stmt.byIndex })
	if byIndex {
		s.queue("SET LOCAL enable_seqscan = off", "SET LOCAL enable_bitmapscan = off")
	}
	memory.MakeRoom(sizeOfValues(statements))
	var batch pgconn.Batch
	for _, stmt := range slices.Concat(s.queued, statements) {
		if stmt.prepared != nil {
			batch.ExecPrepared(stmt.prepared.Name, stmt.values, stmt.formats(), nil)
		} else {
			batch.ExecParams(stmt.sql, stmt.values, stmt.oids, stmt.formats(), nil)
		}
	}
	results := s.conn.ExecBatch(s.ctx, &batch)
	for _, stmt := range s.queued {
		if results.NextResult() {
			stmt.deliverResult(results.ResultReader())
		}
	}
	s.queued = s.queued[:0]
	if byIndex {
		s.queue("SET LOCAL enable_seqscan TO DEFAULT", "SET LOCAL enable_bitmapscan TO DEFAULT")
	}
	return results, nil
}

// deliverResult passes the result of a queued statement, whose columns are integers, to its receive.
// It returns no error, since the reader of the whole batch has that too.
func (stmt *boundStatement) deliverResult(result *pgconn.ResultReader) {
	var rows [][]any
	for stmt.receive != nil && result.NextRow() {
		rows = append(rows, mapped(result.Values(), func(raw []byte) any {
			n, _ := pgvalue.Decode(pgtype.Int8OID, raw)
			return n
		}))
	}
	if _, err := result.Close(); err == nil && stmt.receive != nil {
		stmt.receive(rows)
	}
}

// queue keeps statements that have no parameters for the next round trip.
func (s *session) queue(statements ...string) {
	for _, sql := range statements {
		s.queued = append(s.queued, boundStatement{sql: sql, textual: true})
	}
}

// flush runs the queued statements.
func (s *session) flush() error {
	if len(s.queued) == 0 {
		return s.makeReady()
	}
	_, err := s.execBatch()
	return err
}

// execBatch runs the statements, and returns the tags of those that succeeded.
func (s *session) execBatch(statements ...boundStatement) ([]pgconn.CommandTag, error) {
	results, err := s.send(statements...)
	if err != nil {
		return nil, err
	}
	tags := make([]pgconn.CommandTag, 0, len(statements))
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

// eachRow runs one of Satchel's queries, whose arguments are node values.
func (s *session) eachRow(sql string, each engine.Each, args ...any) error {
	stmt := boundStatement{sql: sql}
	for _, arg := range args {
		stmt.addBinary(arg)
	}
	_, err := s.query(stmt, pgvalue.Decode, each)
	return err
}

func (s *session) rows(sql string, args ...any) (rows [][]any, err error) {
	err = s.eachRow(sql, func(row []any) error {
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

// texts returns the first column of a query, which is text.
func (s *session) texts(sql string, args ...any) ([]string, error) {
	rows, err := s.rows(sql, args...)
	if len(rows) == 0 {
		return nil, err
	}
	return mapped(rows, func(row []any) string { return asText(row[0]) }), err
}

// queryJSON runs a query that gives one JSON document, and decodes that. NULL leaves into as it is.
func (s *session) queryJSON(into any, sql string, args ...any) error {
	row, err := s.row(sql, args...)
	if err != nil {
		return err
	}
	if row[0] == nil {
		return nil
	}
	return json.Unmarshal([]byte(asText(row[0])), into)
}

// execGenerated runs the statements that a query gives, one in each row.
func (s *session) execGenerated(query string, args ...any) error {
	statements, err := s.texts(query, args...)
	if err != nil {
		return err
	}
	return s.exec(statements...)
}

// dropQueueIfFailed comes before a rollback to a savepoint. In a failed transaction no queued
// statement could run, and the rollback would take it back anyway.
func (s *session) dropQueueIfFailed() {
	if s.conn.TxStatus() == txFailed {
		s.queued = s.queued[:0]
	}
}

// tryAndUndo runs step in a savepoint, and takes back its work, its locks and any failure.
func (s *session) tryAndUndo(step func() error) error {
	s.queue("SAVEPOINT satchel_aside")
	err := step()
	s.dropQueueIfFailed()
	if undoErr := s.exec("ROLLBACK TO satchel_aside", "RELEASE satchel_aside"); undoErr != nil {
		return errors.Join(err, undoErr)
	}
	return err
}

// close rolls back any open transaction, and gives the connection back to its pool.
func (s *session) close() {
	if s.pooled == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), defaultTimeout)
	defer cancel()
	rolledBack := s.rollBack(ctx)
	if !rolledBack || s.discard {
		_ = s.conn.Close(ctx) // the pool drops a closed connection
	}
	s.pooled.Release()
	s.pooled = nil
}

// rollBack ends any open transaction, and reports whether the connection is then idle.
func (s *session) rollBack(ctx context.Context) bool {
	if s.conn.IsBusy() {
		return false
	}
	if s.conn.TxStatus() == txIdle {
		return true
	}
	return s.conn.Exec(ctx, "ROLLBACK").Close() == nil
}
