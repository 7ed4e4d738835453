package protocol

import (
	"hash/crc32"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
)

// Nodes store checksums, so they must stay as they are.
func TestChecksumsAreCRC32COfTheClassAndBytes(t *testing.T) {
	sum := func(class uint32, bytes string) uint32 { return crc32.Update(class, castagnoli, []byte(bytes)) }
	for _, c := range []struct {
		value any
		want  uint32
	}{
		{nil, 0},
		{int64(258), sum(1, "\x02\x01\x00\x00\x00\x00\x00\x00")},
		{2.0, sum(2, "\x00\x00\x00\x00\x00\x00\x00\x40")},
		{"ab", sum(3, "ab")},
		{[]byte("ab"), sum(4, "ab")},
		{Unknown(77), 77},
	} {
		if got := Checksum(&schema.Column{}, c.value); got != c.want {
			t.Errorf("the checksum of %v is %x, want %x", c.value, got, c.want)
		}
	}
}
