package sqlite

import (
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/model/value"
)

// addFunctions registers the functions that common builds of SQLite have and this
// one lacks, so that an application's triggers and checks run for Satchel too.
func addFunctions(conn *sqlite3.SQLiteConn) error {
	if !canCall(conn, "soundex('')") {
		if err := conn.RegisterFunc("soundex", soundex, true); err != nil {
			return err
		}
	}
	if canCall(conn, "sqrt(1)") {
		return nil
	}
	return addMath(conn)
}

// soundexCodes has the digit of each letter from A to Z.
const soundexCodes = "01230120022455012623010202"

// soundex is that of a build with SQLITE_SOUNDEX, which ignores a byte's highest bit.
func soundex(v any) string {
	text, _ := value.Text.Convert(v).(string)
	if blob, isBlob := v.([]byte); isBlob {
		text = string(blob)
	}
	text, _, _ = strings.Cut(text, "\x00")
	first := strings.IndexFunc(text, func(r rune) bool { return 'A' <= r && r <= 'Z' || 'a' <= r && r <= 'z' })
	if first < 0 {
		return "?000"
	}
	result := []byte(strings.ToUpper(text[first : first+1]))
	previous := soundexCode(text[first])
	for _, b := range []byte(text[first:]) {
		code := soundexCode(b)
		if code != '0' && code != previous {
			result = append(result, code)
		}
		previous = code
	}
	return string(append(result, "000"...)[:4])
}

func soundexCode(b byte) byte {
	if letter := b&0x7f | 0x20; 'a' <= letter && letter <= 'z' {
		return soundexCodes[letter-'a']
	}
	return '0'
}
