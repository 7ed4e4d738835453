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
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(concurrency),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true),
			zstd.WithAllLitEntropyCompression(true))
		return e
	})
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

// readSection reads a section of at most limit bytes. take gives the next bytes of
// f, and the result may be those very bytes.
func (f *fieldReader) readSection(limit uint64, take func(int) []byte) []byte {
	size := f.readAtMost(limit, "bytes in a section")
	if size == 0 {
		return nil
	}
	stored := f.readAtMost(size, "compressed bytes")
	if stored == 0 {
		return take(int(size))
	}
	frame := take(int(stored))
	if f.err != nil {
		return nil
	}
	data, err := unzstd().DecodeAll(append([]byte(zstdMagic), frame...), make([]byte, 0, size))
	if err != nil || uint64(len(data)) != size {
		f.err = damaged("a section does not decompress")
		return nil
	}
	return data
}
