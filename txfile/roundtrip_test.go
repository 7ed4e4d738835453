package txfile

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var encoders = map[string]func(io.Writer) *Encoder{"fast": NewEncoder, "tight": NewTightEncoder}

func encode(t testing.TB, newEncoder func(io.Writer) *Encoder, changes []Change) []byte {
	t.Helper()
	var stream bytes.Buffer
	e := newEncoder(&stream)
	for _, c := range changes {
		if err := e.Write(c); err != nil {
			t.Fatal(err)
		}
	}
	if err := e.Flush(); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

func decode(r io.Reader) ([]Change, error) {
	var all []Change
	for changes, err := range Read(r) {
		if err != nil {
			return all, err
		}
		all = append(all, changes...)
	}
	return all, nil
}

// sameValue shares no code with the encoder's own comparison.
func sameValue(a, b Value) bool {
	if x, ok := a.(float64); ok {
		y, ok := b.(float64)
		return ok && math.Float64bits(x) == math.Float64bits(y)
	}
	return reflect.DeepEqual(a, b)
}

func sameValues(a, b []Value) bool {
	return (a == nil) == (b == nil) && slices.EqualFunc(a, b, sameValue)
}

func wantChanges(t testing.TB, stream []byte, want []Change) {
	t.Helper()
	got, err := decode(bytes.NewReader(stream))
	if err != nil || len(got) != len(want) {
		t.Fatalf("read %d of %d changes: %v", len(got), len(want), err)
	}
	for i := range want {
		if !sameChange(got[i], want[i]) {
			t.Fatalf("change %d:\n got %#v\nwant %#v", i, got[i], want[i])
		}
	}
}

func sameChange(a, b Change) bool {
	sameShape := a.Op == b.Op && a.Table == b.Table && slices.Equal(a.Columns, b.Columns)
	sameMarks := a.KeyChosen == b.KeyChosen && a.Deliberate == b.Deliberate && a.KeyNamed == b.KeyNamed &&
		a.Pause == b.Pause && a.Trigger == b.Trigger
	sameRow := sameValues(a.Key, b.Key) && sameValues(a.Old, b.Old) && sameValues(a.New, b.New)
	return sameShape && sameMarks && sameRow && reflect.DeepEqual(a.Tx, b.Tx)
}

// awkward holds values at and just past the edge of each form.
var awkward = []Value{
	nil, "", []byte{}, []byte{0}, "\x00", "a\x00b", "\xff\xfe", int64(0), int64(1), int64(-1),
	int64(math.MinInt64), int64(math.MaxInt64), 0.0, math.Copysign(0, -1), 1.0, 0.1, 0.30000000000000004, -12.5,
	1e-9, 1e13, 1e300,
	math.Inf(1), math.Inf(-1), math.SmallestNonzeroFloat64, math.MaxFloat64,
	math.Float64frombits(0x7ff8000000000001), math.Float64frombits(0xfff0000000000bad),
	"0.0", "-0.0", "-0.01", "00.1", "1.", ".5", "-.5", "+1.5", "1.50", "1.5.5", "1.0000000001", "9999999999999999.9",
	"99999999.999999999", "12", "-", "1.-5",
	"0000-01-01", "9999-12-31", "2024-02-29", "2023-02-29", "2024-13-01", "2024-00-10", "2024-01-00",
	"2024-04-31", "-024-01-01",
	"0000-01-01 00:00:00", "9999-12-31T23:59:59.999999Z", "9999-12-31 23:59:59.999999999", "1969-12-31 23:59:59.001",
	"2262-04-11 23:47:16.854775808", "1677-09-21 00:12:43.000000000", "2024-01-01 24:00:00", "2016-12-31 23:59:60",
	"2024-01-01 10:00", "2024-01-01 10:00:00.", "2024-01-01 10:00:00.Z", "2024-01-01 10:00:00.1234567890",
	"2024-01-01t10:00:00",
	"2024-01-01 10:00:00+00", "2024-01-01T10:00:00.50+00:00", "2024-01-01 10:00:00+02:00", "2024-01-01 1x:00:00",
	"123e4567-e89b-12d3-a456-426614174000", "123E4567-E89B-12D3-A456-426614174000",
	"123E4567-e89b-12d3-a456-426614174000",
	"00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-42661417400g",
	"123e4567_e89b-12d3-a456-426614174000",
}

func randomBytes(rng *rand.Rand, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(rng.Int()), byte(rng.Int()), byte(rng.Int())}).Read(b)
	return b
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

