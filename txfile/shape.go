package txfile

import (
	"fmt"
	"math"
	"slices"
)

// txWidth is the number of values that stand for a Tx: Base, Digest, Label.
const txWidth = 3

// extendedOp stands in a shape in place of its op, and says that the op and the
// marks follow as numbers.
const extendedOp = 7

// marks is a set of facts about a change: a bit for each, and three for its Pause.
type marks uint64

const (
	markKeyChosen marks = 1 << iota
	markDeliberate
	markKeyNamed
	markPause
	_
	_
	markEarly
	markGuessed
	// markTriggered is followed by the Table, Op and Depth of the Trigger.
	markTriggered

	knownMarks = 2*markTriggered - 1
	pauseMarks = 7 * markPause
)

func markIf(fact bool, mark marks) marks {
	if fact {
		return mark
	}
	return 0
}

func (c *Change) marks() marks {
	return markIf(c.KeyChosen, markKeyChosen) | markIf(c.Deliberate, markDeliberate) |
		markIf(c.KeyNamed, markKeyNamed) | marks(c.Pause)*markPause&pauseMarks |
		markIf(c.Trigger.Early, markEarly) | markIf(c.Trigger.Guessed, markGuessed) |
		markIf(c.Trigger.Table != 0, markTriggered)
}

func (s *shape) mark(c *Change) {
	c.KeyChosen = s.marks&markKeyChosen != 0
	c.KeyNamed = s.marks&markKeyNamed != 0
	c.Deliberate = s.marks&markDeliberate != 0
	c.Pause = Pause(s.marks & pauseMarks / markPause)
	c.Trigger = s.trigger
}

// shape is all of a change but its values. The changes of one shape in a block
// are its rows, each laid out as Key, Old, New, Tx.
type shape struct {
	op                    Op
	marks                 marks
	table                 TableID
	trigger               Trigger
	keys                  int
	columns               []ColumnID
	hasOld, hasNew, hasTx bool

	at     []int32 // each row's place in the block
	values []Value // row after row
}

func (s *shape) matches(c *Change) bool {
	return s.op == c.Op && s.table == c.Table && s.keys == len(c.Key) && s.hasOld == (c.Old != nil) &&
		s.hasNew == (c.New != nil) && s.hasTx == (c.Tx != nil) && s.marks == c.marks() &&
		s.trigger == c.Trigger && slices.Equal(s.columns, c.Columns)
}

// width is the number of values in a row.
func (s *shape) width() int {
	n := s.keys
	if s.hasOld {
		n += len(s.columns)
	}
	if s.hasNew {
		n += len(s.columns)
	}
	if s.hasTx {
		n += txWidth
	}
	return n
}

// cells is what a row counts towards a block's values.
func (s *shape) cells() int { return max(s.width(), len(s.columns)) }

// assemble puts the rows of s in their places among changes.
func (s *shape) assemble(changes []Change) error {
	values := s.values
	take := func(n int) []Value {
		taken := values[:n:n]
		values = values[n:]
		return taken
	}
	var txs []Tx
	if s.hasTx {
		txs = make([]Tx, len(s.at))
	}
	for row, place := range s.at {
		c := &changes[place]
		c.Op, c.Table, c.Columns = s.op, s.table, s.columns
		s.mark(c)
		if s.keys > 0 {
			c.Key = take(s.keys)
		}
		if s.hasOld {
			c.Old = take(len(s.columns))
		}
		if s.hasNew {
			c.New = take(len(s.columns))
		}
		if s.hasTx {
			tx := take(txWidth)
			base, baseOK := tx[0].(int64)
			digest, digestOK := tx[1].(int64)
			label, labelOK := tx[2].(string)
			if !baseOK || !digestOK || !labelOK || uint64(digest) > math.MaxUint32 {
				return errMalformed
			}
			txs[row] = Tx{Base: Cycle(base), Digest: uint32(digest), Label: label}
			c.Tx = &txs[row]
		}
	}
	return nil
}

