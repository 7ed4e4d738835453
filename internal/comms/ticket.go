package comms

import (
	"bytes"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/mailbox"
	"github.com/satchel/satchel/txfile"
)

const (
	ticketPrefix = "satchel1"
	ticketFixed  = 32 + 4 + 4 // bytes before the name
)

// ticketLetters has no pair that a reader could confuse, in either case.
var ticketLetters = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// Ticket lets its bearer become a node, once.
type Ticket struct {
	Hub    txfile.HubID
	Node   string
	ID     uint32
	Secret txfile.Key
	// URL is where the hub is served. It may be empty.
	URL string
}

// Grant is what a ticket is redeemed for.
type Grant struct {
	Address txfile.Address
	Key     txfile.Key
}

// String returns the ticket, secret included, as one word of letters and digits.
func (t Ticket) String() string {
	b := binary.BigEndian.AppendUint32(slices.Clone(t.Secret[:]), uint32(t.Hub))
	b = binary.BigEndian.AppendUint32(b, t.ID)
	b = append(b, t.Node+"\x00"+t.URL...)
	return ticketPrefix + ticketLetters.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

// ParseTicket reverses String. It ignores case, and the spaces, line breaks and
// quoting that mail adds. Its errors wrap ErrTicket, and never quote the text.
func ParseTicket(text string) (Ticket, error) {
	word, ok := strings.CutPrefix(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Quotation_Mark) || strings.ContainsRune("<>=`", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text), ticketPrefix)
	if !ok {
		return Ticket{}, fmt.Errorf("%w: a ticket starts with %q; get one with \"satchel node add NAME --ticket\" at the hub", ErrTicket, ticketPrefix)
	}
	b, err := ticketLetters.DecodeString(word)
	if end := len(b) - 4; err == nil && end > ticketFixed && crc32.ChecksumIEEE(b[:end]) == binary.BigEndian.Uint32(b[end:]) {
		node, url, _ := bytes.Cut(b[ticketFixed:end], []byte{0})
		if mailbox.CheckNodeName(string(node)) == nil {
			return Ticket{
				Secret: txfile.Key(b),
				Hub:    txfile.HubID(binary.BigEndian.Uint32(b[32:])),
				ID:     binary.BigEndian.Uint32(b[36:]),
				Node:   string(node),
				URL:    string(url),
			}, nil
		}
	}
	return Ticket{}, fmt.Errorf("%w: it is cut short or mistyped; copy all of it again", ErrTicket)
}
