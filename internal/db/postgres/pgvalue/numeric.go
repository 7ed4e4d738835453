package pgvalue

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/value"
)

// The most digits that a numeric has before and after its point.
const (
	maxWholeDigits = 131072
	maxScale       = 16383
)

// decimal is 0.digits × 10^point. digits has no zero at either end.
type decimal struct {
	negative bool
	digits   string
	point    int
	// scale is the number of places that it was written with.
	scale int
}

func parseDecimal(text string) (d decimal, ok bool) {
	text = strings.TrimSpace(text)
	var exponent int64
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		var err error
		exponent, err = strconv.ParseInt(text[i+1:], 10, 24)
		if err != nil {
			return d, false
		}
		text = text[:i]
	}
	text, d.negative = strings.CutPrefix(text, "-")
	if !d.negative {
		text = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ := strings.Cut(text, ".")
	all := whole + fraction
	if all == "" || strings.Trim(all, "0123456789") != "" {
		return d, false
	}
	significant := strings.TrimLeft(all, "0")
	d.scale = max(len(fraction)-int(exponent), 0)
	d.digits = strings.TrimRight(significant, "0")
	if d.digits == "" {
		return decimal{scale: d.scale}, true
	}
	d.point = len(significant) - len(fraction) + int(exponent)
	return d, true
}

func (d decimal) String() string {
	text := make([]byte, 0, max(d.point, 1)+d.scale+2)
	if d.negative {
		text = append(text, '-')
	}
	for i := min(0, d.point-1); i < d.point+d.scale; i++ {
		if i == d.point {
			text = append(text, '.')
		}
		if 0 <= i && i < len(d.digits) {
			text = append(text, d.digits[i])
		} else {
			text = append(text, '0')
		}
	}
	return string(text)
}

// specials has the spellings of the values of a numeric that are no numbers.
var specials = map[string]string{
	"nan": "NaN", "infinity": "Infinity", "+infinity": "Infinity", "inf": "Infinity", "+inf": "Infinity",
	"-infinity": "-Infinity", "-inf": "-Infinity",
}

func (t *Type) convertNumeric(text string) (string, error) {
	d, ok := parseDecimal(text)
	if !ok {
		special := specials[value.Fold(strings.TrimSpace(text))]
		if special == "" || special != "NaN" && len(t.Modifiers) > 0 {
			return "", errWrongType
		}
		return special, nil
	}
	whole, scale := maxWholeDigits, d.scale
	if len(t.Modifiers) == 2 {
		whole, scale = t.Modifiers[0]-t.Modifiers[1], t.Modifiers[1]
		d = d.withoutFloatError(scale)
	}
	switch {
	case scale > maxScale || d.digits != "" && len(d.digits)-d.point > scale:
		return "", errRounded.with("the limit is %d decimal places", min(scale, maxScale))
	case d.digits != "" && d.point > whole:
		return "", errRange.with("the limit is %d digits before the point", whole)
	}
	d.scale = max(scale, 0)
	return d.String(), nil
}

// withoutFloatError undoes what binary arithmetic at a node does to a decimal: 0.1 +
// 0.2 gives 0.30000000000000004. Such a number has all of a float's digits, and
// lies within a millionth of a last place of one that has that many places.
func (d decimal) withoutFloatError(places int) decimal {
	hasFloatDigits := 14 <= len(d.digits) && len(d.digits) <= 17
	fits := len(d.digits)-d.point <= places
	if !hasFloatDigits || fits || places < 0 || d.point < -300 {
		return d
	}
	exact, _ := new(big.Rat).SetString(d.String())
	fitting, _ := parseDecimal(exact.FloatString(places))
	finer, _ := parseDecimal(exact.FloatString(places + 6))
	if finer.digits == fitting.digits && finer.point == fitting.point {
		return fitting
	}
	return d
}

// specialRanks orders those values around negative numbers (-1), zero (0) and positive numbers (1).
var specialRanks = map[string]int{"-Infinity": -2, "Infinity": 2, "NaN": 3}

func compareNumeric(a, b string) int {
	rank := func(text string) (decimal, int) {
		d, _ := parseDecimal(text)
		switch {
		case d.digits == "":
			return d, specialRanks[text]
		case d.negative:
			return d, -1
		}
		return d, 1
	}
	x, xRank := rank(a)
	y, yRank := rank(b)
	byMagnitude := cmp.Or(cmp.Compare(x.point, y.point), strings.Compare(x.digits, y.digits))
	return cmp.Or(cmp.Compare(xRank, yRank), xRank*byMagnitude)
}
