package txfile

import (
	"encoding/binary"
	"hash/maphash"
	"io"
	"math/bits"
	"slices"
	"sync"
)

// blockWriter is the working space for one block. Encoders borrow it for the
// length of a flush.
type blockWriter struct {
	bits             bitWriter
	series           seriesWriter
	text, blobs, out []byte
	long             []insertion // the values that text and blobs lack
	tight            bool        // spend more time for fewer bytes

	columns []column
	forms   []form   // of each row of the column at hand
	numbers []int64  // of each row of the column at hand
	rows    []int    // of the form at hand
	ints    []int64  // the series at hand
	others  []int64  // a second series beside it
	slots   []int32  // a hash table of places in words, from 1
	words   []string // the distinct texts of the column at hand
}

var blockWriters = sync.Pool{New: func() any { return new(blockWriter) }}

func writeBlock(w io.Writer, shapes []*shape, count, weight int, tight bool) error {
	b := blockWriters.Get().(*blockWriter)
	defer b.release()
	parts := b.encode(shapes, count, tight)
	if len(b.long) > 0 {
		return writeLongBlock(w, parts, b.long, weight, tight)
	}
	_, err := w.Write(b.frame(parts, weight, tight))
	return err
}

// maxPooled keeps the space for a huge change out of the pool.
const maxPooled = 8 << 20

func (b *blockWriter) release() {
	b.long = nil
	if max(cap(b.text), cap(b.blobs)) <= maxPooled {
		blockWriters.Put(b)
	}
}

// leastLength returns the length that MaxExpansion asks of a block with that weight, and that size of its sections.
func leastLength(weight, size int) int { return (max(weight, size) + MaxExpansion - 1) / MaxExpansion }

// sections is a block before compression: its numbers, texts and blobs.
type sections [3][]byte

// frame compresses a block, pads it to keep MaxExpansion, and puts its length first.
func (b *blockWriter) frame(parts sections, weight int, tight bool) []byte {
	const room = binary.MaxVarintLen32
	size := len(parts[0]) + len(parts[1]) + len(parts[2])
	out := resize(b.out, room)
	for _, part := range parts {
		out = appendSection(out, part, tight)
	}
	out = append(out, make([]byte, max(room+leastLength(weight, size)-len(out), 0))...)
	b.out = out
	length := binary.AppendUvarint(make([]byte, 0, room), uint64(len(out)-room))
	out = out[room-len(length):]
	copy(out, length)
	return out
}

// encode encodes the count changes that the shapes hold. The result lacks the values in b.long, and is valid
// until the next call.
func (b *blockWriter) encode(shapes []*shape, count int, tight bool) sections {
	b.text, b.blobs, b.columns = b.text[:0], b.blobs[:0], b.columns[:0]
	b.tight = tight
	b.bits.writeCount(count - 1)
	b.bits.writeCount(len(shapes) - 1)
	for _, s := range shapes {
		b.bits.writeShape(s)
		b.columns = appendColumns(b.columns, s)
	}
	if len(shapes) > 1 {
		b.writeOrder(shapes, count)
	}
	for i, c := range b.columns {
		var source column
		back := findSource(b.columns, c, tight)
		if back > 0 {
			source = b.columns[i-back]
		}
		b.bits.writeCount(back)
		b.writeColumn(c, source)
	}
	clear(b.columns)
	return sections{b.bits.finish(), b.text, b.blobs}
}

// writeOrder writes which shape each change has: 0 for a right guess, else its number from 1.
func (b *blockWriter) writeOrder(shapes []*shape, count int) {
	b.ints = resize(b.ints, count)
	for i, s := range shapes {
		for _, place := range s.places {
			b.ints[place] = int64(i)
		}
	}
	var predictor shapePredictor
	for place, i := range b.ints {
		b.ints[place]++
		if i == predictor.guess() {
			b.ints[place] = 0
		}
		predictor.learn(i)
	}
	b.series.write(&b.bits, b.ints)
}

