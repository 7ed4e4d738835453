package txfile

import "math/bits"

// A pack is a list of integers, each coded by itself in one of five ways.
const (
	packSkewed   = iota // base + step × n, small n more likely
	packConstant        // all equal base
	packEven            // base + step × (0 … top), all equally likely
	packFixed           // k bits each
	packSigned          // near zero more likely
)

// packPlan is the shortest way found to write a pack, and about its length.
type packPlan struct {
	mode      uint64
	base      int64
	step, top uint64
	k         int
	bits      int
}

// planPack returns the shortest way that it finds to write v.
func planPack(v []int64) packPlan {
	if len(v) == 0 {
		return packPlan{}
	}
	lo, hi := v[0], v[0]
	for _, x := range v {
		lo, hi = min(lo, x), max(hi, x)
	}
	p := packPlan{mode: packConstant, base: lo, bits: 2 + numberBits(zigzag(lo))}
	if lo == hi {
		return p
	}
	// The step is the greatest common divisor of the distances from the lowest.
	for i := 0; i < len(v) && p.step != 1; i++ {
		for x := uint64(v[i] - lo); x != 0; {
			p.step, x = x, p.step%x
		}
	}
	p.top = uint64(hi-lo) / p.step
	p.bits += numberBits(p.step - 1)
	best := p
	best.mode = packEven
	best.bits += numberBits(p.top) + len(v)*evenEighths(p.top)/8
	k := bits.Len64(uint64(lo | hi))
	if n := 2 + numberBits(uint64(k)) + k*len(v); n < best.bits {
		best = packPlan{mode: packFixed, k: k, bits: n}
	}
	if len(v) < 4 {
		return best
	}
	p.mode = packSkewed
	p.fitGolomb(v)
	if p.bits < best.bits {
		best = p
	}
	if lo < 0 && hi > 0 {
		p = packPlan{mode: packSigned, bits: 2}
		p.fitGolomb(v)
		if p.bits < best.bits {
			best = p
		}
	}
	return best
}

// evenEighths is the mean length of bitWriter.writeBelow, in eighths of a bit.
func evenEighths(top uint64) int {
	n := bits.Len64(top) - 1
	return 8*n + int(16*(1-float64(uint64(1)<<uint(n))/(float64(top)+1))+0.5)
}

// fitGolomb sets k from the mean length of the codes, and adds up their bits.
func (p *packPlan) fitGolomb(v []int64) {
	total := 0
	for _, x := range v {
		total += bits.Len64(p.code(x))
	}
	p.k = min(total/len(v), 63)
	p.bits += numberBits(uint64(p.k))
	for _, x := range v {
		p.bits += golombBits(p.code(x), p.k)
	}
}

// code returns the number that stands for x in the pack.
func (p *packPlan) code(x int64) uint64 {
	switch {
	case p.mode == packSigned:
		return zigzag(x)
	case p.step == 1:
		return uint64(x - p.base)
	}
	return uint64(x-p.base) / p.step
}

func (w *bitWriter) writePack(v []int64, p packPlan) {
	if len(v) == 0 {
		return
	}
	w.writeBelow(p.mode, packSigned)
	switch p.mode {
	case packConstant:
		w.writeSigned(p.base)
	case packFixed:
		w.writeCount(p.k)
		for _, x := range v {
			w.writeBits(uint64(x), p.k)
		}
	case packEven:
		w.writeSigned(p.base)
		w.writeNumber(p.step - 1)
		w.writeNumber(p.top)
		for _, x := range v {
			w.writeBelow(p.code(x), p.top)
		}
	case packSkewed:
		w.writeSigned(p.base)
		w.writeNumber(p.step - 1)
		fallthrough
	case packSigned:
		w.writeCount(p.k)
		for _, x := range v {
			w.writeGolomb(p.code(x), p.k)
		}
	}
}

// readPack fills v from a pack of that length.
func (r *bitReader) readPack(v []int64) {
	if len(v) == 0 {
		return
	}
	switch r.readBelow(packSigned) {
	case packConstant:
		fill(v, r.readSigned())
	case packFixed:
		k := r.readCount(64)
		for i := range v {
			v[i] = int64(r.readBits(k))
		}
	case packEven:
		base := r.readSigned()
		step := r.readNumber() + 1
		top := r.readNumber()
		for i := range v {
			v[i] = base + int64(step*r.readBelow(top))
		}
	case packSkewed:
		base := r.readSigned()
		step := r.readNumber() + 1
		k := r.readCount(63)
		for i := range v {
			v[i] = base + int64(step*r.readGolomb(k))
		}
	case packSigned:
		k := r.readCount(63)
		for i := range v {
			v[i] = unzigzag(r.readGolomb(k))
		}
	}
}

func fill(v []int64, x int64) {
	for i := range v {
		v[i] = x
	}
}
