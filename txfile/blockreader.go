package txfile

import (
	"bytes"
	"sync"
	"unsafe"
)

// blockReader undoes blockWriter. Its input may be forged, so it charges
// everything to the block's budget before it allocates.
type blockReader struct {
	bits           bitReader
	series         seriesReader
	text           string // what is left of the section of texts
	blobs          []byte // what is left of the section of blobs
	weight, budget int

	columns []column
	order   []int64 // the shape of each change
	picks   []int64 // which of its forms each row of the column at hand has
	ints    []int64 // the series at hand
	rows    []int   // the rows of the form at hand; before the columns, the number of rows of each shape
	words   []Value // the distinct texts of the column at hand
}

var blockReaders = sync.Pool{New: func() any { return new(blockReader) }}

// decodeBlock returns changes that weigh at most budget. Their values take over the memory of the sections.
func decodeBlock(parts sections, budget int) ([]Change, error) {
	b := blockReaders.Get().(*blockReader)
	defer b.release()
	b.bits = bitReader{buf: parts[0]}
	b.text = unsafe.String(unsafe.SliceData(parts[1]), len(parts[1]))
	b.blobs = parts[2]
	b.weight = 0
	b.budget = budget

	shapes, count := b.readShapes()
	for i := 0; i < len(b.columns) && b.bits.err == nil; i++ {
		var source column
		if back := b.bits.readCount(i); back > 0 {
			source = b.columns[i-back]
		}
		b.readColumn(b.columns[i], source)
	}
	if (b.bits.pos+7)/8 != uint64(len(b.bits.buf)) || len(b.text) > 0 || len(b.blobs) > 0 {
		b.bits.fail(errMalformed)
	}
	// Text that no value uses would stay in memory with those that share it, and weigh nothing.
	if len(parts[1]) > b.weight {
		b.bits.fail(errMalformed)
	}
	if b.bits.err != nil {
		return nil, b.bits.err
	}
	changes := make([]Change, count)
	for i := range shapes {
		if err := shapes[i].assemble(changes); err != nil {
			return nil, err
		}
	}
	// The changes must be ones that an encoder takes, since a hub passes them on.
	for i := 0; b.weight > MaxValueSize && i < count; i++ {
		if _, err := changes[i].check(); err != nil {
			return nil, forged(err)
		}
	}
	return changes, nil
}

func (b *blockReader) release() {
	clear(b.columns)
	b.bits.buf = nil
	b.text = ""
	b.blobs = nil
	b.columns = b.columns[:0]
	blockReaders.Put(b)
}

// charge adds to the block's weight, and reports whether to go on.
func (b *blockReader) charge(n int) bool {
	if b.bits.err != nil {
		return false
	}
	b.weight += n
	if b.weight > b.budget {
		b.bits.fail(pastLimit("bytes of changes from one block", uint64(b.weight), uint64(b.budget)))
	}
	return b.bits.err == nil
}

// readShapes reads the shapes and their order, and makes room for their values.
func (b *blockReader) readShapes() ([]shape, int) {
	count := b.bits.readAtMost(maxBlockChanges-1, "further changes in a block") + 1
	if !b.charge(count * changeWeight) {
		return nil, 0
	}
	shapes := make([]shape, b.bits.readCount(count-1)+1)
	cells := 0
	addCells := func(n int) bool {
		cells += n
		if cells > maxBlockValues {
			b.bits.fail(pastLimit("values in a block", uint64(cells), maxBlockValues))
		}
		return b.charge(n * valueWeight)
	}
	for i := range shapes {
		b.bits.readShape(&shapes[i])
		if !addCells(shapes[i].cells()) {
			return nil, 0
		}
	}
	b.readOrder(len(shapes), count)
	places := make([]int32, count)
	for i, rows := range b.rows {
		s := &shapes[i]
		if rows == 0 {
			b.bits.fail(errMalformed)
		}
		if !addCells((rows - 1) * s.cells()) {
			return nil, 0
		}
		s.places, places = places[:0:rows], places[rows:]
		s.values = make([]Value, rows*s.width())
		b.columns = appendColumns(b.columns, s)
	}
	for place, i := range b.order {
		shapes[i].places = append(shapes[i].places, int32(place))
	}
	return shapes, count
}

// readOrder sets b.order to each change's shape, and b.rows to each shape's rows.
func (b *blockReader) readOrder(shapes, count int) {
	b.rows = resize(b.rows, shapes)
	clear(b.rows)
	if shapes == 1 {
		b.order = resize(b.order, count)
		b.rows[0] = count
		clear(b.order)
		return
	}
	b.order = b.series.read(&b.bits, b.order, count)
	var predictor shapePredictor
	for place, code := range b.order {
		i := int64(b.bits.checkIndex(code, shapes+1)) - 1
		if i < 0 {
			i = predictor.guess()
		}
		predictor.learn(i)
		b.order[place] = i
		b.rows[i]++
	}
}

