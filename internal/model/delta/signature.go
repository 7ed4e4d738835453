// Package delta sends a large text or blob as a patch against a value that its receiver has already.
//
// Read signature.go first: it cuts a value into chunks by content, so that an edit changes only the chunks that it
// touches. patch.go spells a value as ranges of its base and new bytes, and change.go does so for a txfile.Change.
// pieces.go cuts a value more coarsely, for the hub to store.
package delta

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"unsafe"

	"github.com/restic/chunker"
)

// MinSize is the size from which a text or a blob is large.
const MinSize = 16 << 10

// Chunks have 768 bytes on average. Hubs store signatures, so other settings would have each value sent whole once.
const (
	polynomial  = chunker.Pol(0x3DA3358B4DC173)
	minChunk    = 256
	maxChunk    = 4 << 10
	averageBits = 9
)

// IsLarge reports whether v is a text or a blob that is worth patching.
func IsLarge(v any) bool { return Size(v) >= MinSize }

// Size returns the bytes of a text or a blob, and 0 for any other value.
func Size(v any) int { return len(bytesOf(v)) }

// bytesOf returns the bytes of a text or a blob, for reading only, and nil for any other value.
func bytesOf(v any) []byte {
	if text, ok := v.(string); ok {
		return unsafe.Slice(unsafe.StringData(text), len(text))
	}
	blob, _ := v.([]byte)
	return blob
}

// Signature stands for a value when a patch against that value is made. It has the chunkID of each chunk, in order.
type Signature []byte

// chunkID is a chunk's length (u16), and the start of its SHA-256. Two chunks may collide, since a patch is
// checked by the digest of its whole result.
type chunkID [10]byte

func idOf(chunk []byte) (id chunkID) {
	digest := sha256.Sum256(chunk)
	binary.LittleEndian.PutUint16(id[:], uint16(len(chunk)))
	copy(id[2:], digest[:])
	return id
}

func (id chunkID) length() int { return int(binary.LittleEndian.Uint16(id[:])) }

// Sign returns the signature of a text or a blob.
func Sign(v any) (s Signature) {
	for chunk := range chunks(bytesOf(v)) {
		id := idOf(chunk)
		s = append(s, id[:]...)
	}
	return s
}

// offsets returns where each chunk first occurs in the signed value, and the size of that value.
func (s Signature) offsets() (byID map[chunkID]int, size int) {
	const width = len(chunkID{})
	byID = make(map[chunkID]int, len(s)/width)
	for ; len(s) >= width; s = s[width:] {
		id := chunkID(s)
		if _, seen := byID[id]; !seen {
			byID[id] = size
		}
		size += id.length()
	}
	return byID, size
}

// chunks yields the chunks of content, in order.
func chunks(content []byte) iter.Seq[[]byte] { return split(content, minChunk, maxChunk, averageBits) }
