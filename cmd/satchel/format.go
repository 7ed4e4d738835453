package main

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

type integer interface {
	~int | ~int64 | ~uint32 | ~uint64
}

// comma writes 12345 as "12,345".
func comma[N integer](n N) string { return humanize.Comma(int64(n)) }

// count writes "1 row" or "1,200 rows".
func count[N integer](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return comma(n) + " " + noun
}

// size writes a number of bytes: exactly, up to 100 kB.
func size[N integer](bytes N) string {
	if bytes < 100_000 {
		return count(bytes, "byte")
	}
	return humanize.Bytes(uint64(bytes))
}

// ago writes "3 hours ago", or "never" for the zero time.
func ago(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	if time.Since(at).Abs() < 10*time.Second {
		return "just now"
	}
	return humanize.Time(at)
}

// clock writes a time in the local zone, as --since reads it.
func clock(at time.Time) string { return at.Local().Format(time.DateTime) }

// joinFirst lists the first few names, and counts the rest.
func joinFirst(names []string, most int) string {
	if len(names) > most+1 {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:most], ", "), comma(len(names)-most))
	}
	return strings.Join(names, ", ")
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./:=@+-]+$`)

// shellWord quotes text, if it needs that, as one word of a command to paste.
func shellWord(text string) string {
	if runtime.GOOS == "windows" {
		if plainWord.MatchString(strings.ReplaceAll(text, `\`, "/")) {
			return text
		}
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// clip keeps the first characters of a text, and adds an ellipsis if it has cut any.
func clip(text string, most int) string {
	for at := range text {
		most--
		if most < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

// shorten cuts text to at most that many characters, counting the ellipsis that marks the cut.
func shorten(text string, most int) string {
	if len(text) > most {
		if characters := []rune(text); len(characters) > most {
			return string(characters[:most-1]) + "…"
		}
	}
	return text
}
