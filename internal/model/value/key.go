package value

import (
	"encoding/binary"
	"math"
)

// Key stands for one or more values in a map. Values that their columns hold
// equal have the same Key. An integer's Key allocates nothing.
type Key struct {
	// class is as wide as n, so that a map hashes the two in one step.
	class int64
	n     int64
	s     string
}

const (
	classNull = iota
	classInteger
	classFloat
	classText
	classBlob
	classMany
)

// Key returns the Key of v in a column of this kind.
func (k Kind) Key(v any) Key {
	switch v := k.Affinity.Convert(v).(type) {
	case int64:
		return Key{class: classInteger, n: v}
	case float64:
		if _, ok := asInteger(v); ok || v == math.MinInt64 {
			return Key{class: classInteger, n: int64(v)}
		}
		return Key{class: classFloat, n: int64(math.Float64bits(v))}
	case string:
		return Key{class: classText, s: k.collate(v)}
	case []byte:
		return Key{class: classBlob, s: string(v)}
	}
	return Key{}
}

// Join returns the Key of several values.
func Join(parts []Key) Key {
	if len(parts) == 1 {
		return parts[0]
	}
	joined := make([]byte, 0, 64)
	for _, part := range parts {
		joined = part.Append(joined)
	}
	return Key{class: classMany, s: string(joined)}
}

// Value returns a value whose Key is k, which must be the Key of one value.
func (k Key) Value() any {
	switch k.class {
	case classInteger:
		return k.n
	case classFloat:
		return math.Float64frombits(uint64(k.n))
	case classText:
		return k.s
	case classBlob:
		return []byte(k.s)
	}
	return nil
}

// Append adds the stored form of k to b. ReadKey reads it back.
func (k Key) Append(b []byte) []byte {
	b = append(b, byte(k.class))
	switch k.class {
	case classNull:
		return b
	case classInteger, classFloat:
		return binary.AppendVarint(b, k.n)
	}
	return append(binary.AppendUvarint(b, uint64(len(k.s))), k.s...)
}

// Bytes returns the stored form of k.
func (k Key) Bytes() []byte { return k.Append(nil) }

// ReadKey takes one Key off the front of b, which Append must have written.
func ReadKey(b []byte) (Key, []byte) {
	k := Key{class: int64(b[0])}
	b = b[1:]
	switch k.class {
	case classNull:
		return k, b
	case classInteger, classFloat:
		n, size := binary.Varint(b)
		k.n = n
		return k, b[size:]
	}
	length, size := binary.Uvarint(b)
	k.s = string(b[size:][:length])
	return k, b[size:][length:]
}
