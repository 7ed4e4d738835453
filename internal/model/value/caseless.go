package value

import "unicode"

// Caseless is the collation that ignores the case of the Latin, Greek and Cyrillic alphabets.
// No SQLite has it. It is in lower case, as the name of an application's collation never is.
const Caseless = "caseless"

// lastCased ends the letters whose case Caseless ignores. Databases agree on these.
const lastCased = '\u04ff'

func lowerLetter(r rune) rune {
	if r > lastCased {
		return r
	}
	lower := unicode.ToLower(r)
	if lower > lastCased || unicode.ToUpper(lower) != r { // as for the Turkish İ
		return r
	}
	return lower
}

// CasedLetters returns the capitals that Caseless changes, and what it makes of each.
func CasedLetters() (upper, lower string) {
	var capitals, small []rune
	for r := range rune(lastCased + 1) {
		if lowerLetter(r) != r {
			capitals = append(capitals, r)
			small = append(small, lowerLetter(r))
		}
	}
	return string(capitals), string(small)
}
