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
	Later         // the hub cannot take calls just now

	Unadmitted // the caller's key waits to be admitted; the response goes on

	// These answer only a wait.
	NoNews // nothing so far; the response goes on
	News   // Text is a digest of the files that wait
)

// Answer is one item of a response.
type Answer struct {
	Kind         Kind
	Name         string
	Size, Offset int64
	Text         string
}

// These report which fields of an Answer travel with each kind.
func (k Kind) hasName() bool   { return k == Listed || k == File || k == Gone }
func (k Kind) hasSize() bool   { return k == Listed || k == File }
func (k Kind) hasOffset() bool { return k == Partial || k == File }
func (k Kind) hasText() bool {
	return k == OtherNote || k == OverLimit || k == Granted || k == TicketRefused || k == News
}

// WriteAnswer writes one answer of a response.
func (w *Writer) WriteAnswer(a Answer) {
	w.writeNumber(uint64(a.Kind))
	if a.Kind.hasName() {
		w.writeName(a.Name)
	}
	if a.Kind.hasSize() {
		w.writeSize(a.Size)
	}
	if a.Kind.hasOffset() {
		w.writeSize(a.Offset)
	}
	if a.Kind.hasText() {
		w.writeText(a.Text)
	}
}

// ReadAnswer reads one answer of a response.
func (r *Reader) ReadAnswer() (Answer, error) {
	a := Answer{Kind: Kind(r.readNumber(math.MaxUint8))}
	if a.Kind > News {
		return a, ErrNewer
	}
	if a.Kind.hasName() {
		a.Name = r.readRequiredName(txfile.Down)
	}
	if a.Kind.hasSize() {
		a.Size = r.readSize()
	}
	if a.Kind.hasOffset() {
		a.Offset = r.readSize()
	}
	if a.Kind.hasText() {
		a.Text = r.readText(maxText)
	}
	r.require(a.Kind != File || a.Offset <= a.Size)
	return a, r.err
}
