package wire

import (
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/satchel/satchel/txfile"
)

// recordSize is the most that a cut connection loses: a record counts only
// once it is whole and its seal is checked.
const recordSize = 2048

// recordNonce is the nonce of a stream's next record.
type recordNonce [12]byte

func (c *recordNonce) next() []byte {
	binary.BigEndian.PutUint64(c[4:], binary.BigEndian.Uint64(c[4:])+1)
	return c[:]
}

// Writer seals a stream as records. Its first error sticks, and Flush returns it.
type Writer struct {
	to     io.Writer
	aead   cipher.AEAD
	caller txfile.Address
	nonce  recordNonce
	plain  []byte
	sealed []byte // at first, what precedes the records
	err    error
	// parts is set in a request to PartPath.
	parts bool
}

func newWriter(to io.Writer, preamble []byte, aead cipher.AEAD, caller txfile.Address) *Writer {
	return &Writer{to: to, aead: aead, caller: caller, sealed: slices.Clone(preamble)}
}

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.err == nil; {
		n := min(len(rest), recordSize-len(w.plain))
		w.plain = append(w.plain, rest[:n]...)
		rest = rest[n:]
		if len(w.plain) == recordSize {
			_ = w.Flush()
		}
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

// Copy writes exactly n bytes of content. If it cannot, the stream is broken.
func (w *Writer) Copy(content io.Reader, n int64) error {
	buffer := make([]byte, max(1, min(n, 16<<10)))
	copied, err := io.CopyBuffer(w, io.LimitReader(content, n), buffer)
	w.fail(err)
	if copied < n {
		w.fail(io.ErrUnexpectedEOF)
	}
	return w.err
}

// Flush seals and sends what is written so far.
func (w *Writer) Flush() error {
	if w.err != nil || len(w.plain) == 0 {
		return w.err
	}
	w.sealed = binary.BigEndian.AppendUint16(w.sealed, uint16(len(w.plain)))
	w.sealed = w.aead.Seal(w.sealed, w.nonce.next(), w.plain, nil)
	_, w.err = w.to.Write(w.sealed)
	w.plain, w.sealed = w.plain[:0], w.sealed[:0]
	return w.err
}

func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// Reader opens a stream of records, and gives out only authentic bytes. A
// message says where it ends, so the end of the stream is always an error.
// The first error sticks.
type Reader struct {
	from   io.Reader
	aead   cipher.AEAD
	caller txfile.Address
	nonce  recordNonce
	buffer []byte
	plain  []byte
	err    error
	// parts is set in a request to PartPath.
	parts bool
}

// Err returns the error that stopped the Reader, if any.
func (r *Reader) Err() error { return r.err }

// Authenticate waits for a record, and checks its seal.
func (r *Reader) Authenticate() error {
	r.fill()
	return r.err
}

func (r *Reader) Read(p []byte) (int, error) {
	if !r.fill() {
		return 0, r.err
	}
	n := copy(p, r.plain)
	r.plain = r.plain[n:]
	return n, nil
}

// ReadByte reads one byte.
func (r *Reader) ReadByte() (byte, error) {
	var b [1]byte
	_, err := r.Read(b[:])
	return b[0], err
}

// fill reads the next record if the last one is used up, and reports whether there are bytes to give.
func (r *Reader) fill() bool {
	if r.err == nil && len(r.plain) == 0 {
		r.plain, r.err = r.readRecord()
	}
	return r.err == nil
}

func (r *Reader) readRecord() ([]byte, error) {
	var length [2]byte
	if _, err := io.ReadFull(r.from, length[:]); err != nil {
		return nil, noEOF(err)
	}
	n := int(binary.BigEndian.Uint16(length[:]))
	if n == 0 || n > recordSize {
		return nil, ErrForged
	}
	n += r.aead.Overhead()
	r.buffer = slices.Grow(r.buffer[:0], n)[:n]
	if _, err := io.ReadFull(r.from, r.buffer); err != nil {
		return nil, noEOF(err)
	}
	plain, err := r.aead.Open(r.buffer[:0], r.nonce.next(), r.buffer, nil)
	if err != nil {
		return nil, ErrForged
	}
	return plain, nil
}

// require stops the Reader with ErrMalformed unless ok.
func (r *Reader) require(ok bool) {
	if !ok && r.err == nil {
		r.err = ErrMalformed
	}
}

// noEOF turns the end of the stream into io.ErrUnexpectedEOF, since a message says itself where it ends.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
