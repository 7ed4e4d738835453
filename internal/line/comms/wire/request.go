package wire

import (
	"crypto/sha256"
	"math"

	"github.com/satchel/satchel/txfile"
)

// The protocol's fixed limits.
const (
	// MaxItems bounds each list in a request, and a page of a listing.
	MaxItems = 512
	// MaxNote is the size of the largest note, which must travel whole.
	MaxNote = 256 << 10
	// PushBytes is how much a response carries of files that were not asked for.
	PushBytes = 64 << 10
)

const digestSize = 12

// Request is what a call asks of the hub. The bytes of its uploads follow it, in order.
type Request struct {
	// List asks for a page of the down folder: the names that follow After.
	List  bool
	After string
	// Push asks for the small files on that page whose number is above Reached, and
	// for their small segments.
	Push    bool
	Reached txfile.Cycle
	// Damaged names what the node could not read.
	Damaged []string
	Wants   []Want
	Uploads []Upload
}

// Want asks for a down file or a segment, from Offset on.
type Want struct {
	Name   string
	Offset int64
	// Length, unless it is 0, is the most bytes to send. It travels only to PartPath.
	Length int64
}

// BytesToSend returns how many bytes to send, if the file has rest bytes after the offset.
func (w Want) BytesToSend(rest int64) int64 {
	if w.Length == 0 {
		return rest
	}
	return min(w.Length, rest)
}

// Upload carries Length bytes of a file, from Offset on. With none, it asks how
// many the hub has.
type Upload struct {
	Name                 string
	Size, Offset, Length int64
	// Replaces is the NoteDigest of the one note that this note may replace.
	Replaces string
}

// NoteDigest identifies the content of a note.
func NoteDigest(note []byte) string {
	digest := sha256.Sum256(note)
	return string(digest[:digestSize])
}

// Request writes q.
func (w *Writer) Request(q Request) {
	w.flag(q.List)
	w.name(q.After)
	w.flag(q.Push)
	w.number(uint64(q.Reached))
	w.number(uint64(len(q.Damaged)))
	for _, name := range q.Damaged {
		w.name(name)
	}
	w.number(uint64(len(q.Wants)))
	for _, want := range q.Wants {
		w.name(want.Name)
		w.size(want.Offset)
		if w.parts {
			w.size(want.Length)
		}
	}
	w.number(uint64(len(q.Uploads)))
	for _, u := range q.Uploads {
		w.name(u.Name)
		w.size(u.Size)
		w.size(u.Offset)
		w.size(u.Length)
		w.text(u.Replaces)
	}
}

// Request reads a Request.
func (r *Reader) Request() (Request, error) {
	var q Request
	q.List = r.flag()
	q.After = r.name(txfile.Down)
	q.Push = r.flag()
	q.Reached = txfile.Cycle(r.number(math.MaxUint64))
	for range r.number(MaxItems) {
		q.Damaged = append(q.Damaged, r.requiredName(txfile.Down))
	}
	for range r.number(MaxItems) {
		want := Want{Name: r.requiredName(txfile.Down), Offset: r.size()}
		if r.parts {
			want.Length = r.size()
		}
		q.Wants = append(q.Wants, want)
	}
	for range r.number(MaxItems) {
		var u Upload
		u.Name = r.requiredName(txfile.Up)
		u.Size = r.size()
		u.Offset = r.size()
		u.Length = r.size()
		u.Replaces = r.text(digestSize)
		r.require(u.Size > 0 && u.Offset+u.Length <= u.Size)
		q.Uploads = append(q.Uploads, u)
	}
	return q, r.err
}
