package history

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// Record is the history of one table in one cycle, packed for storing.
type Record struct {
	// All has every edit.
	All Packed
	// Ends repeats the few edits with which a row may have ended, so that whether a key still names the same row is
	// found without reading the rest.
	Ends Packed
	// Changed has the columns that any of the edits changed.
	Changed engine.Mask
}

// Add appends an edit of the row with that key.
func (r *Record) Add(key value.Key, e Edit) {
	r.All.add(key, e)
	r.Changed |= e.Changed.Mask
	if e.MayEnd() {
		r.Ends.add(key, e)
	}
}

// Close discards the edits.
func (r *Record) Close() {
	r.All.full.Close()
	r.Ends.full.Close()
}

// Packed is edits in parts that Unpack reads one by one.
//
// An edit is its key and a byte with its Kind. Flags in that byte announce a writer,
// where that differs from the edit before, then a Mask, then a list of columns, then Sums.
type Packed struct {
	// full has the parts before the last one, under no key.
	full   spool.Multimap
	last   []byte
	writer engine.Writer
}

const (
	partSize = 1 << 20

	kindBits  = 0x0f
	hasWriter = 0x10
	hasMask   = 0x20
	hasList   = 0x40
	hasSums   = 0x80
)

func (p *Packed) add(key value.Key, e Edit) {
	if len(p.last) > partSize {
		p.full.Add(nil, p.last)
		p.last = p.last[:0]
		p.writer = engine.Writer{}
	}
	p.last = e.appendAfter(key.Append(p.last), p.writer)
	p.writer = e.Writer
}

// EachPart gives the parts in order. A part is valid only during the call.
func (p *Packed) EachPart(each func(part []byte) error) error {
	if err := p.full.Find(nil, each); err != nil || len(p.last) == 0 {
		return err
	}
	return each(p.last)
}

// Unpack gives the edits in one part of a Packed, in the order in which they were added.
func Unpack(part []byte, cycle txfile.Cycle, each func(value.Key, Edit)) {
	var key value.Key
	var e Edit
	for len(part) > 0 {
		key, part = value.ReadKey(part)
		e, part = readEditAfter(part, e.Writer)
		e.Cycle = cycle
		each(key, e)
	}
}

// Append adds the edit to b, without its Cycle. ReadEdit reads it back.
func (e Edit) Append(b []byte) []byte { return e.appendAfter(b, engine.Writer{}) }

// ReadEdit takes one edit off the front of b, which Append must have written.
func ReadEdit(b []byte) (Edit, []byte) { return readEditAfter(b, engine.Writer{}) }

// appendAfter is Append for an edit that follows one by the given writer.
func (e Edit) appendAfter(b []byte, previous engine.Writer) []byte {
	head := len(b)
	b = append(b, byte(e.Kind))
	if e.Writer != previous {
		b[head] |= hasWriter
		b = binary.AppendUvarint(b, uint64(e.Writer.Node))
		b = binary.AppendUvarint(b, uint64(e.Writer.Stamp))
	}
	if e.Changed.Mask != 0 {
		b[head] |= hasMask
		b = binary.AppendUvarint(b, uint64(e.Changed.Mask))
	}
	if len(e.Changed.Listed) > 0 {
		b[head] |= hasList
		b = binary.AppendUvarint(b, uint64(len(e.Changed.Listed)))
		for _, id := range e.Changed.Listed {
			b = binary.AppendUvarint(b, uint64(id))
		}
	}
	if len(e.Sums) > 0 {
		b[head] |= hasSums
		b = binary.AppendUvarint(b, uint64(len(e.Sums)))
		for _, sum := range e.Sums {
			b = sum.Old.Append(binary.AppendUvarint(b, uint64(sum.Column)))
		}
	}
	return b
}

// readEditAfter reverses appendAfter.
func readEditAfter(b []byte, previous engine.Writer) (Edit, []byte) {
	number := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	head := b[0]
	b = b[1:]
	e := Edit{Kind: Kind(head & kindBits), Writer: previous}
	if head&hasWriter != 0 {
		e.Writer.Node = engine.NodeID(number())
		e.Writer.Stamp = engine.Stamp(number())
	}
	if head&hasMask != 0 {
		e.Changed.Mask = engine.Mask(number())
	}
	if head&hasList != 0 {
		for range number() {
			e.Changed.Listed = append(e.Changed.Listed, txfile.ColumnID(number()))
		}
	}
	if head&hasSums != 0 {
		e.Sums = make([]Sum, number())
		for i := range e.Sums {
			e.Sums[i].Column = txfile.ColumnID(number())
			e.Sums[i].Old, b = value.ReadKey(b)
		}
	}
	return e, b
}
