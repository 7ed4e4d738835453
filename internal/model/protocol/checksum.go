package protocol

import (
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The storage classes, as checksums and digests number them. NULL is 0.
const (
	classInteger = 1 + iota
	classReal
	classText
	classBlob
)

// Checksum returns the checksum of a value, as a column of the node's schema would store the value.
// Nodes store checksums, so this must never change. The checksum of UnknownValue(sum) is sum.
func Checksum(c *schema.Column, v any) uint32 {
	if n, whole := v.(int64); whole && c.Affinity == value.Integer { // by far the most common
		return checksumOfNumber(classInteger, uint64(n))
	}
	switch v := c.Affinity.Convert(v).(type) {
	case int64:
		return checksumOfNumber(classInteger, uint64(v))
	case float64:
		if !math.IsNaN(v) { // SQLite stores NULL for it
			return checksumOfNumber(classReal, math.Float64bits(v+0))
		}
	case string:
		if sum, unknown := parseUnknown(v); unknown {
			return sum
		}
		return crc32.Update(classText, castagnoli, unsafe.Slice(unsafe.StringData(v), len(v)))
	case []byte:
		return crc32.Update(classBlob, castagnoli, v)
	}
	return 0
}

// afterZeros has, for each count and byte, the CRC's state after that byte and so many zeros.
var afterZeros = func() (tables [8]crc32.Table) {
	tables[0] = *castagnoli
	for count := 1; count < len(tables); count++ {
		for b, sum := range tables[count-1] {
			tables[count][b] = castagnoli[byte(sum)] ^ sum>>8
		}
	}
	return tables
}()

// checksumOfNumber is crc32.Update of the eight bytes, low first. It allocates nothing, and
// looks up all the bytes at once.
func checksumOfNumber(class uint32, bits uint64) uint32 {
	bits ^= uint64(^class)
	t := &afterZeros
	low := t[7][byte(bits)] ^ t[6][byte(bits>>8)] ^ t[5][byte(bits>>16)] ^ t[4][byte(bits>>24)]
	high := t[3][byte(bits>>32)] ^ t[2][byte(bits>>40)] ^ t[1][byte(bits>>48)] ^ t[0][byte(bits>>56)]
	return ^(low ^ high)
}

const unknownPrefix = "(not logged; checksum "

// UnknownValue returns the text that stands for a value of which only the checksum is known.
func UnknownValue(sum uint32) string { return fmt.Sprintf("%s%08x)", unknownPrefix, sum) }

// UnknownSum reverses UnknownValue, and reports whether v came from it.
func UnknownSum(v any) (uint32, bool) {
	text, _ := v.(string)
	return parseUnknown(text)
}

func parseUnknown(text string) (uint32, bool) {
	digits, ok := strings.CutPrefix(text, unknownPrefix)
	if !ok {
		return 0, false
	}
	sum, err := strconv.ParseUint(strings.TrimSuffix(digits, ")"), 16, 32)
	return uint32(sum), err == nil
}
