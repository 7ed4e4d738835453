package protocol

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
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
		{UnknownValue(77), 77},
	} {
		if got := Checksum(&schema.Column{}, c.value); got != c.want {
			t.Errorf("the checksum of %v is %x, want %x", c.value, got, c.want)
		}
	}
}

func TestTheChecksumOfAnyIntegerIsItsCRC(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 9))
	for range 1000 {
		n := rng.Uint64() >> rng.IntN(64)
		want := crc32.Update(1, castagnoli, binary.LittleEndian.AppendUint64(nil, n))
		if got := Checksum(&schema.Column{Affinity: value.Integer}, int64(n)); got != want {
			t.Fatalf("the checksum of %d is %x, want %x", n, got, want)
		}
	}
}

func TestAValueHasTheChecksumOfWhatItsColumnStores(t *testing.T) {
	for _, c := range []struct {
		affinity        value.Affinity
		written, stored any
	}{
		{value.Integer, "7", int64(7)},
		{value.Integer, 7.0, int64(7)},
		{value.Real, int64(7), 7.0},
		{value.Real, math.NaN(), nil},
		{value.Text, int64(7), "7"},
	} {
		if Checksum(&schema.Column{Affinity: c.affinity}, c.written) != Checksum(&schema.Column{}, c.stored) {
			t.Errorf("%#v under affinity %d differs from %#v", c.written, c.affinity, c.stored)
		}
	}
}
