package txfile

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
)

// SegmentWriter seals a stream that several nodes share.
type SegmentWriter struct {
	key    Key
	sum    digestWriter
	chunks *chunkWriter
	err    error
}

// SealSegment starts a segment on w, under a random key.
func SealSegment(w io.Writer) *SegmentWriter {
	s := &SegmentWriter{sum: digestWriter{hash: sha256.New()}}
	rand.Read(s.key[:])
	s.chunks, s.err = startChunks(io.MultiWriter(w, &s.sum), s.key, clearPart(segmentMagic, segmentVersion, nil))
	return s
}

// Write adds to the segment's stream.
func (s *SegmentWriter) Write(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	return s.chunks.Write(p)
}

// Close ends the segment and returns what opens it. It does not close the
// underlying writer.
func (s *SegmentWriter) Close() (Segment, error) {
	if s.err != nil {
		return Segment{}, s.err
	}
	s.err = s.chunks.Close()
	if s.err != nil {
		return Segment{}, s.err
	}
	return Segment{Key: s.key, SHA256: s.sum.sha256(), Size: s.sum.size}, nil
}

// OpenSegment gives a segment's stream. Every node in its audience has its key
// and could forge one, so nothing read may be committed before the stream has
// ended with io.EOF, which it does only if size and SHA-256 match s.
func OpenSegment(r io.Reader, s Segment) (io.Reader, error) {
	r = &segmentChecker{r: r, want: s, sum: digestWriter{hash: sha256.New()}}
	whole, _, err := readClearPart(r, segmentMagic)
	if errors.Is(err, ErrNewer) {
		// Only the segment that the hub named may claim a later version.
		if _, err := io.Copy(io.Discard, r); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	c, err := newChunkCipher(s.Key, whole)
	if err != nil {
		return nil, err
	}
	return &chunkReader{cipher: c, r: r}, nil
}

// digestWriter counts and hashes the sealed bytes of a segment.
type digestWriter struct {
	hash hash.Hash
	size int64
}

func (t *digestWriter) Write(p []byte) (int, error) {
	t.size += int64(len(p))
	return t.hash.Write(p)
}

func (t *digestWriter) sha256() [32]byte { return [32]byte(t.hash.Sum(nil)) }

// segmentChecker passes on a segment's sealed bytes, and fails if they are not the wanted ones.
type segmentChecker struct {
	r    io.Reader
	want Segment
	sum  digestWriter
}

func (c *segmentChecker) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	_, _ = c.sum.Write(p[:n]) // A hash never fails.
	tooLong := c.sum.size > c.want.Size
	endsWrong := err == io.EOF && (c.sum.size != c.want.Size || c.sum.sha256() != c.want.SHA256)
	if tooLong || endsWrong {
		return 0, damaged("the segment is not the one that the hub named")
	}
	return n, err
}
