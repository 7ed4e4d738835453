package protocol

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/satchel/satchel/internal/model/value"
)

// MaxBuckets is the most buckets that a table's rows are spread over.
const MaxBuckets = 4096

// rowsPerBucket weighs the bytes of a digest against those of its rows.
const rowsPerBucket = 16

// Bucket places a row, by its key, in one of a power of two of buckets.
func Bucket(key value.Key, of int) int {
	return int(crc32.ChecksumIEEE(key.Bytes()) % uint32(of))
}

// Covers returns a test of whether a row is among those reloaded.
func (r Reload) Covers() func(value.Key) bool {
	if r.Of <= 0 || r.Of > MaxBuckets {
		return func(value.Key) bool { return true }
	}
	chosen := make(map[int]bool, len(r.Buckets))
	for _, bucket := range r.Buckets {
		chosen[bucket] = true
	}
	return func(key value.Key) bool { return chosen[Bucket(key, r.Of)] }
}

// Digests has 8 bytes for each bucket of a table.
type Digests []byte

// Buckets returns the number of buckets.
func (d Digests) Buckets() int { return len(d) / 8 }

// Differing lists the buckets in which d and other, of the same size, differ.
func (d Digests) Differing(other Digests) (buckets []int) {
	for i := range d.Buckets() {
		if string(d[8*i:][:8]) != string(other[8*i:][:8]) {
			buckets = append(buckets, i)
		}
	}
	return buckets
}

// Digester sums up the rows of one table, in any order.
type Digester struct {
	sums    [MaxBuckets]uint64
	rows    int
	scratch []byte
}

// Add takes a row: its key, then its other columns that travel.
func (d *Digester) Add(key value.Key, parts ...[]any) {
	b := d.scratch[:0]
	for _, part := range parts {
		for _, v := range part {
			switch v := v.(type) {
			case nil:
				b = append(b, 0)
			case int64:
				b = binary.AppendVarint(append(b, 1), v)
			case float64:
				// A REAL column of SQLite does not keep the sign of a zero.
				b = binary.AppendUvarint(append(b, 2), math.Float64bits(v+0))
			case string:
				b = append(binary.AppendUvarint(append(b, 3), uint64(len(v))), v...)
			case []byte:
				b = append(binary.AppendUvarint(append(b, 4), uint64(len(v))), v...)
			}
		}
	}
	sum := sha256.Sum256(b)
	d.sums[Bucket(key, MaxBuckets)] += binary.LittleEndian.Uint64(sum[:])
	d.rows++
	d.scratch = b
}

// Digests returns the digests of so many buckets. With 0 it chooses a count that suits the number of rows.
func (d *Digester) Digests(buckets int) Digests {
	if buckets == 0 {
		for buckets = 1; buckets < MaxBuckets && buckets*rowsPerBucket < d.rows; {
			buckets *= 2
		}
	}
	folded := make([]uint64, buckets)
	for i, sum := range d.sums {
		folded[i%buckets] += sum
	}
	var digests Digests
	for _, sum := range folded {
		digests = binary.LittleEndian.AppendUint64(digests, sum)
	}
	return digests
}
