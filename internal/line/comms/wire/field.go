package wire

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

const maxText = 1024

// A name travels without its folder and its node. The reader supplies both, so
// no message can speak of another node's file.
const (
	noName = iota
	fileName
	segmentName
)

func (w *Writer) writeNumber(n uint64) {
	var b [binary.MaxVarintLen64]byte
	_, _ = w.Write(binary.AppendUvarint(b[:0], n))
}

func (r *Reader) readNumber(limit uint64) uint64 {
	n, err := binary.ReadUvarint(r)
	r.require(err == nil && n <= limit)
	if r.err != nil {
		return 0
	}
	return n
}

func (w *Writer) writeSize(n int64) { w.writeNumber(uint64(n)) }

// readSize refuses a size over 2^60, so that sums of a few cannot overflow.
func (r *Reader) readSize() int64 { return int64(r.readNumber(1 << 60)) }

func (w *Writer) writeFlag(on bool) {
	if on {
		w.writeNumber(1)
	} else {
		w.writeNumber(0)
	}
}

func (r *Reader) readFlag() bool { return r.readNumber(1) == 1 }

func (w *Writer) writeText(s string) {
	s = s[:min(len(s), maxText)]
	w.writeNumber(uint64(len(s)))
	_, _ = w.Write([]byte(s))
}

func (r *Reader) readText(limit uint64) string { return string(r.readBytes(r.readNumber(limit))) }

func (r *Reader) readBytes(n uint64) []byte {
	b := make([]byte, n)
	_, _ = io.ReadFull(r, b)
	return b
}

func (w *Writer) writeName(name string) {
	if name == "" {
		w.writeNumber(noName)
		return
	}
	if mailbox.IsSegment(name) {
		digest, _ := hex.DecodeString(strings.TrimSuffix(path.Base(name), ".seg"))
		w.writeNumber(segmentName)
		_, _ = w.Write(digest)
		return
	}
	a, p, ok := mailbox.Parse(name)
	if !ok || !mailbox.SameNode(a, w.caller) {
		w.fail(fmt.Errorf("%s is not a file of node %s", name, w.caller.Node))
		return
	}
	w.writeNumber(fileName)
	w.writeNumber(uint64(a.Incarnation ^ w.caller.Incarnation))
	w.writeNumber(p.Number)
	w.writeNumber(uint64(p.ID))
}

func (r *Reader) readName(way txfile.Direction) string {
	switch r.readNumber(segmentName) {
	case segmentName:
		r.require(way == txfile.Down)
		var s txfile.Segment
		copy(s.SHA256[:], r.readBytes(16))
		return mailbox.SegmentName(s)
	case fileName:
		a := r.caller
		a.Direction = way
		a.Incarnation ^= txfile.Incarnation(r.readNumber(math.MaxUint32))
		number := r.readNumber(math.MaxInt64)
		id := uint32(r.readNumber(math.MaxUint32))
		return mailbox.Name(a, txfile.Position{Number: number, ID: id})
	}
	return ""
}

func (r *Reader) readRequiredName(way txfile.Direction) string {
	name := r.readName(way)
	r.require(name != "")
	return name
}
