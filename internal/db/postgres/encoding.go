package postgres

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
)

// The ledger keeps what nodes wrote, such as labels, in TEXT. A byte that text cannot
// hold is stored as escapeBase + that byte, in Unicode's last private plane. A narrow
// encoding lacks that plane, so there it is the substitute character and two hex digits.
const (
	escapeBase = 0x10FE00
	substitute = '\x1a'
)

// isNarrow reports whether an encoding of the server's lacks some of Unicode.
func isNarrow(encoding string) bool { return encoding != "UTF8" && encoding != "SQL_ASCII" }

// canEncode reports whether the database's encoding has a character. Only the server knows.
func (db *database) canEncode(r rune) (bool, error) {
	if r < utf8.RuneSelf || !isNarrow(db.encoding) {
		return true, nil
	}
	if known, ok := db.encodable.Load(r); ok {
		return known.(bool), nil
	}
	rows, err := db.queryAlone("SELECT $1", string(r))
	if err := engine.IgnoreRefusal(err); err != nil {
		return false, err
	}
	encodable := err == nil && rows[0][0] == string(r)
	db.encodable.Store(r, encodable)
	return encodable, nil
}

// checkEncoding refuses a value that is text with a character which the database lacks.
func (db *database) checkEncoding(v any) error {
	s, _ := v.(string)
	if !isNarrow(db.encoding) {
		return nil
	}
	for _, r := range s {
		encodable, err := db.canEncode(r)
		if err != nil {
			return err
		}
		if !encodable {
			detail := fmt.Sprintf("the database's encoding, %s, has no character %q", db.encoding, r)
			return &engine.Refusal{Cause: engine.BadValue, Detail: detail}
		}
	}
	return nil
}

// isEscape reports whether a character in the ledger's text stands for something else.
func (db *database) isEscape(r rune) bool {
	if isNarrow(db.encoding) {
		return r == substitute
	}
	return r&^0xFF == escapeBase
}

// escape returns text that the database can hold, and from which unescape gives s.
func (db *database) escape(s string) (string, error) {
	if !isNarrow(db.encoding) && pgvalue.Storable(s) && !strings.ContainsFunc(s, db.isEscape) {
		return s, nil
	}
	out := make([]byte, 0, len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		encodable, err := db.canEncode(r)
		if err != nil {
			return "", err
		}
		valid := r != utf8.RuneError || size > 1
		switch {
		case encodable && valid && r != 0 && !db.isEscape(r):
			out = append(out, s[:size]...)
			s = s[size:]
		case isNarrow(db.encoding):
			out = fmt.Appendf(out, "%c%02x", substitute, s[0])
			s = s[1:]
		default:
			out = utf8.AppendRune(out, escapeBase+rune(s[0]))
			s = s[1:]
		}
	}
	return string(out), nil
}

// unescape returns the text that escape was given.
func (db *database) unescape(s string) string {
	var out []byte
	for {
		at := strings.IndexFunc(s, db.isEscape)
		if at < 0 && out == nil {
			return s
		}
		if at < 0 {
			return string(append(out, s...))
		}
		r, size := utf8.DecodeRuneInString(s[at:])
		out = append(out, s[:at]...)
		s = s[at+size:]
		if r != substitute {
			out = append(out, byte(r))
			continue
		}
		escaped, _ := hex.DecodeString(s[:min(2, len(s))])
		if len(escaped) == 0 { // the substitute character stands for itself
			out = append(out, substitute)
			continue
		}
		out = append(out, escaped[0])
		s = s[2:]
	}
}
