package txfile

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
)

// form is the way that one value is written. The encoder uses a form only where
// it gives back the very same value.
type form uint8

const (
	formSame form = iota // equal to the latest value of the column's source
	formInt
	formText
	formNull
	formBlob
	formFloat
	formUUID
	formUpperUUID
	formDate
	formDecimal                              // + scale: a float
	formNumeral = formDecimal + maxScale + 1 // + scale - 1: text such as "12.50"
	formTime    = formNumeral + maxScale     // + timeLayout
	formCount   = formTime + timeLayouts
)

const (
	maxScale = 9
	// formBits is the Golomb parameter for writing a form.
	formBits = 2
)

var pow10 = [maxScale + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// classify returns v's form and, if the form has one, the integer that stands
// for v. scale is the column's number of decimal places.
func classify(v Value, scale int) (form, int64) {
	switch v := v.(type) {
	case int64:
		return formInt, v
	case float64:
		if n, ok := toDecimal(v, scale); ok {
			return formDecimal + form(scale), n
		}
		return formFloat, int64(math.Float64bits(v))
	case string:
		if f, n := parseTime(v); f != formText {
			return f, n
		}
		if len(v) == uuidLength {
			return uuidForm(v), 0
		}
		return parseNumeral(v)
	case []byte:
		return formBlob, 0
	}
	return formNull, 0
}

// value undoes classify for the forms that have an integer. It returns nil if n
// stands for nothing.
func (f form) value(n int64) Value {
	switch {
	case f == formInt:
		return n
	case f == formFloat:
		return math.Float64frombits(uint64(n))
	case f == formDate || f >= formTime:
		return formatTime(f, n)
	case f >= formNumeral:
		return formatNumeral(n, int(f-formNumeral)+1)
	}
	return fromDecimal(n, int(f-formDecimal))
}

func fromDecimal(n int64, scale int) float64 { return float64(n) / float64(pow10[scale]) }

// toDecimal returns x as a count of units of the last decimal place, if that gives x back. It stops at 13
// digits: with more, any float may pass by chance.
func toDecimal(x float64, scale int) (int64, bool) {
	scaled := math.RoundToEven(x * float64(pow10[scale]))
	if !(math.Abs(scaled) < 1e13) {
		return 0, false
	}
	n := int64(scaled)
	return n, math.Float64bits(fromDecimal(n, scale)) == math.Float64bits(x)
}

// decimalScale returns the most decimal places that a float of c needs.
func decimalScale(c column) int {
	scale := 0
	for row := range c.shape.places {
		x, isFloat := c.value(row).(float64)
		for s := scale; isFloat && s <= maxScale; s++ {
			if _, ok := toDecimal(x, s); ok {
				scale = s
				break
			}
		}
	}
	return scale
}

// parseNumeral returns the form and the integer of a text such as "12.50", or formText if formatNumeral would
// not give that text back.
func parseNumeral(s string) (form, int64) {
	if len(s) > 18 {
		return formText, 0
	}
	unsigned, negative := strings.CutPrefix(s, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	if whole == "" || fraction == "" || len(fraction) > maxScale || len(whole) > 1 && whole[0] == '0' {
		return formText, 0
	}
	w, f := parseDigits(whole), parseDigits(fraction)
	n := w*pow10[len(fraction)] + f
	if w < 0 || f < 0 || negative && n == 0 {
		return formText, 0
	}
	if negative {
		n = -n
	}
	return formNumeral + form(len(fraction)-1), n
}

func formatNumeral(n int64, scale int) string {
	b := make([]byte, 0, 32)
	size := uint64(n)
	if n < 0 {
		b = append(b, '-')
		size = -size
	}
	unit := uint64(pow10[scale])
	b = append(strconv.AppendUint(b, size/unit, 10), '.')
	return string(appendDigits(b, int(size%unit), scale))
}

// parseDigits returns the number that up to 18 decimal digits spell, or -1.
func parseDigits(s string) int64 {
	var n int64
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return -1
		}
		n = 10*n + int64(s[i]-'0')
	}
	return n
}

// appendDigits appends n with leading zeros, in width digits of at most nine.
func appendDigits(b []byte, n, width int) []byte {
	b = append(b, "000000000"[:width]...)
	for i := len(b) - 1; n > 0; i, n = i-1, n/10 {
		b[i] += byte(n % 10)
	}
	return b
}

const (
	uuidLength = 36
	uuidSize   = 16
)

// uuidGroups holds the bytes in each of a UUID's hyphenated groups.
var uuidGroups = [...]int{4, 2, 2, 2, 6}

// uuidForm returns the form of a text of uuidLength bytes: formText unless it is a UUID in one case.
func uuidForm(s string) form {
	var lower, upper bool
	for i := range uuidLength {
		switch c := s[i]; {
		case i == 8 || i == 13 || i == 18 || i == 23:
			if c != '-' {
				return formText
			}
		case 'a' <= c && c <= 'f':
			lower = true
		case 'A' <= c && c <= 'F':
			upper = true
		case c-'0' > 9:
			return formText
		}
	}
	switch {
	case lower && upper:
		return formText
	case upper:
		return formUpperUUID
	}
	return formUUID
}

// appendUUID appends the bytes of s, which has passed uuidForm.
func appendUUID(b []byte, s string) []byte {
	at := 0
	for _, n := range uuidGroups {
		b, _ = hex.AppendDecode(b, []byte(s[at:at+2*n]))
		at += 2*n + 1
	}
	return b
}

func formatUUID(f form, id []byte) string {
	b := make([]byte, 0, uuidLength+1)
	for _, n := range uuidGroups {
		b = hex.AppendEncode(b, id[:n])
		b = append(b, '-')
		id = id[n:]
	}
	if f == formUpperUUID {
		return strings.ToUpper(string(b[:uuidLength]))
	}
	return string(b[:uuidLength])
}
