package pgvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"regexp"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"
)

var zonedTimestamp = regexp.MustCompile(`\d{4,}-\d\d-\d\d \d\d:[\d:.]+[-+][\d:]+( BC)?`)

// Decode returns the node's value for the text that the server sent for a type.
// The session must have ISO dates, exact floats and hexadecimal bytea.
func Decode(oid uint32, text []byte) (any, error) {
	if text == nil {
		return nil, nil
	}
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return strconv.ParseInt(string(text), 10, 64)
	case pgtype.BoolOID:
		if string(text) == "t" {
			return int64(1), nil
		}
		return int64(0), nil
	case pgtype.Float4OID:
		f, err := strconv.ParseFloat(string(text), 32)
		return nodeFloat(widen(float32(f))), err
	case pgtype.Float8OID:
		f, err := strconv.ParseFloat(string(text), 64)
		return nodeFloat(f), err
	case pgtype.ByteaOID:
		return hex.AppendDecode([]byte{}, bytes.TrimPrefix(text, []byte(`\x`)))
	case pgtype.BPCharOID:
		return string(bytes.TrimRight(text, " ")), nil
	case pgtype.TimestamptzOID:
		return byOID[oid].convertTimestamp(string(text))
	case pgtype.TimestamptzArrayOID, pgtype.TstzrangeOID, pgtype.TstzrangeArrayOID,
		pgtype.TstzmultirangeOID, pgtype.TstzmultirangeArrayOID:
		return inUTC(string(text)), nil
	}
	return string(text), nil
}

// inUTC rewrites the timestamps in an array or a range, which the server gives
// in the session's time zone.
func inUTC(text string) string {
	return zonedTimestamp.ReplaceAllStringFunc(text, func(zoned string) string {
		if utc, err := byOID[pgtype.TimestamptzOID].convertTimestamp(zoned); err == nil {
			return utc
		}
		return zoned
	})
}

// Format returns text from which the server reads the value, which is not NULL.
func Format(v any) string {
	switch v := v.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		if math.IsInf(v, 0) {
			return strconv.FormatFloat(v, 'g', -1, 64) + "inity"
		}
		return strconv.FormatFloat(v, 'g', -1, 64)
	case []byte:
		return `\x` + hex.EncodeToString(v)
	}
	text, _ := v.(string)
	return text
}

// WireArray is the type of array in which a set of values goes to the server.
type WireArray struct {
	// OID is that of the array.
	OID     uint32
	element uint32
}

// WireArray returns how values of the type are sent, and what must follow an
// element of that array in SQL to give it this type.
func (t *Type) WireArray() (array WireArray, cast string) {
	switch t.Kind {
	case Integer:
		return WireArray{pgtype.Int8ArrayOID, pgtype.Int8OID}, ""
	case Double:
		return WireArray{pgtype.Float8ArrayOID, pgtype.Float8OID}, ""
	case Bytes:
		return WireArray{pgtype.ByteaArrayOID, pgtype.ByteaOID}, ""
	}
	return WireArray{pgtype.TextArrayOID, pgtype.TextOID}, "::" + t.Base
}

// Encode returns the binary form of an array of count canonical values. It
// reports false if one is of a class that the array cannot carry.
func (a WireArray) Encode(count int, at func(i int) any) ([]byte, bool) {
	order := binary.BigEndian
	out := make([]byte, 0, 20+12*count)
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	for _, word := range [...]uint32{dimensions, mayHaveNulls, a.element, uint32(count), lowerBound} {
		out = order.AppendUint32(out, word)
	}
	for i := range count {
		v := at(i)
		ok := true
		switch {
		case v == nil:
			out = order.AppendUint32(out, math.MaxUint32)
		case a.element == pgtype.Int8OID:
			var n int64
			n, ok = v.(int64)
			out = order.AppendUint64(order.AppendUint32(out, 8), uint64(n))
		case a.element == pgtype.Float8OID:
			var f float64
			f, ok = v.(float64)
			if !ok {
				f = math.NaN()
				ok = v == "NaN"
			}
			out = order.AppendUint64(order.AppendUint32(out, 8), math.Float64bits(f))
		case a.element == pgtype.ByteaOID:
			var raw []byte
			raw, ok = v.([]byte)
			out = append(order.AppendUint32(out, uint32(len(raw))), raw...)
		default:
			text := Format(v)
			out = append(order.AppendUint32(out, uint32(len(text))), text...)
		}
		if !ok {
			return nil, false
		}
	}
	return out, true
}
