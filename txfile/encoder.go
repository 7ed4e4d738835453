package txfile

import (
	"fmt"
	"io"
	"slices"
)

// Encoder writes a stream of changes, a block at a time. The bytes of two
// streams, appended, are a stream. An Encoder holds nothing but the changes of
// its next block, and is not safe for concurrent use.
type Encoder struct {
	w      io.Writer
	tight  bool
	shapes []*shape
	byHash map[uint64]int // into shapes, once there are too many to scan
	count  int
	weight int
	err    error
}

// scannedShapes is the most shapes that an encoder finds without its map.
const scannedShapes = 16

// NewEncoder returns an encoder that favours speed.
func NewEncoder(w io.Writer) *Encoder { return &Encoder{w: w} }

// NewTightEncoder returns an encoder of the same format that spends more time
// for fewer bytes.
func NewTightEncoder(w io.Writer) *Encoder { return &Encoder{w: w, tight: true} }

// Write adds c to the stream, and flushes once the block is full. It keeps the
// bytes of c's blobs until the next flush. A change that is malformed or
// ErrTooLarge is left out and the encoder stays usable; an error of the
// underlying writer is final.
func (e *Encoder) Write(c Change) error {
	if e.err != nil {
		return e.err
	}
	size, err := c.check()
	if err != nil {
		return err
	}
	s := e.add(&c)
	e.weight += changeWeight + valueWeight*s.cells() + size
	if e.weight >= flushWeight {
		return e.Flush()
	}
	return nil
}

// Flush writes the changes held, if any, as one block. That takes one call of Write,
// unless the block has a value of megabytes.
func (e *Encoder) Flush() error {
	if e.count == 0 {
		return e.err
	}
	err := writeBlock(e.w, e.shapes, e.count, e.weight, e.tight)
	*e = Encoder{w: e.w, tight: e.tight, err: err}
	return err
}

// add makes c the next row of its shape.
func (e *Encoder) add(c *Change) *shape {
	s := e.shapeOf(c)
	s.places = append(s.places, int32(e.count))
	s.values = append(s.values, c.Key...)
	s.values = append(s.values, c.Old...)
	s.values = append(s.values, c.New...)
	if c.Tx != nil {
		s.values = append(s.values, int64(c.Tx.Base), int64(c.Tx.Digest), c.Tx.Label)
		if c.Tx.Origin != nil {
			s.values = c.Tx.Origin.appendTo(s.values)
		}
	}
	e.count++
	return s
}

// shapeOf returns the shape of c among those of the block, and adds it if it is new.
func (e *Encoder) shapeOf(c *Change) *shape {
	for _, s := range e.shapes[:min(len(e.shapes), scannedShapes)] {
		if s.matches(c) {
			return s
		}
	}
	if len(e.shapes) >= scannedShapes {
		// Shapes that collide evict each other, which only repeats a shape.
		hash := c.shapeHash()
		if i, ok := e.byHash[hash]; ok && e.shapes[i].matches(c) {
			return e.shapes[i]
		}
		if e.byHash == nil {
			e.byHash = map[uint64]int{}
		}
		e.byHash[hash] = len(e.shapes)
	}
	s := &shape{
		op:      c.Op,
		marks:   c.marks(),
		table:   c.Table,
		trigger: c.Trigger,
		keys:    len(c.Key),
		columns: slices.Clone(c.Columns),
		hasOld:  c.Old != nil,
		hasNew:  c.New != nil,
		hasTx:   c.Tx != nil,
		places:  make([]int32, 0, 4),
	}
	s.values = make([]Value, 0, s.width())
	e.shapes = append(e.shapes, s)
	return s
}

func (c *Change) shapeHash() uint64 {
	hash := uint64(c.Table)<<32 | uint64(len(c.Key)+len(c.Old)+2*len(c.New))<<8 | uint64(c.Op)
	hash ^= uint64(c.marks()) << 4
	for _, id := range c.Columns {
		hash = hash*0x9e3779b97f4a7c15 + uint64(id)
	}
	return hash
}

// check returns the bytes of c's texts and blobs, if c can be written.
func (c *Change) check() (int, error) {
	switch n := len(c.Columns); {
	case c.Op > Report:
		return 0, fmt.Errorf("write a change: unknown op %d", c.Op)
	case (c.Tx != nil) != (c.Op == Begin):
		return 0, fmt.Errorf("write a change of op %d: Begin, and only Begin, has a Tx", c.Op)
	case c.Old != nil && len(c.Old) != n || c.New != nil && len(c.New) != n:
		return 0, fmt.Errorf("write a change: %d old and %d new values for %d columns", len(c.Old), len(c.New), n)
	case max(n, len(c.Key)) > MaxColumns:
		return 0, tooLarge("columns in a change", uint64(max(n, len(c.Key))), MaxColumns)
	}
	var total, largest uint64
	if c.Tx != nil {
		total = uint64(c.Tx.Size())
		largest = total
	}
	for _, values := range [...][]Value{c.Key, c.Old, c.New} {
		for _, v := range values {
			switch v.(type) {
			case nil, int64, float64:
			case string, []byte:
				size := uint64(sizeOf(v))
				total += size
				largest = max(largest, size)
			default:
				return 0, fmt.Errorf("write a change: a value of type %T; use nil, int64, float64, string or []byte", v)
			}
		}
	}
	switch {
	case largest > MaxValueSize:
		return 0, tooLarge("bytes in one value", largest, MaxValueSize)
	case total > MaxChangeSize:
		return 0, tooLarge("bytes in one change", total, MaxChangeSize)
	}
	return int(total), nil
}

// sizeOf returns the bytes of a text or blob, and 0 for other values.
func sizeOf(v Value) int {
	switch v := v.(type) {
	case string:
		return len(v)
	case []byte:
		return len(v)
	}
	return 0
}
