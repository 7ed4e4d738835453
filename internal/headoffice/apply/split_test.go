package apply

import (
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
)

func TestAPartHasItsPastStateOnlyIfItIsCutAlike(t *testing.T) {
	past := []protocol.PastPart{
		{Span: protocol.Span{First: 3, Last: 4}, State: string(rejects.Discarded)},
		{Span: protocol.Span{First: 7, Last: 8}, State: string(rejects.Held)},
	}
	for _, row := range []struct {
		first, last int
		want        rejects.State
	}{
		{1, 2, ""},
		{3, 4, rejects.Discarded},
		{3, 3, rejects.Open},
		{2, 3, rejects.Open},
		{4, 6, rejects.Open},
		{5, 6, ""},
		{7, 8, ""},
	} {
		if got := pastState(past, rejects.Part{First: row.first, Last: row.last}); got != row.want {
			t.Errorf("changes %d to %d: got %q, want %q", row.first, row.last, got, row.want)
		}
	}
}

func TestPartsSortInThePlaceOfTheirTransaction(t *testing.T) {
	parts := map[int64]*rejects.Part{4: {Of: 2, First: 6}, 5: {Of: 2, First: 1}}
	var all []*ledger.Reject
	for id := int64(1); id <= 5; id++ {
		all = append(all, &ledger.Reject{Reject: rejects.Reject{ID: id, Part: parts[id]}})
	}
	var got []int64
	for _, r := range slices.SortedFunc(slices.Values(all), inNodeOrder) {
		got = append(got, r.ID)
	}
	if want := []int64{1, 2, 5, 4, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
