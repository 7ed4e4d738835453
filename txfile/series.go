package txfile

import "slices"

// A series is a list of integers of known length. It is written as itself or
// as its differences, and either as one pack or as a usual value with
// exceptions. All arithmetic wraps, so every int64 is exact.

// seriesWriter writes series, and keeps its working space between them.
type seriesWriter struct {
	plain, differences seriesPlan
}

// seriesPlan is a way to write one list, and about how many bits that takes.
type seriesPlan struct {
	bits   int
	sparse bool
	usual  int64
	values []int64 // the list to write
	gaps   []int64 // if sparse, the usual values before each exception
	rest   []int64 // if sparse, the exceptions

	valuePack, gapPack, restPack packPlan
}

// choose decides whether p.values is shorter as one pack, or as a usual value with exceptions.
func (p *seriesPlan) choose() {
	v := p.values
	p.valuePack = planPack(v)
	p.bits = p.valuePack.bits
	p.sparse = false
	if len(v) < 8 || p.valuePack.mode == packConstant {
		return
	}
	p.usual = majority(v)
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

// majority returns the value that fills over half of v, if one does, or else any value of v.
func majority(v []int64) (leader int64) {
	lead := 0
	for _, x := range v {
		switch {
		case lead == 0:
			leader = x
			lead = 1
		case x == leader:
			lead++
		default:
			lead--
		}
	}
	return leader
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
		out.writeSigned(v[0])
		return
	}
	p := w.plan(v)
	out.writeFlag(p == &w.differences)
	if p == &w.differences {
		out.writeSigned(v[0])
	}
	out.writeFlag(p.sparse)
	if !p.sparse {
		out.writePack(p.values, p.valuePack)
		return
	}
	out.writeSigned(p.usual)
	out.writeCount(len(p.rest))
	out.writePack(p.gaps, p.gapPack)
	out.writePack(p.rest, p.restPack)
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
		v[0] = in.readSigned()
	case in.readFlag():
		v[0] = in.readSigned()
		r.readList(in, v[1:])
		for i := 1; i < n; i++ {
			v[i] += v[i-1]
		}
	default:
		r.readList(in, v)
	}
	return v
}

// readList fills v from a pack, or from a usual value with exceptions.
func (r *seriesReader) readList(in *bitReader, v []int64) {
	if !in.readFlag() {
		in.readPack(v)
		return
	}
	fill(v, in.readSigned())
	n := in.readCount(len(v))
	r.gaps, r.rest = resize(r.gaps, n), resize(r.rest, n)
	in.readPack(r.gaps)
	in.readPack(r.rest)
	for i, gap := range r.gaps {
		at := in.checkIndex(gap, len(v))
		if in.err != nil {
			return
		}
		v[at] = r.rest[i]
		v = v[at+1:]
	}
}

// resize returns a slice of length n, with any contents, in s's space if it fits.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
