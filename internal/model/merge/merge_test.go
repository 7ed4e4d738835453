package merge

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/satchel/satchel/internal/model/value"
)

func TestClashes(t *testing.T) {
	for _, c := range []struct {
		rule   string
		values Values
		want   bool
	}{
		{Reject, Values{"a", "a", "b"}, false},
		{Reject, Values{"a", "b", "b"}, false},
		{Reject, Values{"a", "b", "c"}, true},
		{Reject, Values{nil, "", "c"}, true},
		{Reject, Values{int64(1), 1.0, int64(2)}, true},
		{Reject, Values{[]byte("a"), "a", "b"}, true},
		{Reject, Values{[]byte("a"), []byte("a"), nil}, false},
		{Add, Values{int64(0), int64(7), int64(7)}, true},
		{Add, Values{nil, nil, int64(7)}, false},
	} {
		if got := c.values.Conflicts(c.rule); got != c.want {
			t.Errorf("%s on %#v clashes: %t", c.rule, c.values, got)
		}
	}
}

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		rule   string
		values Values
		want   any
		err    error
	}{
		{Hub, Values{"b", "h", "n"}, "h", nil},
		{Node, Values{"b", "h", nil}, nil, nil},
		{Max, Values{nil, int64(2), 2.5}, 2.5, nil},
		{Min, Values{nil, int64(2), 2.5}, int64(2), nil},
		{Max, Values{"b", nil, "n"}, "n", nil},
		{Min, Values{"b", nil, "n"}, "n", nil},
		{Max, Values{"b", "h", nil}, "h", nil},
		{Min, Values{"b", "h", nil}, "h", nil},
		{Max, Values{nil, int64(2), 2.0}, int64(2), nil}, // a tie changes nothing
		{Min, Values{nil, int64(2), 2.0}, int64(2), nil},
		{Add, Values{int64(10), int64(3), int64(4)}, int64(-3), nil},
		{Add, Values{0.1, 0.2, 0.2}, 0.3, nil},
		{Add, Values{int64(1), 1.5, int64(2)}, 2.5, nil},
		{Add, Values{"1.10", "2.20", "1.15"}, "2.25", nil},
		{Add, Values{int64(2), int64(math.MaxInt64), int64(1)}, int64(math.MaxInt64 - 1), nil},
		{Add, Values{int64(0), int64(math.MaxInt64), int64(1)}, nil, errOverflow},
		{Add, Values{int64(0), int64(math.MinInt64), int64(-1)}, nil, errOverflow},
		{Add, Values{0.0, 1e308, 1e308}, nil, errOverflow},
		{Add, Values{int64(0), nil, int64(1)}, nil, errNotNumber},
		{Add, Values{nil, int64(1), int64(1)}, nil, errNotNumber},
		{Add, Values{0.0, math.Inf(1), 1.0}, nil, errNotNumber},
		{Add, Values{"0", "1e999999999", "1"}, nil, errNotNumber},
		{Add, Values{"0", "1/3", "1"}, nil, errNotNumber},
		{Add, Values{int64(0), []byte("1"), int64(1)}, nil, errNotNumber},
		{Reject, Values{"b", "h", "n"}, nil, ErrUndecided},
	} {
		got, err := c.values.Decide(c.rule, value.Kind{}.Compare)
		if !value.Same(got, c.want) || !errors.Is(err, c.err) {
			t.Errorf("%s on %#v gives %#v, %v; want %#v, %v", c.rule, c.values, got, err, c.want, c.err)
		}
	}
}

func TestRulesThatCommuteIgnoreOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rule := range []string{Add, Max, Min} {
		for range 500 {
			cents := func() any { return float64(random.IntN(2_000_000)-1_000_000) / 100 }
			base, x, y := cents(), cents(), cents()
			xy, err := Values{base, x, y}.Decide(rule, value.Kind{}.Compare)
			yx, _ := Values{base, y, x}.Decide(rule, value.Kind{}.Compare)
			if f, _ := xy.(float64); err != nil || !Commutes(rule) || xy != yx || f != math.Round(f*100)/100 {
				t.Fatalf("%s from %v: %v then %v gives %v, and the reverse %v (%v)", rule, base, x, y, xy, yx, err)
			}
		}
	}
}
