package protocol

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/satchel/satchel/internal/model/value"
)

// MaxBuckets is the most buckets that a table's rows are spread over.
const MaxBuckets = 4096

// rowsPerBucket balances the bytes that digests take against those of the rows that are sent for a bucket that
// differs.
const rowsPerBucket = 16

// Bucket returns the bucket of the row with that key. The number of buckets is a power of two.
func Bucket(key value.Key, buckets int) int {
	return int(crc32.ChecksumIEEE(key.Bytes()) % uint32(buckets))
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

// digestSize is the number of bytes in the digest of one bucket.
const digestSize = 8

// Digests has the digest of each bucket of a table, one after another.
type Digests []byte

// Buckets returns the number of buckets.
func (d Digests) Buckets() int { return len(d) / digestSize }

func (d Digests) of(bucket int) []byte { return d[digestSize*bucket:][:digestSize] }

// Differing lists the buckets in which d and other, of the same size, differ.
func (d Digests) Differing(other Digests) (buckets []int) {
	for i := range d.Buckets() {
		if !bytes.Equal(d.of(i), other.of(i)) {
			buckets = append(buckets, i)
		}
	}
	return buckets
}

// Digester computes the Digests of one table's rows, which it may be given in any order.
type Digester struct {
	sums    [MaxBuckets]uint64
	rows    int
	scratch []byte
}

// Add takes a row. The parts, put together, are the values of its key and then of its other columns that travel.
func (d *Digester) Add(key value.Key, parts ...[]any) {
	b := d.scratch[:0]
	for _, part := range parts {
		for _, v := range part {
			switch v := v.(type) {
			case nil:
				b = append(b, 0)
			case int64:
				b = binary.AppendVarint(append(b, classInteger), v)
			case float64:
				// A REAL column of SQLite does not keep the sign of a zero.
				b = binary.AppendUvarint(append(b, classReal), math.Float64bits(v+0))
			case string:
				b = append(binary.AppendUvarint(append(b, classText), uint64(len(v))), v...)
			case []byte:
				b = append(binary.AppendUvarint(append(b, classBlob), uint64(len(v))), v...)
			}
		}
	}
	d.scratch = b
	d.addEncoded(key, b)
}

func (d *Digester) addEncoded(key value.Key, row []byte) {
	sum := sha256.Sum256(row)
	d.sums[Bucket(key, MaxBuckets)] += binary.LittleEndian.Uint64(sum[:])
	d.rows++
}

// fold returns the digest of each of so many buckets.
func (d *Digester) fold(buckets int) []uint64 {
	folded := make([]uint64, buckets)
	for i, sum := range d.sums {
		folded[i%buckets] += sum
	}
	return folded
}

// Digests returns the digests of so many buckets. With 0 it chooses a count that suits the number of rows.
func (d *Digester) Digests(buckets int) Digests {
	if buckets == 0 {
		for buckets = 1; buckets < MaxBuckets && buckets*rowsPerBucket < d.rows; {
			buckets *= 2
		}
	}
	var digests Digests
	for _, sum := range d.fold(buckets) {
		digests = binary.LittleEndian.AppendUint64(digests, sum)
	}
	return digests
}