func (w *bitWriter) shape(s *shape) {
	if s.marks == 0 {
		w.bits(uint64(s.op), 3)
	} else {
		w.bits(extendedOp, 3)
		w.number(uint64(s.op))
		w.number(uint64(s.marks))
	}
	if s.marks&markTriggered != 0 {
		w.number(uint64(s.trigger.Table))
		w.bits(uint64(s.trigger.Op), 3)
		w.count(int(s.trigger.Depth))
	}
	w.number(uint64(s.table))
	w.count(s.keys)
	w.flag(s.hasOld)
	w.flag(s.hasNew)
	w.flag(s.hasTx)
	w.count(len(s.columns))
	next := int64(0)
	for _, id := range s.columns {
		w.signed(int64(id) - next)
		next = int64(id) + 1
	}
}

func (r *bitReader) tableID() TableID {
	id := r.number()
	if id > math.MaxUint32 {
		r.fail(errMalformed)
	}
	return TableID(id)
}

func (r *bitReader) shape(s *shape) {
	op := r.bits(3)
	if op == extendedOp {
		op = r.number()
		s.marks = marks(r.number())
	}
	if op > uint64(Report) || s.marks&^knownMarks != 0 {
		r.fail(fmt.Errorf("a change has op %d and marks %d: %w", op, s.marks, ErrNewer))
	}
	s.op = Op(op)
	if s.marks&markTriggered != 0 {
		s.trigger = Trigger{Table: r.tableID(), Early: s.marks&markEarly != 0, Guessed: s.marks&markGuessed != 0}
		s.trigger.Op = Op(r.bits(3))
		s.trigger.Depth = uint8(r.atMost(math.MaxUint8, "causes of a change"))
	}
	s.table = r.tableID()
	s.keys = r.atMost(MaxColumns, "values in a key")
	s.hasOld = r.flag()
	s.hasNew = r.flag()
	s.hasTx = r.flag()
	if s.hasTx != (s.op == Begin) {
		r.fail(errMalformed)
	}
	n := r.atMost(MaxColumns, "columns in a change")
	if n > 0 {
		s.columns = make([]ColumnID, n)
	}
	next := int64(0)
	for i := range s.columns {
		s.columns[i] = ColumnID(r.index(next+r.signed(), math.MaxUint16+1))
		next = int64(s.columns[i]) + 1
	}
}

// column is one place in the rows of a shape.
type column struct {
	shape        *shape
	slot, stride int
	index        int // among the block's columns
}

func appendColumns(columns []column, s *shape) []column {
	width := s.width()
	for slot := range width {
		columns = append(columns, column{s, slot, width, len(columns)})
	}
	return columns
}

func (c column) value(row int) Value  { return c.shape.values[row*c.stride+c.slot] }
func (c column) set(row int, v Value) { c.shape.values[row*c.stride+c.slot] = v }

// latest returns c's value in its last row at or before a place in the block,
// or nil. The zero column has no rows.
func (c column) latest(place int32) Value {
	if c.shape == nil {
		return nil
	}
	row, found := slices.BinarySearch(c.shape.at, place)
	if !found {
		row--
	}
	if row < 0 {
		return nil
	}
	return c.value(row)
}

// latestInt is latest, with 0 for anything but an integer.
func (c column) latestInt(place int32) int64 {
	n, _ := c.latest(place).(int64)
	return n
}

// shapePredictor predicts a change's shape: the one that last followed the same three.
// Applications repeat their transactions, so it is mostly right.
type shapePredictor struct {
	after  [1 << 12]uint16
	recent uint
}

func (g *shapePredictor) guess() int64 { return int64(g.after[g.recent]) }

func (g *shapePredictor) learn(shape int64) {
	g.after[g.recent] = uint16(shape)
	g.recent = (g.recent<<4 | uint(shape&15)) % uint(len(g.after))
}
