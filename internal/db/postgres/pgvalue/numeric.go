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
	mostWhole = 131072
	mostScale = 16383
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
	text, exponent := strings.TrimSpace(text), int64(0)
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

var specials = map[string]string{
	"nan": "NaN", "infinity": "Infinity", "+infinity": "Infinity", "inf": "Infinity", "+inf": "Infinity",
	"-infinity": "-Infinity", "-inf": "-Infinity",
}

func (t *Type) numeric(text string) (string, error) {
	d, ok := parseDecimal(text)
	if !ok {
		special := specials[value.Fold(strings.TrimSpace(text))]
		if special == "" || special != "NaN" && len(t.Modifiers) > 0 {
			return "", errForm
		}
		return special, nil
	}
	whole, scale := mostWhole, d.scale
	if len(t.Modifiers) == 2 {
		whole, scale = t.Modifiers[0]-t.Modifiers[1], t.Modifiers[1]
		d = d.withoutNoise(scale)
	}
	switch {
	case scale > mostScale || d.digits != "" && len(d.digits)-d.point > scale:
		return "", errRounded.with("the limit is %d decimal places", min(scale, mostScale))
	case d.digits != "" && d.point > whole:
		return "", errRange.with("the limit is %d digits before the point", whole)
	}
	d.scale = max(scale, 0)
	return d.String(), nil
}

// withoutNoise undoes what binary arithmetic at a node does to a decimal: 0.1 +
// 0.2 gives 0.30000000000000004. Such a number has all of a float's digits, and
// lies within a millionth of a last place of one that has that many places.
func (d decimal) withoutNoise(places int) decimal {
	if len(d.digits) < 14 || len(d.digits) > 17 || len(d.digits)-d.point <= places || places < 0 || d.point < -300 {
		return d
	}
	exact, _ := new(big.Rat).SetString(d.String())
	fitting, _ := parseDecimal(exact.FloatString(places))
	if finer, _ := parseDecimal(exact.FloatString(places + 6)); finer.digits == fitting.digits && finer.point == fitting.point {
		return fitting
	}
	return d
}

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
	return cmp.Or(cmp.Compare(xRank, yRank), xRank*cmp.Or(cmp.Compare(x.point, y.point), strings.Compare(x.digits, y.digits)))
}
