// Package value compares, converts and shows the values of a row, as SQLite
// does. A value is nil, an int64, a float64, a string or a []byte.
//
// Start at Affinity and Kind in this file. key.go makes values into map keys, and show.go prints them.
package value

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Affinity is the storage class that a column prefers.
type Affinity uint8

// SQLite's affinities. None converts nothing.
const (
	None Affinity = iota
	Text
	Numeric
	Integer
	Real
)

// AffinityOf returns the affinity of a declared type, outside a STRICT table.
func AffinityOf(declared string) Affinity {
	declared = Fold(declared)
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("int"):
		return Integer
	case has("char") || has("clob") || has("text"):
		return Text
	case has("blob") || declared == "":
		return None
	case has("real") || has("floa") || has("doub"): //nolint:misspell // SQLite looks at four letters
		return Real
	}
	return Numeric
}

// Kind is how a column converts and compares its values.
type Kind struct {
	Affinity  Affinity
	Collation string
}

// Same reports whether a and b have the same storage class and the same bits.
func Same(a, b any) bool {
	switch a := a.(type) {
	case []byte:
		b, ok := b.([]byte)
		return ok && bytes.Equal(a, b)
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	}
	return a == b
}

// Size estimates the memory that the values take.
func Size(values []any) int {
	size := 24 * len(values)
	for _, v := range values {
		switch v := v.(type) {
		case string:
			size += len(v)
		case []byte:
			size += len(v)
		}
	}
	return size
}

// Convert returns v as a column of this affinity stores it.
func (a Affinity) Convert(v any) any {
	switch x := v.(type) {
	case int64:
		switch a {
		case Text:
			return strconv.FormatInt(x, 10)
		case Real:
			return float64(x)
		}
	case float64:
		switch a {
		case Text:
			return floatText(x)
		case Real:
			if x == 0 {
				return 0.0 // SQLite drops the sign
			}
		case Numeric, Integer:
			if n, ok := asInteger(x); ok {
				return n
			}
		}
	case string:
		if a >= Numeric {
			if n, ok := parseNumber(x); ok {
				return a.Convert(n)
			}
		}
	}
	return v
}

// parseNumber reads text that SQLite takes for a number: decimal, with white space around it.
func parseNumber(text string) (any, bool) {
	text = strings.Trim(text, " \t\n\r\f\v")
	if text == "" || strings.Trim(text, "0123456789+-.eE") != "" || strings.ContainsAny(text, " :_xX") {
		return nil, false
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// asInteger returns a float as an integer, if it is one and SQLite would store it as one.
func asInteger(f float64) (int64, bool) {
	if f == math.Trunc(f) && f > math.MinInt64 && f < math.MaxInt64 {
		return int64(f), true
	}
	return 0, false
}

// floatText returns f as a text column stores it. Past 15 digits, where versions of SQLite differ, it has the
// fewest digits that read back as f.
func floatText(f float64) string {
	if f == 0 {
		return "0.0"
	}
	return strings.TrimPrefix(formatFloat(f), "+")
}

func formatFloat(f float64) string {
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e17) {
		format = 'e'
	}
	text := strconv.FormatFloat(f, format, -1, 64)
	if strings.ContainsAny(text, ".IN") {
		return text
	}
	if digit, exponent, ok := strings.Cut(text, "e"); ok {
		return digit + ".0e" + exponent
	}
	return text + ".0"
}

// Fold lowers ASCII letters only, as NOCASE and SQL names do.
func Fold(text string) string {
	var folded []byte
	for i := range len(text) {
		if c := text[i]; 'A' <= c && c <= 'Z' {
			if folded == nil {
				folded = []byte(text)
			}
			folded[i] = c + 'a' - 'A'
		}
	}
	if folded == nil {
		return text
	}
	return string(folded)
}

// HasCustomCollation reports whether the collation is an application's own. Key and Compare
// cannot ask it, and go by the bytes.
func (k Kind) HasCustomCollation() bool {
	return k.Collation != "" && k.Collation != "NOCASE" && k.Collation != "RTRIM"
}

// collate returns the text that stands for all those which the collation holds equal to this one.
func (k Kind) collate(text string) string {
	switch k.Collation {
	case "NOCASE":
		// Past a NUL, SQLite compares only the length.
		if end := strings.IndexByte(text, 0); end >= 0 {
			text = text[:end] + strings.Repeat("\x00", len(text)-end)
		}
		return Fold(text)
	case Caseless:
		return strings.Map(lowerLetter, text)
	case "RTRIM":
		return strings.TrimRight(text, " ")
	}
	return text
}

// Compare orders values as SQLite does: NULL, numbers, text, blobs.
func (k Kind) Compare(a, b any) int {
	if order := cmp.Compare(classRank(a), classRank(b)); order != 0 || a == nil {
		return order
	}
	switch a := a.(type) {
	case string:
		return strings.Compare(k.collate(a), k.collate(b.(string)))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	case int64:
		if b, ok := b.(int64); ok {
			return cmp.Compare(a, b)
		}
	}
	return exactNumber(a).Cmp(exactNumber(b))
}

// classRank orders the storage classes. Integers and floats share a rank.
func classRank(v any) int {
	switch v.(type) {
	case nil:
		return 0
	case string:
		return 2
	case []byte:
		return 3
	}
	return 1
}

// exactNumber converts an int64 or a float64 without rounding. NaN sorts highest, as in PostgreSQL.
func exactNumber(v any) *big.Float {
	if f, ok := v.(float64); ok {
		if math.IsNaN(f) {
			f = math.Inf(1)
		}
		return big.NewFloat(f)
	}
	return new(big.Float).SetInt64(v.(int64))
}
