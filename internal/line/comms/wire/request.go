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

// CallRequest is what a call asks of the hub. The bytes of its uploads follow it, in order.
type CallRequest struct {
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

// WriteRequest writes the request of a call.
func (w *Writer) WriteRequest(request CallRequest) {
	w.writeFlag(request.List)
	w.writeName(request.After)
	w.writeFlag(request.Push)
	w.writeNumber(uint64(request.Reached))
	w.writeNumber(uint64(len(request.Damaged)))
	for _, name := range request.Damaged {
		w.writeName(name)
	}
	w.writeNumber(uint64(len(request.Wants)))
	for _, want := range request.Wants {
		w.writeName(want.Name)
		w.writeSize(want.Offset)
		if w.parts {
			w.writeSize(want.Length)
		}
	}
	w.writeNumber(uint64(len(request.Uploads)))
	for _, u := range request.Uploads {
		w.writeName(u.Name)
		w.writeSize(u.Size)
		w.writeSize(u.Offset)
		w.writeSize(u.Length)
		w.writeText(u.Replaces)
	}
}

// ReadRequest reads the request of a call.
func (r *Reader) ReadRequest() (CallRequest, error) {
	var request CallRequest
	request.List = r.readFlag()
	request.After = r.readName(txfile.Down)
	request.Push = r.readFlag()
	request.Reached = txfile.Cycle(r.readNumber(math.MaxUint64))
	for range r.readNumber(MaxItems) {
		request.Damaged = append(request.Damaged, r.readRequiredName(txfile.Down))
	}
	for range r.readNumber(MaxItems) {
		want := Want{Name: r.readRequiredName(txfile.Down), Offset: r.readSize()}
		if r.parts {
			want.Length = r.readSize()
		}
		request.Wants = append(request.Wants, want)
	}
	for range r.readNumber(MaxItems) {
		var u Upload
		u.Name = r.readRequiredName(txfile.Up)
		u.Size = r.readSize()
		u.Offset = r.readSize()
		u.Length = r.readSize()
		u.Replaces = r.readText(digestSize)
		r.require(u.Size > 0 && u.Offset+u.Length <= u.Size)
		request.Uploads = append(request.Uploads, u)
	}
	return request, r.err
}
