package protocol

import (
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/satchel/satchel/internal/schema"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum stands for a value as a column of the node's schema would store it.
// Nodes store checksums, so this must never change. The checksum of Unknown(sum) is sum.
func Checksum(c *schema.Column, v any) uint32 {
	switch v := c.Affinity.Convert(v).(type) {
	case int64:
		return sumOfNumber(1, uint64(v))
	case float64:
		if !math.IsNaN(v) { // SQLite stores NULL for it
			return sumOfNumber(2, math.Float64bits(v+0))
		}
	case string:
		if sum, unknown := unknownSum(v); unknown {
			return sum
		}
		return crc32.Update(3, castagnoli, unsafe.Slice(unsafe.StringData(v), len(v)))
	case []byte:
		return crc32.Update(4, castagnoli, v)
	}
	return 0
}

// sumOfNumber is crc32.Update of the eight bytes, low first, without allocating them.
func sumOfNumber(class uint32, bits uint64) uint32 {
	sum := ^class
	for range 8 {
		sum = castagnoli[byte(sum)^byte(bits)] ^ sum>>8
		bits >>= 8
	}
	return ^sum
}

const unknownPrefix = "(not logged; checksum "

// Unknown is the text that stands for a value of which only the checksum is known.
func Unknown(sum uint32) string { return fmt.Sprintf("%s%08x)", unknownPrefix, sum) }

// UnknownSum reverses Unknown, and reports whether v came from it.
func UnknownSum(v any) (uint32, bool) {
	text, _ := v.(string)
	return unknownSum(text)
}

func unknownSum(text string) (uint32, bool) {
	digits, ok := strings.CutPrefix(text, unknownPrefix)
	if !ok {
		return 0, false
	}
	sum, err := strconv.ParseUint(strings.TrimSuffix(digits, ")"), 16, 32)
	return uint32(sum), err == nil
}
