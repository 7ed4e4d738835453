package apply

import (
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
)

func TestAdditionsAreEqualByTheirAmounts(t *testing.T) {
	for _, row := range []struct {
		a, b addition
		want bool
	}{
		{addition{from: int64(10), to: int64(13)}, addition{from: int64(1), to: int64(4)}, true},
		{addition{from: int64(10), to: int64(13)}, addition{from: int64(11), to: int64(13)}, false},
		{addition{from: 0.5, to: 2.5}, addition{from: int64(1), to: int64(3)}, true},
		{addition{from: "none", to: int64(3)}, addition{from: int64(1), to: int64(3)}, true},
		{addition{from: "none", to: int64(3)}, addition{from: "none", to: int64(4)}, false},
	} {
		if got := row.a.equals(row.b); got != row.want {
			t.Errorf("%v to %v and %v to %v: got %v", row.a.from, row.a.to, row.b.from, row.b.to, got)
		}
	}
}

// collectTotals adds to totals each sum of start and a prefix of each list.
func collectTotals(totals map[int64]bool, start int64, lists [][]int64) {
	if len(lists) == 0 {
		totals[start] = true
		return
	}
	collectTotals(totals, start, lists[1:])
	for _, amount := range lists[0] {
		start += amount
		collectTotals(totals, start, lists[1:])
	}
}

func prefixTotalsOfIntegers(lists [][]int64) (totals []int64) {
	byNode := map[engine.NodeID][]*big.Rat{}
	for at, list := range lists {
		node := engine.NodeID(at + 1)
		for _, amount := range list {
			byNode[node] = append(byNode[node], big.NewRat(amount, 1))
		}
	}
	for _, total := range prefixTotals(byNode) {
		totals = append(totals, total.Num().Int64())
	}
	return totals
}

func TestPrefixTotalsAreThoseOfEveryChoiceOfPrefixes(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		lists := make([][]int64, random.IntN(4))
		for at := range lists {
			for range random.IntN(5) {
				lists[at] = append(lists[at], random.Int64N(21)-10)
			}
		}
		want := map[int64]bool{}
		collectTotals(want, 0, lists)
		if got := prefixTotalsOfIntegers(lists); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
			t.Fatalf("seed %d: the amounts %v gave %v", seed, lists, got)
		}
	}
}

func TestTooManyPrefixTotalsLeaveNoneAndAll(t *testing.T) {
	var lists [][]int64
	for bit := range 12 {
		lists = append(lists, []int64{1 << bit})
	}
	if got, want := prefixTotalsOfIntegers(lists), []int64{0, 1<<12 - 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
