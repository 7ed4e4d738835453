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

func (w *Writer) number(n uint64) {
	var b [binary.MaxVarintLen64]byte
	_, _ = w.Write(binary.AppendUvarint(b[:0], n))
}

func (r *Reader) number(limit uint64) uint64 {
	n, err := binary.ReadUvarint(r)
	r.require(err == nil && n <= limit)
	if r.err != nil {
		return 0
	}
	return n
}

func (w *Writer) size(n int64) { w.number(uint64(n)) }

// size stops at 2^60, so that sums of a few cannot overflow.
func (r *Reader) size() int64 { return int64(r.number(1 << 60)) }

func (w *Writer) flag(on bool) {
	if on {
		w.number(1)
	} else {
		w.number(0)
	}
}

func (r *Reader) flag() bool { return r.number(1) == 1 }

func (w *Writer) text(s string) {
	s = s[:min(len(s), maxText)]
	w.number(uint64(len(s)))
	_, _ = w.Write([]byte(s))
}

func (r *Reader) text(limit uint64) string { return string(r.bytes(r.number(limit))) }

func (r *Reader) bytes(n uint64) []byte {
	b := make([]byte, n)
	_, _ = io.ReadFull(r, b)
	return b
}

func (w *Writer) name(name string) {
	if name == "" {
		w.number(noName)
		return
	}
	if mailbox.IsSegment(name) {
		digest, _ := hex.DecodeString(strings.TrimSuffix(path.Base(name), ".seg"))
		w.number(segmentName)
		_, _ = w.Write(digest)
		return
	}
	a, p, ok := mailbox.Parse(name)
	if !ok || !mailbox.SameNode(a, w.caller) {
		w.fail(fmt.Errorf("%s is not a file of node %s", name, w.caller.Node))
		return
	}
	w.number(fileName)
	w.number(uint64(a.Incarnation ^ w.caller.Incarnation))
	w.number(p.Number)
	w.number(uint64(p.ID))
}

func (r *Reader) name(way txfile.Direction) string {
	switch r.number(segmentName) {
	case segmentName:
		r.require(way == txfile.Down)
		var s txfile.Segment
		copy(s.SHA256[:], r.bytes(16))
		return mailbox.SegmentName(s)
	case fileName:
		a := r.caller
		a.Direction = way
		a.Incarnation ^= txfile.Incarnation(r.number(math.MaxUint32))
		return mailbox.Name(a, txfile.Position{Number: r.number(math.MaxInt64), ID: uint32(r.number(math.MaxUint32))})
	}
	return ""
}

func (r *Reader) requiredName(way txfile.Direction) string {
	name := r.name(way)
	r.require(name != "")
	return name
}
