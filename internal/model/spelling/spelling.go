// Package spelling has the rules for text that an operator both reads and types: words in a shell's command
// line, names that need no quotes, and values that are too long to show.
package spelling

import (
	"strings"

	"github.com/satchel/satchel/internal/model/value"
)

// MaxShown is the length in bytes past which a value is shown cut.
const MaxShown = 2000

// Shell joins words into a line in which a POSIX shell finds the same words and
// nothing to run. Control characters are spelled out, so it is safe to show.
func Shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !IsPlain(word) {
			quoted[i] = "'" + strings.ReplaceAll(value.Printable(word), "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// IsPlain reports whether text is short, and means nothing to a shell.
func IsPlain(text string) bool {
	return text != "" && len(text) <= 100 && text[0] != '=' && ConsistsOf(text, wordCharacters+"-.,:/@=+")
}

const wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// IsWord reports whether text has only ASCII letters, digits and underscores.
func IsWord(text string) bool { return ConsistsOf(text, wordCharacters) }

// ConsistsOf reports whether text consists of those characters.
func ConsistsOf(text, characters string) bool { return strings.TrimLeft(text, characters) == "" }
