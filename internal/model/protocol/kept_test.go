package protocol

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

func outlinerOf(rows [][]any) *Outliner {
	table := &schema.Table{Key: []int{0}, Columns: []schema.Column{{ID: 1}, {ID: 2}, {ID: 3}}}
	var outliner Outliner
	for _, row := range rows {
		outliner.AddRow(table, keyOf(row), txfile.Change{Key: row[:1], Columns: []txfile.ColumnID{2, 3}, New: row[1:]})
	}
	return &outliner
}

func keptDigest(k Kept, rows [][]any) uint64 {
	var digester Digester
	for _, row := range rows {
		digester.Add(keyOf(row), row)
	}
	return k.DigestOf(&digester)
}

func TestAllIsKeptButTheBucketsOfTheRowsThatDiffer(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for range 50 {
		rows := randomRows(rng, 20+rng.IntN(500))
		onlyAtNode, onlyAtHub, changed := rows[0], rows[1], rows[2]
		atNode := append(slices.Clone(rows[3:]), onlyAtNode, changed)
		atHub := append(slices.Clone(rows[3:]), onlyAtHub, []any{changed[0], "other", changed[2]})

		outline := outlinerOf(atNode).Outline()
		kept := Kept{Of: outline.Buckets(), Resent: outlinerOf(atHub).Differing(outline)}
		for _, row := range rows {
			bucket := Bucket(keyOf(row), kept.Of)
			sharesBucket := func(other []any) bool { return Bucket(keyOf(other), kept.Of) == bucket }
			if want := !slices.ContainsFunc(rows[:3], sharesBucket); kept.Covers(keyOf(row)) != want {
				t.Fatalf("of %d rows, row %v is kept: %v, want %v", len(rows), row[0], !want, want)
			}
		}
		if keptDigest(kept, atNode) != keptDigest(kept, atHub) {
			t.Fatalf("the kept rows of %d have different digests", len(rows))
		}
		everything := Kept{Of: kept.Of}
		if keptDigest(everything, atNode) == keptDigest(everything, atHub) {
			t.Fatalf("the digest of %d rows misses their differences", len(rows))
		}
	}
}

func TestOutlinesGrowWithTheRootOfTheRows(t *testing.T) {
	for rows, want := range map[int]int{0: 1, 3: 1, 4: 2, 100: 32, 10_000: 512, 100_000_000: MaxBuckets} {
		if got := outlineBuckets(rows); got != want {
			t.Errorf("%d rows have %d buckets, want %d", rows, got, want)
		}
	}
}

func TestMalformedOutlinesAndKeptRowsStandForNothing(t *testing.T) {
	for size, want := range map[int]bool{0: false, 2: true, 3: false, 6: false, 8192: true, 16384: false} {
		if got := make(Outline, size).Valid(); got != want {
			t.Errorf("an outline of %d bytes is valid: %v, want %v", size, got, want)
		}
	}
	row := []any{int64(1)}
	for _, buckets := range []int{-1, 0, 3, 2 * MaxBuckets} {
		if kept := (Kept{Of: buckets}); kept.Covers(keyOf(row)) || keptDigest(kept, [][]any{row}) != 0 {
			t.Errorf("a row is kept among %d buckets", buckets)
		}
	}
}
