package nodedb

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// A stored change is its op with its flags, its table's id, its column ids, and then Key, Old and New.
// Each of those three is a count and that many values. A value is one of these classes and its bytes.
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

// Above the flags lie the change's Pause, and the Op, Depth and Table of its Trigger.
const (
	pauseShift = 9
	opShift    = pauseShift + 8
	depthShift = opShift + 8
	causeShift = depthShift + 8
)

// encode returns the stored form of a change.
func encode(c txfile.Change) ([]byte, error) {
	parts, err := encodeInParts(c)
	if len(parts) == 1 {
		return parts[0], nil
	}
	return slices.Concat(parts...), err
}

// encodeInParts is encode, but leaves each long value where it is, as a part for reading only.
func encodeInParts(c txfile.Change) ([][]byte, error) {
	size := 32 + 2*len(c.Columns) + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
	b := make([]byte, 0, min(size, longValue))
	b = binary.AppendUvarint(b, flaggedOp(&c))
	b = binary.AppendUvarint(b, uint64(c.Table))
	b = binary.AppendUvarint(b, uint64(2*len(c.Columns)))
	for _, id := range c.Columns {
		b = binary.BigEndian.AppendUint16(b, uint16(id))
	}
	return appendInParts(b, c.Key, c.Old, c.New)
}

// flaggedOp packs a change's op, flags, pause and trigger into one number.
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

// appendLists appends the stored form of lists of values, for decoder.values to read.
func appendLists(b []byte, lists ...[]any) ([]byte, error) {
	parts, err := appendInParts(b, lists...)
	return slices.Concat(parts...), err
}

// appendInParts is appendLists with the result of encodeInParts.
func appendInParts(b []byte, lists ...[]any) (parts [][]byte, err error) {
	appendContent := func(class byte, content []byte) {
		b = binary.AppendUvarint(append(b, class), uint64(len(content)))
		if len(content) < longValue {
			b = append(b, content...)
			return
		}
		parts = append(parts, b, content)
		b = b[len(b):]
	}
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
				appendContent(classText, unsafe.Slice(unsafe.StringData(v), len(v)))
			case []byte:
				appendContent(classBlob, v)
			default:
				return nil, fmt.Errorf("a change cannot hold a value of type %T", v)
			}
		}
	}
	return append(parts, b), nil
}

// decoder reads stored changes. Changes with the same column ids share one Columns.
type decoder struct {
	// shared has each Columns by its stored form.
	shared map[string][]txfile.ColumnID
	// rest is what remains to be read.
	rest []byte
	// bad is set once the input has proved malformed.
	bad bool
}

// maxShared is the size at which decoder.shared starts afresh.
const maxShared = 4096

// start begins to read a stored value.
func (r *decoder) start(stored any) {
	r.rest, _ = stored.([]byte)
	r.bad = false
}

// decode reads one stored change.
func (r *decoder) decode(stored any) (txfile.Change, error) {
	r.start(stored)
	var c txfile.Change
	setFlaggedOp(&c, r.number())
	c.Table = txfile.TableID(r.number())
	c.Columns = r.columns()
	c.Key = r.values()
	c.Old = r.values()
	c.New = r.values()
	fits := func(values []any) bool { return values == nil || len(values) == len(c.Columns) }
	if r.bad || len(r.rest) > 0 || !fits(c.Old) || !fits(c.New) {
		return txfile.Change{}, fmt.Errorf("a stored change cannot be read: %w", store.ErrLogDamaged)
	}
	r.rest = nil
	return c, nil
}

// setFlaggedOp unpacks what flaggedOp has packed.
func setFlaggedOp(c *txfile.Change, packed uint64) {
	c.Op = txfile.Op(packed % flagKeyChosen)
	c.KeyChosen = packed&flagKeyChosen != 0
	c.KeyNamed = packed&flagKeyNamed != 0
	c.Deliberate = packed&flagDeliberate != 0
	c.Pause = txfile.Pause(packed >> pauseShift)
	c.Trigger = txfile.Trigger{
		Table:   txfile.TableID(packed >> causeShift),
		Op:      txfile.Op(packed >> opShift),
		Depth:   uint8(packed >> depthShift),
		Early:   packed&flagEarly != 0,
		Guessed: packed&flagGuessed != 0,
	}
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

// count reads the length of a list whose items each take at least a byte.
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

// text reads a text. A long one shares the memory of the stored value, which nothing changes.
func (r *decoder) text() string {
	b := r.bytes()
	if len(b) < longValue {
		return string(b)
	}
	return unsafe.String(&b[0], len(b))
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
			values[i] = r.text()
		case classBlob:
			values[i] = r.bytes()
		default:
			r.bad = true
		}
	}
	return values
}
