package postgres

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// maxBytesSent is about how many bytes of rows go in one round trip.
const maxBytesSent = 4 << 20

// countPerRoundTrip returns how many of count items go in one round trip: at least one.
func countPerRoundTrip(count int, size func(i int) int) int {
	for i, total := 0, 0; i < count; i++ {
		total += size(i)
		if total > maxBytesSent {
			return i + 1
		}
	}
	return count
}

// boundStatement is a statement with its parameters, ready for the wire.
type boundStatement struct {
	sql    string
	oids   []uint32
	values [][]byte
	// textual is set where the values are text, and not in binary form.
	textual bool
	// once is set where the statement is not worth preparing.
	once bool
	// writesLedger is set on a write to the ledger, whose rows only Satchel locks.
	writesLedger bool
	// locksRows is set on a query that locks rows, and so runs no trigger.
	locksRows bool
	// byIndex is set where the query must use an index, whatever the statistics say. Those of
	// a log are always wrong, since it fills and empties between two analyses.
	byIndex bool
	// receive, if set, gets the rows of a queued statement that succeeds.
	receive func(rows [][]any)
	// prepared is set, just before the statement is sent, if the connection has prepared it.
	prepared *pgconn.StatementDescription
}

// sizeOfValues returns the bytes of the statements' parameters.
func sizeOfValues(statements []boundStatement) (size int) {
	for _, stmt := range statements {
		for _, value := range stmt.values {
			size += len(value)
		}
	}
	return size
}

// add adds a parameter of the type with that OID. With 0, the server chooses the type.
func (stmt *boundStatement) add(oid uint32, value []byte) (placeholder string) {
	stmt.oids = append(stmt.oids, oid)
	stmt.values = append(stmt.values, value)
	return numbered("$", len(stmt.oids))
}

func (stmt *boundStatement) formats() []int16 {
	if stmt.textual {
		return nil
	}
	return []int16{pgtype.BinaryFormatCode}
}

// addBinary adds a node's value, as a parameter of the type of its class.
func (stmt *boundStatement) addBinary(v any) (placeholder string) {
	var value []byte
	switch v := v.(type) {
	case nil:
		return stmt.add(0, nil)
	case int64:
		value = binary.BigEndian.AppendUint64(nil, uint64(v))
	case float64:
		value = binary.BigEndian.AppendUint64(nil, math.Float64bits(v))
	case string:
		value = []byte(v)
	case []byte:
		value = v
	}
	if value == nil {
		value = []byte{}
	}
	return stmt.add(naturalOID(v), value)
}

// naturalOID returns the type that stands for the class of a node's value.
func naturalOID(v any) uint32 {
	switch v.(type) {
	case int64:
		return pgtype.Int8OID
	case float64:
		return pgtype.Float8OID
	case []byte:
		return pgtype.ByteaOID
	}
	return pgtype.TextOID
}

// toNodeValue returns an argument of any integer, string or boolean kind as a node's value.
func toNodeValue(arg any) (any, error) {
	switch arg.(type) {
	case nil, int64, float64, string, []byte:
		return arg, nil
	}
	switch v := reflect.ValueOf(arg); {
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint():
		return int64(v.Uint()), nil
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.Kind() == reflect.Bool && v.Bool():
		return int64(1), nil
	case v.Kind() == reflect.Bool:
		return int64(0), nil
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return v.Bytes(), nil
	}
	return nil, fmt.Errorf("cannot bind a %T", arg)
}