// writeColumn writes the forms that a column uses, which form each row has, and then the values of each form.
func (b *blockWriter) writeColumn(c, source column) {
	b.forms, b.numbers = resize(b.forms, len(c.shape.places)), resize(b.numbers, len(c.shape.places))
	b.ints = resize(b.ints, len(c.shape.places))
	scale := decimalScale(c)
	used := make([]form, 0, formCount)
	for row, place := range c.shape.places {
		f := formSame
		v := c.value(row)
		if source.shape == nil || !identical(v, source.latest(place)) {
			f, b.numbers[row] = classify(v, scale)
		}
		i := slices.Index(used, f)
		if i < 0 {
			i = len(used)
			used = append(used, f)
		}
		b.forms[row] = f
		b.ints[row] = int64(i)
	}
	b.bits.writeCount(len(used) - 1)
	for _, f := range used {
		b.bits.writeGolomb(uint64(f), formBits)
	}
	if len(used) > 1 {
		b.series.write(&b.bits, b.ints)
	}
	for _, f := range used {
		b.rows = b.rows[:0]
		for row, rowForm := range b.forms {
			if rowForm == f {
				b.rows = append(b.rows, row)
			}
		}
		b.ints = resize(b.ints, len(b.rows))
		b.writeValues(f, c, source)
	}
}

// writeValues writes the values of c in b.rows, which have form f.
func (b *blockWriter) writeValues(f form, c, source column) {
	switch f {
	case formSame, formNull:
	case formText:
		b.writeTexts(c)
	case formBlob:
		for i, row := range b.rows {
			blob := c.value(row).([]byte)
			b.ints[i] = int64(len(blob))
			b.addBlob(blob)
		}
		b.series.write(&b.bits, b.ints)
	case formUUID, formUpperUUID:
		for _, row := range b.rows {
			b.blobs = appendUUID(b.blobs, c.value(row).(string))
		}
	default:
		for i, row := range b.rows {
			b.ints[i] = b.numbers[row]
		}
		if f == formInt && source.shape != nil {
			b.subtractSource(c, source)
		}
		b.series.write(&b.bits, b.ints)
	}
}

// subtractSource turns b.ints into what is left after the source and a further
// term, if that is shorter.
func (b *blockWriter) subtractSource(c, source column) {
	b.others = append(b.others[:0], b.ints...)
	addTerm(b.others, b.columns, c, b.rows, int64(source.index-c.index))
	var term int64
	if b.tight {
		term = findTerm(b.columns, c, b.rows, b.others)
		addTerm(b.others, b.columns, c, b.rows, -term)
	}
	plainBits := b.series.plan(b.ints).bits
	shorter := b.series.plan(b.others).bits < plainBits
	b.bits.writeFlag(shorter)
	if shorter {
		b.bits.writeSigned(term)
		b.ints, b.others = b.others, b.ints
	}
}

var wordSeed = maphash.MakeSeed()

// writeTexts writes each distinct text once, and which one each row has.
func (b *blockWriter) writeTexts(c column) {
	b.words = b.words[:0]
	// An open hash table: emptying a map would cost what its largest use did.
	b.slots = resize(b.slots, 2<<bits.Len(uint(len(b.rows))))
	clear(b.slots)
	mask := uint64(len(b.slots) - 1)
	for i, row := range b.rows {
		s := c.value(row).(string)
		at := maphash.String(wordSeed, s) & mask
		for b.slots[at] != 0 && b.words[b.slots[at]-1] != s {
			at = (at + 1) & mask
		}
		if b.slots[at] == 0 {
			b.words = append(b.words, s)
			b.slots[at] = int32(len(b.words))
		}
		b.ints[i] = int64(b.slots[at] - 1)
	}
	b.bits.writeBelow(uint64(len(b.words)-1), uint64(len(b.rows)-1))
	b.others = resize(b.others, len(b.words))
	for i, s := range b.words {
		b.others[i] = int64(len(s))
		b.addText(s)
	}
	b.series.write(&b.bits, b.others)
	if 1 < len(b.words) && len(b.words) < len(b.rows) {
		if 4*len(b.words) > len(b.rows) {
			markFirstUses(b.ints)
		}
		b.series.write(&b.bits, b.ints)
	}
	clear(b.words)
}

// markFirstUses turns each text's first use into -1, which is cheap where most
// texts are new.
func markFirstUses(picks []int64) {
	next := int64(0)
	for i, pick := range picks {
		if pick == next {
			picks[i] = -1
			next++
		}
	}
}
