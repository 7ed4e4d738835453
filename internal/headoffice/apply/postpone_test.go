package apply

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// writeTree runs writeInPasses on inserts of rows in that order, where a row can be written only after its
// parent. Row 0 is there already. It returns the rows in the order of their writes, and the number of tries.
func writeTree(order []int, parentOf func(row int) int) (written []int, tries int, err error) {
	var waiting []postponedWrite
	for _, number := range order {
		waiting = append(waiting, postponedWrite{number: number})
	}
	err = writeInPasses(waiting, func(p postponedWrite) (*failure, error) {
		tries++
		if parent := parentOf(p.number); parent != 0 && !slices.Contains(written, parent) {
			return &failure{change: p.number}, nil
		}
		written = append(written, p.number)
		return nil, nil
	})
	return written, tries, err
}

func TestPostponedWritesOfATreeAreMadeInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for round := range 500 {
		order := random.Perm(1 + random.IntN(maxPasses))
		parents := map[int]int{}
		for i := range order {
			order[i]++
			parents[order[i]] = random.IntN(order[i])
		}
		written, _, err := writeTree(order, func(row int) int { return parents[row] })
		if err != nil || !slices.Equal(slices.Sorted(slices.Values(written)), slices.Sorted(slices.Values(order))) {
			t.Fatalf("round %d: wrote %v of %v with parents %v: %v", round, written, order, parents, err)
		}
	}
}

func TestAChainInOrderOrInReverseNeedsTwoPasses(t *testing.T) {
	var chain []int
	for row := range 200 {
		chain = append(chain, row+1)
	}
	for _, direction := range []string{"in order", "in reverse"} {
		written, tries, err := writeTree(chain, func(row int) int { return row - 1 })
		if err != nil || len(written) != len(chain) || tries > 2*len(chain) {
			t.Errorf("%s: wrote %d rows in %d tries: %v", direction, len(written), tries, err)
		}
		slices.Reverse(chain)
	}
}

func TestWritesThatNoOrderAllowsFailWithTheFirst(t *testing.T) {
	parents := map[int]int{1: 0, 2: 4, 3: 1, 4: 2}
	written, _, err := writeTree([]int{1, 2, 3, 4}, func(row int) int { return parents[row] })
	if f := asFailure(err); f == nil || f.change != 2 || !slices.Equal(written, []int{1, 3}) {
		t.Errorf("wrote %v and failed with %+v; want rows 1 and 3, and the failure of change 2", written, f)
	}
}
