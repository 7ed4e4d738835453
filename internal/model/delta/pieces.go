package delta

import (
	"crypto/sha256"
	"iter"

	"github.com/restic/chunker"
)

// Digest is the SHA-256 of a text or a blob, or of a Piece.
type Digest [sha256.Size]byte

// DigestOf returns the digest of a text or a blob.
func DigestOf(v any) Digest { return sha256.Sum256(bytesOf(v)) }

// Piece is a chunk of a value that is coarse enough to be stored in a row of its own.
type Piece struct {
	Digest Digest
	// Content shares the value's memory, and is for reading only.
	Content []byte
}

// Pieces have 48 KiB on average. With other settings, stored values would share no pieces with new ones.
const (
	minPiece  = 16 << 10
	maxPiece  = 256 << 10
	pieceBits = 15
)

// Pieces cuts a text or a blob by content, so that two versions of it have most of their pieces in common.
func Pieces(v any) (pieces []Piece) {
	for content := range split(bytesOf(v), minPiece, maxPiece, pieceBits) {
		pieces = append(pieces, Piece{sha256.Sum256(content), content})
	}
	return pieces
}

// split yields the chunks of content, in order. Past the least size, one place in 2^bits ends a chunk.
func split(content []byte, least, most uint, bits int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		splitter := chunker.NewBase(polynomial,
			chunker.WithBaseBoundaries(least, most), chunker.WithBaseAverageBits(bits))
		for rest := content; len(rest) > 0; {
			end := splitter.NextSplitPoint(rest)
			if end < 0 {
				end = len(rest)
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
