package wire

import (
	"errors"
	"math"

	"github.com/satchel/satchel/txfile"
)

// ErrNewer says that an authentic answer is of a kind that only a later Satchel knows.
var ErrNewer = errors.New("the hub's answer needs a newer version of Satchel; upgrade Satchel here")

// Kind says what an Answer is, and which of its fields count.
type Kind uint8

// A response is a series of answers, which ends with End or a refusal.
const (
	End     Kind = iota
	Working      // nothing yet; keeps the line from looking idle

	// One of these answers each upload, in the request's order.
	Stored    // the file is in the mailbox
	Partial   // the hub has the first Offset bytes
	OtherNote // another note has that name; Text is its NoteDigest
	OverLimit // Text says which

	Listed   // Name, Size: a file in the down folder
	ListDone // the listing has no further page
	File     // Name, Size, Offset; the bytes from Offset to Size follow, or as many as were wanted
	Gone     // Name: a wanted file is not there

	Granted // Text is the sealed grant

	// The refusals.
	Revoked
	Paused
	TicketRefused // Text says why
	Later

	Unadmitted // the caller's key waits to be admitted; the response goes on
)

// Answer is one item of a response.
type Answer struct {
	Kind         Kind
	Name         string
	Size, Offset int64
	Text         string
}

// fields reports which fields travel with a kind.
func (k Kind) fields() (name, size, offset, text bool) {
	return k == Listed || k == File || k == Gone,
		k == Listed || k == File,
		k == Partial || k == File,
		k == OtherNote || k == OverLimit || k == Granted || k == TicketRefused
}

// Answer writes a.
func (w *Writer) Answer(a Answer) {
	w.number(uint64(a.Kind))
	name, size, offset, text := a.Kind.fields()
	if name {
		w.name(a.Name)
	}
	if size {
		w.size(a.Size)
	}
	if offset {
		w.size(a.Offset)
	}
	if text {
		w.text(a.Text)
	}
}

// Answer reads an Answer.
func (r *Reader) Answer() (Answer, error) {
	a := Answer{Kind: Kind(r.number(math.MaxUint8))}
	if a.Kind > Unadmitted {
		return a, ErrNewer
	}
	name, size, offset, text := a.Kind.fields()
	if name {
		a.Name = r.requiredName(txfile.Down)
	}
	if size {
		a.Size = r.size()
	}
	if offset {
		a.Offset = r.size()
	}
	if text {
		a.Text = r.text(maxText)
	}
	r.require(a.Kind != File || a.Offset <= a.Size)
	return a, r.err
}
