package txfile

import (
	"encoding/binary"
	"errors"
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

func (f *fieldReader) readBytes(n int) []byte { return f.readBytesAfter("", n) }

// readBytesAfter returns a prefix and then the next n bytes.
func (f *fieldReader) readBytesAfter(prefix string, n int) (b []byte) {
	if f.err == nil {
		b, f.err = appendBytes([]byte(prefix), f.r, n)
	}
	return b
}

func (f *fieldReader) readUint32() uint32 {
	var b [4]byte
	f.fill(b[:])
	return binary.LittleEndian.Uint32(b[:])
}

func (f *fieldReader) readUvarint() (x uint64) {
	if f.err == nil {
		x, f.err = readUvarint(f.r)
	}
	return x
}

// readAtMost reads a number that has a stated limit.
func (f *fieldReader) readAtMost(limit uint64, what string) uint64 {
	x := f.readUvarint()
	if x > limit {
		f.err = pastLimit(what, x, limit)
		return 0
	}
	return x
}

var (
	errCut = damaged("the data ends too early")
	// errEnd says that the data ends just before a number. Only between blocks is that no damage.
	errEnd = damaged("the data ends before a number")
)

// readFull is io.ReadFull, except that it tells the end of the data, which is
// damage, from a reader that itself fails with io.ErrUnexpectedEOF.
func readFull(r io.Reader, p []byte) error {
	for len(p) > 0 {
		n, err := r.Read(p)
		p = p[n:]
		if err != nil && len(p) > 0 {
			if err == io.EOF {
				return errCut
			}
			return err
		}
	}
	return nil
}

// appendBytes reads n bytes on to data, and allocates for a large n only as the bytes arrive.
func appendBytes(data []byte, r io.Reader, n int) ([]byte, error) {
	const growth = 8
	for total := len(data) + n; len(data) < total; {
		size := total
		for size > max(4<<20, growth*len(data)) { // so the last step starts from an eighth of the total
			size = (size + growth - 1) / growth
		}
		makeRoom(size)
		grown := make([]byte, size)
		copy(grown, data)
		if err := readFull(r, grown[len(data):]); err != nil {
			return nil, err
		}
		data = grown
	}
	return data, nil
}

// readUvarint returns errEnd if r ends before the number starts.
func readUvarint(r io.Reader) (uint64, error) {
	var buf [binary.MaxVarintLen64]byte
	for i := range buf {
		if err := readFull(r, buf[i:i+1]); err != nil {
			if i == 0 && errors.Is(err, errCut) {
				return 0, errEnd
			}
			return 0, err
		}
		if x, n := binary.Uvarint(buf[:i+1]); n > 0 {
			return x, nil
		}
	}
	return 0, damaged("a number is too long")
}
