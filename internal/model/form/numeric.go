package form

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

const (
	// doubleDigits is how many digits of any decimal a double keeps, and doubleLimit the first
	// number with more than that before its point.
	doubleDigits = 15
	doubleLimit  = 1e15
	// integerDigits is how many digits always fit an integer of SQLite's.
	integerDigits = 18
)

var errDigits = errors.New("it has more than 15 digits, so the node's SQLite may have rounded it")

// hasOnlyIntegers reports whether the column has only whole numbers, of which SQLite keeps 64 bits.
func (f Form) hasOnlyIntegers() bool { return f.Family == Decimal && f.Scale <= 0 }

// countSignificantDigits counts the digits of a number, less the zeros at either end.
func countSignificantDigits(text string) int {
	count, zeros := 0, 0
	for _, c := range []byte(text) {
		switch {
		case c == 'e' || c == 'E':
			return count
		case c == '0' && count > 0:
			zeros++
		case '1' <= c && c <= '9':
			count += zeros + 1
			zeros = 0
		}
	}
	return count
}

// fitsDouble reports whether the nearest double gives the decimal back.
func fitsDouble(text string) bool {
	nearest, _ := strconv.ParseFloat(text, 64) // beyond its range it gives infinity, which does not fit
	return isUnambiguous(nearest, text)
}

// isUnambiguous reports whether a decimal's nearest double stands for no other decimal that fits.
func isUnambiguous(nearest float64, text string) bool {
	digits, size := countSignificantDigits(text), math.Abs(nearest)
	return digits == 0 || digits <= doubleDigits && 1e-300 < size && size < doubleLimit
}

// trimZeros takes the zeros off the end of a fraction.
func trimZeros(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// spellNumeric is spell for a numeric.
func (f Form) spellNumeric(v any) (spelled any, fits bool) {
	if f.Name == Text {
		return f.numericText(v), true
	}
	text, isText := v.(string)
	if !isText || text == "NaN" { // as text, NaN sorts above all numbers, as it does at the hub
		return v, true
	}
	if f.hasOnlyIntegers() {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, true
		}
	}
	nearest, err := strconv.ParseFloat(text, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return v, false
	case isUnambiguous(nearest, text):
		return nearest, true
	case f.Identifies:
		return []byte(text), false // SQLite would round text too
	}
	return nearest, f.Name == Rounded
}

// numericText returns the hub's spelling of what was written under another form.
func (f Form) numericText(v any) any {
	if _, isText := v.(string); isText && !f.Identifies {
		return v
	}
	read, err := f.readNumeric(v)
	text, isText := read.(string)
	if err != nil || !isText || strings.Trim(text, "-.0123456789") != "" {
		return v
	}
	text = trimZeros(text)
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) >= f.Scale {
		return text
	}
	return whole + "." + fraction + strings.Repeat("0", f.Scale-len(fraction))
}

// readNumeric is ToHub for a numeric.
func (f Form) readNumeric(v any) (any, error) {
	if !f.EverNumber {
		return v, nil
	}
	switch n := v.(type) {
	case []byte:
		if f.Identifies {
			return string(n), nil
		}
	case int64:
		if !f.hasOnlyIntegers() && f.Name != Rounded && math.Abs(float64(n)) >= doubleLimit {
			return nil, errDigits
		}
		return strconv.FormatInt(n, 10), nil
	case float64:
		return f.readDouble(n)
	}
	return v, nil
}

// readDouble returns the decimal that a node's double stands for, or errDigits if that cannot be known.
func (f Form) readDouble(x float64) (any, error) {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return x, nil
	}
	text := strconv.FormatFloat(x, 'f', -1, 64)
	if isUnambiguous(x, text) {
		return f.withinScale(x, text), nil
	}
	if meant, found := f.withoutNoise(x); found {
		return strconv.FormatFloat(meant, 'f', -1, 64), nil
	}
	if f.Name == Rounded {
		return text, nil
	}
	return nil, errDigits
}

// withinScale returns text, which spells x, or x rounded to the column's scale if the further digits are only
// the error of binary arithmetic. That error may happen to have few digits.
func (f Form) withinScale(x float64, text string) string {
	_, fraction, _ := strings.Cut(text, ".")
	if f.Family != Decimal || f.Scale < 0 || len(fraction) <= f.Scale {
		return text
	}
	scaled := strconv.FormatFloat(x, 'f', f.Scale, 64)
	meant, _ := strconv.ParseFloat(scaled, 64) // it reads all that it writes
	if math.Abs(x-meant) > min(4*lowestBit(x), math.Pow10(-f.Scale-6)) {
		return text
	}
	return trimZeros(scaled)
}

// lowestBit returns the value of the last bit that is set in a double. A difference keeps
// the error of its operands, which is of that size.
func lowestBit(x float64) float64 {
	size := math.Abs(x)
	step := math.Nextafter(size, math.Inf(1)) - size
	return math.Ldexp(step, min(bits.TrailingZeros64(math.Float64bits(x)), 52))
}

// withoutNoise returns the short decimal that binary arithmetic has just missed, as
// 0.1 + 0.2 misses 0.3.
func (f Form) withoutNoise(x float64) (meant float64, found bool) {
	size := math.Abs(x)
	if size >= doubleLimit {
		return 0, false
	}
	step := math.Nextafter(size, math.Inf(1)) - size
	if f.Family == Decimal && f.Scale >= 0 {
		text := strconv.FormatFloat(x, 'f', f.Scale, 64)
		meant, _ = strconv.ParseFloat(text, 64) // it reads all that it writes
		if isUnambiguous(meant, text) && math.Abs(x-meant) <= max(2*step, math.Pow10(-f.Scale-6)) {
			return meant, true
		}
	}
	noise := max(4*lowestBit(x), size*1e-12)
	if size <= min(noise, 1e-9) {
		return 0, true
	}
	for places := range 12 {
		meant, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', places, 64), 64)
		if math.Abs(x-meant) <= min(noise, size*math.Pow10(-places-4)) {
			return meant, true
		}
	}
	return 0, false
}
