package postgres

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

// mostHeld is how many bytes of a result that is set aside stay in memory.
const mostHeld = 8 << 20

type decoder func(oid uint32, text []byte) (any, error)

// stream is a result. Rows come straight off the connection, one at a time,
// until whoever receives them needs the connection: then the rest is set aside,
// in memory and past mostHeld in a temporary file. So any query is one round
// trip, and none has to guess how wide its rows are.
type stream struct {
	session *session
	results *pgconn.MultiResultReader
	reader  *pgconn.ResultReader
	oids    []uint32
	decode  decoder
	err     error

	held    [][]any
	file    *os.File
	spilled *gob.Decoder
}

// query gives each row of the request to each, which may be nil, and returns
// the names of the columns.
func (s *session) query(r request, decode decoder, each engine.Each) (names []string, err error) {
	results, err := s.send(r)
	if err != nil {
		return nil, err
	}
	if !results.NextResult() {
		return nil, s.classify(results.Close())
	}
	st := &stream{session: s, results: results, reader: results.ResultReader(), decode: decode}
	for _, field := range st.reader.FieldDescriptions() {
		names, st.oids = append(names, field.Name), append(st.oids, field.DataTypeOID)
	}
	s.streaming = st
	defer st.removeFile()
	for each != nil && err == nil {
		row := st.next()
		if row == nil {
			break
		}
		err = each(row)
	}
	st.finish()
	if err != nil {
		return nil, err
	}
	return names, st.err
}

// next returns nil at the end, or after an error.
func (st *stream) next() (row []any) {
	switch {
	case st.err != nil:
	case len(st.held) > 0:
		row, st.held[0], st.held = st.held[0], nil, st.held[1:]
	case st.spilled != nil:
		if err := st.spilled.Decode(&row); err != nil && !errors.Is(err, io.EOF) {
			st.err = fmt.Errorf("read back a large result: %w", err)
		}
	case st.results != nil:
		row = st.receive()
	}
	return row
}

func (st *stream) receive() []any {
	if st.session.pooled == nil {
		st.err = errOver
	}
	if st.err != nil || !st.reader.NextRow() {
		return nil
	}
	row := make([]any, len(st.oids))
	for i, raw := range st.reader.Values() {
		row[i], st.err = st.decode(st.oids[i], raw)
		if st.err != nil {
			return nil
		}
	}
	return row
}

// finish leaves the connection free.
func (st *stream) finish() {
	if st.results == nil || st.session.pooled == nil {
		return
	}
	_, _ = st.reader.Close() // results has the error too
	if err := st.results.Close(); st.err == nil {
		st.err = st.session.classify(err)
	}
	st.results, st.session.streaming = nil, nil
}

func (st *stream) setAside() error {
	for size := 0; ; {
		row := st.receive()
		if row == nil {
			break
		}
		st.held = append(st.held, row)
		size += value.Size(row)
		if size > mostHeld {
			if err := st.spill(); err != nil {
				st.err = fmt.Errorf("set a large result aside: %w", err)
			}
			break
		}
	}
	st.finish()
	return st.err
}

func (st *stream) spill() (err error) {
	st.file, err = os.CreateTemp("", "satchel-result-")
	if err != nil {
		return err
	}
	_ = os.Remove(st.file.Name()) // where an open file can lose its name, a crash leaves nothing
	writer := bufio.NewWriter(st.file)
	encoder := gob.NewEncoder(writer)
	for row := st.receive(); row != nil; row = st.receive() {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	if err := writer.Flush(); err != nil {
		return err
	}
	_, err = st.file.Seek(0, io.SeekStart)
	st.spilled = gob.NewDecoder(st.file)
	return err
}

func (st *stream) removeFile() {
	if st.file != nil {
		_, _ = st.file.Close(), os.Remove(st.file.Name())
	}
}
