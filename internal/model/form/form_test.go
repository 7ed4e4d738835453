package form_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/value"
)

func decimal(precision, scale int) form.Form {
	return form.Type{Family: form.Decimal, Modifiers: []int{precision, scale}}.Form(form.Number)
}

func of(family form.Family, name form.Name) form.Form { return form.Type{Family: family}.Form(name) }

func TestValuesThatDoNotFit(t *testing.T) {
	for _, c := range []struct {
		form      form.Form
		hub, node any
	}{
		{of(form.Unscaled, form.Number), "9007199254740993", 9007199254740992.0},
		{of(form.Unscaled, form.Number), "0." + strings.Repeat("0", 400) + "1", 0.0},
		{of(form.Interval, form.Microseconds), "1 mon", int64(30 * 24 * 3600e6)},
		{of(form.Interval, form.Microseconds), "200000000 days", "200000000 days"},
		{of(form.Instant, form.Padded), "infinity", "infinity"},
		{of(form.Date, form.Milliseconds), "0044-03-15 BC", "0044-03-15 BC"},
		{of(form.Time, form.Padded), "24:00:00", "24:00:00"},
		{of(form.NumberArray, form.JSONArray), "[0:1]={1,2}", "[0:1]={1,2}"},
	} {
		if got, fits := c.form.ToNode(c.hub, value.None); fits || !value.Same(got, c.node) {
			t.Errorf("%v as %s is %#v, and fits: %v", c.hub, c.form.Name, got, fits)
		}
	}
}

func TestValuesComeBackAsTheyWent(t *testing.T) {
	for _, c := range []struct {
		form      form.Form
		hub, node any
	}{
		{decimal(18, 0), "-999999999999999999", int64(-999999999999999999)},
		{of(form.Unscaled, form.Number), "0.000000000000000000012345", 1.2345e-20},
		{of(form.Interval, form.Microseconds), "-1 days -00:00:00.000001", int64(-86400000001)},
		{of(form.Interval, form.Microseconds), "00:00:00", int64(0)},
		{of(form.Timestamp, form.Milliseconds), "1969-12-31 23:59:59.999", int64(-1)},
		{of(form.Instant, form.Milliseconds), "2030-01-31 09:05:00.0005+00:00", 1896080700000.5},
		{of(form.Time, form.Dated), "00:00:00", "2000-01-01 00:00:00"},
	} {
		sent, fits := c.form.ToNode(c.hub, value.None)
		back, err := c.form.ToHub(sent)
		if !fits || err != nil || !value.Same(sent, c.node) || back != c.hub {
			t.Errorf("%v as %s is %#v (fits: %v), and comes back as %v (%v)", c.hub, c.form.Name, sent, fits, back, err)
		}
	}
}

func TestEveryDecimalOfFifteenDigitsComesBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		digits := strconv.FormatInt(random.Int64N(1e14)*10+1+random.Int64N(9), 10)
		point := random.IntN(len(digits))
		text := strings.TrimSuffix(digits[:point+1]+"."+digits[point+1:], ".")
		for _, f := range []form.Form{of(form.Unscaled, form.Number), decimal(65, 30)} {
			sent, fits := f.ToNode(text, value.Numeric)
			if back, err := f.ToHub(sent); !fits || err != nil || back != text {
				t.Fatalf("%s went as %v, and came back as %v (%v)", text, sent, back, err)
			}
		}
	}
}

func TestNoiseIsNoDigitAndAQuotientIs(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	forms := []form.Form{decimal(10, 2), decimal(65, 30), of(form.Unscaled, form.Number)}
	for range 20000 {
		a, b := random.Int64N(1e7), random.Int64N(1e7)
		if random.IntN(2) == 0 {
			b = a - random.Int64N(100) // a small difference keeps the noise of large operands
		}
		for _, f := range forms {
			for exact, computed := range map[int64]float64{
				a + b: float64(a)/100 + float64(b)/100,
				a - b: float64(a)/100 - float64(b)/100,
			} {
				got, err := f.ToHub(computed)
				want := strconv.FormatFloat(float64(exact)/100, 'f', -1, 64)
				// Where the column has room for it, noise of 15 digits or fewer is a value like any other.
				if sent, fits := f.ToNode(got, value.Real); f.Scale != 2 && fits && sent == computed {
					continue
				}
				if err != nil || got != want {
					t.Fatalf("of %d and %d cents, %v made %v (%v), want %s", a, b, f, got, err, want)
				}
			}
		}
	}
	for _, f := range forms {
		for _, quotient := range []float64{1.0 / 3, 100.0 / 7, 1234567890.1234567} {
			if got, err := f.ToHub(quotient); err == nil {
				t.Errorf("%v became %v in %v", quotient, got, f)
			}
		}
	}
}
