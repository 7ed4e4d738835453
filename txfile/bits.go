package txfile

import (
	"encoding/binary"
	"math/bits"
)

// bitWriter packs bits from the low end of each byte.
type bitWriter struct {
	buf  []byte
	word uint64
	used int // bits of word, under 64
}

// writeBits writes the low n bits of x, for n up to 64.
func (w *bitWriter) writeBits(x uint64, n int) {
	x &= 1<<uint(n) - 1
	w.word |= x << uint(w.used)
	w.used += n
	if w.used >= 64 {
		w.buf = binary.LittleEndian.AppendUint64(w.buf, w.word)
		w.used -= 64
		w.word = x >> uint(n-w.used)
	}
}

func (w *bitWriter) writeFlag(set bool) {
	if set {
		w.writeBits(1, 1)
	} else {
		w.writeBits(0, 1)
	}
}

// writeBelow writes x, which is at most top, in a truncated binary code.
func (w *bitWriter) writeBelow(x, top uint64) {
	if top == 0 {
		return
	}
	n := bits.Len64(top) - 1
	half := uint64(1) << uint(n)
	low := x & (half - 1)
	w.writeBits(low, n)
	if low+half <= top {
		w.writeBits(x>>uint(n), 1)
	}
}

// writeGolomb writes x in a code that is short for numbers of about k bits or fewer.
func (w *bitWriter) writeGolomb(x uint64, k int) {
	n := bits.Len64(x >> uint(k))
	w.writeBits(0, n)
	w.writeBits(1, 1)
	w.writeBits(x, k+max(n-1, 0))
}

func golombBits(x uint64, k int) int { return k + max(2*bits.Len64(x>>uint(k)), 1) }

// writeNumber writes any x in little more than its own length.
func (w *bitWriter) writeNumber(x uint64) {
	n := bits.Len64(x)
	w.writeGolomb(uint64(n), 0)
	w.writeBits(x, max(n-1, 0))
}

func numberBits(x uint64) int {
	n := bits.Len64(x)
	return golombBits(uint64(n), 0) + max(n-1, 0)
}

func (w *bitWriter) writeCount(n int)    { w.writeNumber(uint64(n)) }
func (w *bitWriter) writeSigned(x int64) { w.writeNumber(zigzag(x)) }

// finish returns the bytes, which are valid until the next write, and starts over.
func (w *bitWriter) finish() []byte {
	size := len(w.buf) + (w.used+7)/8
	b := binary.LittleEndian.AppendUint64(w.buf, w.word)
	*w = bitWriter{buf: b[:0]}
	return b[:size]
}

func zigzag(x int64) uint64   { return uint64(x<<1 ^ x>>63) }
func unzigzag(x uint64) int64 { return int64(x>>1) ^ -int64(x&1) }

// bitReader undoes bitWriter. It keeps its first error, and goes on returning
// numbers within the bounds asked for, so callers check once in a while.
type bitReader struct {
	buf []byte
	pos uint64 // in bits
	err error
}

func (r *bitReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// peek returns the next 64 bits, with zeros past the end.
func (r *bitReader) peek() uint64 {
	b := r.buf[min(r.pos/8, uint64(len(r.buf))):]
	if len(b) < 9 {
		var tail [9]byte
		copy(tail[:], b)
		b = tail[:]
	}
	shift := r.pos % 8
	return binary.LittleEndian.Uint64(b)>>shift | uint64(b[8])<<(64-shift)
}

func (r *bitReader) skip(n int) {
	r.pos += uint64(n)
	if r.pos > 8*uint64(len(r.buf)) {
		r.fail(errCut)
	}
}

func (r *bitReader) readBits(n int) uint64 {
	x := r.peek() & (1<<uint(n) - 1)
	r.skip(n)
	return x
}

func (r *bitReader) readFlag() bool { return r.readBits(1) == 1 }

func (r *bitReader) readBelow(top uint64) uint64 {
	if top == 0 {
		return 0
	}
	n := bits.Len64(top) - 1
	half := uint64(1) << uint(n)
	next := r.peek()
	x := next & (half - 1)
	if x+half <= top {
		x |= next & half
		n++
	}
	r.skip(n)
	return x
}

func (r *bitReader) readGolomb(k int) uint64 {
	n := bits.TrailingZeros64(r.peek())
	r.skip(n)
	if !r.readFlag() || n+k > 64 {
		r.fail(errMalformed)
		return 0
	}
	if n == 0 {
		return r.readBits(k)
	}
	return 1<<uint(k+n-1) | r.readBits(k+n-1)
}

func (r *bitReader) readNumber() uint64 {
	n := r.checkIndex(int64(r.readGolomb(0)), 65)
	if n == 0 {
		return 0
	}
	return 1<<uint(n-1) | r.readBits(n-1)
}

func (r *bitReader) readSigned() int64 { return unzigzag(r.readNumber()) }

// readCount reads a number that a sound block keeps at or under top.
func (r *bitReader) readCount(top int) int { return r.checkIndex(int64(r.readNumber()), top+1) }

// checkIndex returns x if it is in [0, n), and otherwise fails and returns 0.
func (r *bitReader) checkIndex(x int64, n int) int {
	if x < 0 || x >= int64(n) {
		r.fail(errMalformed)
		return 0
	}
	return int(x)
}

// readAtMost reads a count that has a stated limit.
func (r *bitReader) readAtMost(limit int, what string) int {
	x := r.readNumber()
	if x > uint64(limit) {
		r.fail(pastLimit(what, x, uint64(limit)))
		return 0
	}
	return int(x)
}

var errMalformed = damaged("a block is malformed")
