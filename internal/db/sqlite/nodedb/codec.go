package nodedb

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// A stored change is its op with its flags, its table and column ids, then Key, Old and New, each
// a count and that many values. A value is one of these classes and its bytes.
const (
	classNull = iota
	classInteger
	classFloat
	classText
	classBlob
)

// The flags of a stored change lie above its op.
const (
	flagKeyChosen = 16 << iota
	flagDeliberate
	flagKeyNamed
	flagEarly
	flagGuessed
)

// Above those lie its Pause, and the Op, Depth and Table of its Trigger.
const (
	pauseShift = 9
	opShift    = pauseShift + 8
	depthShift = opShift + 8
	causeShift = depthShift + 8
)

func encode(c txfile.Change) ([]byte, error) {
	b := make([]byte, 0, 32+2*len(c.Columns)+value.Size(c.Key)+value.Size(c.Old)+value.Size(c.New))
	b = binary.AppendUvarint(b, flaggedOp(&c))
	b = binary.AppendUvarint(b, uint64(c.Table))
	b = binary.AppendUvarint(b, uint64(2*len(c.Columns)))
	for _, id := range c.Columns {
		b = binary.BigEndian.AppendUint16(b, uint16(id))
	}
	return appendLists(b, c.Key, c.Old, c.New)
}

func flaggedOp(c *txfile.Change) uint64 {
	flag := func(set bool, bit uint64) uint64 {
		if set {
			return bit
		}
		return 0
	}
	return uint64(c.Op) | flag(c.KeyChosen, flagKeyChosen) | flag(c.KeyNamed, flagKeyNamed) |
		flag(c.Deliberate, flagDeliberate) | flag(c.Trigger.Early, flagEarly) | flag(c.Trigger.Guessed, flagGuessed) |
		uint64(c.Pause)<<pauseShift | uint64(c.Trigger.Op)<<opShift | uint64(c.Trigger.Depth)<<depthShift |
		uint64(c.Trigger.Table)<<causeShift
}

// appendLists stores lists of values, for decoder.values to read.
func appendLists(b []byte, lists ...[]any) ([]byte, error) {
	for _, values := range lists {
		b = binary.AppendUvarint(b, uint64(len(values)))
		for _, v := range values {
			switch v := v.(type) {
			case nil:
				b = append(b, classNull)
			case int64:
				b = binary.AppendUvarint(append(b, classInteger), uint64(v))
			case float64:
				b = binary.AppendUvarint(append(b, classFloat), math.Float64bits(v))
			case string:
				b = append(binary.AppendUvarint(append(b, classText), uint64(len(v))), v...)
			case []byte:
				b = append(binary.AppendUvarint(append(b, classBlob), uint64(len(v))), v...)
			default:
				return nil, fmt.Errorf("a change cannot hold a value of type %T", v)
			}
		}
	}
	return b, nil
}

// decoder reads stored changes, and lets those of one shape share their Columns.
type decoder struct {
	shared map[string][]txfile.ColumnID
	rest   []byte
	bad    bool
}

const maxShared = 4096

func (r *decoder) start(stored any) {
	r.rest, _ = stored.([]byte)
	r.bad = false
}

func (r *decoder) decode(stored any) (txfile.Change, error) {
	r.start(stored)
	op := r.number()
	c := txfile.Change{Op: txfile.Op(op % flagKeyChosen), Table: txfile.TableID(r.number()), Columns: r.columns()}
	c.KeyChosen, c.KeyNamed, c.Deliberate = op&flagKeyChosen != 0, op&flagKeyNamed != 0, op&flagDeliberate != 0
	c.Pause = txfile.Pause(op >> pauseShift)
	c.Trigger.Table = txfile.TableID(op >> causeShift)
	c.Trigger.Op, c.Trigger.Depth = txfile.Op(op>>opShift), uint8(op>>depthShift)
	c.Trigger.Early, c.Trigger.Guessed = op&flagEarly != 0, op&flagGuessed != 0
	c.Key, c.Old, c.New = r.values(), r.values(), r.values()
	fits := func(values []any) bool { return values == nil || len(values) == len(c.Columns) }
	if r.bad || len(r.rest) > 0 || !fits(c.Old) || !fits(c.New) {
		return txfile.Change{}, fmt.Errorf("a stored change cannot be read: %w", store.ErrLogDamaged)
	}
	r.rest = nil
	return c, nil
}

func (r *decoder) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.bad = true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// count reads a number of things that each take a byte or more.
func (r *decoder) count() int {
	n := r.number()
	if n > uint64(len(r.rest)) {
		r.bad = true
		return 0
	}
	return int(n)
}

func (r *decoder) bytes() []byte {
	n := r.count()
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *decoder) columns() []txfile.ColumnID {
	b := r.bytes()
	ids, ok := r.shared[string(b)]
	if ok {
		return ids
	}
	for i := 0; i+1 < len(b); i += 2 {
		ids = append(ids, txfile.ColumnID(binary.BigEndian.Uint16(b[i:])))
	}
	if r.shared == nil || len(r.shared) == maxShared {
		r.shared = map[string][]txfile.ColumnID{}
	}
	ids = ids[:len(ids):len(ids)]
	r.shared[string(b)] = ids
	return ids
}

func (r *decoder) values() []any {
	n := r.count()
	if n == 0 {
		return nil
	}
	values := make([]any, n)
	for i := range values {
		switch r.number() {
		case classNull:
		case classInteger:
			values[i] = int64(r.number())
		case classFloat:
			values[i] = math.Float64frombits(r.number())
		case classText:
			values[i] = string(r.bytes())
		case classBlob:
			values[i] = r.bytes()
		default:
			r.bad = true
		}
	}
	return values
}