// randomColumn returns a source of values with one of the patterns that the
// encoder looks for, and a few values that break it.
func randomColumn(rng *rand.Rand, recent *[4]Value) func() Value {
	n, step := int64(rng.Uint64())>>rng.IntN(64), int64(rng.Uint64())>>rng.IntN(64)
	shift, scale, slot := rng.IntN(64), rng.IntN(11), rng.IntN(len(recent))
	layout := pick(rng, []string{time.DateOnly, time.DateTime, time.RFC3339Nano, "2006-01-02 15:04:05.000-07"})
	pattern := pick(rng, []func() Value{
		func() Value { return n },
		func() Value {
			n += step
			return n
		},
		func() Value { return n + step*rng.Int64N(7) },
		func() Value { return int64(rng.Uint64()) >> shift },
		func() Value { return int64(rng.Uint64()) >> rng.IntN(64) },
		func() Value { return int64(rng.Uint64() >> rng.IntN(64)) },
		func() Value { return math.Float64frombits(rng.Uint64()) },
		func() Value { return float64(rng.Int64N(1e7)-5e6) / math.Pow10(scale) },
		func() Value { return fmt.Sprintf("%.*f", scale, rng.NormFloat64()*100) },
		func() Value { return time.Unix(rng.Int64N(2e10)-1e10, rng.Int64N(1e9)).UTC().Format(layout) },
		func() Value { return strings.Repeat("ab", rng.IntN(1+shift)) },
		func() Value { return string(randomBytes(rng, rng.IntN(20))) },
		func() Value { return randomBytes(rng, rng.IntN(40)) },
		func() Value { return recent[slot] },
		func() Value {
			x, _ := recent[slot].(int64)
			return x + rng.Int64N(3)
		},
		func() Value {
			b := randomBytes(rng, 16)
			return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		},
		func() Value {
			s, _ := pick(rng, awkward).(string)
			b := []byte(s + "0")[:max(len(s), 1)]
			b[rng.IntN(len(b))] = pick(rng, []byte("0123456789-+.:TZ aF"))
			return string(b)
		},
	})
	noise := pick(rng, []float64{0, 0, 0.05, 0.5, 1})
	return func() Value {
		recent[slot] = pattern()
		if rng.Float64() < noise {
			return pick(rng, awkward)
		}
		return recent[slot]
	}
}

func randomShape(rng *rand.Rand, recent *[4]Value) func() Change {
	c := Change{Op: Op(rng.IntN(int(Report) + 1)), Table: TableID(rng.Uint32() >> rng.IntN(33))}
	for range rng.IntN(6) {
		c.Columns = append(c.Columns, ColumnID(rng.Uint32()>>(16+rng.IntN(17))))
	}
	part := func(n int, present bool) func() []Value {
		var columns []func() Value
		for range n {
			columns = append(columns, randomColumn(rng, recent))
		}
		return func() []Value {
			if !present {
				return nil
			}
			values := []Value{}
			for _, next := range columns {
				values = append(values, next())
			}
			return values
		}
	}
	keys := rng.IntN(3)
	key := part(keys, keys > 0)
	before := part(len(c.Columns), rng.IntN(2) == 0)
	after := part(len(c.Columns), rng.IntN(4) > 0)
	return func() Change {
		c.KeyChosen = c.Op == Insert && rng.IntN(2) == 0
		c.KeyNamed = c.Op == Insert && !c.KeyChosen && rng.IntN(2) == 0
		c.Deliberate = (c.Op == Update || c.Op == Delete) && rng.IntN(2) == 0
		c.Pause, c.Trigger = 0, Trigger{}
		if c.Op != Begin && rng.IntN(20) == 0 {
			c.Pause = Pause(rng.IntN(int(longestPause) + 1))
			c.Trigger = Trigger{
				Table: TableID(1 + rng.IntN(300)), Op: Insert + Op(rng.IntN(3)), Depth: uint8(rng.IntN(256)),
				Early: rng.IntN(2) == 0, Guessed: rng.IntN(2) == 0,
			}
		}
		c.Key, c.Old, c.New = key(), before(), after()
		if c.Op == Begin {
			label, _ := pick(rng, awkward).(string)
			c.Tx = &Tx{Base: Cycle(rng.Uint64() >> rng.IntN(65)), Digest: rng.Uint32(), Label: label}
			if rng.IntN(3) == 0 {
				c.Tx.Origin = &Origin{label, Incarnation(rng.Uint64()), TxNumber(rng.Uint64()), rng.IntN(2) == 0}
			}
		}
		return c
	}
}

func randomChanges(seed uint64, most int) []Change {
	rng := rand.New(rand.NewPCG(seed, 0))
	var recent [4]Value
	shapes := make([]func() Change, 1+rng.IntN(pick(rng, []int{1, 4, 40})))
	for i := range shapes {
		shapes[i] = randomShape(rng, &recent)
	}
	changes := make([]Change, 1+rng.IntN(most))
	for i := range changes {
		if rng.IntN(5) == 0 {
			changes[i] = pick(rng, shapes)()
		} else {
			changes[i] = shapes[i%len(shapes)]()
		}
	}
	return changes
}

func TestRandomChangesComeBackExactly(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			most := []int{3, 30, 300}[seed%3]
			if seed%100 == 0 {
				most = 15_000
			}
			changes := randomChanges(seed, most)
			for _, newEncoder := range encoders {
				wantChanges(t, encode(t, newEncoder, changes), changes)
			}
		})
	}
}

func TestEveryPairOfAwkwardValues(t *testing.T) {
	for _, a := range awkward {
		var changes []Change
		for _, b := range awkward {
			changes = append(changes,
				Change{Op: Update, Key: []Value{a}, Columns: []ColumnID{1}, Old: []Value{a}, New: []Value{b}})
		}
		wantChanges(t, encode(t, NewTightEncoder, changes), changes)
	}
}

func TestStreamsConcatenate(t *testing.T) {
	a, b := randomChanges(1, 200), randomChanges(2, 200)
	stream := slices.Concat(encode(t, NewEncoder, a), encode(t, NewEncoder, nil), encode(t, NewTightEncoder, b))
	wantChanges(t, stream, slices.Concat(a, b))
}
