package console

import (
	"fmt"
	"html/template"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// formatFuncs are the template functions that do not depend on the request.
var formatFuncs = template.FuncMap{
	"text":        printableLine,
	"prose":       prose,
	"capitalise":  capitalise,
	"comma":       func(n any) string { return humanize.Comma(toInt64(n)) },
	"count":       func(n any, noun string) string { return spellCount(toInt64(n), noun) },
	"size":        spellSize,
	"duration":    spellDuration,
	"ago":         humanize.Time,
	"stamp":       func(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") },
	"join":        strings.Join,
	"describe":    describeCorrection,
	"remedyWords": remedyWords,
	"action":      actionWords,
	"ids":         spellIDs,
	"limit":       limitIn,
	"searchFor":   searchFor,
	// list lets a template pass several arguments to another.
	"list": func(items ...any) []any { return items },
}

// toInt64 converts an integer of any type, or a pointer to one.
func toInt64(n any) int64 {
	return reflect.Indirect(reflect.ValueOf(n)).Convert(reflect.TypeFor[int64]()).Int()
}

// spellCount writes a number with its noun: "1 node", "1,200 nodes".
func spellCount(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func spellSize(n int64) string { return humanize.IBytes(uint64(n)) }

// spellDuration rounds a duration to what a reader cares about.
func spellDuration(d time.Duration) string {
	if d >= time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	if d < time.Millisecond {
		return "<1ms"
	}
	return d.Round(time.Millisecond).String()
}

// printableLine makes a name or a message fit for one line. It truncates a long one, and spells out
// the characters that are invisible, or would reorder the page's text.
func printableLine(s string) string {
	const maxBytes = 600
	if len(s) > maxBytes {
		return value.Printable(truncate(s, maxBytes)) + "…"
	}
	return value.Printable(s)
}

// limitIn returns the part of a database's refusal that names the limit, without any row that it quotes.
func limitIn(detail string) string {
	first, rest, _ := strings.Cut(detail, "\n")
	if condition, _, _ := strings.Cut(rest, "\n"); strings.HasPrefix(condition, rejects.Requires) {
		return condition
	}
	return first
}

// capitalise gives a phrase of Satchel's own a capital letter.
func capitalise(phrase string) string {
	first, size := utf8.DecodeRuneInString(phrase)
	return strings.ToUpper(string(first)) + phrase[size:]
}

// truncate returns the first n bytes of s, or fewer so as to split no character. s must be longer than n.
func truncate(s string, n int) string {
	for back := 0; back < utf8.UTFMax-1 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// prose is printableLine for a message of Satchel's own. It sets what stands between backquotes as code.
func prose(s string) template.HTML {
	parts := strings.Split(printableLine(s), "`")
	for i, part := range parts {
		parts[i] = template.HTMLEscapeString(part)
		if i%2 == 1 {
			parts[i] = "<code>" + parts[i] + "</code>"
		}
	}
	return template.HTML(strings.Join(parts, ""))
}

// spellIDs writes ids with spaces between.
func spellIDs(ids []int64) string { return strings.Trim(fmt.Sprint(ids), "[]") }

// spellParams writes each value of some parameters as NAME=VALUE, and one that has none as NAME=.
func spellParams(params office.Params) (words []string) {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if len(params[name]) == 0 {
			words = append(words, name+"=")
		}
		for _, value := range params[name] {
			words = append(words, name+"="+value)
		}
	}
	return words
}
