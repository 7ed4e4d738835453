package protocol

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/model/value"
)

func randomValue(rng *rand.Rand) any {
	switch rng.IntN(5) {
	case 0:
		return int64(rng.Uint64())
	case 1:
		return rng.NormFloat64()
	case 2:
		return fmt.Sprintf("é\"%x", rng.Uint32())
	case 3:
		return []byte{byte(rng.Uint32()), 0xff}
	}
	return nil
}

// randomRows returns rows whose first value is their key.
func randomRows(rng *rand.Rand, count int) [][]any {
	rows := make([][]any, count)
	for i := range rows {
		rows[i] = []any{int64(i), randomValue(rng), randomValue(rng)}
	}
	return rows
}

func keyOf(row []any) value.Key { return value.Kind{}.Key(row[0]) }

func digestsOf(buckets int, rows ...[]any) Digests {
	var digester Digester
	for _, row := range rows {
		digester.Add(keyOf(row), row[:1], row[1:])
	}
	return digester.Digests(buckets)
}

func TestDigestsIgnoreTheOrderOfRows(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 50 {
		rows := randomRows(rng, rng.IntN(200))
		want := digestsOf(0, rows...)
		rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		if got := digestsOf(0, rows...); !bytes.Equal(got, want) {
			t.Fatalf("%d rows in another order differ in the buckets %v", len(rows), got.Differing(want))
		}
	}
}

func TestOnlyTheBucketOfAChangedRowDiffers(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 100 {
		buckets := 1 << rng.IntN(13)
		rows := randomRows(rng, 1+rng.IntN(100))
		before := digestsOf(buckets, rows...)
		at := rng.IntN(len(rows))
		key := keyOf(rows[at])
		if rng.IntN(2) == 0 {
			rows = slices.Delete(rows, at, at+1)
		} else {
			rows[at][1] = "changed"
		}
		differing := before.Differing(digestsOf(buckets, rows...))
		if want := []int{Bucket(key, buckets)}; !slices.Equal(differing, want) {
			t.Fatalf("of %d buckets, %v differ; want %v", buckets, differing, want)
		}
		covers := Reload{Of: buckets, Buckets: differing}.Covers()
		if !covers(key) {
			t.Fatalf("a reload of %v of %d buckets misses the changed row", differing, buckets)
		}
	}
}

func TestWhichValuesDigestAlike(t *testing.T) {
	for _, c := range []struct {
		a, b  []any
		alike bool
	}{
		{[]any{0.0}, []any{math.Copysign(0, -1)}, true},
		{[]any{int64(1)}, []any{1.0}, false},
		{[]any{"a"}, []any{[]byte("a")}, false},
		{[]any{""}, []any{nil}, false},
		{[]any{"ab", "c"}, []any{"a", "bc"}, false},
		{[]any{nil, int64(1)}, []any{int64(1), nil}, false},
	} {
		key := []any{int64(7)}
		a, b := digestsOf(1, slices.Concat(key, c.a)), digestsOf(1, slices.Concat(key, c.b))
		if bytes.Equal(a, b) != c.alike {
			t.Errorf("%#v and %#v: alike should be %t", c.a, c.b, c.alike)
		}
	}
}

func TestTheNumberOfBucketsSuitsTheRows(t *testing.T) {
	for rows, want := range map[int]int{0: 1, 16: 1, 17: 2, 1000: 64, 1_000_000: MaxBuckets} {
		digester := Digester{rows: rows}
		if got := digester.Digests(0).Buckets(); got != want {
			t.Errorf("%d rows get %d buckets, want %d", rows, got, want)
		}
	}
}

func TestWhatAReloadCovers(t *testing.T) {
	key := keyOf([]any{int64(7)})
	own := Bucket(key, 8)
	for name, c := range map[string]struct {
		reload Reload
		want   bool
	}{
		"the whole table":  {Reload{}, true},
		"the row's bucket": {Reload{Of: 8, Buckets: []int{own}}, true},
		"another bucket":   {Reload{Of: 8, Buckets: []int{own ^ 1}}, false},
		"no bucket":        {Reload{Of: 8}, false},
		"too many buckets": {Reload{Of: 2 * MaxBuckets}, true},
	} {
		if got := c.reload.Covers()(key); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
