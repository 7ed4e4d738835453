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

// bits writes the low n bits of x, for n up to 64.
func (w *bitWriter) bits(x uint64, n int) {
	x &= 1<<uint(n) - 1
	w.word |= x << uint(w.used)
	w.used += n
	if w.used >= 64 {
		w.buf = binary.LittleEndian.AppendUint64(w.buf, w.word)
		w.used -= 64
		w.word = x >> uint(n-w.used)
	}
}

func (w *bitWriter) flag(set bool) {
	if set {
		w.bits(1, 1)
	} else {
		w.bits(0, 1)
	}
}

// below writes x, which is at most top, in a truncated binary code.
func (w *bitWriter) below(x, top uint64) {
	if top == 0 {
		return
	}
	n := bits.Len64(top) - 1
	half := uint64(1) << uint(n)
	low := x & (half - 1)
	w.bits(low, n)
	if low+half <= top {
		w.bits(x>>uint(n), 1)
	}
}

// golomb writes x in a code that is short for numbers of about k bits or fewer.
func (w *bitWriter) golomb(x uint64, k int) {
	n := bits.Len64(x >> uint(k))
	w.bits(0, n)
	w.bits(1, 1)
	w.bits(x, k+max(n-1, 0))
}

func golombBits(x uint64, k int) int { return k + max(2*bits.Len64(x>>uint(k)), 1) }

// number writes any x in little more than its own length.
func (w *bitWriter) number(x uint64) {
	n := bits.Len64(x)
	w.golomb(uint64(n), 0)
	w.bits(x, max(n-1, 0))
}

func numberBits(x uint64) int {
	n := bits.Len64(x)
	return golombBits(uint64(n), 0) + max(n-1, 0)
}

func (w *bitWriter) count(n int)    { w.number(uint64(n)) }
func (w *bitWriter) signed(x int64) { w.number(zigzag(x)) }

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

func (r *bitReader) bits(n int) uint64 {
	x := r.peek() & (1<<uint(n) - 1)
	r.skip(n)
	return x
}

func (r *bitReader) flag() bool { return r.bits(1) == 1 }

func (r *bitReader) below(top uint64) uint64 {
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

func (r *bitReader) golomb(k int) uint64 {
	n := bits.TrailingZeros64(r.peek())
	r.skip(n)
	if !r.flag() || n+k > 64 {
		r.fail(errMalformed)
		return 0
	}
	if n == 0 {
		return r.bits(k)
	}
	return 1<<uint(k+n-1) | r.bits(k+n-1)
}

func (r *bitReader) number() uint64 {
	n := r.index(int64(r.golomb(0)), 65)
	if n == 0 {
		return 0
	}
	return 1<<uint(n-1) | r.bits(n-1)
}

func (r *bitReader) signed() int64 { return unzigzag(r.number()) }

// count reads a number that a sound block keeps at or under top.
func (r *bitReader) count(top int) int { return r.index(int64(r.number()), top+1) }

// index returns x if it is in [0, n), and otherwise fails and returns 0.
func (r *bitReader) index(x int64, n int) int {
	if x < 0 || x >= int64(n) {
		r.fail(errMalformed)
		return 0
	}
	return int(x)
}

// atMost reads a count that has a stated limit.
func (r *bitReader) atMost(limit int, what string) int {
	x := r.number()
	if x > uint64(limit) {
		r.fail(pastLimit(what, x, uint64(limit)))
		return 0
	}
	return int(x)
}

var errMalformed = damaged("a block is malformed")
