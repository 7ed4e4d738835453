package txfile

import (
	"bytes"
	"encoding/binary"
	"io"
	"runtime/debug"
	"unsafe"

	"github.com/klauspost/compress/zstd"
)

// A long block has a value that the writer does not copy into its section. This file writes such a block
// from where its parts lie, in the same format as any other.

// longValue is the size from which a value stays where it is.
const longValue = 2 << 20

// The places of the sections that hold values.
const (
	textSection = 1
	blobSection = 2
)

// insertion is a long value, and where it belongs in a section.
type insertion struct {
	section, offset int
	content         []byte
}

// addText adds a text to the section of texts.
func (b *blockWriter) addText(s string) {
	if len(s) < longValue {
		b.text = append(b.text, s...)
		return
	}
	b.long = append(b.long, insertion{textSection, len(b.text), unsafe.Slice(unsafe.StringData(s), len(s))})
}

// addBlob adds a blob to the section of blobs.
func (b *blockWriter) addBlob(blob []byte) {
	if len(blob) < longValue {
		b.blobs = append(b.blobs, blob...)
		return
	}
	b.long = append(b.long, insertion{blobSection, len(b.blobs), blob})
}

// rope is a string of bytes in parts.
type rope [][]byte

func (r rope) size() (size int) {
	for _, part := range r {
		size += len(part)
	}
	return size
}

func (r rope) writeTo(w io.Writer) error {
	for _, part := range r {
		if len(part) == 0 {
			continue
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// Write adds a copy of data.
func (r *rope) Write(data []byte) (int, error) {
	*r = append(*r, bytes.Clone(data))
	return len(data), nil
}

// writeLongBlock is frame for sections that lack their long values, and writes the result.
func writeLongBlock(w io.Writer, parts sections, long []insertion, weight int, tight bool) error {
	var block rope
	size := 0
	for section, part := range parts {
		content := withInsertions(part, section, long)
		size += content.size()
		if len(content) == 1 {
			block = append(block, appendSection(nil, part, tight))
			continue
		}
		stored, err := longSection(content, tight)
		if err != nil {
			return err
		}
		block = append(block, stored...)
	}
	block = append(block, make([]byte, max(leastLength(weight, size)-block.size(), 0)))
	return append(rope{binary.AppendUvarint(nil, uint64(block.size()))}, block...).writeTo(w)
}

// withInsertions returns the whole content of a section.
func withInsertions(part []byte, section int, long []insertion) (content rope) {
	start := 0
	for _, value := range long {
		if value.section == section {
			content = append(content, part[start:value.offset], value.content)
			start = value.offset
		}
	}
	return append(content, part[start:])
}

// longSection is appendSection for a rope. It first only counts, so that it takes no memory for content
// that does not compress.
func longSection(content rope, tight bool) (rope, error) {
	size := content.size()
	head := binary.AppendUvarint(nil, uint64(size))
	plain := append(rope{append(head, 0)}, content...)
	var count byteCount
	if err := compressTo(&count, content, zstd.SpeedFastest); err != nil {
		return nil, err
	}
	if int(count) >= size-size/32 {
		return plain, nil
	}
	level := zstd.SpeedFastest
	if tight {
		level = zstd.SpeedBetterCompression
	}
	var frame rope
	if err := compressTo(&frame, content, level); err != nil {
		return nil, err
	}
	if frame.size() >= size {
		return plain, nil
	}
	frame[0] = frame[0][len(zstdMagic):] // the frame's header comes in one piece
	return append(rope{binary.AppendUvarint(bytes.Clone(head), uint64(frame.size()))}, frame...), nil
}

// compressTo writes content as one zstd frame.
func compressTo(w io.Writer, content rope, level zstd.EncoderLevel) error {
	encoder, err := zstd.NewWriter(w, zstdOptions(level, 1)...)
	if err != nil {
		return err
	}
	if err := content.writeTo(encoder); err != nil {
		return err
	}
	return encoder.Close()
}

// byteCount counts what is written to it.
type byteCount int

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}

// makeRoom comes before an allocation. Before a huge one it collects the garbage, which may hold the last huge block:
// the collector would run only afterwards.
func makeRoom(size int) {
	if size >= 4*longValue {
		debug.FreeOSMemory()
	}
}
