package txfile

import (
	"fmt"
	"math"
	"slices"
)

// plainTxWidth is the number of values that stand for a Tx without an Origin.
const plainTxWidth = 3

// extendedOp stands in a shape in place of its op, and says that the op and the
// marks follow as numbers.
const extendedOp = 7

// shape is all of a change but its values. The changes of one shape in a block
// are its rows, each laid out as Key, Old, New, Tx.
type shape struct {
	op                    Op
	marks                 marks
	table                 TableID
	trigger               Trigger
	keys                  int // the length of Key
	columns               []ColumnID
	hasOld, hasNew, hasTx bool

	places []int32 // each row's place in the block
	values []Value // row after row
}

func (s *shape) matches(c *Change) bool {
	return s.op == c.Op && s.table == c.Table && s.keys == len(c.Key) && s.hasOld == (c.Old != nil) &&
		s.hasNew == (c.New != nil) && s.hasTx == (c.Tx != nil) && s.marks == c.marks() &&
		s.trigger == c.Trigger && slices.Equal(s.columns, c.Columns)
}

// width returns the number of values in a row.
func (s *shape) width() int {
	n := s.keys
	if s.hasOld {
		n += len(s.columns)
	}
	if s.hasNew {
		n += len(s.columns)
	}
	if s.hasTx {
		n += s.txWidth()
	}
	return n
}

// txWidth returns the number of values that stand for a Tx: Base, Digest, Label, and any Origin.
func (s *shape) txWidth() int {
	if s.marks&markRelayed != 0 {
		return plainTxWidth + originWidth
	}
	return plainTxWidth
}

// cells returns what a row counts towards the limit on a block's values.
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
		txs = make([]Tx, len(s.places))
	}
	for row, place := range s.places {
		c := &changes[place]
		c.Op = s.op
		c.Table = s.table
		c.Columns = s.columns
		s.applyMarks(c)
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
			c.Tx = &txs[row]
			if err := c.Tx.setFrom(take(s.txWidth()), s.marks); err != nil {
				return err
			}
		}
	}
	return nil
}

// setFrom sets tx from the values that stand for it in a row.
func (tx *Tx) setFrom(values []Value, m marks) (err error) {
	base, baseOK := values[0].(int64)
	digest, digestOK := values[1].(int64)
	label, labelOK := values[2].(string)
	if !baseOK || !digestOK || !labelOK || uint64(digest) > math.MaxUint32 {
		return errMalformed
	}
	*tx = Tx{Base: Cycle(base), Digest: uint32(digest), Label: label}
	if m&markRelayed != 0 {
		tx.Origin, err = readOrigin(values[plainTxWidth:], m)
	}
	return err
}

func (w *bitWriter) writeShape(s *shape) {
	if s.marks == 0 {
		w.writeBits(uint64(s.op), 3)
	} else {
		w.writeBits(extendedOp, 3)
		w.writeNumber(uint64(s.op))
		w.writeNumber(uint64(s.marks))
	}
	if s.marks&markTriggered != 0 {
		w.writeNumber(uint64(s.trigger.Table))
		w.writeBits(uint64(s.trigger.Op), 3)
		w.writeCount(int(s.trigger.Depth))
	}
	w.writeNumber(uint64(s.table))
	w.writeCount(s.keys)
	w.writeFlag(s.hasOld)
	w.writeFlag(s.hasNew)
	w.writeFlag(s.hasTx)
	w.writeCount(len(s.columns))
	next := int64(0)
	for _, id := range s.columns {
		w.writeSigned(int64(id) - next)
		next = int64(id) + 1
	}
}

func (r *bitReader) readTableID() TableID {
	id := r.readNumber()
	if id > math.MaxUint32 {
		r.fail(errMalformed)
	}
	return TableID(id)
}

func (r *bitReader) readShape(s *shape) {
	op := r.readBits(3)
	if op == extendedOp {
		op = r.readNumber()
		s.marks = marks(r.readNumber())
	}
	if op > uint64(Report) || s.marks&^knownMarks != 0 {
		r.fail(fmt.Errorf("a change has op %d and marks %d: %w", op, s.marks, ErrNewer))
	}
	s.op = Op(op)
	if s.marks&markTriggered != 0 {
		s.trigger = Trigger{Table: r.readTableID(), Early: s.marks&markEarly != 0, Guessed: s.marks&markGuessed != 0}
		s.trigger.Op = Op(r.readBits(3))
		s.trigger.Depth = uint8(r.readAtMost(math.MaxUint8, "causes of a change"))
	}
	s.table = r.readTableID()
	s.keys = r.readAtMost(MaxColumns, "values in a key")
	s.hasOld = r.readFlag()
	s.hasNew = r.readFlag()
	s.hasTx = r.readFlag()
	if s.hasTx != (s.op == Begin) {
		r.fail(errMalformed)
	}
	n := r.readAtMost(MaxColumns, "columns in a change")
	if n > 0 {
		s.columns = make([]ColumnID, n)
	}
	next := int64(0)
	for i := range s.columns {
		s.columns[i] = ColumnID(r.checkIndex(next+r.readSigned(), math.MaxUint16+1))
		next = int64(s.columns[i]) + 1
	}
}

// shapePredictor predicts a change's shape: the one that last followed the same three.
// Applications repeat their transactions, so it is mostly right.
type shapePredictor struct {
	after  [1 << 12]uint16
	recent uint
}

func (p *shapePredictor) guess() int64 { return int64(p.after[p.recent]) }

func (p *shapePredictor) learn(shape int64) {
	p.after[p.recent] = uint16(shape)
	p.recent = (p.recent<<4 | uint(shape&15)) % uint(len(p.after))
}
