package txfile

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	zstdMagic = "\x28\xb5\x2f\xfd"
	// minCompress is the size under which zstd's own framing eats the gain.
	minCompress = 64
)

// All streams share the zstd state. The options are constants, so the
// constructors cannot fail.
var (
	fastZstd  = sharedZstd(zstd.SpeedFastest, 4)
	tightZstd = sharedZstd(zstd.SpeedBetterCompression, 1)
	unzstd    = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxBlockSize))
		return d
	})
)

func sharedZstd(level zstd.EncoderLevel, concurrency int) func() *zstd.Encoder {
	return sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstdOptions(level, concurrency)...)
		return e
	})
}

func zstdOptions(level zstd.EncoderLevel, concurrency int) []zstd.EOption {
	return []zstd.EOption{
		zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(concurrency), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(1 << 20), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true),
	}
}

// appendSection appends data, compressed if that makes it smaller.
func appendSection(b, data []byte, tight bool) []byte {
	b = binary.AppendUvarint(b, uint64(len(data)))
	if len(data) == 0 {
		return b
	}
	if len(data) >= minCompress {
		start := len(b)
		b = fastZstd().EncodeAll(data, b)
		frame := b[start:]
		// What the fast level cannot shrink is not worth the slow one's time.
		if tight && len(frame) < len(data)-len(data)/32 {
			b = tightZstd().EncodeAll(data, b)
			if len(b)-start < 2*len(frame) {
				frame = b[start+len(frame):]
			}
		}
		b = b[:start]
		frame = frame[len(zstdMagic):]
		if len(frame) < len(data) {
			// The length may be longer than the magic whose place it takes.
			return slices.Insert(append(b, frame...), start, binary.AppendUvarint(nil, uint64(len(frame)))...)
		}
	}
	return append(append(b, 0), data...)
}

// storedSection is a section as it was read, in memory of its own.
type storedSection struct {
	size uint64
	// plain is the content, unless frame has that compressed.
	plain, frame []byte
}

// readSection reads a section of at most limit bytes.
func (f *fieldReader) readSection(limit uint64) (s storedSection) {
	s.size = f.readAtMost(limit, "bytes in a section")
	if s.size == 0 {
		return s
	}
	if stored := f.readAtMost(s.size, "compressed bytes"); stored > 0 {
		s.frame = f.readBytesAfter(zstdMagic, int(stored))
	} else {
		s.plain = f.readBytes(int(s.size))
	}
	return s
}

// decompress returns the content of a section.
func (f *fieldReader) decompress(s storedSection) []byte {
	if s.frame == nil || f.err != nil {
		return s.plain
	}
	makeRoom(int(s.size))
	data, err := unzstd().DecodeAll(s.frame, make([]byte, 0, s.size))
	if err != nil || uint64(len(data)) != s.size {
		f.err = damaged("a section does not decompress")
		return nil
	}
	return data
}
