package value

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// shownBytes is how much of a value Show prints.
const shownBytes = 200

// Show writes a value for people, as SQL would spell it, on one line: control
// characters are escaped, and a long value is cut.
func Show(v any) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case float64:
		return formatFloat(v)
	case string:
		if len(v) > shownBytes {
			return fmt.Sprintf("%s… (%d bytes)", Show(strings.ToValidUTF8(v[:shownBytes], "")), len(v))
		}
		return "'" + Printable(strings.ReplaceAll(v, "'", "''")) + "'"
	case []byte:
		if len(v) > shownBytes/8 {
			return fmt.Sprintf("%s… (%d bytes)", Show(v[:shownBytes/8]), len(v))
		}
		return "x'" + hex.EncodeToString(v) + "'"
	}
	return fmt.Sprint(v)
}

// ShowKey writes the values of a key: 7, or (7, 'a').
func ShowKey(key []any) string {
	parts := make([]string, len(key))
	for i, v := range key {
		parts[i] = Show(v)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// Printable escapes whatever a terminal would act on, or could not show.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// JSON returns v in a form that encoding/json writes without loss. What JSON
// has no form for becomes an object: {"blob": HEX}, {"text": HEX} for text that
// is not UTF-8, and {"real": "+Inf"}.
func JSON(v any) any {
	switch v := v.(type) {
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return map[string]string{"real": formatFloat(v)}
		}
		return json.Number(formatFloat(v))
	case string:
		if !utf8.ValidString(v) {
			return map[string]string{"text": hex.EncodeToString([]byte(v))}
		}
	case []byte:
		return map[string]string{"blob": hex.EncodeToString(v)}
	}
	return v
}

// FromJSON reverses JSON. True and false are 1 and 0, and any other array or
// object is its own text.
func FromJSON(raw json.RawMessage) (any, error) {
	var v any
	if err := json.Unmarshal(raw, &v); err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case nil, string:
		return v, nil
	case bool:
		if v {
			return int64(1), nil
		}
		return int64(0), nil
	case float64:
		if n, err := strconv.ParseInt(strings.TrimSpace(string(raw)), 10, 64); err == nil {
			return n, nil
		}
		return v, nil
	case map[string]any:
		return fromObject(v, raw)
	}
	return string(raw), nil
}

// fromObject reads an object that JSON wrote for a value. Any other object is its own text, raw.
func fromObject(object map[string]any, raw json.RawMessage) (any, error) {
	if len(object) != 1 {
		return string(raw), nil
	}
	if digits, ok := object["blob"].(string); ok {
		return hex.DecodeString(digits)
	}
	if digits, ok := object["text"].(string); ok {
		text, err := hex.DecodeString(digits)
		if err == nil && !utf8.Valid(text) {
			return string(text), nil
		}
	}
	if text, ok := object["real"].(string); ok {
		return strconv.ParseFloat(text, 64)
	}
	return string(raw), nil
}
