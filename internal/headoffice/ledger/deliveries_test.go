package ledger

import (
	"slices"
	"testing"
)

func TestLatestDeliveriesAreBounded(t *testing.T) {
	for _, c := range []struct{ added, kept []int }{
		{added: []int{1, 2, 3}, kept: []int{1, 2, 3}},
		{added: []int{1, 600, 400}, kept: []int{600, 400}},
		{added: []int{1, 5000}, kept: []int{5000}},
		{added: []int{5000, 1}, kept: []int{1}},
		{added: slices.Repeat([]int{1}, 40), kept: slices.Repeat([]int{1}, maxDeliveries)},
	} {
		var latest latestDeliveries
		for _, size := range c.added {
			latest = latest.with(make([]string, size))
		}
		var kept []int
		for _, nodes := range latest {
			kept = append(kept, len(nodes))
		}
		if !slices.Equal(kept, c.kept) {
			t.Errorf("of deliveries to %v nodes, it keeps those to %v; want %v", c.added, kept, c.kept)
		}
	}
}
