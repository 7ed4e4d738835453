package postgres

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/memory"
	"github.com/satchel/satchel/internal/system/spool"
)

// maxBytesHeld is about how many bytes of decoded rows are kept at once.
const maxBytesHeld = 8 << 20

// decoder turns the server's text for a value of a type into a node's value.
type decoder func(oid uint32, text []byte) (any, error)

// stream is the result of a query. Rows come straight off the connection, one at a time,
// until whoever receives them needs the connection. Then the rest are buffered, and
// past maxBytesHeld spilled. So any query is one round trip, and none has to guess how wide its rows are.
type stream struct {
	session *session
	// results is nil once the connection is free.
	results *pgconn.MultiResultReader
	reader  *pgconn.ResultReader
	oids    []uint32
	decode  decoder
	err     error

	buffered [][]any
	// spool has the rows after the buffered ones, and spilled reads them back.
	spool   spool.Spool
	spilled *gob.Decoder
}

// query gives each row of a statement to each, which may be nil, and returns
// the names of the columns.
func (s *session) query(stmt boundStatement, decode decoder, each engine.Each) (names []string, err error) {
	results, err := s.send(stmt)
	if err != nil {
		return nil, err
	}
	if !results.NextResult() {
		return nil, s.classify(results.Close())
	}
	st := &stream{session: s, results: results, reader: results.ResultReader(), decode: decode}
	for _, field := range st.reader.FieldDescriptions() {
		names = append(names, field.Name)
		st.oids = append(st.oids, field.DataTypeOID)
	}
	s.streaming = st
	defer st.spool.Close()
	err = st.giveRows(each)
	st.finish()
	if err != nil {
		return nil, err
	}
	return names, st.err
}

// giveRows returns the first error of each. An error in reading is left in st.err.
func (st *stream) giveRows(each engine.Each) error {
	if each == nil {
		return nil
	}
	for row := st.next(); row != nil; row = st.next() {
		if err := each(row); err != nil {
			return err
		}
	}
	return nil
}

// next returns the next row: nil at the end, or after an error.
func (st *stream) next() (row []any) {
	switch {
	case st.err != nil:
	case len(st.buffered) > 0:
		row = st.buffered[0]
		st.buffered[0] = nil // so that the row can be collected
		st.buffered = st.buffered[1:]
	case st.spilled != nil:
		if err := st.spilled.Decode(&row); err != nil && !errors.Is(err, io.EOF) {
			st.err = fmt.Errorf("read back a large result: %w", err)
		}
	case st.results != nil:
		row = st.receive()
	}
	return row
}

// receive is next, for a row that is still on the connection.
func (st *stream) receive() []any {
	if st.session.pooled == nil {
		st.err = errOver
	}
	if st.err != nil {
		return nil
	}
	if !st.reader.NextRow() {
		return nil
	}
	row := make([]any, len(st.oids))
	for i, raw := range st.reader.Values() {
		memory.MakeRoom(len(raw))
		row[i], st.err = st.decode(st.oids[i], raw)
		if st.err != nil {
			return nil
		}
	}
	return row
}

// finish skips any rows that are left on the connection, and so frees it.
func (st *stream) finish() {
	if st.results == nil || st.session.pooled == nil {
		return
	}
	_, _ = st.reader.Close() // results has the error too
	if err := st.results.Close(); st.err == nil {
		st.err = st.session.classify(err)
	}
	st.results = nil
	st.session.streaming = nil
}

// bufferRest frees the connection, and keeps the rows that were left on it.
func (st *stream) bufferRest() error {
	for size := 0; ; {
		row := st.receive()
		if row == nil {
			break
		}
		st.buffered = append(st.buffered, row)
		size += value.Size(row)
		if size > maxBytesHeld {
			if err := st.spill(); err != nil {
				st.err = fmt.Errorf("set a large result aside: %w", err)
			}
			break
		}
	}
	st.finish()
	return st.err
}

// spill moves the rows that are left on the connection to the spool.
func (st *stream) spill() error {
	writer := bufio.NewWriter(&st.spool)
	encoder := gob.NewEncoder(writer)
	for row := st.receive(); row != nil; row = st.receive() {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	if err := writer.Flush(); err != nil {
		return err
	}
	st.spilled = gob.NewDecoder(st.spool.Section(0, st.spool.Size()))
	return nil
}
