package rejects

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestRemedies(t *testing.T) {
	blocker := int64(3)
	failing := func(key, column string) []Change {
		columns := []Column{{Name: column, Wrote: &Literal{}, Clash: true}}
		return []Change{{Number: 2, Op: "update", Table: "shop", Key: key, Failed: true, Columns: columns}}
	}
	for _, c := range []struct {
		reject  Reject
		changes []Change
		held    int
		want    string
	}{
		{Reject{Kind: Conflict, Changes: 2}, failing("11", "town"), 0,
			"retry 7 --prefer node; retry 7 --prefer hub; retry 7 --set shop:11.town=VALUE; " +
				"retry 7 --skip shop:11; edit 7; discard 7"},
		{Reject{Kind: Constraint, Changes: 2}, failing("$(reboot)", "unit price"), 0,
			"retry 7; retry 7 --set '@2.unit price=VALUE'; retry 7 --skip @2; edit 7; discard 7"},
		{Reject{Kind: Collision}, nil, 1, "retry 7 --renumber --with-held; discard 7; discard 7 --with-held"},
		{Reject{Kind: Denied}, nil, 0, "retry 7 --approve; discard 7"},
		{Reject{Kind: Conflict, Cause: CauseOrphaned}, nil, 0, "discard 7"},
		{Reject{Kind: Fork, Cause: CauseOrphaned}, nil, 0, "retry 7 --approve; discard 7"},
		{Reject{Kind: Constraint, Site: AtNode}, failing("11", "town"), 0, "retry 7; discard 7"},
		{Reject{State: Held, HeldBy: &blocker}, nil, 0, "show 3; discard 7"},
		{Reject{State: Applied}, nil, 0, ""},
	} {
		var got []string
		for _, remedy := range Remedies(c.reject, c.changes, c.held) {
			got = append(got, strings.TrimPrefix(remedy.Command("7"), "satchel rejects "))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%+v\ngives %q\n want %s", c.reject, got, c.want)
		}
	}
}

func TestSummarize(t *testing.T) {
	by := func(id int64) *int64 { return &id }
	var got []string
	for _, g := range Summarize([]Reject{
		{ID: 1, Node: "a", State: Open, Table: "shop", Cause: "x"},
		{ID: 2, Node: "a", State: Open, Table: "visit", Cause: "x"},
		{ID: 3, Node: "b", State: Open, Table: "visit", Cause: "x"},
		{ID: 4, Node: "b", State: Held, HeldBy: by(3)},
		{ID: 5, Node: "b", State: Held, HeldBy: by(4)},
		{ID: 6, Node: "b", State: Applied, Table: "shop", Cause: "x"},
		{ID: 7, Node: "a", State: Open, Table: "shop", Cause: "x"},
		{ID: 9, Node: "c", State: Held, HeldBy: by(8)},
	}) {
		got = append(got, fmt.Sprint(g.Table, " ", g.First, g.Open, g.Held, g.Nodes))
	}
	if want := []string{"visit 2 2 2 2", "shop 1 2 0 1"}; !slices.Equal(got, want) {
		t.Errorf("the groups are %q, want %q", got, want)
	}
}
