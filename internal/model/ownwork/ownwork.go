// Package ownwork lets the hub leave a node's own work out of that node's file.
//
// The method is plain compression. Both ends have the node's transactions, and work out from them alone the last
// value that they gave to each column of each row. Where the hub is about to send those very values, it refers to the
// row instead, and sends only the columns that differ, as an amendment. The node puts the change together again.
// So nothing depends on why a value is as it is, and the node applies what it would have been sent.
//
// The hub keeps a [Run] of the transactions that it applies, and later looks its changes up in an [Index].
// The node gives the same transactions to an [Expander].
package ownwork

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"unsafe"

	"github.com/satchel/satchel/txfile"
)

// Run is what some consecutive transactions of a node wrote.
type Run struct {
	First, Last txfile.TxNumber
	Writes      Writes
}

// Writes describes inserts and updates, one after another. Each is its op, the name of its row, a count of columns,
// and then the id and the fingerprint of each column. The hub stores Writes, and both ends take their digest.
type Writes []byte

// With adds a change, and returns the result, as append does. It passes over a change that cannot be referred to.
func (w Writes) With(c *txfile.Change) Writes {
	if !isWrite(c) {
		return w
	}
	w = appendName(append(w, byte(c.Op)), c)
	w = binary.AppendUvarint(w, uint64(len(c.Columns)))
	for i, id := range c.Columns {
		w = appendFingerprint(binary.AppendUvarint(w, uint64(id)), c.New[i])
	}
	return w
}

// isWrite reports whether a change gives whole values to a row that its key names. Any number of rows may share a key
// that has a NULL.
func isWrite(c *txfile.Change) bool {
	setsValues := !c.Patched && (c.Op == txfile.Insert || c.Op == txfile.Update)
	return setsValues && len(c.New) == len(c.Columns) && !slices.Contains(c.Key, nil)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// addTo returns a digest with the writes added to it.
func (w Writes) addTo(digest uint32) uint32 { return crc32.Update(digest, castagnoli, w) }

// appendName adds the name of a change's row: its table, and its key exactly as it is spelled.
func appendName(b []byte, c *txfile.Change) []byte {
	b = binary.AppendUvarint(b, uint64(c.Table))
	b = binary.AppendUvarint(b, uint64(len(c.Key)))
	for _, v := range c.Key {
		b = appendFingerprint(b, v)
	}
	return b
}

// A fingerprint starts with the storage class of its value. A number or a short string follows whole. A longer
// string is represented by its length and its SHA-256.
const (
	classNull = iota
	classInteger
	classReal
	classText
	classBlob
)

// appendFingerprint adds bytes that only the same value has, in the same storage class and with the same bits.
func appendFingerprint(b []byte, v any) []byte {
	switch v := v.(type) {
	case int64:
		return binary.AppendVarint(append(b, classInteger), v)
	case float64:
		return binary.LittleEndian.AppendUint64(append(b, classReal), math.Float64bits(v))
	case string:
		return appendString(append(b, classText), unsafe.Slice(unsafe.StringData(v), len(v)))
	case []byte:
		return appendString(append(b, classBlob), v)
	}
	return append(b, classNull)
}

func appendString(b, content []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(content)))
	if len(content) <= sha256.Size {
		return append(b, content...)
	}
	sum := sha256.Sum256(content)
	return append(b, sum[:]...)
}

// reader takes the parts of Writes off their front.
type reader struct {
	rest []byte
	// weight adds up the bytes of the values that have been passed.
	weight int
}

// write is one entry of Writes. Its cells are the id and the fingerprint of each column.
type write struct {
	op          txfile.Op
	table       txfile.TableID
	name, cells []byte
}

func (r *reader) write() (w write) {
	w.op = txfile.Op(r.number())
	start := r.rest
	w.table = txfile.TableID(r.number())
	for range r.number() {
		r.fingerprint()
	}
	w.name = r.since(start)
	columns := r.number()
	start = r.rest
	for range columns {
		r.cell()
	}
	w.cells = r.since(start)
	return w
}

func (r *reader) cell() (id txfile.ColumnID, fingerprint []byte) {
	id = txfile.ColumnID(r.number())
	return id, r.fingerprint()
}

func (r *reader) fingerprint() []byte {
	start := r.rest
	switch r.number() {
	case classInteger:
		r.number()
	case classReal:
		r.rest = r.rest[8:]
	case classText, classBlob:
		length := int(r.number())
		r.rest = r.rest[min(length, sha256.Size):]
		r.weight += max(length-sha256.Size, 0)
	}
	fingerprint := r.since(start)
	r.weight += len(fingerprint)
	return fingerprint
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	r.rest = r.rest[size:]
	return n
}

// since returns what has been read since rest was start.
func (r *reader) since(start []byte) []byte { return slices.Clip(start[:len(start)-len(r.rest)]) }
