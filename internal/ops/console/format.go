package console

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"html/template"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// How much of a value is shown in a list, and on a page of its own.
const (
	briefBytes = 200
	fullBytes  = 2000
)

var formats = template.FuncMap{
	"text":     text,
	"prose":    prose,
	"comma":    func(n any) string { return humanize.Comma(integer(n)) },
	"count":    func(n any, noun string) string { return count(integer(n), noun) },
	"size":     size,
	"took":     took,
	"ago":      humanize.Time,
	"stamp":    func(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") },
	"join":     strings.Join,
	"describe": describe,
	"wordsOf":  wordsOf,
	"action":   actionWords,
	"ids":      spellIDs,
	"limit":    limitIn,
	"sentence": sentence,
	"list":     func(items ...any) []any { return items },
}

func integer(n any) int64 {
	return reflect.Indirect(reflect.ValueOf(n)).Convert(reflect.TypeFor[int64]()).Int()
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func size(n int64) string { return humanize.IBytes(uint64(n)) }

func took(d time.Duration) string {
	if d >= time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	if d < time.Millisecond {
		return "<1ms"
	}
	return d.Round(time.Millisecond).String()
}

// text makes a name or a message fit for a line: cut if long, and with whatever
// is invisible, or would reorder the page's text, spelled out.
func text(s string) string {
	const most = 600
	if len(s) > most {
		return value.Printable(cut(s, most)) + "…"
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

// sentence gives a phrase of Satchel's own a capital letter.
func sentence(phrase string) string {
	first, size := utf8.DecodeRuneInString(phrase)
	return strings.ToUpper(string(first)) + phrase[size:]
}

// cut returns at most n bytes of s, and splits no character.
func cut(s string, n int) string {
	for back := 0; back < utf8.UTFMax-1 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// prose sets what a message has between backquotes as code.
func prose(s string) template.HTML {
	parts := strings.Split(text(s), "`")
	for i, part := range parts {
		parts[i] = template.HTMLEscapeString(part)
		if i%2 == 1 {
			parts[i] = "<code>" + parts[i] + "</code>"
		}
	}
	return template.HTML(strings.Join(parts, ""))
}

// shown is a value as a page has it.
type shown struct {
	// Class is "absent", "null", "empty", "number", "text" or "blob".
	Class string
	Text  string
	// Download and Size are set if Text is cut.
	Download, Size string
}

func (r *rendering) show(v any, most int) shown {
	if literal, ok := v.(*rejects.Literal); ok && literal == nil {
		return shown{Class: "absent", Text: "—"}
	} else if ok {
		v = literal.Value
	} else if literal, ok := v.(rejects.Literal); ok {
		v = literal.Value
	}
	switch v := v.(type) {
	case nil:
		return shown{Class: "null", Text: "NULL"}
	case string:
		s := shown{Class: "text"}
		if v == "" {
			return shown{Class: "empty", Text: "empty"}
		}
		if len(v) > most {
			s, v = r.offer("text", []byte(v), ".txt"), cut(v, most)
		}
		lines := strings.Split(v, "\n")
		for i, line := range lines {
			lines[i] = value.Printable(line)
		}
		s.Text = strings.Join(lines, "\n")
		return s
	case []byte:
		s := shown{Class: "blob"}
		if len(v) > most/8 {
			s, v = r.offer("blob", v, ".bin"), v[:most/8]
		}
		s.Text = "x'" + hex.EncodeToString(v) + "'"
		return s
	}
	return shown{Class: "number", Text: value.Show(v)}
}

// offer links to the whole of a value: this same page, with the value's digest.
func (r *rendering) offer(class string, content []byte, extension string) shown {
	id := digest(content)
	if id == r.wanted {
		r.found, r.file = content, "value-"+id+extension
	}
	return shown{Class: class, Download: r.here("download", id), Size: size(int64(len(content)))}
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%x", sum[:12])
}
