package protocol

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A refresh can leave out the rows that its node has already:
//
//  1. The node sends an Outline of each table, which it makes from its checksums.
//  2. The hub outlines its own rows, and sends only the buckets that differ. Kept describes the rest.
//  3. The node checks Kept's digest against its rows, and declines the refresh if they differ.
//
// An outline is cheap, and may be stale or agree by chance. Only the last step has to be right.

// Outline has a short digest of each bucket of a table, one after another.
type Outline []byte

// shortDigestSize is the number of bytes that an Outline has for one bucket.
const shortDigestSize = 2

// MaxOutlineBytes bounds the outlines in one note, which must travel whole.
const MaxOutlineBytes = 64 << 10

// Buckets returns the number of buckets.
func (o Outline) Buckets() int { return len(o) / shortDigestSize }

// Valid reports whether an Outliner may have made the outline.
func (o Outline) Valid() bool { return len(o)%shortDigestSize == 0 && isBucketCount(o.Buckets()) }

func isBucketCount(buckets int) bool { return buckets > 0 && MaxBuckets%buckets == 0 }

// Outliner computes the Outline of one table's rows, which it may be given in any order.
type Outliner struct {
	digester  Digester
	checksums []byte
}

// AddChecksums takes a row as its node has stored it: four bytes for each value that travels, those of the key first.
func (o *Outliner) AddChecksums(key value.Key, checksums []byte) {
	o.digester.addEncoded(key, checksums)
}

// AddRow takes a whole row of a table in a node's schema.
func (o *Outliner) AddRow(t *schema.Table, key value.Key, row txfile.Change) {
	checksums := o.checksums[:0]
	for i, column := range t.Key {
		checksums = binary.LittleEndian.AppendUint32(checksums, Checksum(&t.Columns[column], row.Key[i]))
	}
	for i, id := range row.Columns {
		checksums = binary.LittleEndian.AppendUint32(checksums, Checksum(&t.Columns[t.ColumnByID(id)], row.New[i]))
	}
	o.checksums = checksums
	o.AddChecksums(key, checksums)
}

// Outline returns the outline of the rows so far.
func (o *Outliner) Outline() (outline Outline) {
	for _, sum := range o.digester.fold(outlineBuckets(o.digester.rows)) {
		outline = binary.LittleEndian.AppendUint16(outline, uint16(sum))
	}
	return outline
}

// outlineBuckets returns about four times the root of the number of rows, which costs least if a few rows differ:
// more buckets take more bytes up, and fewer take more rows down. A bucket is for two rows or more.
func outlineBuckets(rows int) int {
	buckets := 1
	for buckets < MaxBuckets && buckets*buckets < 16*rows && 4*buckets <= rows {
		buckets *= 2
	}
	return buckets
}

// Differing marks the buckets in which the rows so far differ from a valid outline.
func (o *Outliner) Differing(theirs Outline) (buckets Bitmap) {
	for bucket, sum := range o.digester.fold(theirs.Buckets()) {
		if uint16(sum) != binary.LittleEndian.Uint16(theirs[shortDigestSize*bucket:]) {
			buckets = buckets.With(bucket)
		}
	}
	return buckets
}

// Kept describes the rows of a table that a refresh need not hold, because the node has them as the hub does.
// The zero value describes no rows.
type Kept struct {
	// Of is the number of buckets that the table is spread over. The rows are those of all but the Resent buckets.
	Of     int    `json:"Of"`
	Resent Bitmap `json:"Resent,omitempty"`
	// Digest is the digest of all those rows.
	Digest uint64 `json:"Digest"`
}

// Covers reports whether the row with that key is in a bucket that is kept.
func (k Kept) Covers(key value.Key) bool {
	return isBucketCount(k.Of) && !k.Resent.Has(Bucket(key, k.Of))
}

// DigestOf returns the digest of those of a digester's rows that k covers. It is 0 if there are none.
func (k Kept) DigestOf(d *Digester) (digest uint64) {
	if !isBucketCount(k.Of) {
		return 0
	}
	for bucket, sum := range d.fold(k.Of) {
		if !k.Resent.Has(bucket) {
			digest += sum
		}
	}
	return digest
}
