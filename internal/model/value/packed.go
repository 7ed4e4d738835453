package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

// This file packs keys and rows for temporary files. The forms may change from release to release.

// The first bytes of a sortable key. An integer's is sortableZero plus or minus the number of bytes that follow.
const (
	sortableNull  = 0
	sortableZero  = 10
	sortableFloat = 20
	sortableText  = 21
	sortableBlob  = 22
)

// AppendSortable adds to b a form of k whose bytes sort as its integers, texts and blobs do, value by value.
// Keys with the same number of values have the same form only if they are equal.
func (k Key) AppendSortable(b []byte) []byte {
	switch k.class {
	case classInteger:
		return appendSortableInteger(b, k.n)
	case classFloat:
		return binary.BigEndian.AppendUint64(append(b, sortableFloat), uint64(k.n))
	case classText:
		return appendTerminated(append(b, sortableText), k.s)
	case classBlob:
		return appendTerminated(append(b, sortableBlob), k.s)
	case classMany:
		for rest := []byte(k.s); len(rest) > 0; {
			var part Key
			part, rest = ReadKey(rest)
			b = part.AppendSortable(b)
		}
		return b
	}
	return append(b, sortableNull)
}

func appendSortableInteger(b []byte, n int64) []byte {
	length := (bits.Len64(uint64(n)) + 7) / 8
	head := sortableZero + length
	if n < 0 {
		length = bits.Len64(uint64(^n))/8 + 1
		head = sortableZero - length
	}
	var digits [8]byte
	binary.BigEndian.PutUint64(digits[:], uint64(n))
	return append(append(b, byte(head)), digits[8-length:]...)
}

// appendTerminated adds s, with 0 1 for each 0, and then 0 0.
func appendTerminated(b []byte, s string) []byte {
	for i := range len(s) {
		b = append(b, s[i])
		if s[i] == 0 {
			b = append(b, 1)
		}
	}
	return append(b, 0, 0)
}

// AppendRow adds some values to b, exactly. ReadRow reads them back.
func AppendRow(b []byte, row []any) []byte {
	b = binary.AppendUvarint(b, uint64(len(row)))
	for _, v := range row {
		switch v := v.(type) {
		case int64:
			b = binary.AppendVarint(append(b, classInteger), v)
		case float64:
			b = binary.AppendUvarint(append(b, classFloat), math.Float64bits(v))
		case string:
			b = append(binary.AppendUvarint(append(b, classText), uint64(len(v))), v...)
		case []byte:
			b = append(binary.AppendUvarint(append(b, classBlob), uint64(len(v))), v...)
		default:
			b = append(b, classNull)
		}
	}
	return b
}

// ReadRow returns the values that AppendRow has written at the front of b. They keep no hold on b.
func ReadRow(b []byte) []any {
	number := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	content := func() []byte {
		length := number()
		front := b[:length]
		b = b[length:]
		return front
	}
	row := make([]any, number())
	for i := range row {
		switch number() {
		case classInteger:
			n, size := binary.Varint(b)
			row[i] = n
			b = b[size:]
		case classFloat:
			row[i] = math.Float64frombits(number())
		case classText:
			row[i] = string(content())
		case classBlob:
			row[i] = bytes.Clone(content())
		}
	}
	return row
}