// readColumn reads the values of one column. source is the zero column if it has none.
func (b *blockReader) readColumn(c, source column) {
	used := make([]form, b.bits.readCount(min(len(c.shape.places), int(formCount))-1)+1, formCount)
	for i := range used {
		used[i] = form(b.bits.checkIndex(int64(b.bits.readGolomb(formBits)), int(formCount)))
	}
	if len(used) > 1 {
		b.picks = b.series.read(&b.bits, b.picks, len(c.shape.places))
	}
	left := len(c.shape.places)
	for i, f := range used {
		b.rows = b.rows[:0]
		for row := range c.shape.places {
			if len(used) == 1 || b.picks[row] == int64(i) {
				b.rows = append(b.rows, row)
			}
		}
		if len(b.rows) == 0 || b.bits.err != nil {
			b.bits.fail(errMalformed)
			return
		}
		left -= len(b.rows)
		b.readValues(f, c, source)
	}
	if left > 0 {
		b.bits.fail(errMalformed)
	}
}

// readValues reads the values of c in b.rows, which have form f.
func (b *blockReader) readValues(f form, c, source column) {
	switch f {
	case formNull:
	case formSame:
		for _, row := range b.rows {
			v := source.latest(c.shape.places[row])
			if !b.charge(sizeOf(v)) {
				return
			}
			if blob, ok := v.([]byte); ok {
				v = bytes.Clone(blob)[:len(blob):len(blob)]
			}
			c.set(row, v)
		}
	case formText:
		b.readTexts(c)
	case formBlob:
		b.ints = b.series.read(&b.bits, b.ints, len(b.rows))
		for i, row := range b.rows {
			blob := b.takeBlob(b.ints[i])
			b.charge(len(blob))
			c.set(row, blob)
		}
	case formUUID, formUpperUUID:
		for _, row := range b.rows {
			id := b.takeBlob(uuidSize)
			if b.charge(uuidLength) {
				c.set(row, formatUUID(f, id))
			}
		}
	default:
		b.readNumbers(f, c, source)
	}
}

// takeBlob takes that many bytes from the section of blobs.
func (b *blockReader) takeBlob(length int64) []byte {
	n := b.bits.checkIndex(length, len(b.blobs)+1)
	if n == 0 {
		return []byte{}
	}
	blob := b.blobs[:n:n]
	b.blobs = b.blobs[n:]
	return blob
}

// readNumbers reads the values in b.rows for a form that stands for each by an integer.
func (b *blockReader) readNumbers(f form, c, source column) {
	var sourceTerm, term int64
	if f == formInt && source.shape != nil && b.bits.readFlag() {
		sourceTerm = int64(c.index - source.index)
		term = unzigzag(uint64(b.bits.readCount(2 * c.index)))
	}
	b.ints = b.series.read(&b.bits, b.ints, len(b.rows))
	addTerm(b.ints, b.columns, c, b.rows, sourceTerm)
	addTerm(b.ints, b.columns, c, b.rows, term)
	var v Value
	for i, row := range b.rows {
		if i == 0 || b.ints[i] != b.ints[i-1] {
			v = f.value(b.ints[i])
			if v == nil {
				b.bits.fail(errMalformed)
			}
		}
		if !b.charge(sizeOf(v)) {
			return
		}
		c.set(row, v)
	}
}

// readTexts reads the distinct texts of b.rows, and which one each row has.
func (b *blockReader) readTexts(c column) {
	rows := len(b.rows)
	words := int(b.bits.readBelow(uint64(rows-1))) + 1
	b.ints = b.series.read(&b.bits, b.ints, words)
	b.words = resize(b.words, words)
	defer clear(b.words)
	for i, length := range b.ints {
		n := b.bits.checkIndex(length, len(b.text)+1)
		b.words[i], b.text = b.text[:n], b.text[n:]
	}
	b.ints = resize(b.ints, rows)
	switch words {
	case 1:
		fill(b.ints, 0)
	case rows:
		fill(b.ints, -1)
	default:
		b.ints = b.series.read(&b.bits, b.ints, rows)
	}
	next := int64(0)
	for i, pick := range b.ints {
		if pick == -1 {
			pick = next
			next++
		}
		v := b.words[b.bits.checkIndex(pick, words)]
		if !b.charge(sizeOf(v)) {
			return
		}
		c.set(b.rows[i], v)
	}
}
