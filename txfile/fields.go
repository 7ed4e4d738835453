package txfile

import (
	"encoding/binary"
	"io"
)

// fieldReader reads the fields of a header. After its first error it reads
// nothing more and returns zeros.
type fieldReader struct {
	r   io.Reader
	err error
}

func (f *fieldReader) fill(p []byte) {
	if f.err == nil {
		f.err = readFull(f.r, p)
	}
}

func (f *fieldReader) bytes(n int) (b []byte) {
	if f.err == nil {
		b, f.err = readBytes(f.r, n)
	}
	return b
}

func (f *fieldReader) uint32() uint32 {
	var b [4]byte
	f.fill(b[:])
	return binary.LittleEndian.Uint32(b[:])
}

func (f *fieldReader) uvarint() (x uint64) {
	if f.err == nil {
		x, f.err = readUvarint(f.r)
	}
	return x
}

func (f *fieldReader) atMost(limit uint64, what string) uint64 {
	x := f.uvarint()
	if x > limit {
		f.err = pastLimit(what, x, limit)
		return 0
	}
	return x
}
