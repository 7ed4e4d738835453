// Package wire is the bytes of comms over HTTP, for both ends of the line.
// docs/protocol.md specifies them. Start at Session, and go on to CallRequest and Answer.
package wire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// The endpoints, below the hub's URL. A request to PartPath is a call whose wants each have a length.
const (
	CallPath = "/v1/call"
	PartPath = "/v1/part"
	WaitPath = "/v1/wait"
	JoinPath = "/v1/join"
)

// EpochHeader has, in a node's search for the quickest address, the latest epoch that it knows.
const EpochHeader = "Satchel-Epoch"

// RefusalHeader marks a refusal that cannot be sealed, because the hub shares
// no key with the caller. Its value is UnknownNode or BadTicket.
const (
	RefusalHeader = "Satchel-Refusal"
	UnknownNode   = "unknown"
	BadTicket     = "ticket"
)

const (
	saltSize  = 16
	fixedSize = 4 + 8 + saltSize + 1 // of an envelope, before the name
)

var (
	// ErrForged says that bytes were not sealed with the expected key.
	ErrForged = errors.New("the message is not sealed with this node's key")
	// ErrMalformed says that a message breaks the protocol.
	ErrMalformed = errors.New("malformed message")
)

// Envelope opens a request, in the clear: it names the key, and makes the
// request unlike any other. In a join, Incarnation holds the ticket's ID.
type Envelope struct {
	Caller txfile.Address
	raw    []byte
}

// NewEnvelope returns an envelope for one request.
func NewEnvelope(caller txfile.Address) Envelope {
	raw := binary.BigEndian.AppendUint32(nil, uint32(caller.Hub))
	raw = binary.BigEndian.AppendUint64(raw, uint64(caller.Incarnation))
	raw = append(raw, newSalt()...)
	raw = append(raw, byte(len(caller.Node)))
	raw = append(raw, caller.Node...)
	return Envelope{Caller: caller, raw: raw}
}

// ReadEnvelope reads an envelope, whose node's name is safe in a path.
func ReadEnvelope(r io.Reader) (Envelope, error) {
	raw := make([]byte, fixedSize, fixedSize+255)
	if _, err := io.ReadFull(r, raw); err != nil {
		return Envelope{}, err
	}
	raw = raw[:fixedSize+int(raw[fixedSize-1])]
	if _, err := io.ReadFull(r, raw[fixedSize:]); err != nil {
		return Envelope{}, err
	}
	caller := txfile.Address{
		Hub:         txfile.HubID(binary.BigEndian.Uint32(raw)),
		Incarnation: txfile.Incarnation(binary.BigEndian.Uint64(raw[4:])),
		Node:        string(raw[fixedSize:]),
		Direction:   txfile.Up,
	}
	if mailbox.CheckNodeName(caller.Node) != nil {
		return Envelope{}, ErrMalformed
	}
	return Envelope{caller, raw}, nil
}

// Session seals one request to Path, and its response.
type Session struct {
	Envelope
	Path string
	Key  txfile.Key
}

// RequestWriter starts a request's body with the envelope.
func (s Session) RequestWriter(w io.Writer) *Writer {
	request := newWriter(w, s.raw, s.cipher(nil), s.Caller)
	request.parts = s.Path == PartPath
	return request
}

// RequestReader reads what follows the envelope.
func (s Session) RequestReader(r io.Reader) *Reader {
	return &Reader{from: r, aead: s.cipher(nil), caller: s.Caller, parts: s.Path == PartPath}
}

// ResponseWriter starts a response's body. It has a salt of its own, or the
// answer to a replayed request would use a key a second time.
func (s Session) ResponseWriter(w io.Writer) *Writer {
	salt := newSalt()
	return newWriter(w, salt, s.cipher(salt), s.Caller)
}

// ResponseReader reads a response, which opens only if it answers this request.
func (s Session) ResponseReader(r io.Reader) *Reader {
	salt := make([]byte, saltSize)
	_, err := io.ReadFull(r, salt)
	return &Reader{from: r, aead: s.cipher(salt), caller: s.Caller, err: noEOF(err)}
}

func (s Session) cipher(responseSalt []byte) cipher.AEAD {
	mac := hmac.New(sha256.New, s.Key[:])
	mac.Write(slices.Concat([]byte("satchel"+s.Path), s.raw, responseSalt))
	block, _ := aes.NewCipher(mac.Sum(nil)) // neither fails on a key of 32 bytes
	aead, _ := cipher.NewGCM(block)
	return aead
}

func newSalt() []byte {
	b := make([]byte, saltSize)
	rand.Read(b)
	return b
}
