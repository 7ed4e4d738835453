package txfile

import "slices"

// A series is a list of integers of known length. It is written as itself or
// as its differences, and either as one pack or as a usual value with
// exceptions. All arithmetic wraps, so every int64 is exact.

// seriesWriter writes series, and keeps its working space between them.
type seriesWriter struct {
	plain, differences seriesPlan
}

type seriesPlan struct {
	bits   int
	sparse bool
	usual  int64
	values []int64 // the list to write
	gaps   []int64 // if sparse, the usual values before each exception
	rest   []int64 // if sparse, the exceptions

	valuePack, gapPack, restPack packPlan
}

func (p *seriesPlan) choose() {
	v := p.values
	p.valuePack = planPack(v)
	p.bits, p.sparse = p.valuePack.bits, false
	if len(v) < 8 || p.valuePack.mode == packConstant {
		return
	}
	lead := 0 // A majority vote: if any value fills over half, it ends as usual.
	for _, x := range v {
		switch {
		case lead == 0:
			p.usual = x
			lead = 1
		case x == p.usual:
			lead++
		default:
			lead--
		}
	}
	p.gaps, p.rest = p.gaps[:0], p.rest[:0]
	next := 0
	for i, x := range v {
		if x != p.usual {
			p.gaps = append(p.gaps, int64(i-next))
			p.rest = append(p.rest, x)
			next = i + 1
		}
	}
	if 4*len(p.rest) > 3*len(v) {
		return
	}
	p.gapPack, p.restPack = planPack(p.gaps), planPack(p.rest)
	bits := numberBits(zigzag(p.usual)) + numberBits(uint64(len(p.rest))) + p.gapPack.bits + p.restPack.bits
	if bits < p.bits {
		p.bits = bits
		p.sparse = true
	}
}

// plan returns the shortest way found to write v. The next call overwrites it.
func (w *seriesWriter) plan(v []int64) *seriesPlan {
	plain, d := &w.plain, &w.differences
	plain.values = v
	plain.choose()
	if len(v) < 2 || plain.valuePack.mode == packConstant {
		return plain
	}
	d.values = resize(d.values, len(v)-1)
	for i := range d.values {
		d.values[i] = v[i+1] - v[i]
	}
	d.choose()
	d.bits += numberBits(zigzag(v[0]))
	if d.bits < plain.bits {
		return d
	}
	return plain
}

func (w *seriesWriter) write(out *bitWriter, v []int64) {
	if len(v) == 1 {
		out.signed(v[0])
		return
	}
	p := w.plan(v)
	out.flag(p == &w.differences)
	if p == &w.differences {
		out.signed(v[0])
	}
	out.flag(p.sparse)
	if !p.sparse {
		out.pack(p.values, p.valuePack)
		return
	}
	out.signed(p.usual)
	out.count(len(p.rest))
	out.pack(p.gaps, p.gapPack)
	out.pack(p.rest, p.restPack)
}

// seriesReader undoes seriesWriter.
type seriesReader struct {
	gaps, rest []int64
}

// read reads n integers, at least one, into the space of buf.
func (r *seriesReader) read(in *bitReader, buf []int64, n int) []int64 {
	v := resize(buf, n)
	switch {
	case n == 1:
		v[0] = in.signed()
	case in.flag():
		v[0] = in.signed()
		r.list(in, v[1:])
		for i := 1; i < n; i++ {
			v[i] += v[i-1]
		}
	default:
		r.list(in, v)
	}
	return v
}

func (r *seriesReader) list(in *bitReader, v []int64) {
	if !in.flag() {
		in.pack(v)
		return
	}
	fill(v, in.signed())
	n := in.count(len(v))
	r.gaps, r.rest = resize(r.gaps, n), resize(r.rest, n)
	in.pack(r.gaps)
	in.pack(r.rest)
	for i, gap := range r.gaps {
		at := in.index(gap, len(v))
		if in.err != nil {
			return
		}
		v[at] = r.rest[i]
		v = v[at+1:]
	}
}

// resize returns a slice of length n, with any contents, in s's space if it fits.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
