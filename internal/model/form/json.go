package form

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// spellJSON gives a document the spaces and escapes of a language's encoder.
func (f Form) spellJSON(v any) any {
	text, isText := v.(string)
	if !isText || f.Name == Text || !utf8.ValidString(text) {
		return v
	}
	out := make([]byte, 0, len(text))
	quoted, escaped := false, false
	for _, r := range text {
		switch {
		case r == ' ' && !quoted && f.Name != ASCII:
		case f.escapes(r):
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		default:
			out = utf8.AppendRune(out, r)
		}
		quoted = quoted != (r == '"' && !escaped)
		escaped = r == '\\' && !escaped
	}
	return string(out)
}

func (f Form) escapes(r rune) bool {
	return f.Name == ASCII && r > '~' || f.Name == HTMLSafe && strings.ContainsRune("<>&\u2028\u2029", r)
}

// spellArray writes an array as JSON. One whose first index is not 1 does not fit.
func (f Form) spellArray(v any) (spelled any, fits bool) {
	text, _ := v.(string)
	if f.Name == Text || !strings.HasPrefix(text, "{") {
		return v, f.Name == Text
	}
	var out strings.Builder
	for text != "" {
		if at := strings.IndexByte("{},", text[0]); at >= 0 {
			out.WriteByte("[],"[at])
			text = text[1:]
			continue
		}
		element, quoted, rest := cutElement(text)
		out.WriteString(f.jsonElement(element, quoted))
		text = rest
	}
	return out.String(), true
}

// cutElement takes an element off the front of text, as PostgreSQL writes it in an array.
func cutElement(text string) (element string, quoted bool, rest string) {
	if text[0] != '"' {
		end := strings.IndexAny(text, ",}")
		if end < 0 {
			end = len(text)
		}
		return text[:end], false, text[end:]
	}
	var unquoted []byte
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return string(unquoted), true, text[i+1:]
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted = append(unquoted, text[i])
	}
	return string(unquoted), true, ""
}

func (f Form) jsonElement(element string, quoted bool) string {
	switch {
	case !quoted && element == "NULL":
		return "null"
	case f.Family == BooleanArray && (element == "t" || element == "f"):
		return fmt.Sprint(element == "t")
	case f.Family == NumberArray && json.Valid([]byte(element)): // NaN and the infinities are not
		return element
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(element) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}
