package postgres

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// mostSent is about how many bytes of rows go in one round trip.
const mostSent = 4 << 20

// fitting returns how many of count items go in one round trip: at least one.
func fitting(count int, size func(i int) int) int {
	for i, total := 0, 0; i < count; i++ {
		total += size(i)
		if total > mostSent {
			return i + 1
		}
	}
	return count
}

// request is a statement with its parameters, ready for the wire.
type request struct {
	sql    string
	oids   []uint32
	values [][]byte
	// textual is set where the values are text, and not in binary form.
	textual bool
	// once is set where the statement is not worth preparing.
	once bool
	// patient is set on a write to the ledger, whose rows only Satchel locks.
	patient bool
	// locking is set on a query that locks rows, and so runs no trigger.
	locking bool
	// byIndex is set where it must use an index, whatever the statistics say. Those of
	// a log are always wrong, since it fills and empties between two analyses.
	byIndex bool
	// receive, if set, gets the rows of a queued request that succeeds.
	receive func(rows [][]any)
	// prepared is set, before it is sent, if the connection has it so.
	prepared *pgconn.StatementDescription
}

func (r *request) add(oid uint32, value []byte) (placeholder string) {
	r.oids, r.values = append(r.oids, oid), append(r.values, value)
	return numbered("$", len(r.oids))
}

func (r *request) formats() []int16 {
	if r.textual {
		return nil
	}
	return []int16{pgtype.BinaryFormatCode}
}

// addBinary adds a node's value, as a parameter of the type of its class.
func (r *request) addBinary(v any) (placeholder string) {
	var value []byte
	switch v := v.(type) {
	case nil:
		return r.add(0, nil)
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
	return r.add(naturalOID(v), value)
}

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

// plain returns an argument of any integer, string or boolean kind as a node's value.
func plain(arg any) (any, error) {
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
