package comms

import (
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

const (
	ticketPrefix = "satchel1"
	ticketFixed  = 32 + 4 + 4 // bytes before the name
	// rekeyMark is the third text of a ticket for a new key, after the name and the URLs.
	rekeyMark = "rekey"
)

// ticketLetters has no pair that a reader could confuse, in either case.
var ticketLetters = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// Ticket lets its bearer become a node, once.
type Ticket struct {
	Hub    txfile.HubID
	Node   string
	ID     uint32
	Secret txfile.Key
	// URLs are where the hub is served. There may be none.
	URLs []string
	// Rekey is set if the ticket gives a new key to a node that exists. ID is then the id of that key.
	Rekey bool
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
	b = append(b, t.Node+"\x00"+strings.Join(t.URLs, "\n")...)
	if t.Rekey {
		b = append(b, "\x00"+rekeyMark...)
	}
	return ticketPrefix + ticketLetters.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

// ParseTicket reverses String. It ignores case, and the spaces, line breaks and
// quoting that mail adds. Its errors wrap ErrTicket, and never quote the text.
func ParseTicket(text string) (Ticket, error) {
	word, ok := strings.CutPrefix(strings.Map(normalizeRune, text), ticketPrefix)
	if !ok {
		return Ticket{}, fmt.Errorf("%w: a ticket starts with %q; "+
			"get one with \"satchel node add NAME --ticket\" at the hub", ErrTicket, ticketPrefix)
	}
	b, err := ticketLetters.DecodeString(word)
	if err != nil {
		return Ticket{}, errMistyped
	}
	end := len(b) - 4
	if end <= ticketFixed || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return Ticket{}, errMistyped
	}
	node, rest, _ := strings.Cut(string(b[ticketFixed:end]), "\x00")
	urls, mark, _ := strings.Cut(rest, "\x00")
	if err := mailbox.CheckNodeName(node); err != nil {
		return Ticket{}, errMistyped
	}
	return Ticket{
		Secret: txfile.Key(b),
		Hub:    txfile.HubID(binary.BigEndian.Uint32(b[32:])),
		ID:     binary.BigEndian.Uint32(b[36:]),
		Node:   node,
		URLs:   strings.FieldsFunc(urls, func(r rune) bool { return r == '\n' }),
		Rekey:  mark == rekeyMark,
	}, nil
}

var errMistyped = fmt.Errorf("%w: it is cut short or mistyped; copy all of it again", ErrTicket)

// normalizeRune lowers a letter, and drops what mail adds to a ticket.
func normalizeRune(r rune) rune {
	if unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Quotation_Mark) || strings.ContainsRune("<>=`", r) {
		return -1
	}
	return unicode.ToLower(r)
}
